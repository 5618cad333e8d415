"""How much of the work ran at the same time, against the most that its stages allow."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from inflight.analysis.start_up import StartUp
from inflight.trace.model import HOST, WORK, Direction, Kind, Op, Trace

KERNELS, UPLOADS, DOWNLOADS, OTHER, CPU = "kernels", "uploads", "downloads", "other work", "CPU work"
PEER_COPIES = "peer copies"

_COPIES = {Direction.UPLOAD: UPLOADS, Direction.DOWNLOAD: DOWNLOADS, Direction.PEER: PEER_COPIES}

Engine = tuple[str, int]  # a stage, and the GPU that does it


class Piece(NamedTuple):
    op: Op
    stage: str
    gpu: int  # HOST for CPU work
    start: float
    end: float

    @property
    def engine(self) -> Engine:
        return self.stage, self.gpu


@dataclass(frozen=True)
class Overlap:
    serial: float  # all the work, one piece after another
    achieved: float  # from the first start to the last end, less `start_up`
    bound: float  # the time in which the busiest stage was busy
    stage: str | None  # None without work
    start_up: float  # the one-time costs for which the work paused

    @property
    def efficiency(self) -> float:
        """1 when the busiest stage never rested."""
        return min(self.bound / self.achieved, 1.0) if self.achieved else 1.0


def overlap(trace: Trace, work: list[Piece]) -> Overlap:
    if not work:
        return Overlap(0.0, 0.0, 0.0, None, 0.0)
    spans: dict[Engine, list[tuple[float, float]]] = defaultdict(list)
    for piece in work:
        spans[piece.engine].append((piece.start, piece.end))
    busy = {engine: covered(times) for engine, times in spans.items()}
    stage, gpu = max(busy, key=busy.__getitem__)
    name = f"{stage} on GPU {gpu}" if gpu != HOST and trace.numbers_gpus else stage
    first, last = min(piece.start for piece in work), max(piece.end for piece in work)
    serial, start_up = sum(piece.end - piece.start for piece in work), StartUp(trace).within(first, last)
    return Overlap(serial, last - first - start_up, busy[stage, gpu], name, start_up)


def pieces(trace: Trace) -> list[Piece]:
    """Work in streams and on the host. A sleep is not work, and a callback covers what ran in it."""
    found = []
    for op in trace.ops:
        if op.kind is Kind.CPU and op.is_cpu_work:
            found.append(Piece(op, CPU, HOST, op.host_start, op.host_end))
        elif op.kind in WORK and op.parent is None and op.start is not None and op.end is not None:
            found.append(Piece(op, *engine_of(trace, op), op.start, op.end))
    return found


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """The length of the spans' union."""
    total, reach = 0.0, -math.inf
    for start, end in sorted(spans):
        if end > reach:
            total += end - max(start, reach)
            reach = end
    return total


def engine_of(trace: Trace, work: Op) -> Engine:
    gpu = trace.gpu_of(work)
    if work.kind is Kind.PREFETCH and work.pages:
        return (DOWNLOADS, gpu) if work.pages.place == HOST else (UPLOADS, work.pages.place or 0)
    if work.kind is Kind.COPY and work.transfer:
        return _COPIES.get(work.transfer.direction, OTHER), gpu
    return (KERNELS if work.kind is Kind.KERNEL else OTHER), gpu
