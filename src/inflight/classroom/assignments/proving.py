"""Proving that an assignment's checks tell right from wrong, in the worker that will grade it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from inflight.checks.mutants import mutants
from inflight.checks.verdict import Verdict
from inflight.classroom.marking.syntax import defines, parse
from inflight.classroom.workers.worker_process import Environment, WorkerLost, WorkerProcess
from inflight.course.assignments.folder import RIGHT_MUTANTS, Assignment
from inflight.course.model import Course, Task
from inflight.course.student_copy import is_solution
from inflight.errors import InflightError
from inflight.trace import disk

_SEED = 0
_AMPLE_SECONDS = 10**6  # for all of a worker's checks: each has a limit of its own


class Proof(NamedTuple):
    exercise: str
    caught: int  # mutants
    excused: int


class Prover:
    def __init__(self, course: Course, assignment: Assignment, scratch: Path, cleanup: ExitStack) -> None:
        self._course, self._assignment, self._cleanup = course, assignment, cleanup
        self._environment = Environment.simulated(
            course, scratch, [assignment.folder], assignment.public_modules
        )
        self._worker: WorkerProcess | None = None

    def prove_own_exercises(self) -> Iterator[Proof]:
        assignment, tasks = self._assignment, self._assignment.lab("").tasks
        personal = [problem.id for problem in assignment.problems("").values()]
        listed = assignment.folder / RIGHT_MUTANTS
        excused = set(map(str.strip, disk.read_text(listed).splitlines())) if listed.exists() else set()
        cells = [
            cell.source
            for cell in assignment.solution("").cells
            if is_solution(cell) and cell.cell_type == "code"
        ]
        helpers = [cell for cell in cells if not any(defines(cell, task.function) for task in tasks)]
        survivors = []
        for task in (task for task in tasks if task.exercise not in personal):
            solution = cells.pop(next(at for at, cell in enumerate(cells) if defines(cell, task.function)))
            self._prove("", task, [*helpers, solution])
            if parse(solution) is None or re.search(r"(?m)^\s*[%!]", solution):
                raise InflightError(f"The solution of {task.exercise} must be plain Python, without magics.")
            changed = {_label(task, solution, label): source for label, source in mutants(solution).items()}
            passing = [
                label for label, code in changed.items() if self._verdict("", task, [*helpers, code]).passed
            ]
            survivors += [label for label in passing if label not in excused]
            yield Proof(task.exercise, len(changed) - len(passing), len(passing))
        if survivors:
            raise InflightError(
                "These changes to a solution still pass. Where one is wrong, make the check demand more. "
                f"Where it is as right as the solution, copy its line to {listed}.\n" + "\n".join(survivors)
            )

    def prove_problems_of(self, student: str) -> None:
        problems = {problem.id: problem for problem in self._assignment.problems(student).values()}
        for task in (task for task in self._assignment.lab(student).tasks if task.exercise in problems):
            self._prove(student, task, [problems[task.exercise].solution])

    def _prove(self, student: str, task: Task, solution: Sequence[str]) -> None:
        if not (verdict := self._verdict(student, task, solution)).passed:
            raise InflightError(f"The solution of {task.exercise} does not pass. {verdict.message}")
        # Without the hidden checks, as a student who sees a pass has nothing to do.
        if self._verdict(student, task, [task.starter], is_public=True).passed:
            raise InflightError(f"The starter of {task.exercise} passes already.")

    def _verdict(self, student: str, task: Task, sources: Sequence[str], is_public: bool = False) -> Verdict:
        course = self._course.with_labs((), self._assignment.personal_exercises(student))
        exercise = course.exercises[task.exercise]
        if is_public and exercise.cases:
            exercise = replace(exercise, private_cases=(), hidden={})
        if self._worker is None:
            worker = WorkerProcess(self._environment, self._assignment.lab("").preamble, _AMPLE_SECONDS)
            self._worker = self._cleanup.enter_context(worker)
        worker, verdicts = self._worker, list[Verdict]()
        try:
            for source in [f"globals().pop({task.function!r}, None)", *sources]:
                if error := worker.run(lambda _: None, do="cell", source=source, skipped=[], only=None).error:
                    return Verdict("error", error, None)
            worker.run(
                lambda _: verdicts.append(worker.decide(exercise, _SEED)),
                do="check",
                exercise=task.exercise,
                function=task.function,
            )
        except WorkerLost as lost:
            verdicts.append(Verdict("crashed", str(lost), None))
        verdict = verdicts[0] if verdicts else Verdict("error", f"It defines no `{task.function}`.", None)
        if verdict.reason in ("error", "out-of-bounds", "crashed"):  # it may have spoiled the device
            self._cleanup.close()
            self._worker = None
        return verdict


def _label(task: Task, solution: str, label: str) -> str:
    """By the line's text, which stays when lines are added above it."""
    number, _, change = label.removeprefix("line ").partition(": ")
    lines = [line.strip() for line in solution.split("\n")]
    text = lines[int(number) - 1]
    repeat = lines[: int(number)].count(text)
    return f"{task.exercise} | {text}{f' ({repeat})' * (repeat > 1)} | {change}"
