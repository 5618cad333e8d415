"""A consumer in another stream never waits."""

import cupy as cp

producer, consumer = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
with producer:
    x = cp.ones(1000)  # race
with consumer:
    total = x.sum()  # race
    print(total)
