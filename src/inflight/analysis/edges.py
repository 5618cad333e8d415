"""Dependencies between work in different streams: the arrows of a timeline."""

from __future__ import annotations

from collections import defaultdict
from enum import StrEnum
from typing import NamedTuple

from inflight.trace.model import QUEUED, WORK, Kind, Op, Trace


class Reason(StrEnum):
    """Why one piece of work follows another."""

    ORDER = "stream order"
    EVENT = "event"
    LIBRARY = "library's event"  # one that CuPy or Numba put in
    BARRIER = "default-stream barrier"
    HOST = "host wait"


class Edge(NamedTuple):
    source: Op
    target: Op
    reason: Reason


_Frontier = dict[int | None, tuple[Op, Reason]]  # the latest awaited work, by its stream


def edges(trace: Trace) -> list[Edge]:
    """Every edge that the learner asked for, and the implicit ones that held work back."""
    found: list[Edge] = []
    if len(trace.streams) < 2:
        return found
    frontiers: dict[int | None, _Frontier] = {}
    events: dict[int | None, _Frontier] = {}
    defaults: dict[int, _Frontier] = {}  # for each GPU, the frontier after its latest barrier
    # For each GPU, the blocking streams used since the last operation in its default stream.
    since_default: defaultdict[int, set[int]] = defaultdict(set)
    for op in trace.ops:
        if op.kind not in QUEUED or op.stream is None or (op.kind is Kind.WAIT and op.event not in events):
            continue
        frontier = frontiers.setdefault(op.stream, {})
        gpu = trace.streams[op.stream].gpu
        for fenced in (barriers := trace.barrier_gpus(op)):
            _extend(frontier, defaults.get(fenced, {}), Reason.BARRIER)
            while since_default[fenced]:
                _extend(frontier, frontiers[since_default[fenced].pop()], Reason.BARRIER)
        if trace.streams[op.stream].kind.is_blocking and op.stream not in since_default[gpu]:
            _extend(frontier, defaults.get(gpu, {}), Reason.BARRIER)
            since_default[gpu].add(op.stream)

        if op.kind is Kind.RECORD:
            events[op.event] = dict(frontier)
        elif op.kind is Kind.WAIT:
            _extend(frontier, events.get(op.event, {}), Reason.LIBRARY if op.implicit else Reason.EVENT)
        elif op.kind in WORK:
            found += (
                Edge(source, op, reason)
                for source, reason in frontier.values()
                if source.stream != op.stream
                and (reason is Reason.EVENT or (source.end or 0) > op.host_start)
            )
            frontiers[op.stream] = {op.stream: (op, Reason.EVENT)}
        for fenced in barriers:
            defaults[fenced] = frontiers[op.stream]
    return found


def _extend(frontier: _Frontier, awaited: _Frontier, reason: Reason) -> None:
    for stream, (op, _) in awaited.items():
        known = frontier.get(stream)
        if known is None or known[0].id < op.id or (known[0] is op and reason is Reason.EVENT):
            frontier[stream] = (op, reason)
