"""How long a kernel's counted work takes on the simulated GPU."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from inflight.devices.sim.engine.multiprocessors import Demand
from inflight.devices.sim.profile import Profile
from inflight.trace.model import Access, Mode

# In operations, from loops of each on an H100. Other maths functions are taken to be as slow as a logarithm.
DIVISION, EXPONENTIAL, SLOW, POWER, LONG_DIVISION = 12, 16, 28, 60, 48
WARP, SECTOR_BYTES = 32, 32  # a sector is the least that a cache moves
ATOMICS_AT_ONCE, ATOMIC_BYTES = 6, 2048  # on different elements of each so many bytes
MOST_ATOMICS = 144  # at once, in the whole L2 cache
_LINE_OPERATIONS = 128  # a multiprocessor looks up one line a clock, in which it could give so many results
_NEAR_BYTES = 64 << 10  # an array that stays in each multiprocessor's own cache
# What a sector counts for beyond its own bytes, from gathers and scatters on an H100.
_LONE_READ_BYTES, _PARTIAL_WRITE_BYTES = 16, 70  # in the L2 cache
_MISSED_READ_BYTES, _MISSED_WRITE_BYTES = 70, 200  # in memory
_MISS_SLOWDOWN = 1.25  # how much longer a load waits for memory than for the cache
_TIMED_BLOCK = 256  # the threads behind `operation_latency_ns`


class Pattern(NamedTuple):
    """The sectors of one array that go between the multiprocessors and the L2 cache."""

    nbytes: int  # of the array
    read: float = 0.0
    read_alone: float = 0.0  # without a neighbour
    written: float = 0.0
    written_alone: float = 0.0
    written_again: float = 0.0  # in parts, by several requests


class Work(NamedTuple):
    """What a launch costs."""

    operations: float  # of all threads
    longest_thread: float  # those of the slowest thread
    nbytes: float  # global memory read and written by all threads
    asleep_ns: float = 0.0  # the total sleep of the thread that sleeps longest
    usual_block: float | None = None  # the mean of each block's slowest thread, if blocks may differ
    atomics: float = 0.0  # atomic operations that must take turns
    accesses: float = 0.0  # to global memory, by all threads
    waits: float = 0.0  # for memory, one after another, in a usual block's slowest thread
    lines: float = 0.0  # those that each access of a warp touches, summed
    patterns: tuple[Pattern, ...] = ()  # if they are known
    together: float = 0.0  # the accesses that go with each wait


class Prices(NamedTuple):
    """What a kernel's overheads cost, in units of one arithmetic operation."""

    loop_round: float = 0.0
    index_axis: float = 0.0  # for each new index into global memory
    shared_access: float = 0.0  # these have a unit of their own, and overlap with the arithmetic
    double: float = 1.0  # an operation in float64
    access: float = 0.0  # to global memory
    unrolled: int = 1  # the rounds of a loop whose loads wait together, if it stores nothing


def prices(profile: Profile, *, of_numba: bool) -> Prices:
    """CUDA C spells out its counters and indices, which are then counted as operators."""
    both = Prices(
        0, 0, profile.shared_access_operations, profile.double_operations, profile.access_operations
    )
    if of_numba:
        return both._replace(
            loop_round=profile.loop_operations, index_axis=profile.index_operations, unrolled=4
        )
    return both._replace(unrolled=16)


def demand(profile: Profile, work: Work, accesses: Iterable[Access], finish_us: float = 0.0) -> Demand:
    """A kernel is held up by the latency of its threads, and by its arithmetic, traffic or atomics."""
    return _demand(profile, work, _footprint_and_traffic(accesses), finish_us)


@lru_cache(maxsize=256)  # loops repeat their launches
def _demand(profile: Profile, work: Work, bounds: tuple[float, float], finish_us: float) -> Demand:
    moved = max(work.nbytes, SECTOR_BYTES * sum(one.read + one.written for one in work.patterns))
    footprint, traffic = (min(moved, most) for most in bounds)
    is_cached = footprint <= profile.cache_bytes
    in_cache, missed = _scattered_bytes(profile, work.patterns)
    memory_ns = (missed + (0 if is_cached else traffic)) / profile.memory_gbs
    traffic_ns = max(max(traffic, in_cache) / profile.cache_gbs, memory_ns)
    operations_per_ns, latency_ns = _rate_and_latency(profile)
    arithmetic_ns = max(work.operations, work.lines * _LINE_OPERATIONS) / operations_per_ns
    usual = work.longest_thread if work.usual_block is None else work.usual_block
    # The fixed costs cover the first wait for cached data.
    # A thread with many loads waits for the slowest.
    first_ns = 0 if is_cached else profile.memory_latency_ns * min(max(work.together + 1, 4), 6) / 4
    slowdown = 1 + _MISS_SLOWDOWN * min(2 * _missing(profile, footprint), 1)
    further_ns = max(work.waits - 1, 0) * profile.cache_latency_ns * slowdown
    return Demand(
        least_ms=(math.hypot(usual * latency_ns, further_ns) + work.asleep_ns + first_ns) / 1e6,
        throughput_ms=max(arithmetic_ns, traffic_ns, work.atomics * profile.atomic_ns, 1e-3) / 1e6,
        arithmetic_ms=arithmetic_ns / 1e6,
        slowest_ms=work.longest_thread * latency_ns / 1e6,
        finish_ms=finish_us / 1e3,
    )


def _missing(profile: Profile, nbytes: float) -> float:
    """The share of random accesses that miss the L2 cache. Each of its two halves keeps its own copy."""
    return max(1 - profile.cache_bytes / 2 / max(nbytes, 1), 0)


def _scattered_bytes(profile: Profile, patterns: Iterable[Pattern]) -> tuple[float, float]:
    """The L2 cache's traffic, and what lone sectors add to the memory's."""
    in_cache = missed = 0.0
    for one in patterns:
        if one.nbytes > _NEAR_BYTES:
            in_cache += one.read * SECTOR_BYTES + one.read_alone * _LONE_READ_BYTES
        in_cache += (
            one.written * SECTOR_BYTES + (one.written_alone + one.written_again) * _PARTIAL_WRITE_BYTES
        )
        lone = one.read_alone * _MISSED_READ_BYTES + one.written_alone * _MISSED_WRITE_BYTES
        missed += lone * _missing(profile, one.nbytes)
    return in_cache, missed


def _footprint_and_traffic(accesses: Iterable[Access]) -> tuple[float, float]:
    """Upper bounds in bytes. A region is read once and written once, as the caches serve repeats."""
    uses = {(access.region, access.mode) for access in accesses}
    sizes = {region: region.itemsize * math.prod(region.shape) for region, _ in uses}
    traffic = sum(sizes[region] * (1 if mode in (Mode.READ, Mode.WRITE) else 2) for region, mode in uses)
    # A raw kernel may be given bare pointers, whose sizes are unknown.
    return (sum(sizes.values()), traffic) if uses else (math.inf, math.inf)


def _rate_and_latency(profile: Profile) -> tuple[float, float]:
    """Operations per ns on a full GPU, and the ns for one in a lone thread.

    The profile's figures are of a loop that also runs its counter, and whose one block is not a lone thread.
    """
    share = 2 / (2 + profile.loop_operations)
    queueing_ns = _TIMED_BLOCK * profile.multiprocessors / profile.operations_per_ns
    alone_ns = math.sqrt(max(profile.operation_latency_ns**2 - queueing_ns**2, 0))
    return profile.operations_per_ns / share, alone_ns * share
