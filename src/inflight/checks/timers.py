"""Finding which stretch of a trace an answer timed, from the number that it returned."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations, groupby, pairwise
from typing import NamedTuple

from inflight.checks.evidence import HandedCall
from inflight.checks.trial import Rejected, Trial
from inflight.trace.model import WORK, Kind, Op
from inflight.views.wording import place
from inflight.views.words import count

_EXACT = 12
_DIGITS = (_EXACT, 6, 5, 4, 3, 2, 1)  # to which a result may be rounded


class Interval(NamedTuple):
    """From one clock reading to another, or from one event record to another."""

    start: Op
    stop: Op
    ms: float
    read: Op  # where the host takes the time

    def holds(self, op: int) -> bool:
        return self.start.id < op < self.stop.id

    def calls(self, candidates: list[HandedCall]) -> list[HandedCall]:
        return [call for call in candidates if call.ops and self.holds(call.ops[0])]


class Timing(NamedTuple):
    """A way in which the result may have come about: the intervals' total, divided by the calls in them."""

    intervals: list[Interval]
    calls: list[HandedCall]

    def total(self, digits: int) -> float:
        return sum(round(interval.ms, digits) for interval in self.intervals)

    def means(self, digits: int) -> tuple[float, float]:
        """The mean per call, rounded to `digits` after the division and before it."""
        calls = max(len(self.calls), 1)
        return round(self.total(_EXACT) / calls, digits), self.total(digits) / calls


def expect_timed(trial: Trial, result: float, function: str, repeats: int | None = None) -> Timing:
    """`result` must be the mean time of `repeats` calls, or of any number, with nothing else in it."""
    timings = list(_timings(_intervals(trial), trial.calls(function)))
    matches = _closest(result, timings)
    if not matches:
        trial.fail("values", f"The result, {result:.6g}, {_likely_slip(result, timings, function)}")
    # Several match where they come to the same number. Then the answer gets the benefit of the doubt.
    problems = []
    for timing in sorted(matches, key=lambda timing: (len(timing.calls) != repeats, not timing.calls)):
        try:
            for interval in timing.intervals:
                _expect_alone(trial, interval, function)
            if repeats and len(timing.calls) != repeats:
                found = count(len(timing.calls), "call")
                trial.fail(
                    "wrong-interval", f"The result is the time of {found}, where it should be {repeats}."
                )
            return timing
        except Rejected as problem:
            problems.append(problem)
    raise problems[0]


def _expect_alone(trial: Trial, interval: Interval, function: str) -> None:
    start, stop, _, read = interval
    marks = "events" if stop.kind is Kind.RECORD else "readings"
    timed = [op for call in interval.calls(trial.calls(function)) for op in trial.work_of(call)]
    if stop.id < start.id:
        trial.fail("wrong-interval", "The events are the wrong way round: pass the earlier one first.", stop)
    if not timed:
        for other in interval.calls(trial.evidence.calls)[:1]:
            message = f"The time that you give for `{function}` is that of `{other.function}`."
            trial.fail("wrong-interval", message, start, stop)
        trial.fail("wrong-interval", f"No call of `{function}` lies between your two {marks}.", start, stop)
    if not trial.order.before(start, timed[0]) or not all(trial.order.before(op, stop) for op in timed):
        if stop.kind is Kind.RECORD:
            message = f"Your events are not in the stream of `{function}`, so they do not wait for it."
            trial.fail("wrong-stream", message, start, stop)
        trial.fail(
            "no-wait",
            f"The clock stops on {place(stop)} without a wait for the kernel, "
            "so this is the time that the launch took, not the work.",
            stop,
        )
    if read is not stop and not trial.order.before(stop, read):
        message = (
            f"The time is read on {place(read)} with no wait for the later event, so it may not be ready."
        )
        trial.fail("no-wait", message, read)
    for op in trial.trace.ops:
        if interval.holds(op.id) and op.kind in WORK | {Kind.CPU} and op not in timed:
            message = f"Your {marks} enclose {trial.describe(op)} as well, so its time is counted too."
            trial.fail("wrong-interval", message, start, op, stop)
    for op in trial.work:
        if op.id < start.id and not trial.order.before(op, start):
            earlier = trial.describe(op) if trial.source_of(op) else "earlier work"
            trial.fail(
                "includes-earlier-work",
                f"When the clock starts on {place(start)}, {earlier} may still be running. "
                f"`{function}` queues behind it, so its time is counted too.",
                start,
            )


def _intervals(trial: Trial) -> list[Interval]:
    found, readings = [], list[Op]()
    for is_clock, run in groupby(trial.trace.ops, lambda op: op.kind is Kind.TIMER and op.since is None):
        ops = list(run) * is_clock
        readings += ops[:2] + ops[2:][-2:]  # not all those of a loop that watches the clock
    for first, second in combinations(readings, 2):
        if first.name == second.name:
            found.append(Interval(first, second, (second.value or 0) - (first.value or 0), second))
    records: dict[int | None, Op] = {}
    since: defaultdict[int, list[Interval]] = defaultdict(list)
    for op in trial.trace.ops:
        if op.kind is Kind.RECORD:
            records[op.event] = op
        elif op.value is not None and op.since in records and op.event in records:
            found.append(Interval(records[op.since], records[op.event], op.value, op))
            since[found[-1].start.id].append(found[-1])
    for times in since.values():  # the differences of times that count from one event
        for early, late in pairwise(sorted(times, key=lambda interval: interval.stop.id)):
            found.append(Interval(early.stop, late.stop, late.ms - early.ms, late.read))
    return found


def _timings(intervals: list[Interval], calls: list[HandedCall]) -> Iterator[Timing]:
    whole = [Timing([interval], interval.calls(calls)) for interval in intervals]
    yield from whole
    # Or each call is timed separately, and the first or last few times are discarded.
    tightest = [
        min(around, key=lambda timing: timing.intervals[0].stop.id - timing.intervals[0].start.id)
        for call in calls
        if (around := [timing for timing in whole if timing.calls == [call]])
    ]
    for first, last in combinations(range(len(tightest)), 2):
        kept = tightest[first : last + 1]
        yield Timing([timing.intervals[0] for timing in kept], [timing.calls[0] for timing in kept])


def _closest(result: float, timings: list[Timing]) -> list[Timing]:
    """The timings whose mean can be rounded to `result`, those that need the least rounding first."""
    is_result = partial(math.isclose, result, rel_tol=1e-7)
    return [timing for digits in _DIGITS for timing in timings if any(map(is_result, timing.means(digits)))]


def _likely_slip(result: float, timings: list[Timing], function: str) -> str:
    if not timings:
        return "does not come from inflight.clock(), from a clock of `time`, or from two events."
    totals = [Timing(timing.intervals, []) for timing in timings if len(timing.calls) > 1]
    if _closest(result, totals):
        return "is the time for all the calls together. Divide it, to get the time for one call."
    if result and _closest(1000 * result, timings + totals):
        return "is in seconds. It should be in milliseconds."
    return (
        f"is not the time for one call of `{function}`. Subtract the earlier reading from the later, "
        "divide by the number of calls between them, and keep at least one decimal."
    )
