"""`default-stream`: threads take turns on the GPU, as they all queue into the one default stream."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from inflight.analysis.findings.base import Cause, Diagnosis, Fix
from inflight.analysis.index import TraceIndex
from inflight.analysis.races import Conflict
from inflight.trace.model import FindingKind, Op, Stream, StreamKind

_FEWEST = 2  # pieces of work in each thread


class SharedDefaultStream(Diagnosis, frozen=True):
    later: Op
    earlier: Op


def find(index: TraceIndex) -> Iterator[SharedDefaultStream]:
    """The proof is to give each worker thread a blocking stream, and to work the order out again."""
    trace = index.trace
    by_worker: defaultdict[tuple[int | None, int], list[Op]] = defaultdict(list)
    for op in index.work:
        if op.thread and trace.is_default(op.stream):
            by_worker[op.stream, op.thread].append(op)
    busy = [work for work in by_worker.values() if len(work) >= _FEWEST]
    if len(busy) < 2 or trace.unchecked:
        return
    own = {key: len(trace.streams) + at for at, key in enumerate(by_worker)}
    added = (
        Stream(own[key], StreamKind.BLOCKING, "", gpu=trace.gpu_of(work[0]))
        for key, work in by_worker.items()
    )
    ops = tuple(op._replace(stream=own.get((op.stream, op.thread), op.stream)) for op in trace.ops)
    apart = TraceIndex(replace(trace, ops=ops, streams=(*trace.streams, *added)))
    (earlier, *_), (*_, later) = sorted(busy[:2], key=lambda work: work[-1].id)
    is_freed = earlier.stream == later.stream and apart.order.concurrent(earlier, later)
    if is_freed and _count_shared(apart) <= _count_shared(index):
        yield SharedDefaultStream(
            later,
            earlier,
            kind=FindingKind.DEFAULT_STREAM,
            cause=Cause.SHARED_BY_THREADS,
            fix=Fix.STREAM_PER_THREAD,
        )


def _count_shared(index: TraceIndex) -> int:
    """A block that the pool has handed on is not shared: each stream would get blocks of its own."""
    reuses: defaultdict[int, list[int]] = defaultdict(list)
    for op in index.ops:
        for access in op.accesses:
            reuses[access.region.address] += [op.id] * access.fresh

    def is_one_array(conflict: Conflict) -> bool:
        ids = reuses[conflict.second_access.region.address]
        return bisect_right(ids, conflict.first.id) == bisect_right(ids, conflict.second.id)

    return sum(map(is_one_array, index.conflicts))
