"""How much of the work ran at the same time, against the most that its stages allow."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from inflight.trace.model import WORK, Direction, Kind, Op, Trace

KERNELS, UPLOADS, DOWNLOADS, OTHER, CPU = "kernels", "uploads", "downloads", "other work", "CPU work"

_COPIES = {Direction.UPLOAD: UPLOADS, Direction.DOWNLOAD: DOWNLOADS}


class Piece(NamedTuple):
    op: Op
    stage: str
    start: float
    end: float


@dataclass(frozen=True)
class Overlap:
    serial: float  # all the work, one piece after another
    achieved: float  # from the first start to the last end
    bound: float  # the time in which the busiest stage was busy
    stage: str | None  # None without work

    @property
    def efficiency(self) -> float:
        """1 when the busiest stage never rested."""
        return min(self.bound / self.achieved, 1.0) if self.achieved else 1.0


def overlap(trace: Trace) -> Overlap:
    work = pieces(trace)
    if not work:
        return Overlap(0.0, 0.0, 0.0, None)
    spans: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for piece in work:
        spans[piece.stage].append((piece.start, piece.end))
    busy = {stage: covered(times) for stage, times in spans.items()}
    stage = max(busy, key=busy.__getitem__)
    achieved = max(piece.end for piece in work) - min(piece.start for piece in work)
    return Overlap(sum(piece.end - piece.start for piece in work), achieved, busy[stage], stage)


def pieces(trace: Trace) -> list[Piece]:
    """Work in streams and on the host. A sleep is not work, and a callback covers what ran in it."""
    found = []
    for op in trace.ops:
        if op.parent is not None:
            continue
        if op.kind is Kind.CPU and op.name != "sleep":
            found.append(Piece(op, CPU, op.host_start, op.host_end))
        elif op.kind in WORK and op.start is not None and op.end is not None:
            found.append(Piece(op, _stage(op), op.start, op.end))
    return found


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """The length of the spans' union."""
    total, reach = 0.0, -math.inf
    for start, end in sorted(spans):
        if end > reach:
            total += end - max(start, reach)
            reach = end
    return total


def _stage(op: Op) -> str:
    if op.kind is Kind.COPY and op.transfer:
        return _COPIES.get(op.transfer.direction, OTHER)
    return KERNELS if op.kind is Kind.KERNEL else OTHER
