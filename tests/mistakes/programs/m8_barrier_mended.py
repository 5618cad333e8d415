"""m8_barrier.py, mended."""

import cupy as cp
import numpy as np
from numba import cuda


@cuda.jit
def churn(x):
    """One thread, for some milliseconds."""
    value = x[0]
    for _ in range(1_000_000):
        value = value * 0.5 + 1
    x[0] = value


a, b = cuda.to_device(np.zeros(1)), cuda.to_device(np.zeros(1))
left, right = cuda.stream(), cuda.stream()
log = cp.zeros(10)
churn[1, 1, left](a)
churn[1, 1, right](b)
cuda.synchronize()
print(a[0], b[0])
