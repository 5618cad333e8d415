"""Pageable memory makes an asynchronous copy block."""

import cupy as cp
import numpy as np

data = np.ones((4, 100_000))
table = cp.empty(data.shape)
streams = [cp.cuda.Stream() for _ in data]
for row, source, stream in zip(table, data, streams, strict=True):
    with stream:
        row.set(source)  # pageable-copy
        row *= 2
print(table.sum())
