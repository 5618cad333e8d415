"""The pool hands out a block that another stream still uses."""

import cupy as cp

owner, reader = cp.cuda.Stream(), cp.cuda.Stream()
with owner:
    x = cp.ones(1000)
reader.wait_event(owner.record())
with reader:
    doubled = x * 2  # race
del x
with owner:
    y = cp.full(1000, 5.0)  # race
print(doubled.sum() + y.sum())
