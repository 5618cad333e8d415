"""Kernels that the checks hand to answers. Import this only after the device is chosen."""

from __future__ import annotations

from typing import Any

from numba import cuda


@cuda.jit
def square(x: Any) -> None:
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= x[i]
