"""`needless-sync`: a wait whose removal is provably safe, and would let work overlap.

The proof is to take the line's waits out of the trace and work the order out again. Deleting a line in a
helper deletes it for every caller, so here a line's waits are taken together, whoever called it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, product

from inflight.analysis.findings.base import Cause, Diagnosis, Fix
from inflight.analysis.index import NEARBY, TraceIndex, brings_back
from inflight.analysis.order import EVERY_GPU, completes_in_call
from inflight.analysis.overlap import KERNELS, OTHER, engine_of
from inflight.trace.model import WORK, FindingKind, Kind, Op, Spelling, Trace

_BUDGET = 300_000  # operations examined for all the proofs, and pairs for one. Past it, nothing is claimed.
_EXAMPLES = 8


class NeedlessSync(Diagnosis, frozen=True):
    wait: Op
    earlier: Op
    later: Op  # the work that it holds back


_Held = tuple[Op, Op, Op]  # the wait, the earlier work and the later work
_needless = partial(NeedlessSync, kind=FindingKind.NEEDLESS_SYNC, cause=Cause.NO_DEPENDENCY)


def find(index: TraceIndex) -> Iterator[NeedlessSync]:
    current = index
    for repeats, held in islice(_candidates(index), max(1, _BUDGET // max(1, len(index.ops)) // 3)):
        held = [each for each in held if len(repeats) > 1 or not _ends_warm_up(index, *each[:2])]
        # Keep the earlier removals, so that it is safe to follow all the advice together.
        for without, fix in _remedies(current, repeats):
            after = without.stalled_order
            freed = [each for each in held if current.order.before(*each[1:]) and after.concurrent(*each[1:])]
            if not freed:
                break
            if _is_safe(current, without, repeats):
                yield _needless(*freed[0], fix=fix, occurrences=len(repeats))
                current = without
                break


def _remedies(index: TraceIndex, repeats: list[Op]) -> Iterator[tuple[TraceIndex, Fix]]:
    ops, (*earlier, last) = list(index.ops), repeats
    for wait in repeats:
        ops[wait.id] = wait._replace(kind=Kind.HOST_ACCESS, stream=None, event=None)  # a no-op
    yield TraceIndex(replace(index.trace, ops=tuple(ops))), Fix.DELETE_WAIT
    if earlier and all((wait.kind, wait.thread) == (Kind.SYNC, last.thread) for wait in repeats):
        ops[last.id] = last._replace(stream=None, event=None, gpu=EVERY_GPU)
        yield TraceIndex(replace(index.trace, ops=tuple(ops))), Fix.WAIT_IN_LAST_ROUND


def _ends_warm_up(index: TraceIndex, wait: Op, earlier: Op) -> bool:
    """Whether it waits for a kernel's first use, ahead of the real ones, as `first-launch` advises."""
    is_for_device = (wait.kind, wait.stream, wait.event) == (Kind.SYNC, None, None)
    if not (is_for_device and any(op.subject == earlier.name for op in index.compilations)):
        return False
    uses = (op for op in index.ops[wait.id :] if (op.kind, op.name) == (Kind.KERNEL, earlier.name))
    return any(use.stream == earlier.stream or index.trace.is_default(earlier.stream) for use in uses)


def _candidates(index: TraceIndex) -> Iterator[tuple[list[Op], list[_Held]]]:
    repeats: defaultdict[object, list[Op]] = defaultdict(list)
    held: defaultdict[object, list[_Held]] = defaultdict(list)
    latest: dict[int | None, Op] = {}
    for op in index.ops:
        if op.kind in WORK:
            latest[op.stream] = op
        elif op.kind in (Kind.SYNC, Kind.WAIT) and op.source and not (op.implicit or op.is_hidden_wait):
            repeats[line := op.location].append(op)
            if len(repeats[line]) <= _EXAMPLES:
                held[line] += _held_by(index, op, list(latest.values()))
    return ((repeats[line], examples) for line, examples in held.items() if examples)


