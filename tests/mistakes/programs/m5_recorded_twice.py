"""An event is recorded again before the wait for it."""

import cupy as cp

first, second = cp.cuda.Stream(), cp.cuda.Stream()
ready = cp.cuda.Event()
with first:
    x = cp.ones(1000)  # race
ready.record(first)
ready.record(second)
second.wait_event(ready)
with second:
    print(x.sum())  # race
