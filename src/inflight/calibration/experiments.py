"""The experiments in their order. Each is solved for the constants that make the simulator take as long."""

from __future__ import annotations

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


def measure(watch: Stopwatch, announce: Callable[[str], object]) -> Constants:
    """`announce` is called before each step."""
    passes: list[Constants] = []

    def calls(suite: CalibrationSuite, count: int = 1) -> Constants:
        """The host's speed drifts, so its costs are the median of passes between the other steps."""
        passes.extend(_calls(suite) for _ in range(min(count, watch.passes - len(passes))))
        return {name: median(costs[name] for costs in passes) for name in passes[0]}

    steps: dict[str, Callable[[CalibrationSuite], Constants]] = {
        "the device's attributes": _attributes,
        "the libraries' calls": lambda suite: calls(suite, 2),
        "allocations": lambda suite: host_costs.allocations(suite) | calls(suite),
        "kernels": lambda suite: kernel_rates(suite) | calls(suite),
        "copies": lambda suite: copy_rates(suite) | calls(suite),
        "latencies": latencies,  # last, as a capture attaches the tracer to the driver
    }
    with watch.stream:
        suite = CalibrationSuite(watch, _room())
        for number, (name, step) in enumerate(steps.items(), 1):
            announce(f"[{number}/{len(steps)}] Measuring {name}")
            suite.known |= step(suite)
    return suite.known


def _calls(suite: CalibrationSuite) -> Constants:
    suite.known |= (costs := host_costs.cuda_calls(suite))
    return costs | host_costs.cupy_calls(suite) | host_costs.numba_calls(suite) | host_costs.switching(suite)


def _room() -> int:
    free, memory = runtime.memGetInfo()
    nbytes = min(_LARGEST_BYTES, memory >> 23 << 20)
    if free < 2 * nbytes:
        raise SetupError(
            f"Calibrating needs {nbytes >> 19} MiB of the GPU's memory, and {free >> 20} MiB are "
            "free. Close the other programs that use it."
        )
    return nbytes


def _attributes(_: CalibrationSuite) -> Constants:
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
