"""Grading many submissions at once."""

from __future__ import annotations

import compileall
import errno
import os
import shutil
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from inflight.classroom.assignments.issued import Issued
from inflight.classroom.intake.uploads import collect
from inflight.classroom.marking.best_marks import mark_notebook
from inflight.classroom.marking.cache import MarkCache
from inflight.classroom.marking.cell_orders import code_of
from inflight.classroom.marking.own_modules import used_modules
from inflight.classroom.marking.starters import is_untouched, labs_in, unknown_exercises
from inflight.classroom.marking.written import written_marks
from inflight.classroom.model import Graded, Limits, Mark, MarkStatus, Notice, Results, Student, Upload
from inflight.classroom.rosters.gradebooks import Person
from inflight.classroom.rosters.matching import RosterIndex
from inflight.classroom.scheme import Scheme
from inflight.classroom.workers.sandbox import Sandbox
from inflight.classroom.workers.worker_process import Environment
from inflight.course import extras
from inflight.course.model import Lab
from inflight.course.notebooks import Cell, Notebook, UnreadableNotebook, read_notebook
from inflight.errors import FileError, NoGpuError
from inflight.session import choice

UNKNOWN = "unknown-exercise"


class GradingOptions(NamedTuple):
    limits: Limits = Limits()
    jobs: int | None = None
    gpu: bool = False
    sandbox: bool | None = None
    labs: tuple[str, ...] = ()  # by name; all, if empty
    pictures: bool = True  # of each answer's timeline
    submitters: tuple[Student, ...] = ()  # who handed it in, if the files' names do not say
    roster: RosterIndex | None = None


def grade(scheme: Scheme, path: Path, out: Path, options: GradingOptions) -> Results:
    if not path.exists():
        raise FileError("grade", path, errno.ENOENT, "it does not exist. Give a notebook, a folder or a zip")
    device, variables = _device(options.gpu)
    course, out, own = scheme.course, out.absolute(), scheme.assignments.values()
    issued = {each.name: Issued.of(each) for each in own}
    cache = MarkCache(out, (options.limits, options.pictures, device))
    with cache.opened() as scratch:
        (uploads_folder := scratch / "uploads").mkdir()
        uploads, notices = collect(course, path, uploads_folder, out)
        private = [path, out, *course.private_folders, *(each.folder for each in own)]
        sandbox = Sandbox(options.sandbox, private, options.gpu, scratch)
        if sandbox.obstacle:
            print(
                f"inflight: student code will run without a sandbox, because {sandbox.obstacle}.",
                file=sys.stderr,
            )
        compileall.compile_dir(Path(__file__).parents[1], quiet=2)  # a sandbox cannot keep bytecode
        environment = Environment(course, sandbox, options.limits, variables, scratch, threading.Event())
        grader = _Grader(scheme, issued, environment, cache, options)
        outcomes = grader.grade_all(uploads, options.jobs or (1 if options.gpu else _cores()))
    notices += [outcome for outcome in outcomes if isinstance(outcome, Notice)]
    copies = [outcome for outcome in outcomes if isinstance(outcome, Graded)]
    graded, duplicates = _best_of_each(copies)
    notices += [*duplicates, *_doubts(copies, graded)]
    return Results(graded, sorted(notices), device, sandbox.description)


def grade_one_student(
    scheme: Scheme, folder: Path, ignore: Callable[[str, list[str]], list[str]], options: GradingOptions
) -> Results:
    """Grade `folder`, less what `ignore` names, as one student's submission. No pictures are drawn."""
    with tempfile.TemporaryDirectory(prefix="inflight-") as scratch:
        # One level down, or each of the student's folders would count as a student.
        shutil.copytree(folder, Path(scratch, "class", "submission"), ignore=ignore)
        return grade(scheme, Path(scratch, "class"), Path(scratch, "out"), options._replace(pictures=False))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _device(gpu: bool) -> tuple[str, dict[str, str]]:
    if not gpu:
        return "the simulator", {"INFLIGHT_DEVICE": "sim"}
    found = choice.look_for_gpu()
    if found.gpu is None:
        raise NoGpuError("--gpu", found.reason, found.remedy)
    return found.gpu, found.variables


