"""Compilation is timed along with the kernel."""

import time

import numpy as np
from numba import cuda


@cuda.jit
def scale(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= 2


x = cuda.to_device(np.ones(1000))
cuda.synchronize()
start = time.perf_counter()
scale[4, 256](x)  # first-launch
cuda.synchronize()
print(time.perf_counter() > start)
