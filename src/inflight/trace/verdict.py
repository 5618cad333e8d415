"""Whether a trace has a race, is clean, or is incomplete. Reports, exit statuses and checks all ask here."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum

from inflight.trace.model import (
    CUBLAS,
    CUFFT,
    CUSOLVER,
    CUSPARSE,
    WORK,
    Direction,
    FindingKind,
    Gap,
    Kind,
    Record,
    Trace,
    Unseen,
)

_DRAWS = re.compile("rand|generator", re.IGNORECASE)  # in the names of the kernels that make random numbers


class Outcome(StrEnum):
    RACE = "race"
    CLEAN = "clean"
    INCOMPLETE = "incomplete"  # no race was found, and one cannot be ruled out


class BlindSpot(StrEnum):
    """What no trace can show, and so no verdict speaks for."""

    WITHIN_KERNELS = "within-kernels"
    BETWEEN_HOST_THREADS = "between-host-threads"
    PAGEABLE_MEMORY = "pageable-memory"
    FOREIGN_HOST_CODE = "foreign-host-code"
    BETWEEN_PROCESSES = "between-processes"
    RANDOM_STATE = "random-state"
    LIBRARY_SCRATCH = "library-scratch"
    OTHER_LOCK_ORDERS = "other-lock-orders"
    EARLIER_GRAPHS = "earlier-graphs"


class Coverage(Record, frozen=True):
    """What was checked, in the process and in the children that were followed."""

    work: int
    streams: int
    host_accesses: int
    threads: int
    processes: int


class RaceVerdict(Record, frozen=True):
    outcome: Outcome
    covered: Coverage
    unseen: tuple[Unseen, ...]
    blind_spots: tuple[BlindSpot, ...]


def verdict_of(trace: Trace) -> RaceVerdict:
    """The trace must have its findings."""
    processes = {"": trace} | {child.name: child.trace for child in trace.children}
    unseen = [gap._replace(process=name) for name, each in processes.items() for gap in _gaps(each)]
    if not trace.races_checked:
        unseen.append(Unseen(Gap.TIMES_ONLY))
    kinds = {finding.kind for finding in trace.findings}
    if FindingKind.RACE in kinds:
        outcome = Outcome.RACE
    else:
        outcome = Outcome.INCOMPLETE if unseen or FindingKind.POSSIBLE_RACE in kinds else Outcome.CLEAN
    covered = Coverage(*map(sum, zip(*map(_coverage, processes.values()), strict=True)))
    spots = {spot for each in processes.values() for spot in _blind_spots(each)}
    spots |= {BlindSpot.BETWEEN_PROCESSES} if covered.processes > 1 else set()
    return RaceVerdict(outcome, covered, tuple(unseen), tuple(spot for spot in BlindSpot if spot in spots))


def _gaps(trace: Trace) -> Iterator[Unseen]:
    stops = {gap.source for gap in trace.unseen if gap.kind in (Gap.STOPPED_EARLY, Gap.THREAD_FAILED)}
    # A refusal that nobody caught is told once, as the stop that it caused.
    yield from (gap for gap in trace.unseen if gap.kind != Gap.REFUSED_CALL or gap.source not in stops)
    if trace.fault or any(finding.kind == FindingKind.FAULT for finding in trace.findings):
        yield Unseen(Gap.FAULT)
    groups = Counter((op.name, op.source and op.source.stack[0], op.unchecked) for op in trace.unchecked)
    for (name, source, reason), number in groups.items():
        yield Unseen(Gap.UNCHECKED_WORK, name, source, reason or "", number)


def _coverage(trace: Trace) -> Coverage:
    work = [op for op in trace.ops if op.kind in WORK and not op.unchecked and trace.races_checked]
    on_host = [op for op in trace.ops if op.kind is Kind.HOST_ACCESS]
    streams, threads = {op.stream for op in work}, {op.thread for op in (*work, *on_host)}
    return Coverage(len(work), len(streams), len(on_host), len(threads), int(bool(work)))


def _blind_spots(trace: Trace) -> Iterator[BlindSpot]:
    if any(op.kind is Kind.KERNEL for op in trace.ops):
        yield BlindSpot.WITHIN_KERNELS
    if len({op.stream for op in trace.ops if op.kind is Kind.KERNEL and _DRAWS.search(op.name)}) > 1:
        yield BlindSpot.RANDOM_STATE
    if len({op.stream for op in trace.ops if op.name in (CUBLAS, CUFFT, CUSOLVER, CUSPARSE)}) > 1:
        yield BlindSpot.LIBRARY_SCRATCH
    if len({op.thread for op in trace.ops if op.kind is Kind.HOST_ACCESS and op.parent is None}) > 1:
        yield BlindSpot.BETWEEN_HOST_THREADS
    if len({op.thread for op in trace.ops if op.lock is not None}) > 1:
        yield BlindSpot.OTHER_LOCK_ORDERS
    if any(op.kind is Kind.REPLAY and not op.captured_at for op in trace.ops):
        yield BlindSpot.EARLIER_GRAPHS
    ends = (Direction.UPLOAD, Direction.DOWNLOAD, Direction.ON_HOST)
    copies = [op.transfer for op in trace.ops if op.transfer and op.transfer.direction in ends]
    if any(copy.pageable for copy in copies):
        yield BlindSpot.PAGEABLE_MEMORY
    is_shared = trace.pinned or trace.residency or any(op.kind is Kind.HOST_ACCESS for op in trace.ops)
    if is_shared or any(not copy.pageable for copy in copies):
        yield BlindSpot.FOREIGN_HOST_CODE
