"""m8_wait_after_each.py, mended."""

import numpy as np
from numba import cuda


@cuda.jit
def churn(x):
    """One thread, for some milliseconds."""
    value = x[0]
    for _ in range(1_000_000):
        value = value * 0.5 + 1
    x[0] = value


arrays = [cuda.to_device(np.zeros(1)) for _ in range(3)]
streams = [cuda.stream() for _ in arrays]
for x, stream in zip(arrays, streams, strict=True):
    churn[1, 1, stream](x)
cuda.synchronize()
print([float(x[0]) for x in arrays])
