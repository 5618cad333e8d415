"""Reading a Numba kernel's arrays from its signature and source. This depends on numba-cuda's internals."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

from inflight.devices.cupti.raw import Parameter, Signature
from inflight.effects import unchecked
from inflight.effects.kernels import Use, kernel_uses
from inflight.effects.reach import counts_in
from inflight.learner_code import local_variables
from inflight.trace.model import Mode

_signatures: WeakKeyDictionary[Any, Signature] = WeakKeyDictionary()


def launching_signature() -> Signature | None:
    """The signature of the kernel that Numba is launching further up this stack, if it is."""
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith(
        "inflight.devices.cupti"
    ):
        frame = frame.f_back
    if frame.f_code.co_name == "launch" and frame.f_globals.get("__name__") == "numba.cuda.dispatcher":
        return signature_of_kernel(local_variables(frame)["self"])
    return None


def signature_of_kernel(kernel: Any) -> Signature:
    if kernel not in _signatures:
        _signatures[kernel] = describe(kernel.py_func, kernel.argument_types)
    return _signatures[kernel]


def describe(function: Callable[..., Any], argument_types: tuple[Any, ...]) -> Signature:
    """Numba passes an array as meminfo, parent, size, itemsize, data, shape.., strides.."""
    from numba.cuda import types
    from numba.cuda.np.numpy_support import as_dtype

    names = list(kernel_uses(function))
    ndims = {
        name: kind.ndim for name, kind in zip(names, argument_types, strict=False) if hasattr(kind, "ndim")
    }
    uses = kernel_uses(function, ndims)
    parameters, slot, integers = [], 0, {}
    for name, argument_type in zip(names, argument_types, strict=False):
        if isinstance(argument_type, types.Integer):
            integers[name] = slot, argument_type.bitwidth // 8
        for kind in _flattened(argument_type):
            if isinstance(kind, types.CPointer | types.Record):
                return Signature(function.__name__, unchecked=unchecked.FOREIGN_KERNEL)
            if not isinstance(kind, types.Array):
                slot += 2 if isinstance(kind, types.Complex) else 1
                continue
            mode: Mode | None = uses[name].mode
            if mode is not None:
                slots = tuple((slot + 4 + word, 8) for word in range(1 + 2 * kind.ndim))
                itemsize = as_dtype(kind.dtype).itemsize
                parameters.append(
                    Parameter(name, "numba", kind.ndim, itemsize, mode, uses[name].exact, slots)
                )
            slot += 5 + 2 * kind.ndim
    return Signature(function.__name__, tuple(_bounded(one, uses[one.name], integers) for one in parameters))


def _bounded(array: Parameter, use: Use, integers: dict[str, tuple[int, int]]) -> Parameter:
    counts = tuple(sorted(counts_in(use.sweeps) & integers.keys()))
    slots = (*array.slots, *map(integers.__getitem__, counts))
    only_first = use.exact and not use.sweeps and array.ndim == 1
    return array._replace(sweeps=use.sweeps, counts=counts, slots=slots, only_first=only_first)


def _flattened(kind: Any) -> Iterator[Any]:
    from numba.cuda import types

    if isinstance(kind, types.BaseTuple):
        for member in kind:
            yield from _flattened(member)
    else:
        yield kind
