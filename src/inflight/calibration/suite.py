"""What the experiments share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import cupy as cp
import numpy as np
from numba import cuda

from inflight.calibration import kernels
from inflight.calibration.stopwatch import Stopwatch, Work
from inflight.devices.sim.profile import DEFAULT, load_profile

Constants = dict[str, float]

THREADS = 256
BATCH = 100  # calls in a row: far fewer than fill a stream's queue
LEAST = 0.01  # noise can make a difference of two times negative


class CalibrationSuite:
    def __init__(self, watch: Stopwatch, nbytes: int) -> None:
        self.watch, self.stream = watch, watch.stream
        self.nbytes = nbytes  # of the largest array
        self.known: Constants = {}
        self.base = load_profile(DEFAULT)  # for the constants that are inherited
        self.numba_stream = cuda.external_stream(watch.stream.ptr)
        self.small = cp.zeros(THREADS, np.float32)
        self.shortest = partial(cp.RawKernel(kernels.SHORTEST_SOURCE, "shortest"), (1,), (1,), (self.small,))

    def with_wait_us(self, call: Work, batch: int = 1) -> float:
        return self.watch.host_us(lambda: (call(), self.stream.synchronize()), batch)

    def in_a_row_us(self, work: Work, count: int) -> float:
        """The device's time per call, when `count` calls run back to back."""
        return self.watch.device_us(repeated(work, count)) / count


def repeated(work: Work, count: int) -> Callable[[], None]:
    def run() -> None:
        for _ in range(count):
            work()

    return run


def net_ns(us: float, fixed_us: float) -> float:
    """A time once the fixed cost is taken off. Noise in that cost can at most halve it."""
    return max(us - fixed_us, us / 2, LEAST) * 1e3


def at_least(constants: Constants) -> Constants:
    return {name: max(value, LEAST) for name, value in constants.items()}
