"""`hidden-sync`: the host blocks on a line that has no explicit wait."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from inflight.analysis.findings.base import Cause, Diagnosis, Fix, one_per_call, one_per_call_with_its_repeats
from inflight.analysis.index import NEARBY, TraceIndex, brings_back
from inflight.analysis.order import completes_in_call
from inflight.analysis.waits import WaitReason
from inflight.trace.model import WORK, Direction, FindingKind, Kind, Op, Spelling

_MANY_STEPS = 10
_WAITS: dict[Spelling | None, tuple[Cause, Fix]] = {
    Spelling.HANDOVER: (Cause.HANDOVER, Fix.CONVERT_ONCE),
    Spelling.UPLOAD: (Cause.BLOCKING_UPLOAD, Fix.QUEUE_UPLOAD),
    Spelling.MASK: (Cause.MASK, Fix.FIXED_SHAPE),
    Spelling.FETCH: (Cause.BLOCKING_FETCH, Fix.FETCH_LATER),
    Spelling.VALUE: (Cause.PYTHON_VALUE, Fix.KEEP_ON_GPU),
}
_FREES: dict[Spelling | None, tuple[Cause, Fix]] = {
    Spelling.EMPTY_POOL: (Cause.FREE, Fix.KEEP_POOL),
    Spelling.FREE: (Cause.FREE, Fix.FREE_LATER),
}


class HiddenSync(Diagnosis, frozen=True):
    call: Op


def find(index: TraceIndex) -> list[HiddenSync]:
    full = (wait.op for wait in index.waits if wait.reason is WaitReason.FULL_QUEUE)
    blocked = (_hidden(op, Cause.FULL_QUEUE, Fix.LARGER_KERNELS) for op in full)
    return one_per_call_with_its_repeats(_stalls(index), index.ops) + one_per_call(blocked)


def _hidden(call: Op, cause: Cause, fix: Fix) -> HiddenSync:
    return HiddenSync(call, kind=FindingKind.HIDDEN_SYNC, cause=cause, fix=fix)


def _stalls(index: TraceIndex) -> Iterator[HiddenSync]:
    """The hidden waits that have work in flight before them, and more work after them."""
    ops = index.ops[: index.last_useful + 1]
    if {op.kind for op in ops} == {Kind.KERNEL}:  # a long loop of launches need not be walked
        return
    in_flight: dict[int | None, Op] = {}
    last_useful = {op.thread: op.id for op in index.ops if _is_useful(op)}
    launches: Counter[object] = Counter()  # by call, since the last wait
    stalls: list[Op] = []
    frequent: Counter[object] = Counter()
    always: set[object] = set()  # lines where even a single wait is reported
    for op in ops:
        if op.kind is Kind.FREE and op.stream is None:
            if any(index.trace.gpu_of(work) == op.gpu for work in in_flight.values()):
                yield _hidden(op, *_FREES.get(op.spelling, (Cause.LIBRARY_FREE, Fix.DEFER_FREES)))
        elif op.kind is Kind.SYNC or op.ready or completes_in_call(op):
            covered = [stream for stream, work in in_flight.items() if index.order.before(work, op)]
            for stream in covered:
                del in_flight[stream]
            if covered and (op.kind in WORK or op.is_hidden_wait):
                if op.id < last_useful.get(op.thread, -1):
                    stalls.append(op)
                    frequent[op.location] += max(launches.values(), default=0) < _MANY_STEPS
                    if op.spelling is Spelling.MASK or _holds_back_other_work(index, op, covered):
                        always.add(op.location)
                launches.clear()
        elif op.kind in WORK and not brings_back(op):
            in_flight[op.stream] = op
            launches[op.location, op.name] += 1
    # With nothing to overlap, a print during set-up or every so many steps costs next to nothing.
    for op in stalls:
        if op.location in always or frequent[op.location] > 1:
            yield _hidden(op, *(_synchronous_copy(index, op) if op.kind in WORK else _WAITS[op.spelling]))


def _is_useful(op: Op) -> bool:
    return op.is_cpu_work or (op.kind in WORK and not brings_back(op))


def _holds_back_other_work(index: TraceIndex, wait: Op, covered: list[int | None]) -> bool:
    following = index.ops[wait.id + 1 : wait.id + NEARBY]
    return any(op.thread == wait.thread and _is_useful(op) and [op.stream] != covered for op in following)


def _synchronous_copy(index: TraceIndex, copy: Op) -> tuple[Cause, Fix]:
    nearby = index.ops[max(0, copy.id - NEARBY) : copy.id + NEARBY]
    steps = {op.transfer.direction if op.transfer else op.kind for op in nearby if op.source == copy.source}
    if steps >= {Direction.UPLOAD, Kind.KERNEL, Direction.DOWNLOAD}:
        return Cause.NUMPY_ARGUMENT, Fix.DEVICE_ARRAY
    return Cause.SYNCHRONOUS_COPY, Fix.ASYNCHRONOUS_COPY
