"""m5_timed_early.py, mended."""

import cupy as cp
from numba import cuda


@cuda.jit
def churn(x):
    """One thread, for some milliseconds."""
    value = x[0]
    for _ in range(1_000_000):
        value = value * 0.5 + 1
    x[0] = value


x, start, stop = cp.zeros(1), cp.cuda.Event(), cp.cuda.Event()
churn[1, 1](x)
start.record()
for _ in range(10):
    churn[1, 1](x)
stop.record()
stop.synchronize()
print(cp.cuda.get_elapsed_time(start, stop) > 0)
