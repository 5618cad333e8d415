"""m9_no_wait.py, mended."""

import time

import cupy as cp

x = cp.ones(1000)
x *= 2
cp.cuda.Device().synchronize()
start = time.perf_counter()
x *= 2
cp.cuda.Device().synchronize()
print(time.perf_counter() > start)
