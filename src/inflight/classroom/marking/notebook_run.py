"""Running a notebook's cells in one order, and checking each answer that they offer."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from inflight.checks.verdict import Verdict
from inflight.classroom.marking.cell_orders import Step
from inflight.classroom.marking.starters import is_starter
from inflight.classroom.model import MarkStatus
from inflight.classroom.workers.worker_process import (
    CellOutcome,
    Environment,
    Offer,
    Restart,
    WorkerLost,
    WorkerProcess,
)
from inflight.course.model import Lab, Task

_MOST_LOSSES = 8  # workers that cells may kill, in one cell order
_MOST_OFFERS = 8  # by one statement, for one exercise
_MOST_ROUNDS = 3  # of running unfinished statements again


class Attempt(NamedTuple):
    """One check of one version of an answer."""

    result: Verdict | WorkerLost
    is_starter: bool
    is_late: bool  # after the last cell, and not where the notebook calls `check`
    source: str

    @property
    def passed(self) -> bool:
        return isinstance(self.result, Verdict) and self.result.passed


@dataclass
class Submission:
    """State that all cell orders of a notebook share, so that a time-out is waited for only once."""

    environment: Environment
    lab: Lab
    seed: int
    seconds_left: float
    lost_answers: dict[tuple[str, str], WorkerLost] = field(default_factory=dict)  # by id and fingerprint
    lost_cells: dict[int, WorkerLost] = field(default_factory=dict)  # by number
    left_out: dict[int, frozenset[int] | None] = field(default_factory=dict)  # statements, or None: all


class NotebookRun:
    def __init__(self, submission: Submission, steps: Sequence[Step], tasks: Sequence[Task]) -> None:
        self.attempts: defaultdict[str, list[Attempt]] = defaultdict(list)
        self.errors: dict[int, CellOutcome] = {}  # by cell
        self.gave_up: WorkerLost | None = None
        self._submission, self._steps = submission, steps
        self._open = {task.exercise: task for task in tasks}  # not passed yet
        self._tried: set[tuple[object, ...]] = set()  # checks already made, which a restart repeats
        self._losses = 0

    def run(self) -> None:
        submission = self._submission
        while self._open and not self.gave_up:
            with WorkerProcess(
                submission.environment, submission.lab.preamble, submission.seconds_left
            ) as worker:
                try:
                    return self._play(worker)
                except Restart as restart:
                    if worker.seconds_in_all <= 0:
                        self.gave_up = WorkerLost(
                            MarkStatus.TIMEOUT, "The notebook as a whole took too long."
                        )
                    elif self._losses > _MOST_LOSSES and isinstance(restart.__cause__, WorkerLost):
                        self.gave_up = restart.__cause__
                finally:
                    submission.seconds_left = worker.seconds_in_all

    def _play(self, worker: WorkerProcess) -> None:
        self._worker, self._is_spoiled, self._stage = worker, False, 0
        self._offers: Counter[tuple[object, ...]] = Counter()
        self._again: defaultdict[Step, set[int]] = defaultdict(set)  # statements
        for step in self._steps:
            self._run_cell(step, None)
        # Rerun what came too early, as a student would: a check above a fix, a cell above its imports.
        self._check_by_name()
        for _ in range(_MOST_ROUNDS):
            again, self._again = self._again, defaultdict(set)
            self._stage += 1
            for step, statements in again.items():
                self._run_cell(step, statements)
            if self._again == again:
                break
            self._check_by_name()

    def _run_cell(self, step: Step, only: set[int] | None) -> None:
        submission = self._submission
        left_out = submission.left_out.get(step.number, frozenset())
        if left_out is None or not self._open:
            return
        try:
            outcome = self._worker.run(
                partial(self._consider, step),
                do="cell",
                source=step.source,
                skipped=sorted(step.skipped | left_out),
                only=None if only is None else sorted(only),
            )
        except WorkerLost as lost:
            # A cell that kills Python never finished for the student either. A slow statement may have.
            is_death = lost.status is MarkStatus.CRASHED or self._worker.statement in left_out
            submission.left_out[step.number] = None if is_death else left_out | {self._worker.statement}
            submission.lost_cells[step.number] = lost
            self._losses += 1
            raise Restart from lost
        if outcome.error:
            self.errors.setdefault(step.number, outcome)
        if outcome.unfinished:
            self._again[step] |= outcome.unfinished

    def _check_by_name(self) -> None:
        self._stage += 1
        for task in list(self._open.values()):
            try:
                self._worker.run(
                    partial(self._consider, None), do="check", exercise=task.exercise, function=task.function
                )
            except WorkerLost as lost:  # killed by something that a cell left running
                self._losses += 1
                raise Restart from lost

    def _consider(self, step: Step | None, offer: Offer) -> None:
        if not (task := self._open.get(offer.exercise)):
            return
        if step and not self._stage and task.function not in offer.names:
            self._again[step].add(self._worker.statement)  # no check by name would reach this answer
        place = offer.exercise, self._stage, step, self._worker.statement
        self._offers[place] += 1
        if (turn := (*place, self._offers[place])) in self._tried or self._offers[place] > _MOST_OFFERS:
            return
        lost_answers, version = self._submission.lost_answers, (offer.exercise, offer.fingerprint)
        result: Verdict | WorkerLost
        course, is_lost = self._submission.environment.course, False
        exercise = course.exercises[offer.exercise]
        try:
            result = lost_answers.get(version) or self._worker.decide(exercise, self._submission.seed)
        except WorkerLost as lost:
            result, is_lost = lost, True
        attempt = Attempt(result, is_starter(course, offer.source), bool(self._stage), offer.source)
        if self._is_spoiled and self._is_new_failure(offer.exercise, attempt):
            raise Restart
        self._tried.add(turn)
        self.attempts[offer.exercise].append(attempt)
        if isinstance(result, WorkerLost):
            lost_answers[version] = result
        elif result.passed:
            del self._open[offer.exercise]
        else:  # an error may have left a capture open, or the GPU faulted
            self._is_spoiled |= result.reason in ("error", "out-of-bounds")
        if is_lost:
            raise Restart

    def _is_new_failure(self, exercise: str, attempt: Attempt) -> bool:
        """Whether the failure is new, and so may have been caused by an earlier answer's error."""
        result = attempt.result
        if isinstance(result, WorkerLost):
            return (
                result.status is MarkStatus.CRASHED and result not in self._submission.lost_answers.values()
            )
        known = (each.result.message for each in self.attempts[exercise] if isinstance(each.result, Verdict))
        return not (result.passed or result.reason == "not-started" or result.message in known)
