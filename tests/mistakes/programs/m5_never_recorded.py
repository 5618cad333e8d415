"""An event is waited for, but never recorded."""

import cupy as cp

first, second = cp.cuda.Stream(), cp.cuda.Stream()
ready = cp.cuda.Event()
with first:
    x = cp.ones(1000)  # race
second.wait_event(ready)
with second:
    print(x.sum())  # race
