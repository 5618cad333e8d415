"""Where the host stood still, and why."""

from __future__ import annotations

from typing import NamedTuple

from inflight.analysis.order import completes_in_call, may_stall
from inflight.analysis.wording import stream_name
from inflight.trace.model import QUEUED, Kind, Op, Trace

_SLOW_CALL_MS = 0.5  # queueing takes microseconds, so a call this long was held up


class Wait(NamedTuple):
    op: Op
    reason: str  # completes "the host waited ..."


def waits(trace: Trace) -> list[Wait]:
    return [Wait(op, reason) for op in trace.ops if (reason := _reason(trace, op))]


def _reason(trace: Trace, op: Op) -> str | None:
    if op.kind is Kind.SYNC:
        return f"for {_subject(trace, op)}"
    if op.kind is Kind.QUERY and op.repeats > 1:
        return f"by polling {_subject(trace, op)}"
    if op.kind is Kind.RESUME and op.host_end > op.host_start:
        return "for another thread"
    if may_stall(op):
        return "to free memory" if op.kind is Kind.FREE else f"in a pageable {op.name}"
    if completes_in_call(op):
        return f"in a synchronous {op.name}"
    if op.kind in QUEUED and op.host_end - op.host_start > _SLOW_CALL_MS:
        return "inside a launch (a full queue, or a first load)"
    return None


def _subject(trace: Trace, op: Op) -> str:
    if op.event is not None:
        return "an event"
    return "the whole device" if op.stream is None else stream_name(trace, op.stream)
