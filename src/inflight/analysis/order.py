"""Happens-before, by vector clocks.

A clock maps a lane to the id of its latest operation known to be complete. A stream's lane is its id. A host
thread has a negative one, and so has each task in a pool's thread.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from inflight.trace.clocks import Clock, advanced, tick_of, union
from inflight.trace.model import Direction, Handover, Kind, Op, StreamKind, Trace

EVERY_GPU = -1  # the `gpu` of a hypothetical wait for all GPUs. No real call does that


class Stamp(NamedTuple):
    """An operation's vector clock. It follows `known`, its own lane and the thread that issued it."""

    id: int
    lane: int
    issuer: int
    known: Clock

    def horizon(self, lane: int) -> int:
        """The id of the latest operation on `lane` that is ordered before this one."""
        if lane in (self.lane, self.issuer):
            return self.id
        return tick_of(self.known, lane)


def may_stall(op: Op) -> bool:
    """Whether the call can hold the host although it promises no wait."""
    if op.kind is Kind.FREE:
        return op.stream is None
    return op.kind is Kind.COPY and op.transfer is not None and op.transfer.pageable


def completes_in_call(op: Op) -> bool:
    """Whether a copy or memset is promised to be complete when its call returns."""
    transfer = op.transfer
    if transfer is None:
        return False
    if transfer.direction is Direction.ON_HOST:
        return transfer.synchronous or op.kind is Kind.COPY
    if transfer.direction is Direction.UPLOAD:
        return transfer.synchronous and not transfer.pageable
    return transfer.synchronous and transfer.direction is Direction.DOWNLOAD


class Order:
    """The order that CUDA guarantees. With `stalls`, calls that may block the host count as waits too."""

    def __init__(self, trace: Trace, *, stalls: bool = False) -> None:
        stamper = _Stamper(trace, stalls)
        self.stamps = stamper.run()
        # For each first use of a block from a pool: what any host thread had done or waited for by then.
        self.settled = stamper.settled

    def before(self, first: Op, second: Op) -> bool:
        """Whether `first` is complete before `second` starts (a wait counts from its return)."""
        earlier, later = self.stamps[first.id], self.stamps[second.id]
        if earlier is later:  # within one callback
            return first.id < second.id
        return earlier.id < later.id and later.horizon(earlier.lane) >= earlier.id

    def concurrent(self, first: Op, second: Op) -> bool:
        return not (self.before(first, second) or self.before(second, first))


def _after(clock: Clock, stamps: Iterable[Stamp | None]) -> Clock:
    for stamp in stamps:
        if stamp is not None and tick_of(clock, stamp.lane) < stamp.id:
            clock = advanced(
                advanced(union(clock, stamp.known), stamp.lane, stamp.id), stamp.issuer, stamp.id
            )
    return clock


class _Tails(dict[int, Stamp]):
    """The latest stamps of some lanes. Each is merged once, and only if someone asks."""

    def __init__(self) -> None:
        self._merged: Clock = {}

    def merged(self) -> Clock:
        self._merged = _after(self._merged, self.values())
        self.clear()
        return self._merged


@dataclass
class _GpuOrder:
    """Ordering state for one GPU: device waits do not cross GPUs, and only a peer copy's barrier does."""

    legacy: Stamp | None = None
    blocking: _Tails = field(default_factory=_Tails)
    everything: _Tails = field(default_factory=_Tails)


