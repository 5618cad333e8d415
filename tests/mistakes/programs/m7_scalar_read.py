"""A loop reads a scalar in every round."""

import cupy as cp

x, total = cp.ones(1000), 0
for _ in range(5):
    x *= 2
    total += float(x.sum())  # hidden-sync
print(total)
