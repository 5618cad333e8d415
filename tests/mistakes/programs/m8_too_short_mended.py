"""m8_too_short.py, mended."""

import cupy as cp

table = cp.zeros((100, 100))
table += 1
print(table.sum())
