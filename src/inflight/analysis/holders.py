"""Why each piece of work started only when it did."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from inflight.analysis.edges import Edge, Reason
from inflight.analysis.index import TraceIndex
from inflight.analysis.overlap import CPU, KERNELS, OTHER, Engine, Piece
from inflight.trace.model import Kind, Op, Trace

LATENCY_MS = 0.02  # work that starts this soon after it became ready was not delayed
_LONGEST_LATENCY_MS = 0.1


class Hold(Enum):
    STREAM = auto()
    EVENT = auto()
    LIBRARY_EVENT = auto()
    GRAPH = auto()
    DEFAULT_STREAM = auto()
    LAUNCH = auto()  # it started as soon as it was launched
    BUSY_HOST = auto()  # the same, and the host was held up before that
    COPY_ENGINE = auto()
    FULL_GPU = auto()
    UNKNOWN = auto()


class Holder(NamedTuple):
    hold: Hold
    op: Op | None = None


_BY_EDGE = {Reason.EVENT: Hold.EVENT, Reason.LIBRARY: Hold.LIBRARY_EVENT, Reason.BARRIER: Hold.DEFAULT_STREAM}


class Engines:
    """The work of each copy engine and of each GPU's multiprocessors."""

    def __init__(self, work: Iterable[Piece]) -> None:
        self._by_end: dict[Engine, list[Piece]] = defaultdict(list)
        for piece in sorted(work, key=lambda piece: piece.end):
            self._by_end[piece.engine].append(piece)

    def holder(self, piece: Piece, free_at: float) -> Piece | None:
        """The work that kept the engine busy, and so delayed `piece` past `free_at`."""
        if piece.stage == OTHER or piece.start - free_at <= LATENCY_MS:
            return None
        rivals = self._by_end[piece.engine]
        at = bisect_right(rivals, piece.start, key=lambda rival: rival.end)
        # A kernel can start while the last blocks of the one before it still run.
        near = (r for r in rivals[max(at - 1, 0) : at + 2] if r.start < piece.start and r.end > free_at)
        holder = min(near, key=lambda rival: abs(rival.end - piece.start), default=None)
        # Work that overlapped `piece` for longer than `piece` waited ran beside it, and did not block it.
        return holder if holder and holder.end - piece.start < piece.start - free_at else None


def launch_time(op: Op, start: float) -> float:
    """A call that returned after its work began was waiting for it, or for what came before it."""
    return op.host_end if op.host_end <= start else op.host_start


def holders(index: TraceIndex, edges: list[Edge]) -> Iterator[tuple[Op, Holder]]:
    work = {piece.op.id: piece for piece in index.pieces if piece.stage != CPU}
    trace, engines, ready = index.trace, Engines(work.values()), index.ready
    reasons = {(edge.source.id, edge.target.id): edge.reason for edge in edges}
    waiting = {wait.op.id for wait in index.waits}
    held_by: dict[int, Op] = {}  # for each thread, what has held it longest since it last launched work
    for op in trace.ops:
        if piece := work.get(op.id):
            launched, after = launch_time(op, piece.start), ready[op.id].after
            free_at = max(launched, (after and after.end) or 0)
            before = held_by.pop(op.thread, None)
            if rival := engines.holder(piece, free_at):
                yield op, Holder(Hold.FULL_GPU if piece.stage == KERNELS else Hold.COPY_ENGINE, rival.op)
            elif piece.start - max(free_at, op.host_end) > _LONGEST_LATENCY_MS:
                yield op, Holder(Hold.UNKNOWN)
            elif after and free_at > launched:
                yield op, Holder(_ordering(trace, after, op, reasons.get((after.id, op.id))), after)
            else:
                yield op, Holder(Hold.BUSY_HOST if before else Hold.LAUNCH, before)
        if op.id in waiting or (op.kind in (Kind.CPU, Kind.COMPILE) and op.parent is None):
            held_by[op.thread] = max(
                op, held_by.get(op.thread, op), key=lambda one: one.host_end - one.host_start
            )


def _ordering(trace: Trace, first: Op, second: Op, reason: Reason | None) -> Hold:
    if first.stream == second.stream:
        return Hold.STREAM
    if first.replay is not None and second.replay is not None and reason is not Reason.BARRIER:
        return Hold.GRAPH
    if reason in _BY_EDGE:
        return _BY_EDGE[reason]
    return (
        Hold.DEFAULT_STREAM
        if trace.is_default(first.stream) or trace.is_default(second.stream)
        else Hold.EVENT
    )
