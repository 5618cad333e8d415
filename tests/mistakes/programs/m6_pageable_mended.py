"""m6_pageable.py, mended."""

import cupy as cp
import cupyx

data = cupyx.empty_pinned((4, 100_000))
data[:] = 1
table = cp.empty(data.shape)
streams = [cp.cuda.Stream() for _ in data]
for row, source, stream in zip(table, data, streams, strict=True):
    with stream:
        row.set(source)
        row *= 2
print(table.sum())
