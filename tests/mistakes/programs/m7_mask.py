"""A mask waits for the size of its result."""

import cupy as cp

x = cp.arange(1000.0)
large = x[x > 500]  # hidden-sync
print(large.sum())
