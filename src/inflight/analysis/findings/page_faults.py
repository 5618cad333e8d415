"""`page-faults` and `thrashing`: a kernel spends its time waiting for managed pages."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from msgspec import structs

from inflight.analysis.findings import ping_pong
from inflight.analysis.findings.base import Cause, Diagnosis, Fix, one_per_call
from inflight.analysis.findings.ping_pong import NOTICEABLE_MS
from inflight.analysis.index import TraceIndex
from inflight.analysis.managed import footprint, lies_in
from inflight.analysis.page_traffic import Traffic, cells_under, lives
from inflight.trace.model import FindingKind, Kind, Op, Paging

_MOST = 0.5  # the share of a kernel's time above which paging is reported
_LOOK_BACK = 256  # operations searched for a prefetch that was meant to prevent the faults


class PageFaults(Diagnosis, frozen=True):
    kernel: Op
    ms: float
    nbytes: float  # bytes migrated in, or for `thrashing` evicted
    prefetch: Op | None = None  # one that was meant to prevent the faults


def find(index: TraceIndex) -> list[Diagnosis]:
    if not index.trace.page_events:
        return []
    ping_pongs, explained = ping_pong.find(index)
    by_line: defaultdict[object, list[PageFaults]] = defaultdict(list)
    for gpu in sorted({stream.gpu for stream in index.trace.streams}):
        for stall in _GpuPaging(index, gpu).stalls():
            line = stall.kernel.location or stall.kernel.name
            if stall.cause is Cause.EVICTION or line not in explained:
                by_line[line].append(stall)
    found: list[Diagnosis] = [*ping_pongs]
    for stalls in by_line.values():
        if sum(stall.ms for stall in stalls) >= NOTICEABLE_MS:
            evicting = [stall for stall in stalls if stall.cause is Cause.EVICTION]
            found += one_per_call(evicting) or [_with_prefetch(index, one) for one in one_per_call(stalls)]
    return found


def _with_prefetch(index: TraceIndex, stall: PageFaults) -> PageFaults:
    kernel = stall.kernel
    used = {access.region.extent for access in kernel.accesses}
    for op in reversed(index.ops[max(0, kernel.id - _LOOK_BACK) : kernel.id]):
        is_for_it = op.kind is Kind.PREFETCH and op.pages and op.pages.place == index.trace.gpu_of(kernel)
        if is_for_it and lies_in(footprint(op)[0].region, used) and not index.order.before(op, kernel):
            return structs.replace(stall, prefetch=op, cause=Cause.UNORDERED_PREFETCH, fix=Fix.ORDER_PREFETCH)
    return stall


class _GpuPaging:
    def __init__(self, index: TraceIndex, gpu: int) -> None:
        self.trace, self.gpu, self.lives = index.trace, gpu, lives(index.trace)
        self.kernels = [op for op in index.ops if op.kind is Kind.KERNEL and index.trace.gpu_of(op) == gpu]
        events = index.trace.page_events
        faults = [one for one in events if (one.kind, one.place) == (Paging.FAULT, gpu)]
        arrivals = [one for one in events if (one.kind, one.place) == (Paging.MIGRATION, gpu)]
        evictions = [one for one in events if (one.kind, one.origin) == (Paging.EVICTION, gpu)]
        self.faults, self.arrivals, self.evictions = map(Traffic, (faults, arrivals, evictions))
        self.everything = Traffic([*faults, *arrivals, *evictions])

    def stalls(self) -> Iterator[PageFaults]:
        for op in self.kernels:
            start, end = op.start or 0, op.end or 0
            ms = self.everything.ms(start, end)
            if (
                ms <= _MOST * (end - start)
                or not self.faults.ms(start, end)
                or not self._may_have_faulted(op)
            ):
                continue
            if evicted := self.evictions.nbytes(start, end):
                yield PageFaults(
                    op, ms, evicted, kind=FindingKind.THRASHING, cause=Cause.EVICTION, fix=Fix.TILES
                )
            else:
                arrived = self.arrivals.nbytes(start, end)
                cause = Cause.DEMAND_PAGING if arrived else Cause.FIRST_TOUCH
                yield PageFaults(op, ms, arrived, kind=FindingKind.PAGE_FAULTS, cause=cause, fix=Fix.PREFETCH)

    def _may_have_faulted(self, kernel: Op) -> bool:
        """Whether the kernel can have caused the faults. Their records name no kernel."""
        if kernel.unchecked or not self.trace.races_checked:
            return kernel.id not in self._overlapping
        return any(
            cells_under(life, access.region, kernel.start or 0).strip(str(self.gpu))
            for access in kernel.accesses
            for life in self.lives
        )

    @cached_property
    def _overlapping(self) -> set[int]:
        found: set[int] = set()
        longest: Op | None = None
        for op in sorted(self.kernels, key=lambda op: op.start or 0):
            if longest and (op.start or 0) < (longest.end or 0):
                found |= {op.id, longest.id}
            longest = max(longest or op, op, key=lambda one: one.end or 0)
        return found
