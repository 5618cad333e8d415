"""The kernels are over before the next is launched."""

import cupy as cp

table = cp.zeros((100, 100))
for row in table:
    row += 1  # launch-bound
print(table.sum())
