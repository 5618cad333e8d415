"""Choosing the threads that stand for a whole grid in an estimate, and scaling their counts up."""

import functools
import math
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from inflight.devices.sim.engine.kernel_time import WARP, Prices, Work
from inflight.devices.sim.kernels.monitor import Dim3

# Multiples of an irrational number spread evenly, and fall into step with no pattern of indices.
_JITTER = np.sqrt([2.0, 3.0, 7.0, 13.0])
_WARPS, _FEWEST_DIVERGING = 24, 16384  # so many warps are run whole, in a grid of at least so many threads


class Count(IntEnum):
    """What is counted for each sampled thread."""

    OPERATIONS = 0
    NBYTES = 1
    ASLEEP = 2  # in nanoseconds
    ROUNDS = 3  # of `range` loops that are not unrolled
    INDICES = 4  # that Numba must work out, for arrays in global memory
    SHARED_ACCESSES = 5
    ATOMICS = 6  # each divided by the number that its array can serve at once
    DOUBLES = 7  # the operations that are in float64
    ACCESSES = 8  # to global memory
    LOADING_ROUNDS = 9  # the stretches of loads that a round of a loop or a store ends
    STORED_AFTER = 10  # those of them that a store ends
    DEPENDENT = 11  # the operations within maths functions and divisions, each of which waits for the last
    TICKS = 12  # the rounds of loops that the estimate really ran


class Sample(NamedTuple):
    threads: np.ndarray  # rows of threadIdx and blockIdx, in C order
    weights: np.ndarray  # how many threads each stands for
    bands: int  # they come in this many runs, each with one thread from every sampled part of the grid


def _edges(extent: int, bands: int) -> np.ndarray:
    """Cut an axis into bands, narrow at the start, where a guard such as `if i < n` leaves the work."""
    if extent <= bands:
        return np.arange(extent + 1)
    narrow = (int(extent ** (k / (bands * 0.6))) for k in range(math.ceil(bands * 0.6)))
    even = (extent * k // (bands // 2) for k in range(bands // 2))
    last = extent - 1 if bands > 4 else extent
    return np.array(sorted({0, *narrow, *even, last, extent}))


@functools.lru_cache(maxsize=256)
def sample(grid: Dim3, block: Dim3, size: int) -> Sample:
    """Roughly `size` threads."""
    extents = (math.prod(block), *grid)
    # The number of bands that an axis deserves grows with the logarithm of its extent.
    bands, room = [1] * 4, float(size)
    order = sorted((axis for axis in range(4) if extents[axis] > 1), key=extents.__getitem__)
    for done, axis in enumerate(order):
        logs = [math.log(extents[other]) for other in order[done:]]
        share = logs[0] * (room / math.prod(logs)) ** (1 / len(logs))
        bands[axis] = extents[axis] if math.prod(extents) <= size else min(extents[axis], max(2, int(share)))
        room /= bands[axis]
    edges = [_edges(extent, count) for extent, count in zip(extents, bands, strict=True)]
    cells = np.indices([len(cuts) - 1 for cuts in edges]).reshape(4, -1)
    starts = np.array([cuts[cell] for cuts, cell in zip(edges, cells, strict=True)])
    widths = np.array([cuts[cell + 1] for cuts, cell in zip(edges, cells, strict=True)]) - starts
    jitter = np.outer(_JITTER, np.arange(cells.shape[1])) % 1
    flat, *blocks = starts + (jitter * widths).astype(np.int64)
    threads = np.unravel_index(flat, block, order="F")
    return Sample(
        np.column_stack([*threads, *blocks]), widths.prod(axis=0, dtype=np.float64), len(edges[0]) - 1
    )


def scaled_up(chosen: Sample, counts: np.ndarray, prices: Prices) -> Work:
    """`counts` has a row for each `Count`, and a column for each chosen thread."""
    arithmetic, _, asleep, rounds, indices, shared, _, doubles, accesses, loading, stored, dependent, _ = (
        counts
    )
    totals = (counts @ chosen.weights).tolist()
    issued = arithmetic + rounds * prices.loop_round + indices * prices.index_axis + accesses * prices.access
    operations = np.maximum(issued + doubles * (prices.double - 1), shared * prices.shared_access)
    in_turn = operations + accesses * prices.access  # even the nearest cache keeps a thread waiting
    in_turn += dependent * (1 + (prices.double - 1) * doubles / np.maximum(arithmetic, 1))
    slowest, waits = (
        each.reshape(chosen.bands, -1).max(axis=0)
        for each in (in_turn, stored + (loading - stored) / prices.unrolled)
    )
    blocks = chosen.weights[: len(slowest)]
    return Work(
        operations=float(chosen.weights @ operations),
        longest_thread=float(slowest.max()),
        nbytes=totals[Count.NBYTES],
        asleep_ns=float(asleep.max()),
        usual_block=float(blocks @ slowest / blocks.sum()),
        atomics=totals[Count.ATOMICS],
        accesses=totals[Count.ACCESSES],
        waits=float(blocks @ waits / blocks.sum()),
        together=totals[Count.ACCESSES] / max(totals[Count.LOADING_ROUNDS], 1),
    )


def divergence(
    chosen: Sample, counts: np.ndarray, block: Dim3, count: Callable[[np.ndarray], np.ndarray]
) -> float:
    """How many times more work the GPU does, as a warp stays in a loop until its last thread leaves."""
    ticks, weights = counts[Count.TICKS], chosen.weights
    if (longest := ticks.max()) < 4 or weights.sum() < _FEWEST_DIVERGING:
        return 1.0
    if weights @ ticks > 0.8 * longest * (weights @ (ticks > 0)):  # the loops are about equally long
        return 1.0
    work = np.cumsum(weights * counts[Count.OPERATIONS])
    # Warps are drawn in proportion to their work, so that the mean of their ratios is the whole grid's.
    drawn = chosen.threads[np.searchsorted(work, work[-1] * (np.arange(_WARPS) + 0.5) / _WARPS)]
    firsts = np.ravel_multi_index(tuple(drawn[:, :3].T), block, order="F") // WARP * WARP
    lanes = np.minimum(firsts[:, None] + np.arange(WARP), math.prod(block) - 1).ravel()
    threads = np.column_stack([*np.unravel_index(lanes, block, order="F"), drawn[:, 3:].repeat(WARP, axis=0)])
    warps = count(threads)[Count.OPERATIONS].reshape(_WARPS, WARP) + 1
    return float(np.mean(warps.max(axis=1) / warps.mean(axis=1)))
