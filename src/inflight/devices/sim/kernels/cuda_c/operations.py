"""C's operators and its maths library, with the types that they work in."""

import operator
import re
from collections.abc import Callable

from inflight.devices.sim.engine.kernel_time import DIVISION
from inflight.devices.sim.kernels import maths
from inflight.devices.sim.kernels.cuda_c.scalars import common, promoted
from inflight.devices.sim.kernels.site import Site
from inflight.devices.sim.kernels.threads import ThreadCode
from inflight.devices.sim.kernels.values import BOOL, COMPARISONS, DOUBLE, FLOAT, Scalar

UNARY = ("+", "-", "~", "!")
_FOLDED = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv}
_ANY_NUMBER: dict[str, tuple[Callable[..., Scalar], int]] = {
    "min": (maths.smaller, 2),
    "max": (maths.larger, 2),
    "abs": (maths.absolute, 1),
}
_REST_OF_CUDA = re.compile(
    r"__\w+|atomic[A-Z]\w*|make_\w+|(?:tex|surf)\dD\w*|cuda[A-Z]\w*|assert|clock(?:64)?|malloc|free"
    r"|mem(?:cpy|set)|l?labs|(?:u|ll|ull)(?:min|max)|signbit|(?:sincos|(?:sin|cos|sincos)pi|exp10|erfcx"
    r"|erfc?inv|r?norm(?:[34]d)?|normcdf(?:inv)?|rcbrt|rhypot|l?l(?:rint|round)|nearbyint|fdim"
    r"|fdivide|frexp|ldexp|i?logb|modf|nan|remquo|scalbl?n|[jy][01n]|cyl_bessel_i[01])f?"
)


def unknown(name: str, site: Site) -> Exception:
    """The error for an undefined name. A name that real CUDA defines is reported as not simulated."""
    if _REST_OF_CUDA.fullmatch(name):
        site.refuse(f"`{name}`")
    return site.error(f"`{name}` is not defined")


def unary(code: ThreadCode, symbol: str, x: Scalar) -> Scalar:
    if symbol == "~" and x.dtype.kind == "f":
        raise code.site.error("`~` needs an integer")
    x = x.to(BOOL if symbol == "!" else promoted(x.dtype))
    return code.charge(1, x if symbol == "+" else -x if symbol == "-" else ~x)


def binary(code: ThreadCode, symbol: str, a: Scalar, b: Scalar, is_stepped: bool = False) -> Scalar:
    """`is_stepped`: it is part of an index in a loop, which the compiler turns into a moving pointer."""
    dtype = common(a.dtype, b.dtype)
    if dtype.kind == "f" and symbol not in ("+", "-", "*", "/", *COMPARISONS):
        raise code.site.error(f"`{symbol}` needs integers")
    if dtype.kind != "f" and symbol in _FOLDED and min(a.literal or 0, b.literal or 0) > 0:  # an array's size
        return code.constant(_FOLDED[symbol](a.literal, b.literal), dtype)
    if symbol in ("<<", ">>"):
        return code.charge(1, maths.shifted(symbol, a.to(promoted(a.dtype)), b))
    a, b = a.to(dtype), b.to(dtype)
    if dtype.kind == "f" or symbol not in ("/", "%"):
        is_fused = symbol in "+-" and any(getattr(one.llvm, "opname", "") == "fmul" for one in (a, b))
        is_free = is_fused or (is_stepped and symbol in "+-*")
        return code.charge(DIVISION if symbol == "/" else int(not is_free), a.apply(symbol, b))
    if not b.literal:
        code.require(b.to(BOOL), "divided by zero. A GPU would go on with a meaningless integer")
    return code.charge(1 if b.literal else DIVISION, maths.divided(a, b)[symbol == "%"])


def is_in_library(name: str) -> bool:
    return name in _ANY_NUMBER or name in maths.FUNCTIONS or name.removesuffix("f") in maths.FUNCTIONS


def library(code: ThreadCode, name: str, arguments: list[Scalar]) -> Scalar:
    stem = name if name in maths.FUNCTIONS else name.removesuffix("f")
    count, operations = (_ANY_NUMBER[name][1], 1) if name in _ANY_NUMBER else maths.FUNCTIONS[stem]
    if len(arguments) != count:
        raise code.site.error(f"`{name}` takes {count} argument{'s' * (count > 1)}, not {len(arguments)}")
    dtypes = [argument.dtype for argument in arguments]
    if name in _ANY_NUMBER:
        return code.charge(
            operations, _ANY_NUMBER[name][0](*(each.to(common(*dtypes)) for each in arguments))
        )
    # C++ overloads the plain name for floats.
    dtype = FLOAT if stem != name or all(each == FLOAT for each in dtypes) else DOUBLE
    return code.charge(operations, maths.real_function(stem, *(each.to(dtype) for each in arguments)))
