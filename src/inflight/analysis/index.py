"""What several findings, or several parts of a view, ask of a trace, each worked out once."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from inflight.analysis.managed import footprint
from inflight.analysis.order import Order, may_stall
from inflight.analysis.overlap import Piece, pieces
from inflight.analysis.races import Conflict, find_conflicts
from inflight.analysis.readiness import Readiness, readiness
from inflight.analysis.waits import Wait, waits
from inflight.trace.model import HOST, WORK, Kind, Op, Trace

NEARBY = 64  # how many operations before or after one are searched for its cause or its effect


class TraceIndex:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.ops = trace.ops

    @cached_property
    def order(self) -> Order:
        return Order(self.trace)

    @cached_property
    def stalled_order(self) -> Order:
        """In which the calls that may block the host count as waits."""
        return Order(self.trace, stalls=True) if any(map(may_stall, self.ops)) else self.order

    @cached_property
    def ready(self) -> dict[int, Readiness]:
        return readiness(self.trace, self.order)

    @cached_property
    def pieces(self) -> list[Piece]:
        return pieces(self.trace)

    @cached_property
    def waits(self) -> list[Wait]:
        return waits(self.trace)

    @cached_property
    def conflicts(self) -> list[Conflict]:
        return list(find_conflicts(self.trace, self.order))

    @cached_property
    def conflicts_with_pages(self) -> list[Conflict]:
        """`conflicts`, plus the prefetches and advice that are unordered with work on their bytes."""
        if not any(op.pages for op in self.ops):
            return self.conflicts
        ops = tuple(op._replace(accesses=footprint(op)) for op in self.ops)
        return list(find_conflicts(replace(self.trace, ops=ops), self.order))

    @cached_property
    def work(self) -> list[Op]:
        return [op for op in self.ops if op.kind in WORK]

    @cached_property
    def timers_and_records(self) -> list[Op]:
        return [op for op in self.ops if op.kind is Kind.TIMER or op.kind is Kind.RECORD]

    @cached_property
    def compilations(self) -> list[Op]:
        return [op for op in self.ops if op.kind is Kind.COMPILE]

    @cached_property
    def last_useful(self) -> int:
        """The id of the last thing that a wait could have delayed. Fetching results is not one."""
        useful = (op.id for op in reversed(self.ops) if op.is_cpu_work or (op.end and not brings_back(op)))
        return next(useful, -1)


def brings_back(op: Op) -> bool:
    """A download, or a prefetch to the host."""
    return op.is_download or (op.kind is Kind.PREFETCH and op.pages is not None and op.pages.place == HOST)
