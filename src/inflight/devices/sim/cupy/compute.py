"""Elementwise operations and reductions: the result's shape and type now, its values later."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from inflight.devices.sim.cupy import costs, kernels, transfers
from inflight.devices.sim.cupy.array import ndarray, operand, view_of
from inflight.devices.sim.library_kernels import Cost
from inflight.effects.library_calls import effects_of
from inflight.interpreter import instructions


def _trial(function: Callable[..., Any], *operands: Any) -> np.ndarray:
    """The function on one element of each array, for NumPy's result type and NumPy's errors."""
    tiny = [
        np.ones([min(size, 1) for size in value.shape], value.dtype)
        if isinstance(value, np.ndarray)
        else value
        for value in operands
    ]
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return np.asarray(function(*tiny))


@instructions.paused()
def compute(
    name: str,
    function: Callable[..., Any],
    operands: list[Any],
    shape: Any,
    out: Any = None,
    *,
    casting: Any = "same_kind",
    cost: Cost | None = None,
    dtype: np.dtype | None = None,
) -> Any:
    """One kernel that applies `function`. `name` is that of the call, in the table of effects.

    A call that waits does so to count the last operand's nonzero elements, and `shape` then takes that count.
    """
    dtype, inputs = _trial(function, *operands).dtype if dtype is None else dtype, operands
    if effects_of(name).waits:
        counted, count = count_on_device(operands[-1])
        inputs, shape = [*operands[:-1], counted], shape(count)
    result = ndarray(shape, dtype) if out is None else out
    target = view_of(result, "out=")
    if target.shape != shape:
        raise ValueError(f"Out shape is mismatched: {target.shape}, where the result has {shape}")
    if not np.can_cast(dtype, target.dtype, casting):
        raise TypeError(
            f"Cannot cast the output of {name} from {dtype} to {target.dtype} with casting rule {casting!r}"
        )

    def effect() -> None:
        if isinstance(function, np.ufunc):
            function(*inputs, out=target, casting="unsafe")
        else:
            np.copyto(target, function(*inputs), casting="unsafe")

    arrays = [value for value in operands if isinstance(value, np.ndarray)]
    kernels.launch(name, effect, arrays, target, cost, scalars=len(operands) - len(arrays))
    return result


def generated(name: str, values: np.ndarray, cost: Cost | None = None) -> Any:
    """An array that a kernel fills without reading anything."""
    return compute(name, lambda: values, [], values.shape, cost=cost)


def count_on_device(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """The mask as it was when a kernel counted it, and the count, which the host waits for."""
    counted, count = np.zeros(mask.shape, bool), ndarray((), np.int32)
    total = count._view

    def scan() -> None:
        counted[...] = mask
        total[...] = np.count_nonzero(counted)

    kernels.launch("scan", scan, [mask], total, costs.elementwise("scan", [mask]))
    return counted, int(transfers.download(total))


def elementwise(name: str, function: Callable[..., Any], inputs: Any, out: Any = None, **options: Any) -> Any:
    operands = [operand(value) for value in inputs]
    shape = np.broadcast(*operands, 0 if out is None else view_of(out, "out=")).shape
    return compute(name, function, operands, shape, out, **options)


def reduction(
    name: str, array: Any, axis: Any, out: Any, keepdims: Any, by: Any = None, **options: Any
) -> Any:
    """`by` computes it, in place of NumPy's function of that name."""
    view = view_of(array, name)
    axes = range(view.ndim) if axis is None else normalize_axis_tuple(axis, view.ndim)
    shape = tuple(
        1 if at in axes else size for at, size in enumerate(view.shape) if keepdims or at not in axes
    )
    given = {option: value for option, value in options.items() if value is not None}

    def function(values: np.ndarray) -> Any:
        return (by or getattr(np, name))(values, axis=axis, keepdims=bool(keepdims), **given)

    return compute(
        f"cupy.{name}", function, [view], shape, out, casting="unsafe", cost=costs.reduction(name, view, axes)
    )
