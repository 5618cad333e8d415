"""m5_recorded_twice.py, mended."""

import cupy as cp

first, second = cp.cuda.Stream(), cp.cuda.Stream()
ready = cp.cuda.Event()
with first:
    x = cp.ones(1000)
ready.record(first)
second.wait_event(ready)
with second:
    print(x.sum())
