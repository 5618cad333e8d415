"""m1_second_library.py, mended."""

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
    scale[4, 256, cuda.external_stream(stream.ptr)](x)
    print(x.sum())
