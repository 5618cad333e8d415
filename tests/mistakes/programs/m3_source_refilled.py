"""A pinned source is refilled during its upload."""

import cupy as cp
import cupyx

table, staging = cp.empty((4, 1000)), cupyx.empty_pinned(1000)
stream = cp.cuda.Stream()
for index, row in enumerate(table):
    staging[:] = index  # race
    row.set(staging, stream=stream)  # race
print(table.sum())
