"""How fast kernels run. Each kernel here is limited by one resource, as far as possible."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy as cp
import numpy as np

from inflight.calibration import kernels
from inflight.calibration.suite import THREADS, CalibrationSuite, Constants, at_least, net_ns
from inflight.devices.sim.library_kernels import FEW_KEYS, filling_us

_WAVES = 4
_LONG_ENOUGH_US, _MOST_ROUNDS = 1000, 1 << 20


def kernel_rates(suite: CalibrationSuite) -> Constants:
    rates = _Rates(suite)
    return at_least(rates.arithmetic() | rates.memory() | rates.contention() | rates.routines())


def _leg(hypotenuse: float, other: float) -> float:
    """Invert `hypot`, with which the model combines a wave's latency and its throughput."""
    return math.sqrt(max(hypotenuse**2 - other**2, 0))


class _Rates:
    def __init__(self, suite: CalibrationSuite) -> None:
        self._suite, self._stream = suite, suite.numba_stream
        self._multiprocessors = int(suite.known["multiprocessors"])
        self._resident = int(suite.known["threads_per_multiprocessor"]) // THREADS
        self._wave = self._multiprocessors * self._resident  # in blocks
        self._round_latency_ns = 0.0
        self._fixed_us = suite.watch.device_us(suite.shortest)
        self._full_ns = self._alone_ns = 0.0  # for one operation: on a full GPU, and in a lone thread

    def _ns(self, work: Callable[[], object]) -> float:
        return net_ns(self._suite.watch.device_us(work), self._fixed_us)

    def _round_ns(self, kernel: Any, blocks: int, arrays: int, dtype: Any = np.float32) -> float:
        """The time of one loop iteration. Iterations are added until the kernel is long enough to time."""
        arguments = [cp.zeros(blocks * THREADS, dtype) for _ in range(arrays)]
        launch, rounds = kernel[blocks, THREADS, self._stream], 64
        while True:
            ns = self._ns(partial(launch, *arguments, rounds))
            if ns >= _LONG_ENOUGH_US * 1e3 or rounds >= _MOST_ROUNDS:
                return ns / rounds
            rounds *= 4

    def arithmetic(self) -> Constants:
        one_ns = self._round_ns(kernels.multiply_add, 1, 1)
        self._round_latency_ns = one_ns
        wave_ns = self._round_ns(kernels.multiply_add, _WAVES * self._wave, 1) / _WAVES
        longer = self._round_ns(kernels.add_up, _WAVES * self._wave, 2) / _WAVES / wave_ns
        longer = min(max(longer, 1.5), kernels.ADDITIONS / 2)
        loop = (kernels.ADDITIONS - 2 * longer) / (longer - 1)
        # One block and a full wave have the same latency, but the wave has `resident` times the arithmetic.
        block_ns = max(_leg(wave_ns, one_ns) / _leg(self._resident, 1), wave_ns / self._resident / 2)
        self._full_ns = block_ns / (self._multiprocessors * THREADS) / (2 + loop)
        self._alone_ns = _leg(one_ns, block_ns) / (2 + loop)
        doubles_ns = self._round_ns(kernels.add_up, _WAVES * self._wave, 2, np.float64) / _WAVES
        return {
            "double_operations": max((doubles_ns / wave_ns * (2 + loop) - loop) / kernels.ADDITIONS, 1),
            "operations_per_ns": 2 * THREADS * self._multiprocessors / block_ns,
            "operation_latency_ns": one_ns / 2,
            "loop_operations": loop,
        }

    def memory(self) -> Constants:
        x = cp.empty(self._suite.nbytes // 4, np.float32)
        sums = cp.empty(x.size // kernels.READS, np.float32)
        read = partial(kernels.read[sums.size // THREADS, THREADS, self._stream], x, sums)
        gbs = (x.nbytes + sums.nbytes) / self._ns(read)

        # With no rounds, a thread only waits for its one load, and stores it.
        blocks = x.size // THREADS
        wave_ns = self._ns(partial(kernels.multiply_add[blocks, THREADS, self._stream], x, 0))
        wave_ns *= self._wave / blocks
        base = self._suite.base
        indexing_ns = (base.index_operations + 4 * base.access_operations) * self._alone_ns
        latency_ns = _leg(wave_ns, 2 * x.itemsize * self._wave * THREADS / gbs) - indexing_ns
        return {"memory_gbs": gbs, "memory_latency_ns": latency_ns}

    def contention(self) -> Constants:
        empty, blocks = cp.RawKernel(kernels.EMPTY_SOURCE, "empty"), 256 * self._wave
        # One thread to a block, as the threads of a warp may share an atomic.
        counters = self._multiprocessors * int(self._suite.known["blocks_per_multiprocessor"])
        count = partial(kernels.count[counters, 1, self._stream], self._suite.small)
        return {
            "block_start_ns": self._ns(partial(empty, (blocks,), (128,), ())) / blocks,
            "atomic_ns": self._ns(count) / (counters * kernels.COUNTS),
        }

    def routines(self) -> Constants:
        suite, size = self._suite, self._suite.nbytes // 32
        side = max(math.isqrt(size) // 256, 1) * 256  # whole tiles
        keys = cp.sin(cp.arange(max(size, side**2), dtype=np.float32))  # in no order
        matrix = keys[: side**2].reshape(side, side)

        def sort_us(part: Any) -> float:
            """Timed on the host, as a sort may synchronize."""
            copy, wait = part.copy(), suite.stream.synchronize
            return suite.watch.steps_us(
                [(lambda: (copy.sort(), wait()), lambda: (cp.copyto(copy, part), wait()))]
            )

        few = keys[: size // 256]
        few_us, all_us = sort_us(few), sort_us(keys)
        few_steps, all_steps = (part.size * math.log2(part.size) for part in (few, keys))
        step_ns = net_ns(all_us, few_us) / (all_steps - few_steps)
        # A sort's fixed cost is taken from a reduction, which has the same call and closing kernel.
        reduction_us = suite.with_wait_us(keys[: FEW_KEYS + 1].max) - suite.known["pool_us"]
        fixed_us = 2 * self._fixed_us + filling_us(side, self._round_latency_ns / 2)
        product_ns = net_ns(suite.watch.device_us(lambda: matrix @ matrix), fixed_us)
        return {
            "cublas_efficiency": side**3 * self._full_ns / product_ns,
            "sort_operations": step_ns / self._full_ns,
            "sort_us": few_us - few_steps * step_ns / 1e3 - reduction_us,
        }