class _Stamper:
    """One pass over the operations in issue order."""

    def __init__(self, trace: Trace, stalls: bool) -> None:
        self.ops = trace.ops
        self.barrier_gpus = trace.barrier_gpus
        self.stalls = stalls
        self.kinds = {stream.id: stream.kind for stream in trace.streams}
        self.stamps: list[Stamp] = []
        self.settled: dict[int, Clock] = {}
        self.host_lanes: defaultdict[int, int] = defaultdict(count(-1, -1).__next__)  # by thread
        self.hosts: dict[int, Clock] = {}
        self.host_tails = _Tails()
        self.tails: dict[int, Stamp] = {}
        self.host_seen: dict[int, Clock] = {}  # the host clock that each stream last took in
        self.events: dict[int | None, Stamp] = {}
        self.gpus: defaultdict[int, _GpuOrder] = defaultdict(_GpuOrder)
        self.gpu_of = {stream.id: self.gpus[stream.gpu] for stream in trace.streams}

    def run(self) -> list[Stamp]:
        for op in self.ops:
            if op.kind is Kind.RESUME and op.name == Handover.TASK and op.parent is None:
                self.host_lanes.pop(op.thread, None)
            thread = self.host_lanes[op.thread]
            host = self.hosts.setdefault(thread, {})
            if len(self.hosts) > 1 and any(access.fresh for access in op.accesses):
                self.settled[op.id] = self.host_tails.merged()
            if op.parent is not None:
                stamp = self.stamps[op.parent]
            elif op.stream is not None and op.kind not in (Kind.SYNC, Kind.QUERY) and not self._is_void(op):
                stamp = self._enqueue(op, op.stream, thread, host)
                if self.hosts[thread] is not host:
                    self.host_tails[thread] = Stamp(op.id, thread, thread, self.hosts[thread])
            else:
                self.hosts[thread] = host = self._host_after(op, host)
                self.host_tails[thread] = stamp = Stamp(op.id, thread, thread, host)
            if op.kind in (Kind.RECORD, Kind.SIGNAL):
                self.events[op.event] = stamp
            self.stamps.append(stamp)
        return self.stamps

    def _is_void(self, op: Op) -> bool:
        """A wait for an event that was never recorded does nothing, so it is no barrier either."""
        return op.kind is Kind.WAIT and op.event not in self.events

    def _enqueue(self, op: Op, stream: int, thread: int, host: Clock) -> Stamp:
        kind, gpu, tail = self.kinds[stream], self.gpu_of[stream], self.tails.get(stream)
        known = tail.known if tail else host
        if self.host_seen.get(stream) is not host:
            known = union(known, host)
            self.host_seen[stream] = host
        if tail and tail.issuer != thread:
            known = _after(known, [tail])
        fenced = [self.gpus[number] for number in self.barrier_gpus(op)]
        for one in fenced:
            known = union(_after(known, [None if one.legacy is tail else one.legacy]), one.blocking.merged())
        if kind.is_blocking:
            known = _after(known, [gpu.legacy])
        if op.kind is Kind.WAIT:
            known = _after(known, [self.events.get(op.event)])

        self.tails[stream] = gpu.everything[stream] = stamp = Stamp(op.id, stream, thread, known)
        for one in fenced:
            one.legacy = one.everything[stream] = stamp
        if kind.is_blocking:
            gpu.blocking[stream] = stamp

        if completes_in_call(op) or (self.stalls and may_stall(op)):
            self.hosts[thread] = _after(host, [stamp])
        elif op.transfer and op.transfer.synchronous and op.transfer.pageable:
            # A pageable upload waits for the stream's earlier work, but not for its own transfer.
            self.hosts[thread] = _after(union(host, known), [tail])
        return stamp

    def _host_after(self, op: Op, host: Clock) -> Clock:
        waited = op.kind is Kind.SYNC or (op.kind is Kind.QUERY and op.ready and not op.implicit)
        if op.kind is Kind.RESUME or (waited and op.event is not None):
            return _after(host, [self.events.get(op.event)])
        if waited and op.stream is not None:
            if self.kinds[op.stream] is StreamKind.LEGACY:
                gpu = self.gpu_of[op.stream]
                host = union(_after(host, [gpu.legacy]), gpu.blocking.merged())
            return _after(host, [self.tails.get(op.stream)])
        if waited or (self.stalls and may_stall(op)):
            for gpu in self.gpus.values() if op.gpu == EVERY_GPU else [self.gpus[op.gpu]]:
                host = union(host, gpu.everything.merged())
        return host
