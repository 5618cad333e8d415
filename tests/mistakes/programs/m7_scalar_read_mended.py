"""m7_scalar_read.py, mended."""

import cupy as cp

x, total = cp.ones(1000), 0
for _ in range(5):
    x *= 2
    total += x.sum()
print(total)
