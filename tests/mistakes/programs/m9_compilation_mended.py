"""m9_compilation.py, mended."""

import time

import numpy as np
from numba import cuda


@cuda.jit
def scale(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= 2


x = cuda.to_device(np.ones(1000))
scale[4, 256](x)
cuda.synchronize()
start = time.perf_counter()
scale[4, 256](x)
cuda.synchronize()
print(time.perf_counter() > start)
