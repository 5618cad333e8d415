"""m7_module_load.py, mended."""

import numpy as np
from numba import cuda


@cuda.jit
def scale(x):
    i = cuda.grid(1)
    if i < x.size:
        x[i] *= 2


@cuda.jit
def churn(x):
    """One thread, for some milliseconds."""
    value = x[0]
    for _ in range(1_000_000):
        value = value * 0.5 + 1
    x[0] = value


x, y = cuda.to_device(np.zeros(1)), cuda.to_device(np.ones(1000))
busy, other = cuda.stream(), cuda.stream()
scale[4, 256, busy](x)
for _ in range(5):
    churn[1, 1, busy](x)
scale[4, 256, other](y)
cuda.synchronize()
print(y[0])
