"""A notebook's marks: the best that any order of its cells gives."""

from __future__ import annotations

import ast
import hashlib
from collections.abc import Iterator, Sequence

from inflight.checks.verdict import Verdict
from inflight.classroom.marking.cell_orders import CellOrder, orders_of, without_experiments
from inflight.classroom.marking.notebook_run import Attempt, NotebookRun, Submission
from inflight.classroom.marking.own_modules import may_define
from inflight.classroom.marking.starters import is_starter
from inflight.classroom.marking.syntax import defines, statements
from inflight.classroom.model import Mark, MarkStatus
from inflight.classroom.workers.worker_process import Environment, WorkerLost
from inflight.course.model import Lab, Task
from inflight.course.notebooks import Cell
from inflight.course.published import is_published
from inflight.trace.model import Trace

Runs = list[tuple[CellOrder, NotebookRun]]

_FATAL = {
    "SystemExit": MarkStatus.CRASHED,
    "KeyboardInterrupt": MarkStatus.CRASHED,
    "MemoryError": MarkStatus.MEMORY,
}
# Errors that the grader may cause: the student may have had the call, file, package or a deleted cell.
_MAY_BE_OURS = {"NotSimulatedError", "NameError", "ImportError", "ModuleNotFoundError", "FileNotFoundError"}
_MAY_BE_OURS |= {"ChildProcessError", "OSError"}  # a fresh process was cut off; a full disk, or no network


def mark_notebook(
    environment: Environment, lab: Lab, tasks: Sequence[Task], cells: Sequence[Cell]
) -> Iterator[tuple[Mark, Trace | None]]:
    seed = int(hashlib.sha256(repr(cells).encode()).hexdigest()[:12], 16)
    limits = environment.limits
    seconds = limits.notebook_seconds or limits.seconds * 2 * (len(lab.tasks) + 1)
    submission = Submission(environment, lab, seed, seconds)
    runs: Runs = []

    def run(order: CellOrder) -> None:
        left = [task for task in tasks if not (order.is_repair and _best(task, runs, passed=True))]
        runs.append((order, NotebookRun(submission, order.steps, left)))
        runs[-1][1].run()

    for order in orders_of(environment.course, lab, cells):
        run(order)
    first, first_run = runs[0]
    careful = without_experiments(first, first_run.errors)
    if careful.steps != first.steps and any(_has_raised(_best(task, runs)) for task in tasks):
        run(careful)
    for task in tasks:
        best = _best(task, runs)
        trace = best.result.trace if best and isinstance(best.result, Verdict) else None
        yield _mark(task, best, runs, submission), trace


def _has_raised(attempt: Attempt | None) -> bool:
    return bool(attempt and isinstance(attempt.result, Verdict) and attempt.result.reason == "error")


def _best(task: Task, runs: Runs, passed: bool = False) -> Attempt | None:
    """The best attempt: a pass, the most credit, one that was cut off, or the last to be checked."""

    def merit(attempt: Attempt) -> tuple[int, ...]:
        is_lost = isinstance(attempt.result, WorkerLost)
        attained = attempt.result.attained if isinstance(attempt.result, Verdict) else None
        return attempt.passed, not attempt.is_starter, attained or 0, is_lost, not attempt.is_late

    attempts = (each for _, run in runs for each in reversed(run.attempts[task.exercise]))
    return max((each for each in attempts if each.passed or not passed), key=merit, default=None)


def _mark(task: Task, best: Attempt | None, runs: Runs, submission: Submission) -> Mark:
    def zero(status: MarkStatus, message: str, needs_review: bool = False) -> Mark:
        return Mark(task.exercise, status, str(status), message, needs_review=needs_review)

    if best and best.passed and isinstance(best.result, Verdict):
        note = _order_note(task, runs)
        functions = (node for node in statements(best.source) if isinstance(node, ast.FunctionDef))
        is_alike = any(is_published(task.exercise, function) for function in functions)
        message = best.result.message
        return Mark(
            task.exercise, MarkStatus.PASSED, "passed", message, order_note=note, is_published=is_alike
        )
    errors = {number: outcome for _, run in reversed(runs) for number, outcome in run.errors.items()}
    gave_up = next((run.gave_up for _, run in runs if run.gave_up), None)
    if best is None or best.is_starter:
        course = submission.environment.course
        for step in runs[0][0].steps:
            if defines(step.source, task.function) and not is_starter(course, step.source):
                where = f"Cell {step.number}, which defines `{task.function}`, did not finish."
                if lost := submission.lost_cells.get(step.number):
                    return zero(lost.status, f"{where} {lost}", True)
                if outcome := errors.get(step.number):
                    return zero(MarkStatus.ERROR, f"{where} {outcome.error}", outcome.kind in _MAY_BE_OURS)
            elif (outcome := errors.get(step.number)) and may_define(step.source, task.function):
                where = f"Cell {step.number}, which may take `{task.function}` from a file, did not finish."
                return zero(MarkStatus.ERROR, f"{where} {outcome.error}", True)
        if gave_up:
            return zero(gave_up.status, f"`{task.function}` was not reached. {gave_up}", True)
        if best:
            return zero(MarkStatus.NOT_STARTED, f"`{task.function}` is still as the lab gave it.")
        message = f"The notebook defines no function `{task.function}`."
        failures = _cell_failures(runs, submission)
        return zero(MarkStatus.MISSING, "\n".join([message, *failures]), bool(failures))
    if isinstance(verdict := best.result, WorkerLost):
        return zero(verdict.status, str(verdict), True)
    if verdict.error in _FATAL:
        return zero(_FATAL[verdict.error], verdict.message, True)
    status = MarkStatus(verdict.reason) if verdict.reason in ("not-started", "error") else MarkStatus.FAILED
    failures = _cell_failures(runs, submission)
    needs_review = bool(failures) or verdict.error in _MAY_BE_OURS
    if verdict.error == "NameError" and errors:
        number, outcome = next(iter(errors.items()))
        failures.append(f"Before that, cell {number} raised {outcome.error}")
    message = "\n".join([verdict.message, *failures])
    return Mark(
        task.exercise,
        status,
        str(verdict.reason),
        message,
        needs_review=needs_review,
        attained=verdict.attained,
    )


def _cell_failures(runs: Runs, submission: Submission) -> list[str]:
    """Those that the student may not have had, and that may have broken an answer."""
    found = [f"Cell {number} did not finish. {lost}" for number, lost in submission.lost_cells.items()]
    for _, run in runs:
        for number, outcome in run.errors.items():
            if outcome.kind == "NotSimulatedError":
                found.append(f"Cell {number} raised {outcome.error}")
        found += [str(run.gave_up)] if run.gave_up else []
    return list(dict.fromkeys(found))[:3]


def _order_note(task: Task, runs: Runs) -> str:
    """Empty where the order of the cells makes no difference to a pass."""
    passing, failing = [], []
    for order, run in runs:
        attempts = run.attempts[task.exercise]
        if not (attempts and attempts[-1].passed):
            failing += [] if order.is_repair else [order.description]
        elif attempts[-1].is_late and not attempts[0].is_late:
            passing.append("when it is checked after the last cell")
            failing.append("where its check cell stands")
        else:
            passing.append(order.description)
    return f"It passes {passing[0]}, but not {failing[0]}." if failing else ""
