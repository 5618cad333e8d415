"""A library's own kernel, scheduled from its row in the table of effects and computed by NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.engine.kernel_time import Pattern, Work, demand
from inflight.devices.sim.engine.simulation import Effect
from inflight.effects.library_calls import LibraryCall
from inflight.trace.model import PYTORCH, Launch, Region

THREADS = 128
FEW_KEYS = 4096  # one block reduces or sorts so few
_TILE, _DEEPEST = 32, 512  # a product's least tile. cuBLAS shares a longer sum among blocks


class Cost(NamedTuple):
    """A call is drawn as one kernel, though it may take the time of several."""

    call_us: float
    work: Work | None = None  # but for its bytes. Without it, each element has a thread of its own
    blocks: int = 0  # for `work`, if fewer than the elements would fill
    threads: int = THREADS
    more_us: float = 0.0  # on the device, after the blocks
    patterns: tuple[Pattern, ...] = ()
    in_waves: bool = False  # otherwise the blocks of `work` are drawn as one wave
    is_rough: bool = False


def kernels_us(count: float) -> float:
    """The GPU's time for further short kernels."""
    return count * (driver().profile.work_gap_us + driver().profile.shortest_work_us)


def rough_cost(is_product: bool, sizes: Sequence[int]) -> Cost:
    """From the arrays' sizes alone, for a call that was never timed."""
    profile, multiply_adds = driver().profile, math.sqrt(math.prod(sorted(sizes)[-3:]))
    work = Work(multiply_adds / profile.cublas_efficiency, 1, 0) if is_product else None
    return Cost(profile.reduction_call_us, work, more_us=kernels_us(is_product), is_rough=True)


def product_cost(count: int, rows: int, depth: int, columns: int, dtype: np.dtype) -> Cost:
    """Two matrices are multiplied in whole tiles, whose first sums hide behind nothing."""
    profile, is_split = driver().profile, False
    more_us = kernels_us(2 * (rows * depth * columns >= 1 << 20))  # a long product with a vector is split
    if min(rows, columns) > 1:
        rows, columns = (math.ceil(size / _TILE) * _TILE for size in (rows, columns))
        # With few results, it cuts long sums into parts, and launches a second kernel to add those.
        is_split = depth >= _DEEPEST // 2 and count * rows * columns <= profile.multiprocessors * 4 * _TILE**2
        more_us = kernels_us(1) + filling_us(depth, profile.operation_latency_ns)
    # Tensor cores take float16, and float64 too on a card that is quick at it.
    double = profile.double_operations if profile.double_operations > 4 else 0.85
    weight = {"e": 1 / 12, "d": double, "F": 4, "D": 4 * double}.get(dtype.char, 1)
    work = Work(count * rows * depth * columns * weight / profile.cublas_efficiency, 1, 0)
    return Cost(profile.cublas_call_us + is_split * 0.7 * profile.cupy_launch_us, work, more_us=more_us)


def filling_us(depth: int, operation_latency_ns: float) -> float:
    return 3 * min(depth, _DEEPEST) * operation_latency_ns / 1e3


def named(call: LibraryCall, reads: Sequence[np.ndarray], write: np.ndarray) -> dict[Any, Any]:
    return call.named(reads, {(call.updates or call.writes)[0]: write})


def _region_of(value: Any) -> Region | None:
    return Region.of(value) if isinstance(value, np.ndarray) else None


def launch(
    call: LibraryCall,
    stream: int,
    effect: Effect,
    arguments: Mapping[Any, Any],
    results: Sequence[np.ndarray],
    cost: Cost,
    region_of: Callable[[Any], Region | None] = _region_of,
) -> None:
    """`effect` must hold NumPy views alone: holding a library's array would keep its memory from reuse."""
    cuda, profile = driver(), driver().profile
    accesses = call.accesses(arguments, results, region_of)
    sizes = [(math.prod(access.region.shape), access) for access in accesses]
    exact = [size for size, access in sizes if access.exact]
    if not (elements := max(exact or [size for size, _ in sizes], default=0)):
        return
    nbytes = sum(min(size, elements) * access.region.itemsize for size, access in sizes)
    blocks = -(-elements // cost.threads)
    work = (cost.work or Work(elements, 1, 0))._replace(nbytes=nbytes, patterns=cost.patterns)
    if cost.work:
        wave = cuda.engine.cards[0].multiprocessors.most_resident(cost.threads, 0)
        blocks = cost.blocks if cost.in_waves else min(cost.blocks or blocks, wave)
    # The GPU starts on a long call's first kernel while the host queues the others.
    first_us = min(cost.call_us, profile.reduction_call_us)
    cuda.launch(
        stream,
        call.label,
        Launch((blocks, 1, 1), (cost.threads, 1, 1)),
        lambda: demand(profile, work, accesses, cost.more_us),
        effect,
        cost_us=first_us,
        kind_of_call=call.label if cost.work or cost.call_us > 1.9 * profile.cupy_launch_us else "ufunc",
        accesses=accesses,
        is_rough=cost.is_rough,
        library=PYTORCH * (call.library == PYTORCH),
    )
    cuda.host.owe_us(cost.call_us - first_us)
