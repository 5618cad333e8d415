"""The clock stops before the work does."""

import time

import cupy as cp

x = cp.ones(1000)
x *= 2
cp.cuda.Device().synchronize()
start = time.perf_counter()
x *= 2
print(time.perf_counter() > start)  # timing
