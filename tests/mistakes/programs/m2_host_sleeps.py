"""The host sleeps instead of waiting."""

import time

import cupy as cp
import cupyx

x, out = cp.ones(1000), cupyx.zeros_pinned(1000)
x.get(out=out, blocking=False)  # race
time.sleep(0.01)
print(out.sum())  # race
