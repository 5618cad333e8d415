"""The experiments in their order. Each is solved for the constants that make the simulator take as long."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from statistics import median

import cupy as cp
from cuda.bindings import runtime as bindings
from cupy.cuda import runtime

from inflight.calibration import host_costs
from inflight.calibration.copy_rates import copy_rates
from inflight.calibration.kernel_rates import kernel_rates
from inflight.calibration.latencies import latencies
from inflight.calibration.stopwatch import Stopwatch
from inflight.calibration.suite import CalibrationSuite, Constants
from inflight.errors import SetupError

_LARGEST_BYTES = 512 << 20  # several times any card's cache


def measure(
    watch: Stopwatch, announce: Callable[[str], object], meanwhile: Callable[[], object] = lambda: None
) -> Constants:
    """A host's speed drifts, so each constant is the median of short passes through all the experiments.

    `announce` is called before each pass, and `meanwhile` after each step of it.
    """
    with watch.stream:
        suite = CalibrationSuite(watch, _room())
    suite.known |= (attributes := _attributes())
    found = defaultdict(list)
    for number in range(1, watch.passes + 1):
        announce(f"Pass {number} of {watch.passes}")
        for step in (_calls, kernel_rates, host_costs.allocations, copy_rates, _calls, latencies):
            with watch.stream:
                suite.known |= (constants := step(suite))
            for name, value in constants.items():
                found[name].append(value)
            meanwhile()
    return attributes | {name: median(values) for name, values in found.items()}


def _calls(suite: CalibrationSuite) -> Constants:
    suite.known |= (costs := host_costs.cuda_calls(suite))
    return costs | host_costs.cupy_calls(suite) | host_costs.numba_calls(suite) | host_costs.mixing(suite)


def _room() -> int:
    free, memory = runtime.memGetInfo()
    nbytes = min(_LARGEST_BYTES, memory >> 23 << 20)
    if free < 2 * nbytes:
        raise SetupError(
            f"Calibrating needs {nbytes >> 19} MiB of the GPU's memory, and {free >> 20} MiB are "
            "free. Close the other programs that use it."
        )
    return nbytes


def _attributes() -> Constants:
    attributes = cp.cuda.Device().attributes
    return {
        "multiprocessors": attributes["MultiProcessorCount"],
        "threads_per_multiprocessor": attributes["MaxThreadsPerMultiProcessor"],
        "blocks_per_multiprocessor": attributes["MaxBlocksPerMultiprocessor"],
        "shared_bytes_per_multiprocessor": attributes["MaxSharedMemoryPerMultiprocessor"],
        "cache_bytes": attributes["L2CacheSize"],
        "memory_mib": runtime.memGetInfo()[1] >> 20,
        "highest_priority": bindings.cudaDeviceGetStreamPriorityRange()[2],
    }
