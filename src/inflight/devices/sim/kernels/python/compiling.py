"""From a kernel's Python function and a launch's arguments to a `TypedKernel`."""

import inspect
from typing import Any

import numpy as np

from inflight.devices.sim.kernels.arguments import signature_of
from inflight.devices.sim.kernels.kernel import TypedKernel
from inflight.devices.sim.kernels.python.library import dtype_of
from inflight.devices.sim.kernels.python.source import FunctionSource
from inflight.devices.sim.kernels.python.statements import KernelDraft
from inflight.devices.sim.subset import refuse
from inflight.errors import KernelError

_MOST_TICKS = 100_000  # enough, since an estimate skips most rounds of counting loops


def compile_kernel(function: Any, args: tuple[Any, ...]) -> TypedKernel:
    """For arguments with the same `signature_of` as these."""
    label, spec = f"Kernel `{function.__name__}`", inspect.getfullargspec(function)
    names = spec.args + spec.kwonlyargs
    if spec.varargs or spec.varkw:
        refuse(f"{label}: a parameter with * or **")
    if len(args) != len(names):
        raise KernelError(f"{label} takes {len(names)} arguments ({', '.join(names)}), but got {len(args)}.")
    for name, value in zip(names, args, strict=True):
        _check(value, f"{label}: argument `{name}`")
    source = FunctionSource(function, function.__name__)
    return TypedKernel(source.site, KernelDraft(source).write, signature_of(args), _MOST_TICKS)


def _check(value: Any, label: str) -> None:
    if isinstance(value, tuple):
        for item in value:
            _check(item, label)
    elif isinstance(value, np.ndarray | np.generic):
        if dtype_of(value.dtype) is None or not value.dtype.isnative:
            refuse(f"{label}, which holds {value.dtype},")
    elif isinstance(value, int) and not -(1 << 63) <= value < 1 << 64:
        raise KernelError(f"{label} does not fit in 64 bits.")
    elif not (value is None or isinstance(value, int | float | complex)):
        raise KernelError(
            f"{label} is a {type(value).__name__}. A kernel takes arrays, numbers and tuples of them."
        )
