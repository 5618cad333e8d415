"""m7_mask.py, mended."""

import cupy as cp

x = cp.arange(1000.0)
large = cp.where(x > 500, x, 0)
print(large.sum())
