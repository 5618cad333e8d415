"""`needless-sync`: a wait whose removal is provably safe, and would let work overlap.

The proof is to take the line's waits out of the trace and work the order out again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from inflight.analysis.faults.evidence import Evidence, finding, is_cpu_work, is_download
from inflight.analysis.order import Order, completes_in_call
from inflight.analysis.wording import actor, opening, place, stream_name
from inflight.trace.model import WORK, Finding, Kind, Op, Source

_BUDGET = 300_000  # operations examined for all the proofs, and pairs for one. Past it, nothing is claimed.
_NEARBY = 64  # operations after a wait that are tried as the work held back
_EXAMPLES = 8

_Held = tuple[Op, Op, Op]  # a wait, earlier work, and later work that it holds back


def find(evidence: Evidence) -> list[Finding]:
    found, current = [], evidence
    for waits, held in islice(_candidates(evidence), max(1, _BUDGET // max(1, len(evidence.ops)) // 3)):
        # On top of the removals so far, so that all the advice can be taken at once.
        without = _without(current, waits)
        freed = _first_freed(held, current.order, Order(without.trace, stalls=True))
        if freed and _is_safe(current, without, waits):
            found.append(finding("needless-sync", freed, *_explain(evidence, *freed), 1, len(waits)))
            current = without
    return found


def _candidates(evidence: Evidence) -> Iterator[tuple[list[Op], list[_Held]]]:
    waits: defaultdict[Source, list[Op]] = defaultdict(list)
    held: defaultdict[Source, list[_Held]] = defaultdict(list)
    latest: dict[int | None, Op] = {}
    for op in evidence.ops:
        if op.kind in WORK:
            latest[op.stream] = op
        elif op.kind in (Kind.SYNC, Kind.WAIT) and op.source and not (op.implicit or evidence.is_hidden(op)):
            waits[op.source].append(op)
            if len(waits[op.source]) <= _EXAMPLES:
                held[op.source] += _held_by(evidence, op, list(latest.values()))
    return ((waits[line], examples) for line, examples in held.items() if examples)


def _held_by(evidence: Evidence, wait: Op, latest: list[Op]) -> Iterator[_Held]:
    order = evidence.order
    following = [op for op in evidence.ops[wait.id : wait.id + _NEARBY] if op.kind in WORK or is_cpu_work(op)]
    for earlier in [op for op in latest if order.before(op, wait)][-_NEARBY:]:
        for later in following:
            if order.before(earlier, later) and _could_overlap(earlier, later):
                yield wait, earlier, later


def _could_overlap(first: Op, second: Op) -> bool:
    one_engine = first.transfer and second.transfer and first.transfer.direction is second.transfer.direction
    return first.stream != second.stream and not one_engine


def _without(evidence: Evidence, waits: list[Op]) -> Evidence:
    ops = list(evidence.ops)
    for wait in waits:
        ops[wait.id] = wait._replace(kind=Kind.HOST_ACCESS, stream=None, event=None)  # of nothing
    return Evidence(replace(evidence.trace, ops=tuple(ops)))


def _first_freed(held: list[_Held], before: Order, after: Order) -> _Held | None:
    return next((h for h in held if before.before(h[1], h[2]) and after.concurrent(h[1], h[2])), None)


def _is_safe(old: Evidence, new: Evidence, waits: list[Op]) -> bool:
    return _ends_settled(new) and _keeps_unseen_order(old, new, waits) and _pairs(new) <= _pairs(old)


def _pairs(evidence: Evidence) -> set[tuple[int, int]]:
    return {(race.first.id, race.second.id) for race in evidence.races}


def _ends_settled(evidence: Evidence) -> bool:
    """Code after the recording may use any result, so the host must still have waited for all the work."""
    waits = (op for op in reversed(evidence.ops) if op.kind is Kind.SYNC or op.ready or completes_in_call(op))
    last = next(waits, None)
    tails = {op.stream: op for op in evidence.ops if op.kind in WORK}
    return last is not None and all(op is last or evidence.order.before(op, last) for op in tails.values())


def _keeps_unseen_order(old: Evidence, new: Evidence, waits: list[Op]) -> bool:
    """A wait may be there for something that no access shows: a timer, a callback, unchecked work."""
    ops = old.ops
    timed = {event for op in ops if op.kind is Kind.TIMER for event in (op.event, op.since)}
    opaque = [op for op in ops if op.unchecked or op.kind is Kind.CALLBACK]
    observers = [op for op in ops if op.kind is Kind.TIMER or (op.kind is Kind.RECORD and op.event in timed)]
    # The host's reads of pageable memory are not seen.
    fetched = {fetch.id for op in ops if old.is_hidden(op) and (fetch := old.fetch_before(op))}
    fetched |= {op.id for op in ops if completes_in_call(op)}
    unseen = [
        op for op in ops if is_download(op) and op.transfer and op.transfer.pageable and op.id not in fetched
    ]
    if (2 * len(opaque) + len(observers) + len(unseen)) * len(ops) > _BUDGET:
        return False
    removed = {wait.id for wait in waits if wait.kind is Kind.WAIT}
    pairs = [
        *(
            (first, second)
            for first in opaque + unseen
            for second in ops[first.id :]
            if second.id not in removed
        ),
        *(
            (first, second)
            for second in opaque + observers
            for first in ops[: second.id]
            if first.kind in WORK
        ),
    ]
    return all(new.order.before(*pair) for pair in pairs if old.order.before(*pair))


def _explain(evidence: Evidence, wait: Op, earlier: Op, later: Op) -> tuple[str, str]:
    trace = evidence.trace
    waiter = "the host" if wait.kind is Kind.SYNC else stream_name(trace, wait.stream or 0)
    held = f"`{later.name}`" if later.stream is None else actor(trace, later)
    return (
        f"{opening(wait, earlier)}, {waiter} waits for {actor(trace, earlier)} "
        f"({place(earlier, wait)}), which "
        f"holds back {held} ({place(later, wait)}). No memory access depends on that wait, "
        "and without it the two could overlap.",
        "delete the wait.",
    )
