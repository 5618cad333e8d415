"""How long each kind of call takes on the host."""

from __future__ import annotations

from functools import partial
from operator import add, iadd, imul, matmul
from typing import Any

import cupy as cp
import cupyx
import numpy as np
from cupy.cuda import runtime
from numba import cuda

from inflight.calibration import kernels
from inflight.calibration.suite import BATCH, LEAST, THREADS, CalibrationSuite, Constants, at_least, net_ns


def cuda_calls(suite: CalibrationSuite) -> Constants:
    x, stream, each = suite.small, suite.stream, partial(suite.watch.host_us, batch=BATCH)
    pinned, other = cupyx.zeros_pinned(x.size, x.dtype), cp.cuda.Stream(non_blocking=True)
    event, finished = cp.cuda.Event(), other.record()
    finished.synchronize()
    created: list[Any] = []  # kept, or their destruction would be timed too

    def enter() -> None:
        with other:
            pass

    long_list = cp.RawKernel(kernels.LONG_LIST_SOURCE, "long_list")
    arguments = x, x, x, np.int32(0), np.float32(0)
    raw_us, sync_us = each(suite.shortest), each(stream.synchronize)
    # A pageable download has ended before its wait begins, so that wait's own cost shows too.
    pinned_us = each(partial(x[:1].get, out=pinned[:1]), batch=10) + sync_us
    return at_least(
        {
            "raw_launch_us": raw_us,
            "raw_argument_us": (each(partial(long_list, (1,), (1,), arguments)) - raw_us)
            / len(arguments[1:]),
            "copy_call_us": (each(partial(x.set, pinned)) + each(partial(x.get, out=pinned, blocking=False)))
            / 2,
            "pageable_download_us": each(partial(float, x[0]), batch=10) - pinned_us,
            "record_us": each(partial(event.record, stream)),
            "wait_event_us": each(partial(stream.wait_event, finished)),
            "query_us": each(lambda: finished.done),
            "sync_us": sync_us,
            "create_stream_us": each(lambda: created.append(cp.cuda.Stream(non_blocking=True)), batch=2),
            "create_event_us": each(cp.cuda.Event),
            "enter_stream_us": each(enter),
        }
    )


def cupy_calls(suite: CalibrationSuite) -> Constants:
    x, y, each = suite.small, cp.zeros_like(suite.small), partial(suite.watch.host_us, batch=BATCH)
    square = cp.zeros((256, 256), np.float32)  # large enough to need a reduction over several blocks
    in_place_us = each(partial(iadd, x, y))
    pool_us = max(each(lambda: x + y) - in_place_us, 0)
    negative_us, copy_us = each(lambda: cp.negative(y, out=x)), suite.known["copy_call_us"]
    small = cp.zeros((128, 128), np.float32)
    other, pinned = cp.zeros_like(square), cupyx.zeros_pinned(x.size, x.dtype)
    return at_least(
        {
            "cupy_launch_us": in_place_us,
            "cupy_reshape_us": (each(lambda: cp.negative(square, out=other)) - negative_us) / 2,
            "cupy_wrapper_us": each(partial(cp.copyto, x, y)) - copy_us,
            "cupy_asarray_us": each(partial(cp.asarray, pinned)) - pool_us - copy_us,
            "pool_us": pool_us,
            "cupy_scalar_us": each(lambda: (imul(x, 0.5), y * 0.5, 0.5 + y)) / 3
            - in_place_us
            - 2 * pool_us / 3,
            "cupy_view_us": each(lambda: (x[8:16], square[8:16, 8:16])) / 2,
            "reduction_call_us": (each(square.sum, batch=20) + each(square.max, batch=20)) / 2 - pool_us,
            "cublas_call_us": each(lambda: (small @ small, square @ x), batch=20) / 2 - pool_us,
        }
    )


def numba_calls(suite: CalibrationSuite) -> Constants:
    stream, each = suite.numba_stream, partial(suite.watch.host_us, batch=30)
    pinned = cupyx.zeros_pinned(THREADS, np.float32)
    x, y = (cuda.device_array(THREADS, np.float32) for _ in range(2))
    launch_us = each(lambda: kernels.multiply_add[1, THREADS, stream](x, 0))
    two_us = each(lambda: kernels.add_up[1, THREADS, stream](x, y, 0))
    small, copy_us = suite.small, suite.known["copy_call_us"]
    return at_least(
        {
            "numba_launch_us": launch_us,
            "numba_array_us": two_us - launch_us,
            "numba_cupy_argument_us": (
                each(lambda: kernels.add_up[1, THREADS, stream](small, small, 0)) - two_us
            )
            / 2,
            "numba_view_us": each(lambda: x[8:16]),
            "numba_upload_us": each(partial(x.copy_to_device, pinned, stream)) - copy_us,
            "numba_download_us": each(partial(x.copy_to_host, pinned, stream)) - copy_us,
        }
    )


def mixing(suite: CalibrationSuite) -> Constants:
    """What four kinds of call take in turn beyond their time in loops of their own, for each other kind."""
    x, each = suite.small, partial(suite.watch.host_us, batch=BATCH)
    pinned, square = cupyx.zeros_pinned(x.size, x.dtype), cp.zeros((64, 64), np.float32)
    calls = partial(x.set, pinned), partial(add, x, x), x.sum, partial(matmul, square, square)
    slowdown = each(lambda: [call() for call in calls]) / max(sum(map(each, calls)), LEAST)
    return at_least({"mixed_call_share": (slowdown - 1) / (len(calls) - 1)})


def allocations(suite: CalibrationSuite) -> Constants:
    """The model charges as much to free as to allocate."""
    nbytes = suite.nbytes // 16
    device_us = suite.watch.host_us(lambda: runtime.free(runtime.malloc(nbytes)))
    pinned_us = suite.watch.host_us(lambda: runtime.freeHost(runtime.hostAlloc(nbytes, 0)))
    return at_least({"malloc_us": device_us / 2}) | {"pinning_gbs": 2 * nbytes / net_ns(pinned_us, device_us)}
