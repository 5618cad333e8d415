"""How a value differs from what it should be, in words."""

from __future__ import annotations

from enum import StrEnum
from typing import Any

import numpy as np

from inflight.checks.evidence import GpuArray, Other


class Is(StrEnum):
    NUMBER = "a Python number"
    INT = "an int"
    LIST = "a list"
    HOST_ARRAY = "a NumPy array"
    GPU_ARRAY = "a CuPy array"


_TYPES = {
    Is.NUMBER: (int, float),
    Is.INT: (int,),
    Is.LIST: (list,),
    Is.HOST_ARRAY: (np.ndarray,),
    Is.GPU_ARRAY: (GpuArray,),
}


def wrong_type(got: Any, expected: Is) -> str | None:
    return None if type(got) in _TYPES[expected] else f"should be {expected}, but is {kind_of(got)}."


def wrong_values(got: Any, expected: np.ndarray, before: np.ndarray | None) -> str | None:
    """`before` is what an array held that had to be changed in place."""
    values = _numbers(got)
    if values is None:
        return f"should be {_sketch(expected)}, but is {kind_of(got)}."
    if values.shape != expected.shape:
        return f"should be {_sketch(expected)}, but is {_sketch(values)}."
    wrong = np.flatnonzero(~_close(values, expected))
    if not wrong.size:
        return None
    if not expected.ndim:
        return f"should be {expected:.6g}, but is {values:.6g}."
    if before is not None and np.array_equal(values, before):
        return "is unchanged. Work on it in place: `*=` does, where `=` only gives the name to a new array."
    first = wrong[0]
    position = ", ".join(map(str, np.unravel_index(first, expected.shape)))
    return (
        f"is wrong in {wrong.size:,} of its {expected.size:,} elements. The first is element "
        f"[{position}]: it should be {expected.flat[first]:.6g}, but is {values.flat[first]:.6g}."
    )


def _numbers(value: Any) -> np.ndarray | None:
    if isinstance(value, list):
        items = [item for item in map(_numbers, value) if item is not None]
        is_regular = len(items) == len(value) and len({item.shape for item in items}) <= 1
        return np.array(items) if is_regular else None
    return np.asarray(value) if isinstance(value, int | float | np.ndarray | GpuArray) else None


def _sketch(values: np.ndarray) -> str:
    return f"an array of shape {values.shape}" if values.ndim else "a single number"


def kind_of(value: Any) -> str:
    if value is None:
        return "None, as if a `return` were missing"
    if isinstance(value, GpuArray):
        return "still an array on the GPU"
    if isinstance(value, np.ndarray):
        return "a NumPy array"
    return f"of type {value.type_name if isinstance(value, Other) else type(value).__name__}"


def _close(values: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """`np.isclose` in pieces, since it makes several temporaries as large as its arguments."""
    pieces = (np.array_split(array.ravel(), 1 + (values.size >> 16)) for array in (values, expected))
    pairs = zip(*pieces, strict=True)
    return np.concatenate([np.isclose(got, wanted, rtol=1e-3, atol=0) for got, wanted in pairs])
