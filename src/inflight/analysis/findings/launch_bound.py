"""`launch-bound`: the GPU finishes each launch before the host makes the next. Detected from times."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from statistics import median

from inflight.analysis.findings.base import Cause, Diagnosis, Fix
from inflight.analysis.index import TraceIndex
from inflight.trace.model import WORK, FindingKind, Kind, Op

SHORT_MS = 0.008  # less than a launch costs from Python, even untraced
_AT_ONCE_MS = 0.05
_BACK_TO_BACK_MS = 0.3
_MANY = 40
_MOST_LINES = 4


class LaunchBound(Diagnosis, frozen=True):
    blamed = None
    examples: tuple[Op, ...]  # one from each of the busiest lines
    launches: int
    median_ms: float

    @property
    def ops(self) -> tuple[Op, ...]:
        return self.examples


def find(index: TraceIndex) -> Iterator[LaunchBound]:
    starved = list(_starved(index))
    counts = Counter(op.location for op in starved).most_common(_MOST_LINES)
    if len(starved) >= _MANY and (
        busiest := [line for line, count in counts if count >= _MANY / _MOST_LINES]
    ):
        yield LaunchBound(
            tuple(sorted(next(op for op in starved if op.location == line) for line in busiest)),
            len(starved) + 1,
            median(op.device_ms for op in starved),
            kind=FindingKind.LAUNCH_BOUND,
            cause=Cause.SHORT_KERNELS,
            fix=Fix.LARGER_KERNELS,
        )


def _starved(index: TraceIndex) -> Iterator[Op]:
    """Short work that finds the GPU idle, although the host did nothing but launch."""
    previous: Op | None = None
    for op in index.ops:
        if op.kind in WORK and op.kind is not Kind.PREFETCH and op.replay is None:
            follows = previous and op.host_start - op.overhead - previous.host_end < _BACK_TO_BACK_MS
            at_once = op.start is not None and op.start - op.host_end < _AT_ONCE_MS
            if follows and at_once and op.device_ms < SHORT_MS:
                yield op
            previous = op
        elif op.kind in (Kind.SYNC, Kind.CPU):
            previous = None
