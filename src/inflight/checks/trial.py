"""One run of an answer, and the demands that an exercise can make of it.

Demands are about order, never about durations, so a verdict is the same on every device and run.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from math import prod
from typing import Any, NoReturn

import numpy as np

from inflight.analysis.findings.base import Cause
from inflight.checks import advice, comparing
from inflight.checks.bench import Bench
from inflight.checks.comparing import Is
from inflight.checks.evidence import Evidence, Request, unpack
from inflight.checks.exercise import Exercise, Remedy
from inflight.checks.facts import Facts
from inflight.errors import InflightError
from inflight.trace.model import Kind, Op
from inflight.views.findings import as_finding
from inflight.views.wording import place, quotes, stream_name
from inflight.views.words import count

Experiment = Callable[[Bench], Any]

_PERIOD = 100_003  # large inputs repeat, which is quicker. It is prime, so no two rows or chunks are alike
PairTest = Callable[[Op, Op], bool]


class Rejected(Exception):
    def __init__(self, reason: str, message: str, blamed: tuple[Op, ...], remedy: Remedy | None) -> None:
        super().__init__(message)
        self.reason, self.blamed, self.remedy = reason, blamed, remedy


class Trial(Facts):
    """An exercise's function runs twice: up to `run` in the answer's process, and whole in the judge's.

    So it draws its inputs before `run`, and touches the device only in the experiment that it passes there.
    """

    def __init__(
        self, exercise: Exercise, request: Request, conduct: Callable[[Experiment], Evidence]
    ) -> None:
        self.random = np.random.default_rng([request.seed, request.case, request.is_warm_up])
        self.evidence = Evidence()
        self.is_safe = False  # the answer queued work, and it was found to have no race
        self._exercise, self._case, self._conduct = exercise, request.case_of(exercise), conduct

    def numbers(self, *shape: int, low: float = 0.5, high: float = 1.5) -> np.ndarray:
        pattern = self.random.uniform(low, high, min(prod(shape), _PERIOD)).astype(np.float32)
        return np.resize(pattern, shape)

    def judge(self) -> None:
        self._exercise.judge(self, *self._case)
        for demands in self._exercise.hidden.values():
            try:
                demands(self, *self._case)
            except Rejected:
                raise
            except AssertionError:  # its text, like any other error's, is not meant for students
                self.fail("hidden", "It fails a hidden check.")
            except Exception as error:
                line = traceback.extract_tb(error.__traceback__, limit=2)[-1].lineno
                raise InflightError(f"{type(error).__name__} on line {line} of the hidden checks") from None

    @property
    def result(self) -> Any:
        """What the experiment returned."""
        return unpack(self.evidence.values)

    def run(self, experiment: Experiment, *, races: bool = True, overlapping: PairTest | None = None) -> Any:
        """Return the experiment's result. Fails if the answer leaves a race or changes its inputs.

        `overlapping` picks the pairs that the task wants to overlap, so a wait is not advised for them.
        """
        self.evidence = self._conduct(experiment)
        if failure := self.evidence.failure:
            self.fail(failure.reason, failure.message)
        if races:
            self.expect_no_race(overlapping)
        for name in self.evidence.changed:
            self._fail_for_changing(name)
        return self.result

    def fail(self, reason: str, message: str, *blamed: Op, fix: tuple[Remedy, str] | None = None) -> NoReturn:
        lines = [
            message,
            *quotes(op.source for op in blamed if op.source),
            *([f"Fix: {fix[1]}"] if fix else []),
        ]
        raise Rejected(reason, "\n".join(lines), blamed, fix[0] if fix else None)

    def expect_type(self, what: str, got: Any, expected: Is) -> None:
        if problem := comparing.wrong_type(got, expected):
            self.fail("values", f"{what} {problem}")

    def expect_values(self, what: str, got: Any, expected: Any, before: np.ndarray | None = None) -> None:
        if problem := comparing.wrong_values(got, np.asarray(expected), before):
            self.fail("values", f"{what} {problem}")

    def expect_unchanged(self, name: str, got: Any, expected: Any) -> None:
        """For an input that the check's own work changes, and the answer must not."""
        if comparing.wrong_values(got, np.asarray(expected), None):
            self._fail_for_changing(name)

    def called(self, function: str, times: int) -> list[Op]:
        """Require `times` calls of a handed function, and return the first work of each."""
        calls = self.calls(function)
        if len(calls) != times:
            expected, found = count(times, "time"), count(len(calls), "time")
            self.fail("values", f"`{function}` should be called {expected}, but is called {found}.")
        if not all(map(self.work_of, calls)):
            self.fail("values", f"The work of `{function}` is never run.")
        return [self.work_of(call)[0] for call in calls]

    def once(self, function: str) -> Op:
        return self.called(function, 1)[0]

    def each_round(self, function: str, rounds: int) -> list[Op]:
        """Like `called`, but ordered by the function's first argument, which is the round."""
        numbers = [call.arguments[0] for call in self.calls(function)]
        for missing in (k for k in range(rounds) if str(k) not in numbers):
            self.fail("values", f"`{function}` is never called with k={missing}, of 0 to {rounds - 1}.")
        launches = self.called(function, rounds)
        return [launches[numbers.index(str(k))] for k in range(rounds)]

    def expect_given(self, function: str, names: Sequence[str], described: str) -> None:
        """The last argument of each call must be one of these arrays."""
        for call in self.calls(function):
            if call.arguments[-1] not in names:
                message = f"`{function}` must be given {described}, and no other array."
                self.fail("wrong-buffer", message, *self.work_of(call)[:1])

    def expect_in_stream(self, ops: Iterable[Op], name: str) -> None:
        for op in ops:
            if (stream := self.stream_of(op)) is not None and self.trace.streams[stream].name != name:
                found = stream_name(self.trace, stream)
                self.fail(
                    "wrong-stream", f"The task puts {self.describe(op)} in `{name}`, not in {found}.", op
                )

    def expect_in_order(self, ops: Sequence[Op]) -> None:
        for first, second in pairwise(ops):
            if not self.order.before(first, second):
                message = f"The task has {self.describe(first)} run before {self.describe(second)}."
                found = "it runs after" if self.order.before(second, first) else "nothing makes it"
                self.fail("wrong-order", f"{message} Here {found}.", first, second)

    def expect_no_wait(self, why: str, *, before: Op | None = None) -> None:
        for op in self.host_waits:
            if before is None or op.id < before.id:
                verb = "polls" if op.kind is Kind.QUERY else "waits"
                early = f", before {self.describe(before)} is queued" if before else ""
                self.fail(
                    "waits", f"The values are right, but the host {verb} on {place(op)}{early}. {why}", op
                )

    def expect_not_waited_for(self, work: Op, described: str, why: str) -> None:
        for wait in self.host_waits:
            if work.id < wait.id and self.index.stalled_order.before(work, wait):
                message = f"The values are right, but {place(wait)} also waits for {described}. {why}"
                self.fail("waits", message, wait)

    def expect_overlap(self, *pair: Op) -> None:
        first, second = sorted(pair, key=lambda op: op.id)
        if not self.may_overlap(first, second):
            cause, blamed = advice.why_in_turn(self, first, second)
            both = f"{self.describe(first)} and {self.describe(second)}"
            message = f"The values are right, but {both} can never run at the same time. {cause}"
            self.fail("no-overlap", message, *blamed)

    def expect_three_way(self, before: list[Op], middle: list[Op], after: list[Op], message: str) -> None:
        """One operation of each of the three stages must be able to run at once."""
        for op in middle:
            ins, outs = (
                [other for other in stage if self.may_overlap(op, other)] for stage in (before, after)
            )
            if any(self.may_overlap(one, other) for one in ins for other in outs):
                return
        for following in [op for op in before if op.id > middle[0].id][:1]:
            self.expect_overlap(middle[0], following)
        self.fail("no-overlap", f"The values are right, but {message}")

    def _fail_for_changing(self, name: str) -> NoReturn:
        self.fail("changes-input", f"Your function changes `{name}`, which must stay as it was.")

    def expect_no_race(self, overlapping: PairTest | None = None) -> None:
        if race := advice.first_race(self):
            story, fix = advice.race_story(self, race), advice.race_remedy(self, race, self._exercise)
            self.evidence.trace = replace(self.trace, findings=(as_finding(race, story),))  # for the picture
            if overlapping and race.cause is not Cause.POOL_REUSE and overlapping(race.first, race.second):
                fix = Remedy.OWN_MEMORY, "these two are meant to overlap, so they must not share an array."
            self.fail(race.kind.value, story, *race.ops, fix=fix)
        touching = [op for op in self.trace.ops if op.accesses or op.unchecked]
        for op in self.trace.unchecked:
            message = f"The work on {place(op)} cannot be checked for races: {op.unchecked}."
            if op.kind is not Kind.KERNEL:
                self.fail("unchecked", message)
            # A kernel that is in order with all the rest has no race, whatever it touches.
            if any(other is not op and self.order.concurrent(op, other) for other in touching):
                instead = "Use CuPy's elementwise operations and reductions, or a Numba kernel."
                self.fail("unchecked", f"{message} {instead}")
        self.is_safe = any(map(self.source_of, self.work))
