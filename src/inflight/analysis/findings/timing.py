"""`timing`: a measurement misses its work, or counts other work."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

from inflight.analysis.findings.base import Cause, Diagnosis, Fix, one_per_call
from inflight.analysis.index import NEARBY, TraceIndex
from inflight.trace.model import FindingKind, Kind, Op, Spelling


class MisleadingTiming(Diagnosis, frozen=True):
    reading: Op  # the clock reading or the record that is in the wrong place
    other: Op  # the other end of the measurement
    work: Op | None = None
    wait: Op | None = None  # one that was meant to cover the work


_timing = partial(MisleadingTiming, kind=FindingKind.TIMING)


def find(index: TraceIndex) -> list[MisleadingTiming]:
    found: list[MisleadingTiming] = []
    for start, stop, inside in measurements(index):
        if stop.kind is Kind.RECORD:
            if not any(index.order.before(op, stop) for op in inside):
                found.append(
                    _timing(stop, start, inside[-1], cause=Cause.WRONG_STREAM, fix=Fix.RECORD_IN_STREAM)
                )
        elif running := _left_running(index, inside, stop):
            found.append(_stopped_early(index, start, stop, running))
        elif not (found and found[-1].reading is start) and (running := _still_running(index, start, stop)):
            found.append(_timing(start, stop, running, cause=Cause.STARTS_EARLY, fix=Fix.WAIT_BEFORE_START))
    return one_per_call([*found, *_asked_too_early(index)])


def _stopped_early(index: TraceIndex, start: Op, stop: Op, running: Op) -> MisleadingTiming:
    for op in index.ops[max(running.id, stop.id - NEARBY) : stop.id]:
        is_for_a_stream = op.kind is Kind.SYNC and op.stream is not None and not op.is_hidden_wait
        if is_for_a_stream and op.thread == stop.thread and not _has_work(index, op, start):
            return _timing(
                stop, start, running, op, cause=Cause.WAITED_ELSEWHERE, fix=Fix.WAIT_FOR_ITS_STREAM
            )
    return _timing(stop, start, running, cause=Cause.STOPS_EARLY, fix=Fix.WAIT_BEFORE_READINGS)


def _has_work(index: TraceIndex, wait: Op, start: Op) -> bool:
    return any(index.order.before(op, wait) for op in between(index.work, start, wait))


def _asked_too_early(index: TraceIndex) -> Iterator[MisleadingTiming]:
    """The call fails if the GPU has yet to reach the event, and works only by luck if it has."""
    records: dict[int | None, Op] = {}
    for op in index.timers_and_records:
        if op.kind is Kind.RECORD:
            records[op.event] = op
        elif (end := records.get(op.event)) and not index.order.before(end, op):
            yield _timing(op, end, cause=Cause.NOT_REACHED, fix=Fix.WAIT_FOR_END)


def measurements(index: TraceIndex) -> Iterator[tuple[Op, Op, list[Op]]]:
    """For each measurement that contains work: its start, its stop and that work."""
    for start, stop in _intervals(index):
        if inside := between(index.work, start, stop):
            yield start, stop, [op for op in inside if op.thread == stop.thread] or inside


def between(ops: list[Op], start: Op, stop: Op) -> list[Op]:
    """The operations from `start` to `stop`. Of a long stretch, only those near its ends."""
    low, high = (bisect_left(ops, end.id, key=lambda op: op.id) for end in (start, stop))
    return ops[low:high] if high - low <= 2 * NEARBY else ops[low : low + NEARBY] + ops[high - NEARBY : high]


def _left_running(index: TraceIndex, inside: list[Op], stop: Op) -> Op | None:
    """Work from the last line that `stop` does not wait for. Earlier lines' may be meant to run on."""
    from_last_line = (op for op in reversed(inside) if op.location == inside[-1].location)
    return next((op for op in from_last_line if not index.order.before(op, stop)), None)


def _still_running(index: TraceIndex, start: Op, stop: Op) -> Op | None:
    at = bisect_left(index.work, start.id, key=lambda op: op.id)
    if not at or (earlier := index.work[at - 1]).kind is not Kind.KERNEL or earlier.thread != start.thread:
        return None
    return earlier if index.order.before(earlier, stop) and not index.order.before(earlier, start) else None


def _intervals(index: TraceIndex) -> Iterator[tuple[Op, Op]]:
    """Neighbouring clock readings of a thread, and pairs of records whose elapsed time was asked for."""
    readings: dict[int, Op] = {}
    records: dict[int | None, Op] = {}
    seen: set[object] = set()
    for op in index.timers_and_records:
        if op.kind is Kind.RECORD:
            records[op.event] = op
        elif op.since in records and op.event in records:
            yield records[op.since], records[op.event]
        elif op.event is None and op.parent is None and op.spelling is not Spelling.DEADLINE:
            if op.thread in readings and not _starts_another(readings[op.thread], op, op.location in seen):
                yield readings[op.thread], op
            readings[op.thread] = op
            seen.add(op.location)


def _starts_another(previous: Op, reading: Op, is_repeat: bool) -> bool:
    """Whether the two readings are the end of one measurement and the start of the next."""
    here, there = reading.location, previous.location
    if reading.spelling not in (Spelling.START, Spelling.KEPT) or not (here and there) or here == there:
        return False
    goes_back = is_repeat and here < there
    return goes_back or previous.spelling is Spelling.DIFFERENCE or reading.spelling is Spelling.START
