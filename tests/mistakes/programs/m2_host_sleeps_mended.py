"""m2_host_sleeps.py, mended."""

import cupy as cp
import cupyx

x, out = cp.ones(1000), cupyx.zeros_pinned(1000)
x.get(out=out, blocking=False)
cp.cuda.get_current_stream().synchronize()
print(out.sum())
