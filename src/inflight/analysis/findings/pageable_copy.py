"""`pageable-copy`: a copy that looks asynchronous can block the host."""

from __future__ import annotations

from collections.abc import Iterator

from inflight.analysis.findings.base import Cause, Diagnosis, Fix, one_per_call_with_its_repeats
from inflight.analysis.index import TraceIndex
from inflight.trace.model import FindingKind, Kind, Op, Spelling, Trace, Transfer

_INLINE_BYTES = 1024  # a few parameters, which the driver queues without blocking


class PageableCopy(Diagnosis, frozen=True):
    copy: Op
    pinned: str = ""  # an array of that size, which nothing uses


def find(index: TraceIndex) -> list[PageableCopy]:
    pageable = [op for op in index.work if op.transfer and op.transfer.pageable]
    found = (
        PageableCopy(op, kind=FindingKind.PAGEABLE_COPY, cause=Cause.PAGEABLE_MEMORY, fix=Fix.PIN_MEMORY)
        for op in pageable
        if op.transfer and op.id < index.last_useful and _blocks_unasked(index.trace, op, op.transfer)
    )
    return one_per_call_with_its_repeats([*_beside_unused_pinned(index), *found], pageable)


def _beside_unused_pinned(index: TraceIndex) -> Iterator[PageableCopy]:
    if not index.trace.pinned:
        return
    uses = (op for op in index.ops if op.kind not in (Kind.ALLOC, Kind.FREE))
    used = {access.region.address for op in uses for access in op.accesses}
    unused = {
        array.nbytes: array.name
        for array in index.trace.pinned
        if not any(0 <= address - array.address < array.nbytes for address in used)
    }
    for op in index.work:
        nbytes = op.transfer.nbytes if op.transfer and op.transfer.pageable else 0
        if nbytes > _INLINE_BYTES and (name := unused.get(nbytes)):
            fix = Fix.PASS_OUT if op.is_download else Fix.FILL_PINNED
            yield PageableCopy(op, name, kind=FindingKind.PAGEABLE_COPY, cause=Cause.PINNED_UNUSED, fix=fix)


def _blocks_unasked(trace: Trace, copy: Op, transfer: Transfer) -> bool:
    """Whether the copy blocks unexpectedly. A default-stream upload or an awaited copy does not."""
    if transfer.synchronous or copy.spelling is Spelling.FETCH:
        return False
    if any(op.kind is Kind.SYNC and op.source == copy.source for op in trace.ops[copy.id + 1 : copy.id + 2]):
        return False
    return copy.is_download or not (trace.is_default(copy.stream) or transfer.nbytes <= _INLINE_BYTES)
