"""So many launches pile up that the next one blocks."""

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
for _ in range(1100):
    counts += 1  # hidden-sync
print(counts.get()[0])