def _held_by(index: TraceIndex, wait: Op, latest: list[Op]) -> Iterator[_Held]:
    following = [op for op in index.ops[wait.id : wait.id + NEARBY] if op.kind in WORK or op.is_cpu_work]
    for earlier in [op for op in latest if index.order.before(op, wait)][-NEARBY:]:
        for later in following:
            if index.order.before(earlier, later) and _could_overlap(index.trace, earlier, later):
                yield wait, earlier, later


def _could_overlap(trace: Trace, first: Op, second: Op) -> bool:
    engine = engine_of(trace, first)
    same_way = first.transfer and second.transfer and first.transfer.direction is second.transfer.direction
    can_share = not same_way if engine[0] == OTHER else engine[0] == KERNELS
    return first.stream != second.stream and (can_share or engine != engine_of(trace, second))


def _is_safe(old: TraceIndex, new: TraceIndex, repeats: list[Op]) -> bool:
    return (
        _ends_settled(new)
        and not _asks_later(old, repeats[0])
        and _keeps_unseen_order(old, new, repeats)
        and _pairs(new) <= _pairs(old)
    )


def _asks_later(index: TraceIndex, wait: Op) -> bool:
    """Whether a later query could fail without the wait, and change the program's path. Polls cannot."""
    queries = (op for op in index.ops[wait.id :] if op.kind is Kind.QUERY and op.ready)
    return any(not op.implicit and op.spelling is not Spelling.POLLING for op in queries)


def _pairs(index: TraceIndex) -> set[tuple[int, int]]:
    return {(race.first.id, race.second.id) for race in index.conflicts_with_pages}


def _ends_settled(index: TraceIndex) -> bool:
    """Whether the host still waits for all the work, as code after the recording may use any result."""
    done = (op for op in reversed(index.ops) if op.kind is Kind.SYNC or op.ready or completes_in_call(op))
    last, tails = next(done, None), {op.stream: op for op in index.work}
    return last is not None and all(op is last or index.order.before(op, last) for op in tails.values())


def _keeps_unseen_order(old: TraceIndex, new: TraceIndex, repeats: list[Op]) -> bool:
    """A wait may be there for something that no access shows: a timer, a callback, unchecked work."""
    ops = old.ops
    timed = {event for op in ops if op.kind is Kind.TIMER for event in (op.event, op.since)}
    opaque = [op for op in ops if op.unchecked or op.kind is Kind.CALLBACK]
    observers = [op for op in old.timers_and_records if op.kind is Kind.TIMER or op.event in timed]
    # The host's reads of pageable memory are not seen.
    pageable = (op for op in old.work if op.transfer and op.transfer.pageable and op.is_download)
    unseen = [op for op in pageable if op.spelling is not Spelling.FETCH and not completes_in_call(op)]
    # Pages may be sent away to make room for the next ones.
    leaving = [op for op in old.work if op.kind is Kind.PREFETCH and brings_back(op)]
    arriving = [op for op in old.work if op.kind is Kind.PREFETCH and not brings_back(op)]
    pairs_per_op = 2 * len(opaque) + 2 * len(observers) + len(unseen)
    if pairs_per_op * len(ops) + len(leaving) * len(arriving) > _BUDGET:
        return False
    removed = {wait.id for wait in repeats if wait.kind is Kind.WAIT}
    pairs = list(product(leaving, arriving))
    pairs += ((op, later) for op in opaque + unseen for later in ops[op.id :] if later.id not in removed)
    pairs += ((work, op) for op in opaque + observers for work in old.work if work.id < op.id)
    # Timed work must not start before its first event, nor an event be read before it is reached.
    for record in (op for op in observers if op.kind is Kind.RECORD):
        pairs += ((record, op) for op in ops[record.id :] if op.kind in WORK or op.kind is Kind.TIMER)
    return all(new.order.before(*pair) for pair in pairs if old.order.before(*pair))
