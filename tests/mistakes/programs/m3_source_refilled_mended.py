"""m3_source_refilled.py, mended."""

import cupy as cp
import cupyx

table, staging = cp.empty((4, 1000)), cupyx.empty_pinned(1000)
stream = cp.cuda.Stream()
for index, row in enumerate(table):
    stream.synchronize()
    staging[:] = index
    row.set(staging, stream=stream)
print(table.sum())
