"""CuPy's hand-over to Numba passes through the default stream."""

import cupy as cp
from numba import cuda


@cuda.jit
def churn(x):
    """One thread, for some milliseconds."""
    value = x[0]
    for _ in range(1_000_000):
        value = value * 0.5 + 1
    x[0] = value


arrays = [cp.zeros(1), cp.zeros(1)]
streams = [cp.cuda.Stream(), cp.cuda.Stream()]
for x, stream in zip(arrays, streams, strict=True):
    churn[1, 1, cuda.external_stream(stream.ptr)](x)  # default-stream
cuda.synchronize()
print(*arrays)
