"""`default-stream`: work is held back by the default stream's barrier, and no data asks for that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

from inflight.analysis.edges import Reason, edges
from inflight.analysis.findings.base import Cause, Diagnosis, Fix, one_per_call
from inflight.analysis.index import NEARBY, TraceIndex
from inflight.trace.model import QUEUED, WORK, FindingKind, Kind, Op, StreamKind, Trace

_WORTH_TELLING_MS = 0.5
_TRIES_PER_LINE = 8


class DefaultStream(Diagnosis, frozen=True):
    barrier: Op  # in the default stream
    earlier: Op
    later: Op


_held = partial(DefaultStream, kind=FindingKind.DEFAULT_STREAM, fix=Fix.OWN_STREAM)


def find(index: TraceIndex) -> list[DefaultStream]:
    streams = index.trace.streams
    defaults = [stream.id for stream in streams if stream.kind is StreamKind.LEGACY]  # one for each GPU
    found = [one for legacy in defaults for one in _numba_outside_its_with(index, legacy)]
    if any(stream.kind.is_blocking for stream in streams):
        unbarred = tuple(stream._replace(kind=StreamKind.NON_BLOCKING) for stream in streams)
        free = TraceIndex(replace(index.trace, streams=unbarred))
        for legacy in defaults:
            found += _not_needed(free, [*_barriers(index, free, legacy), *_held_by_work(index.trace, legacy)])
    return one_per_call(found)


def _numba_outside_its_with(index: TraceIndex, legacy: int) -> Iterator[DefaultStream]:
    """Numba launches in the default stream inside a CuPy `with stream`, as CuPy's implicit event shows."""
    for record, wait in pairwise(index.ops):
        if wait.kind is Kind.WAIT and wait.implicit and wait.stream == legacy and wait.replay is None:
            launch = next(
                (op for op in index.ops[wait.id : wait.id + NEARBY] if op.kind is Kind.KERNEL), None
            )
            if launch and record.kind is Kind.RECORD:
                yield _held(launch, record, launch, cause=Cause.NUMBA_IGNORES_WITH, fix=Fix.NAME_THE_STREAM)


def _barriers(index: TraceIndex, free: TraceIndex, legacy: int) -> Iterator[DefaultStream]:
    """Triples of work: in one blocking stream, then in the default stream, then in another stream."""
    unfenced: dict[int | None, Op] = {}
    fenced: dict[int | None, tuple[Op, Op]] = {}
    told: set[tuple[int, int | None]] = set()
    streams = index.trace.streams
    blocking = {one.id for one in streams if one.kind.is_blocking and one.gpu == streams[legacy].gpu}
    for op in index.ops:
        if op.stream == legacy and op.kind in QUEUED:
            fenced = {stream: (op, work) for stream, work in unfenced.items()} or fenced
            unfenced = {}
        elif op.kind in WORK and op.stream in blocking:
            unfenced[op.stream] = op
            for stream, (barrier, work) in fenced.items():
                if stream == op.stream or (barrier.id, op.stream) in told or free.order.before(work, op):
                    continue
                told.add((barrier.id, op.stream))
                if barrier.implicit:
                    yield _held(barrier, work, op, cause=Cause.HANDOVER_BARRIER, fix=Fix.CUPY_STREAM)
                else:
                    yield _held(barrier, work, op, cause=Cause.BARRIER)


def _held_by_work(trace: Trace, legacy: int) -> Iterator[DefaultStream]:
    """Barriers between one stream and the default stream that cause a real delay. Set-up's do not."""
    for source, target, reason in edges(trace):
        if (
            reason is Reason.BARRIER
            and legacy in (source.stream, target.stream)
            and trace.gpu_of(source) == trace.gpu_of(target)
            and (source.end or 0) - target.host_start > _WORTH_TELLING_MS
        ):
            yield _held(
                source if source.stream == legacy else target, source, target, cause=Cause.TAKES_TURNS
            )


def _not_needed(free: TraceIndex, candidates: list[DefaultStream]) -> Iterator[DefaultStream]:
    """The candidates whose barrier can go without causing a race or misordering a prefetch."""
    tries: Counter[object] = Counter()
    explained: set[int] = set()
    for candidate in candidates:
        barrier, earlier, later = candidate.ops
        tries[barrier.source] += 1
        if (
            tries[barrier.source] > _TRIES_PER_LINE
            or later.id in explained
            or earlier.unchecked
            or later.unchecked
        ):
            continue
        if not any(
            race.first.stream == earlier.stream
            and race.first.id <= earlier.id < race.second.id
            and (race.second.stream in (later.stream, None) or race.second.id <= later.id)
            for race in free.conflicts_with_pages
        ):
            explained.add(later.id)
            yield candidate
