"""m7_full_queue.py, mended."""

import cupy as cp
from numba import cuda


@cuda.jit
def churn(x):
    """One thread, for some milliseconds."""
    value = x[0]
    for _ in range(1_000_000):
        value = value * 0.5 + 1
    x[0] = value


x, counts = cp.zeros(1), cp.zeros(1000)
counts += 0
for _ in range(25):
    churn[1, 1](x)
counts += 1100
print(counts.get()[0])
