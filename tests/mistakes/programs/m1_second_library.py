"""Numba ignores CuPy's current stream."""

import cupy as cp
from numba import cuda


@cuda.jit
def scale(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= 2


stream = cp.cuda.Stream(non_blocking=True)
with stream:
    x = cp.ones(1000)
    scale[4, 256](x)  # race, default-stream
    print(x.sum())  # race
