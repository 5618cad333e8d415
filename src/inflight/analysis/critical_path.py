"""The chain of operations that decided the total time."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

from inflight.analysis.holders import LATENCY_MS, Engines, launch_time
from inflight.analysis.index import TraceIndex
from inflight.analysis.order import completes_in_call, may_stall
from inflight.analysis.overlap import CPU, DOWNLOADS, KERNELS, OTHER, UPLOADS, Piece
from inflight.analysis.readiness import readiness
from inflight.analysis.start_up import StartUp
from inflight.trace.clocks import Greatest
from inflight.trace.model import Kind, Op

HOST, START_UP = "host", "start-up"


@dataclass(frozen=True)
class CriticalPath:
    ops: tuple[Op, ...]  # work in streams and on the host, earliest first
    shares: dict[str, float]  # milliseconds by stage. They add up to the trace's duration


class _Call(NamedTuple):
    """A point on a host thread, just after `op`."""

    op: Op


def critical_path(index: TraceIndex) -> CriticalPath:
    return _Walk(index).run()


class _Walk:
    """Walks the trace backwards. All time after `now` has been attributed to a stage."""

    def __init__(self, index: TraceIndex) -> None:
        self.trace = trace = index.trace
        self.order = index.stalled_order
        self.ready = index.ready if self.order is index.order else readiness(trace, self.order)
        self.work = {piece.op.id: piece for piece in index.pieces if piece.stage != CPU}
        self.all_by_end = sorted(self.work.values(), key=lambda piece: piece.end)
        self.engines = Engines(self.all_by_end)
        self.previous: dict[int, _Call | None] = {}  # the thread's previous call, or the one that woke it
        self.waiting_since: dict[int, float] = {}
        self.last_work: list[Piece | None] = []  # by op id: the latest work on its lane so far
        self.last_to_end = Greatest(self.last_work.__getitem__, lambda piece: piece.end)
        self._index()
        self.start_up = StartUp(trace)
        self.now = trace.duration
        self.chain: dict[int, Op] = {}
        self.shares = dict.fromkeys((KERNELS, UPLOADS, DOWNLOADS, OTHER, HOST), 0.0)

    def _index(self) -> None:
        calls: dict[int, _Call] = {}
        signals: dict[int | None, _Call] = {}
        polls: dict[object, float] = {}
        lanes: dict[int, Piece] = {}
        for op, stamp in zip(self.trace.ops, self.order.stamps, strict=True):
            if op.id in self.work:
                lanes[stamp.lane] = self.work[op.id]
            self.last_work.append(lanes.get(stamp.lane))
            if op.parent is not None:
                continue
            self.previous[op.id] = calls.get(op.thread)
            calls[op.thread] = _Call(op)
            if op.kind is Kind.SIGNAL:
                signals[op.event] = calls[op.thread]
            elif op.kind is Kind.RESUME and op.event in signals:
                if signals[op.event].op.host_end > op.host_start or self.previous[op.id] is None:
                    self.previous[op.id] = signals[op.event]
            elif op.kind is Kind.QUERY and op.ready:
                self.waiting_since[op.id] = polls.pop((op.thread, op.stream, op.event), op.host_start)
            elif op.kind is Kind.QUERY:
                polls[op.thread, op.stream, op.event] = op.host_start
            elif op.kind is Kind.SYNC or (op.kind is Kind.FREE and may_stall(op)):
                self.waiting_since[op.id] = op.host_start

    def run(self) -> CriticalPath:
        step = self._last()
        if isinstance(step, Piece):
            self._spend(HOST, step.end)
        seen: set[tuple[type, int]] = set()  # a damaged file's times could make the walk loop
        while step is not None and (type(step), step.op.id) not in seen:
            seen.add((type(step), step.op.id))
            step = self._before_work(step) if isinstance(step, Piece) else self._before_call(step.op)
        self._spend(HOST, 0.0)
        return CriticalPath(tuple(reversed(self.chain.values())), self.shares)

    def _last(self) -> Piece | _Call | None:
        work = max(reversed(self.work.values()), key=lambda piece: piece.end, default=None)
        on_host = (op for op in self.trace.ops if op.kind is Kind.CPU and op.parent is None)
        call = max(on_host, key=lambda op: op.host_end, default=None)
        return _Call(call) if call and (work is None or call.host_end > work.end) else work

    def _spend(self, stage: str, since: float) -> None:
        since = min(max(since, 0.0), self.now)
        once = min(self.start_up.within(since, self.now), self.now - since)
        if once > 0:
            self.shares[START_UP] = self.shares.get(START_UP, 0.0) + once
        self.shares[stage] = self.shares.get(stage, 0.0) + (self.now - since - once)
        self.now = since

    def _before_work(self, piece: Piece) -> Piece | _Call | None:
        op = piece.op
        self.chain[op.id] = op
        launched, after = launch_time(op, piece.start), self.ready[op.id].after
        cause = self.work.get(after.id) if after and (after.end or 0) > launched else None
        cause = self.engines.holder(piece, cause.end if cause else launched) or cause
        self._spend(piece.stage, min(cause.end, piece.start) if cause else piece.start)
        return cause or self.previous[op.id]

    def _before_call(self, op: Op) -> Piece | _Call | None:
        if op.kind is Kind.CPU:
            self.chain[op.id] = op
        if awaited := self._awaited(op) or self._hidden_by_start_up(op):
            self._spend(HOST, awaited.end)
        return awaited or self.previous[op.id]

    def _hidden_by_start_up(self, op: Op) -> Piece | None:
        """Work that ended while the host was compiling or loading. Until then, that cost nothing extra."""
        if self.start_up.within(op.host_start, self.now) <= 0:
            return None
        ended = bisect_right(self.all_by_end, self.now, key=lambda piece: piece.end)
        last = self.all_by_end[ended - 1] if ended else None
        if last is None or last.end <= op.host_start or last.op.id in self.chain:
            return None
        return last if self.start_up.within(last.end, last.end + LATENCY_MS) > 0 else None

    def _awaited(self, op: Op) -> Piece | None:
        """The work whose end let a call return."""
        if piece := self.work.get(op.id):
            return piece if (completes_in_call(op) or may_stall(op)) and piece.start < op.host_end else None
        if op.id not in self.waiting_since:
            return None
        last = self.last_to_end.within(self.order.stamps[op.id].known)
        return last if last and last.end > self.waiting_since[op.id] else None
