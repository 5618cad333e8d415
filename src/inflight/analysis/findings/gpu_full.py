"""`gpu-full`: a kernel is ready, but other kernels occupy the GPU. Detected from measured times."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from math import prod

from inflight.analysis.findings.base import Cause, Diagnosis, Fix, one_per_call
from inflight.analysis.findings.launch_bound import SHORT_MS
from inflight.analysis.index import TraceIndex
from inflight.analysis.overlap import DOWNLOADS, PEER_COPIES, UPLOADS, engine_of
from inflight.trace.model import FindingKind, Kind, Op

_DELAYED_MS = 0.25
_LARGE_GRID = 16  # blocks. Fewer fill no GPU, so such a delay has another cause
_MOST_KERNELS = 100
_LOOK_BACK = 1000


class GpuFull(Diagnosis, frozen=True):
    blamed = 2
    late: Op
    filler: Op  # the largest of the kernels that took the room


def find(index: TraceIndex) -> list[GpuFull]:
    return one_per_call(_crowded_out(index))


def _crowded_out(index: TraceIndex) -> Iterator[GpuFull]:
    trace, kernels = index.trace, [op for op in index.work if op.kind is Kind.KERNEL and op.launch]
    if len({op.stream for op in kernels}) < 2:
        return
    # In a pipeline the streams are there for the copies, and kernels that take turns are no mistake.
    long_work = (op for op in index.work if op.device_ms > SHORT_MS)
    copying = {op.stream for op in long_work if engine_of(trace, op)[0] in (UPLOADS, DOWNLOADS, PEER_COPIES)}
    ready = index.ready
    delayed = (
        (at, op)
        for at, op in enumerate(kernels)
        if (op.start or 0) - ready[op.id].time > _DELAYED_MS and op.stream not in copying
    )
    for at, op in islice(delayed, _LOOK_BACK):
        running = [
            other
            for other in kernels[max(0, at - _LOOK_BACK) : at]
            if trace.gpu_of(other) == trace.gpu_of(op)
            and (other.start or 0) < (op.start or 0)
            and (other.end or 0) > ready[op.id].time + _DELAYED_MS / 2
        ]
        if len(running) >= _MOST_KERNELS or sum(map(_blocks, running)) >= max(_LARGE_GRID, 2 * len(running)):
            filler = max(running, key=_blocks)
            own, others = (trace.streams[one.stream or 0].priority for one in (op, filler))
            fix = Fix.FEWER_BLOCKS if own < others else Fix.HIGHER_PRIORITY
            yield GpuFull(op, filler, kind=FindingKind.GPU_FULL, cause=Cause.NO_ROOM, fix=fix)


def _blocks(op: Op) -> int:
    return prod(op.launch.grid) if op.launch else 0
