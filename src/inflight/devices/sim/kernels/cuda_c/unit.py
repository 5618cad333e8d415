"""A module's kernels and variables. A kernel is parsed only when it is first launched."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from inflight.devices.sim.kernels.arguments import ArrayType
from inflight.devices.sim.kernels.cuda_c import arguments, data, statements
from inflight.devices.sim.kernels.cuda_c.expressions import Meaning, ModuleData
from inflight.devices.sim.kernels.cuda_c.outline import Declaration, pieces
from inflight.devices.sim.kernels.cuda_c.preprocessor import preprocess, substituted
from inflight.devices.sim.kernels.cuda_c.syntax import parse
from inflight.devices.sim.kernels.kernel import TypedKernel
from inflight.devices.sim.kernels.site import Site

_MOST_TICKS = 1 << 24  # an estimate runs every round of a loop in C
_KERNEL = re.compile(
    r"(?=[^{]*\b__global__\b)(?=[^{]*\bvoid\b)"
    r"(?:(?:__global__|void|static)\s+|__launch_bounds__\s*\([^()]*\)\s*)+([A-Za-z_]\w*)\s*\("
)
_VARIABLE = re.compile(r"[\w\s]*\b(?:__device__|__constant__|const|constexpr)\b[^(\[=]*(?:[\[=]|$)")
_FUNCTION = re.compile(
    r"(?:template\s*<\s*(?:typename|class)\s+\w+\s*>)?[\w\s]*\b__device__\b[^(]*?(\w+)\s*\("
)
_CONSTANT = re.compile(r"\s*(?:static\s+)?(?:const|constexpr)\s+([\w\s]+?)\s+(\w+)\s*=([^{]*)")
_TEMPLATE = re.compile(r"template\s*<([^<>]*)>\s*")


class KernelSource:
    def __init__(self, name: str, piece: Declaration, variables: dict[str, Meaning]) -> None:
        self._site, self._text, self._variables = (
            Site(piece.site.line, name),
            piece.head + piece.body,
            variables,
        )

    def paired(self, args: Sequence[Any]) -> Iterator[tuple[Any, bool]]:
        """Each argument, and whether its parameter is a pointer."""
        return zip(args, chain((each.is_pointer for each in self._compiled[0]), repeat(False)), strict=False)

    def bind(self, args: Sequence[Any]) -> tuple[TypedKernel, tuple[Any, ...]]:
        """The kernel, and these arguments as it receives them."""
        parameters, kernel = self._compiled
        return kernel, arguments.matched(kernel.name, parameters, args)

    @functools.cached_property
    def _compiled(self) -> tuple[list[arguments.CParameter], TypedKernel]:
        try:
            (function,) = parse(self._text, self._site)
            parameters = statements.parameters(function, self._site)
            signature = tuple(
                ArrayType(each.dtype, 1) if each.is_pointer else each.dtype for each in parameters
            )
            write = functools.partial(statements.write, function, parameters, self._variables)
            return parameters, TypedKernel(self._site, write, signature, _MOST_TICKS)
        except RecursionError:
            self._site.refuse("code that is nested this deeply")


class Unit(NamedTuple):
    """One source text, as a `RawModule` holds it."""

    kernels: dict[str, KernelSource]
    data_bytes: int


def _instances(piece: Declaration, wanted: Sequence[str]) -> Iterator[tuple[str, Declaration]]:
    """The kernels of a piece that can be asked for. Without C linkage, it takes a name expression."""
    template = _TEMPLATE.match(piece.head)
    head = "\n" * template[0].count("\n") + piece.head[template.end() :] if template else piece.head
    if not (kernel := _KERNEL.match(head.lstrip())):
        piece.site.refuse("a template that is not a kernel")
    names = [part.split()[-1] for part in template[1].split(",")] if template else []
    for expression in [kernel[1]] if piece.has_c_linkage else wanted:
        name, _, given = expression.removesuffix(">").partition("<")
        if (
            name == kernel[1]
            and piece.body
            and len(values := given.split(",") if given else []) == len(names)
        ):
            words = dict(zip(names, values, strict=True))
            yield (
                expression,
                piece._replace(head=substituted(head, words), body=substituted(piece.body, words)),
            )


def scan(source: str, defined: Mapping[str, str] | None = None, name_expressions: Sequence[str] = ()) -> Unit:
    kernels: dict[str, KernelSource] = {}
    variables: dict[str, Meaning] = {}
    constants: dict[str, str] = {}  # written out at each use, as they may be arrays' sizes

    def require_new(name: str, site: Site) -> None:
        if name in kernels or name in variables:
            raise site.error(f"`{name}` is defined twice")

    for piece in pieces(preprocess(source, defined or {})):
        if constants:
            piece = piece._replace(
                head=substituted(piece.head, constants), body=substituted(piece.body, constants)
            )
        if _KERNEL.match(piece.head) or (_TEMPLATE.match(piece.head) and not _FUNCTION.match(piece.head)):
            for name, instance in _instances(piece, name_expressions):
                require_new(name, piece.site)
                kernels[name] = KernelSource(name, instance, variables)
        elif constant := _CONSTANT.fullmatch(piece.head):
            constants[constant[2]] = f"(({constant[1]})({' '.join(constant[3].split())}))"
        elif not _VARIABLE.match(piece.head) and (function := _FUNCTION.match(piece.head)):
            if piece.body and function[1] in variables:
                piece.site.refuse(f"overloading `{function[1]}`")
            if piece.body:  # in place, since a kernel may have called it by its prototype
                variables[function[1]] = piece
        elif _VARIABLE.match(piece.head):
            if piece.body:
                raise piece.site.error("this declaration lacks a `;`")
            variables = dict(variables)  # a copy, so that earlier kernels do not see later variables
            for variable in data.variables(piece):
                require_new(variable.name, piece.site)
                variables[variable.name] = variable
        elif re.match(r"\s*__global__\b", piece.head):
            raise piece.site.error("a kernel must be declared as `__global__ void name(parameters)`")
        else:
            piece.site.refuse(f"`{' '.join(piece.head.split())[:80]}`, outside a kernel,")
    stored = [each for each in variables.values() if isinstance(each, ModuleData)]
    return Unit(kernels, sum(each.length * each.dtype.itemsize for each in stored))
