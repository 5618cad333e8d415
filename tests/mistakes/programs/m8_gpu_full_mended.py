"""m8_gpu_full.py, mended."""

import numpy as np
from numba import cuda


@cuda.jit
def settle(x):
    i = cuda.grid(1)
    value = x[i]
    for _ in range(40_000):
        value = value * 0.5 + 1
    x[i] = value


large = cuda.device_array(10, np.float32)
small = cuda.to_device(np.zeros(1, np.float32))
left, right = cuda.stream(), cuda.stream()
settle[1, 1](small)
settle[large.size, 1, left](large)
settle[1, 1, right](small)
cuda.synchronize()
print(small[0])
