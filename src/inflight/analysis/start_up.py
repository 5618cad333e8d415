"""The time that a trace loses to one-time costs, which say nothing of how its work is arranged."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from itertools import accumulate, pairwise

from inflight.trace.model import WORK, Kind, StageKind, Trace

_OF_A_NEW_PROCESS = (StageKind.IMPORT, StageKind.DRIVER, StageKind.CONTEXT)


class StartUp:
    """Imports, the driver, contexts, compiling and loading, for as long as no work ran beside them.

    In a new process, all that comes before the first work counts too.
    """

    def __init__(self, trace: Trace) -> None:
        costs = [(stage.start, stage.end) for stage in trace.stages]
        costs += ((op.host_start, op.host_end) for op in trace.ops if op.kind is Kind.COMPILE)
        work = _work_times(trace) if costs else []
        if work and any(stage.kind in _OF_A_NEW_PROCESS for stage in trace.stages):
            costs.append((0.0, min(work)[0]))
        self._spans = _outside(costs, work)
        self._totals = [0.0, *accumulate(end - start for start, end in self._spans)]

    def within(self, start: float, end: float) -> float:
        return self._until(end) - self._until(start) if self._spans else 0.0

    def _until(self, time: float) -> float:
        begun = bisect_right(self._spans, time, key=lambda span: span[0])
        return self._totals[begun] - max(self._spans[begun - 1][1] - time, 0.0) if begun else 0.0


def _work_times(trace: Trace) -> list[tuple[float, float]]:
    queued = [(op.start, op.end) for op in trace.ops if op.kind in WORK]
    on_host = [(op.host_start, op.host_end) for op in trace.ops if op.is_cpu_work]
    return [(start, end) for start, end in queued + on_host if start is not None and end is not None]


def _outside(spans: list[tuple[float, float]], holes: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """The times in some span and in no hole, as disjoint spans in order."""
    steps: Counter[float] = Counter()
    for group, weight in ((spans, 1), (holes, -len(spans))):  # one hole outweighs all the spans
        for start, end in group:
            steps[start] += weight
            steps[end] -= weight
    times = sorted(steps)
    depths = accumulate(steps[time] for time in times)
    return [span for span, depth in zip(pairwise(times), depths, strict=False) if depth > 0]
