"""`ping-pong`: faults pull the same managed pages to and fro."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from inflight.analysis.findings.base import Cause, Diagnosis, Fix, call_path
from inflight.analysis.index import TraceIndex
from inflight.analysis.page_traffic import Traffic, lives
from inflight.analysis.regions import share_bytes
from inflight.trace.model import HOST, Access, FindingKind, Kind, Mode, Op, Paging, Region, Residency

NOTICEABLE_MS = 0.5

_MANY_MOVES = 5  # a warm-up and a real run, each with a look at the result, make four
_NEAR_BYTES = 2 << 20  # a fault can bring along any page of its block
_EXAMPLES = 16
_UNPLACED = HOST - 1
_PLACES = np.full(256, _UNPLACED)  # from a character of `Residency.cells` to its place
_PLACES[list(b"h0123456789")] = range(HOST, 10)

_Use = tuple[Op, Access]


class PingPong(Diagnosis, frozen=True):
    blamed = 2
    one: Op  # the host's access, if the host takes part
    other: Op
    nbytes: int
    moves: int


class _Bounce(NamedTuple):
    region: Region  # the pages that moved often, and any between them
    nbytes: int
    moves: int
    start: float
    end: float


def find(index: TraceIndex) -> tuple[list[PingPong], set[object]]:
    """The findings, and the lines of the kernels whose faults they explain."""
    events = index.trace.page_events
    stalled = Traffic(one for one in events if one.kind in (Paging.FAULT, Paging.MIGRATION))
    found: dict[object, PingPong] = {}
    explained: set[object] = set()
    for bounce in _bounces(index):
        sides = _sides(index, bounce)
        if len(sides) == 2 and stalled.ms(bounce.start, bounce.end) >= NOTICEABLE_MS:
            (one, _), (other, _) = (side[0] for side in sides)
            cause, fix = _cause_and_fix(*sides)
            turns = PingPong(
                one, other, bounce.nbytes, bounce.moves, kind=FindingKind.PING_PONG, cause=cause, fix=fix
            )
            found.setdefault((call_path(one), call_path(other)), turns)
            explained.update(op.location or op.name for side in sides for op, _ in side)
    return list(found.values()), explained


def _bounces(index: TraceIndex) -> Iterator[_Bounce]:
    # Page events have no address and snapshots no cause, so a move gets the last transfer's cause.
    events = [one for one in index.trace.page_events if one.kind not in (Paging.FAULT, Paging.REMOTE)]
    causes = {
        where: (
            Traffic(one for one in events if one.place == where and one.kind is Paging.MIGRATION),
            Traffic(one for one in events if one.place == where and one.kind is not Paging.MIGRATION),
        )
        for where in {one.place for one in events}
    }
    for life in lives(index.trace):
        if bounce := _bounce([state for state in life if len(state.cells) == len(life[0].cells)], causes):
            yield bounce


def _bounce(life: list[Residency], causes: dict[int, tuple[Traffic, Traffic]]) -> _Bounce | None:
    if len(life) <= _MANY_MOVES:
        return None
    places = _places(life[0])
    moves, times = np.zeros(len(places), int), []
    for before, state in pairwise(life):
        now = _places(state)
        moved = (now != places) & (now != _UNPLACED) & (places != _UNPLACED)
        for where, (faults, others) in causes.items():
            if faults.latest(state.time) > max(before.time, others.latest(state.time)):
                moves += (pulled := moved & (now == where))
                times += [before.time, state.time] * bool(pulled.any())
        places = np.where(now == _UNPLACED, places, now)
    often = np.flatnonzero(moves >= _MANY_MOVES)
    if not often.size:
        return None
    address, nbytes = life[0].address, life[0].nbytes
    low, high = (int(cell) * nbytes // len(places) for cell in (often[0], often[-1] + 1))
    share = often.size * nbytes // len(places)
    return _Bounce(Region(address + low, high - low), share, int(moves.max()), times[0], times[-1])


def _places(state: Residency) -> np.ndarray:
    return _PLACES[np.frombuffer(state.cells.encode("ascii", "replace"), np.uint8)]


def _sides(index: TraceIndex, bounce: _Bounce) -> list[list[_Use]]:
    """The accesses to the bouncing pages from the two busiest places, the host first."""
    uses: defaultdict[int, list[_Use]] = defaultdict(list)
    low, high = bounce.region.extent
    home = next(
        Region(state.address, state.nbytes).extent
        for state in index.trace.residency
        if state.address <= low and high <= state.address + state.nbytes
    )
    low, high = max(low - _NEAR_BYTES, home[0]), min(high + _NEAR_BYTES, home[1])
    for op in index.ops:
        began = op.host_start if op.start is None else op.start
        if op.kind in (Kind.KERNEL, Kind.HOST_ACCESS) and bounce.start <= began <= bounce.end:
            uses[index.trace.gpu_of(op) if op.kind is Kind.KERNEL else HOST] += (
                (op, access)
                for access in op.accesses
                if access.region.extent[0] < high and low < access.region.extent[1]
            )
    busiest = sorted((where for where in uses if uses[where]), key=lambda where: -len(uses[where]))[:2]
    return [_usual_first(uses[where]) for where in sorted(busiest)]


def _usual_first(uses: list[_Use]) -> list[_Use]:
    counts = Counter(op.source for op, _ in uses)
    return sorted(uses, key=lambda use: -counts[use[0].source])


def _cause_and_fix(first: list[_Use], second: list[_Use]) -> tuple[Cause, Fix]:
    writes = [any(access.mode is not Mode.READ for _, access in side) for side in (first, second)]
    pairs = product(first[:_EXAMPLES], second[:_EXAMPLES])
    if all(share_bytes(one.region, other.region) is False for (_, one), (_, other) in pairs):
        return Cause.FALSE_SHARING, Fix.OWN_ALLOCATION
    if not any(writes):
        return Cause.BOTH_READ, Fix.READ_MOSTLY
    if first[0][0].kind is not Kind.HOST_ACCESS:
        return Cause.TWO_GPUS, Fix.ONE_GPU
    return (Cause.HOST_WRITES, Fix.STEP_IN_KERNEL) if writes[0] else (Cause.HOST_READS, Fix.READ_ONCE)
