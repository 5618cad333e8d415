"""`first-launch`: the one-time cost of a kernel falls within a measurement, or stalls other work."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from inflight.analysis.findings.base import Cause, Diagnosis, Fix, one_per_call
from inflight.analysis.findings.timing import between, measurements
from inflight.analysis.index import NEARBY, TraceIndex
from inflight.trace.model import WORK, FindingKind, Kind, Op, Source, StageKind

_STALL_MS = 1.0


class FirstLaunch(Diagnosis, frozen=True):
    load: Op  # the compilation, or the launch that loads the kernel
    start: Op | None = None  # where the measurement starts
    stop: Op | None = None
    running: Op | None = None


_first_launch = partial(FirstLaunch, kind=FindingKind.FIRST_LAUNCH, fix=Fix.WARM_UP)


def find(index: TraceIndex) -> list[FirstLaunch]:
    loads = sorted([*index.compilations, *_loading_launches(index)], key=lambda op: op.id)
    timed = (
        _first_launch(load, start, stop, cause=Cause.TIMED_LOAD)
        for start, stop, _ in (measurements(index) if loads else ())
        for load in between(loads, start, stop)
    )
    return one_per_call([*timed, *_stalls(index)])


def _loading_launches(index: TraceIndex) -> Iterator[Op]:
    """Launches of a kernel that was compiled earlier, and whose module is loaded only now."""
    loaded = {stage.subject: stage.source for stage in index.trace.stages if stage.kind is StageKind.MODULE}
    for op in index.work if loaded else ():
        if op.kind is Kind.KERNEL and op.name in loaded and _is_same_line(loaded.pop(op.name), op):
            earlier = index.ops[max(0, op.id - NEARBY) : op.id]
            if not any(other.kind is Kind.COMPILE and other.source == op.source for other in earlier):
                yield op


def _is_same_line(source: Source | None, op: Op) -> bool:
    return source is None or (source.file, source.line) == op.location


def _stalls(index: TraceIndex) -> Iterator[FirstLaunch]:
    """A kernel is compiled, or loaded in its first launch, while other work has a while left to run."""
    ops, gpu_of = index.ops[: index.last_useful + 1], index.trace.gpu_of
    if not index.compilations and not any(op.host_end - op.host_start > _STALL_MS for op in ops):
        return
    longest: dict[int, Op] = {}  # each GPU loads a kernel for itself, and waits only for its own work
    seen: set[tuple[str, int]] = set()
    for op in ops:
        gpu, is_slow = gpu_of(op), op.host_end - op.host_start > _STALL_MS
        if op.kind is Kind.COMPILE or (is_slow and op.kind is Kind.KERNEL and (op.name, gpu) not in seen):
            following = index.ops[op.id : op.id + NEARBY]
            launch = next(
                (one for one in following if (one.kind, one.thread) == (Kind.KERNEL, op.thread)), None
            )
            running = longest.get(gpu_of(launch or op))
            follows_anyway = launch and running and index.order.before(running, launch)
            if running and (running.end or 0) > op.host_start + _STALL_MS and not follows_anyway:
                yield _first_launch(op, running=running, cause=Cause.LOAD_WAITS)
        if op.kind in WORK:
            seen.add((op.name, gpu))
            longest[gpu] = max(longest.get(gpu, op), op, key=lambda work: work.end or 0)