class _Grader(NamedTuple):
    scheme: Scheme
    issued: dict[str, Issued]  # of the instructor's own labs
    environment: Environment
    cache: MarkCache
    options: GradingOptions

    def grade_all(self, uploads: list[Upload], jobs: int) -> list[Graded | Notice]:
        console = Console(stderr=True)
        bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console)
        with ThreadPoolExecutor(jobs) as pool, bar:
            task = bar.add_task("Grading", total=len(uploads))
            try:
                futures = [pool.submit(list, self._grade(upload)) for upload in uploads]
                for future in as_completed(futures):
                    future.result()
                    bar.advance(task)
            finally:
                self.environment.stop.set()
                pool.shutdown(cancel_futures=True)
        return [outcome for future in futures for outcome in future.result()]

    def _grade(self, upload: Upload) -> Iterator[Graded | Notice]:
        def notice(kind: str, message: str, lab: str = "") -> Notice:
            return Notice(kind, upload.student.key, upload.origin, message, lab)

        try:
            notebook = read_notebook(upload.path)
        except UnreadableNotebook as error:
            yield notice("unreadable", f"{error} Ask for the .ipynb file itself.")
            return
        course, wanted = self.environment.course, self.options.labs
        held, partly_held = labs_in(course, notebook, upload.origin.rpartition("/")[2])
        if unknown := unknown_exercises(course, notebook):
            message = f"The grader does not know {', '.join(unknown[:10])}. Give an --assignment that has it."
            yield notice(UNKNOWN, message)
        elif not held:
            yield notice("not-a-lab", "This notebook has none of the labs' exercises, so it was not graded.")
        modules = used_modules(upload, notebook.cells)
        for lab in held + partly_held:
            environment, doubt = self._environment_for(lab.name, upload.student, notebook)
            environment = environment._replace(own_modules=modules)
            lab = environment.course.labs[lab.name]
            written = written_marks(lab, notebook.cells, self.issued.get(lab.name, Issued()).wordings)
            is_partial = lab.name in [each.name for each in partly_held]
            sources = [step.source for step in code_of(lab, notebook.cells)]
            sources += [source for name, source in modules.items() if name not in environment.modules]
            has_words = any(mark.status is MarkStatus.WRITTEN for mark in written)
            if is_untouched(environment.course, lab, sources) and not has_words:
                message = f"No exercise of {lab.name} was begun, so this is no submission."
                yield notice("untouched", message, lab.name)
            elif wanted and lab.name not in wanted:
                yield notice("other-lab", f"This is lab {lab.name}, which you did not ask for.", lab.name)
            elif not wanted and is_partial:
                message = f"It has a part of {lab.name} too. To grade that: --lab {lab.short_name}"
                yield notice("other-lab", message, lab.name)
            elif why := extras.lack(lab.extra):
                yield notice(UNKNOWN, f"Lab {lab.name} {why}", lab.name)
            else:
                yield Graded(upload, lab.name, (*self._marks(environment, lab, notebook.cells), *written))
                yield from [notice("variant", doubt, lab.name)] if doubt else ()

    def _environment_for(self, lab: str, student: Student, notebook: Notebook) -> tuple[Environment, str]:
        """With this student's own problems, and any doubt about whose those are."""
        environment = self.environment._replace(
            staged={*self.scheme.policy.stages, *self.scheme.policy_of(lab).stages}
        )
        if (assignment := self.scheme.assignments.get(lab)) is None:
            return environment, ""
        whose, doubt = "", ""
        if assignment.problems(""):
            whose, doubt = self.issued[lab].whose(
                self.options.submitters or self._known_as(student), notebook.metadata.student
            )
        course = assignment.added_to(environment.course, whose)
        return environment._replace(course=course, modules=assignment.public_modules), doubt

    def _known_as(self, student: Student) -> list[Student]:
        """Moodle's numbers change with each assignment, so only the roster can tell namesakes apart."""
        row = self.options.roster.row_of(student) if self.options.roster else None
        return [
            *(Student(handle, handle) for handle in (row.handles if isinstance(row, Person) else ())),
            student,
        ]

    def _marks(self, environment: Environment, lab: Lab, cells: Sequence[Cell]) -> tuple[Mark, ...]:
        own = self.scheme.assignments.get(lab.name)
        checks = [path.read_bytes() for path in own.files if path.suffix == ".py"] if own else []
        staged = [task.exercise in environment.staged for task in lab.tasks]
        key = self.cache.key(
            ([cell.source for cell in lab.cells], cells, checks, staged, environment.own_modules)
        )
        marks = self.cache.load(key)
        if left := [task for task in lab.tasks if task.exercise not in marks]:
            for mark, trace in mark_notebook(environment, lab, left, cells):
                mark.picture = self.cache.draw(key, mark.exercise, trace) if self.options.pictures else ""
                marks[mark.exercise] = mark
            self.cache.save(key, marks.values())
        for task in lab.tasks:
            mark = marks[task.exercise]
            mark.points, mark.credit = task.points, self.scheme.policy_of(lab.name).credit(mark)
        return tuple(marks[task.exercise] for task in lab.tasks)


def _doubts(copies: list[Graded], counted: list[Graded]) -> Iterator[Notice]:
    """Notices for marks that need review, also in an uncounted copy that review could make the best."""
    best = {(each.upload.student.key, each.lab): each for each in counted}
    for each in copies:
        who = each.upload.student.key, each.upload.origin
        rival = best[who[0], each.lab]
        in_doubt = sum(mark.points for mark in each.marks if mark.needs_review)
        if each is not rival and each.score + in_doubt <= rival.score:
            continue
        for mark in each.marks:
            if mark.needs_review:
                why = " ".join(mark.message.split())
                message = f"{mark.exercise} has 0, and the next run tries again. {why}"
                yield Notice("review", *who, message, each.lab)
            if mark.order_note and each is rival:
                yield Notice(
                    "cell-order", *who, f"{mark.exercise} has its point. {mark.order_note}", each.lab
                )


def _best_of_each(graded: list[Graded]) -> tuple[list[Graded], list[Notice]]:
    """Of a student's several notebooks for one lab, the best counts, and one on time before a late one."""
    rivals: defaultdict[tuple[str, str], list[Graded]] = defaultdict(list)
    for each in graded:
        rivals[each.upload.student.key, each.lab].append(each)
    counted, notices = [], []
    for (student, lab), group in sorted(rivals.items()):
        counted.append(best := max(reversed(group), key=lambda each: (each.score, not each.upload.is_late)))
        for other in (each for each in group if each is not best):
            message = (
                f"This copy of {lab} scores {other.score:g}. "
                f"What counts is {best.upload.origin}, with {best.score:g}."
            )
            notices.append(Notice("duplicate", student, other.upload.origin, message, lab))
    return counted, notices
