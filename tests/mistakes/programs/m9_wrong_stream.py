"""The events are in another stream than the work."""

import cupy as cp

stream = cp.cuda.Stream(non_blocking=True)
start, stop = cp.cuda.Event(), cp.cuda.Event()
with stream:
    x = cp.ones(1000)
    x *= 2
start.record()
with stream:
    x *= 2
stop.record()  # timing
cp.cuda.Device().synchronize()
print(cp.cuda.get_elapsed_time(start, stop) >= 0)
