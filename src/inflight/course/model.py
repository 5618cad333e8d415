"""A course as data: its lessons, labs, exercises, order and points, all read from its notebooks."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeVar

from msgspec import structs

from inflight.course.notebooks import Cell, read_notebook
from inflight.course.quiz import Question
from inflight.course.quiz import read as read_questions
from inflight.errors import InflightError, UnknownNameError, introduced_by

if TYPE_CHECKING:
    from inflight.checks.exercise import Exercise

# The folders of a course. A workspace has the first two.
LESSONS, LABS, SOLUTIONS = "notebooks", "labs", "solutions"
QUESTIONS, CUDA_PROGRAMS = "questions", "cuda"  # with a file for each lesson
IMAGES = "images"  # beside the lessons, and beside the labs
_HEADING = r"#+ (?:\d+\. )?(.+)"


class Task(NamedTuple):
    """An exercise as its notebook sets it."""

    exercise: str
    title: str
    function: str  # the name that the check cell passes
    starter: str
    check: str  # the check cell
    points: int


class WrittenTask(NamedTuple):
    """A question that is answered in words, and marked by the instructor."""

    exercise: str
    title: str
    prompt: Cell
    blank: Cell  # in which the answer goes
    points: int


@dataclass(frozen=True)
class CourseNotebook:
    folder: ClassVar[str]
    kind: ClassVar[str]

    name: str  # such as "03_streams"
    cells: tuple[Cell, ...]

    @property
    def path(self) -> str:
        """Within the course, and within a workspace."""
        return f"{self.folder}/{self.name}.ipynb"

    @property
    def number(self) -> int | None:
        return int(self.short_name) if self.short_name.isdecimal() else None

    @property
    def short_name(self) -> str:
        """The number that starts its name, such as "03", or else the name."""
        return found[0] if (found := re.match(r"\d+", self.name)) else self.name

    @property
    def topics(self) -> tuple[str, str]:
        """Its name and its title, without the number."""
        return self.name.lstrip("0123456789_- ") or self.name, self.title.rpartition("·")[2].strip()

    @cached_property
    def title(self) -> str:
        return self._in_opening(r"^# (.+)") or self.name

    @property
    def question(self) -> str:
        """The line in bold with which it opens, as Markdown."""
        return self._in_opening(r"^\*\*(.+)\*\*$")

    @property
    def preamble(self) -> tuple[str, ...]:
        """The code cells that belong to no exercise."""
        return tuple(cell.source for cell in self.cells if cell.is_code and not cell.metadata.role)

    @property
    def needs(self) -> str | None:
        """What it asks of the device in `inflight.setup`."""
        found = re.search(r"""\.setup\(.*\bneeds=["']([\w-]+)""", "\n".join(self.preamble))
        return found[1] if found else None

    @property
    def extra(self) -> str | None:
        """The package that it asks for with `extras.require`, which makes it optional."""
        found = re.search(r"""\bextras\.require\(["'](\w+)""", "\n".join(self.preamble))
        return found[1] if found else None

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        tasks, heading, starter = [], "", ""
        for cell in self.cells:
            if not cell.is_code and (found := re.match(_HEADING, cell.source)):
                heading = found[1]
            elif cell.metadata.role == "answer":
                starter = cell.source
            elif cell.metadata.role == "check":
                if not (call := re.search(r"check\([^,]+, (\w+)\)", cell.source)):
                    raise InflightError(f"In {self.path}, cell {cell.id} has no `check(id, function)`.")
                exercise, points = cell.metadata.exercise, cell.metadata.points
                tasks.append(Task(exercise, heading, call[1], starter, cell.source, points))
        return tuple(tasks)

    @cached_property
    def written(self) -> tuple[WrittenTask, ...]:
        tasks, heading = [], ""
        for before, cell in pairwise(self.cells):
            if not before.is_code and (found := re.match(_HEADING, before.source)):
                heading = found[1]
            if cell.metadata.role == "written":
                tasks.append(WrittenTask(cell.metadata.exercise, heading, before, cell, cell.metadata.points))
        return tuple(tasks)

    @property
    def marked(self) -> tuple[Task | WrittenTask, ...]:
        """All that earns points."""
        return *self.tasks, *self.written

    @property
    def points(self) -> int:
        return sum(task.points for task in self.marked)

    def is_called(self, given: str) -> bool:
        """By its number, its name or its file's path."""
        stem = Path(given.strip()).name.lower().removesuffix(".ipynb")
        return stem == self.name.lower() or (stem.isdecimal() and int(stem) == self.number)

    def _in_opening(self, pattern: str) -> str:
        opening = next((cell.source for cell in self.cells if cell.cell_type == "markdown"), "")
        return found[1] if (found := re.search(pattern, opening, re.MULTILINE)) else ""


class Lesson(CourseNotebook):
    folder, kind = LESSONS, "lesson"


@dataclass(frozen=True)
class Lab(CourseNotebook):
    folder, kind = LABS, "lab"

    def worth(self, points: Mapping[str, int]) -> Lab:
        """With other points for these exercises."""

        def changed(cell: Cell) -> Cell:
            new = points.get(cell.metadata.exercise, cell.metadata.points)
            return cell._replace(metadata=structs.replace(cell.metadata, points=new))

        return replace(self, cells=tuple(map(changed, self.cells)))


N = TypeVar("N", bound=CourseNotebook)


class Course:
    def __init__(self, folder: Path, checks: str) -> None:
        """`checks` names the module whose import registers the exercises."""
        self.folder, self.checks = folder, checks
        # By name, in the order of the course. A lab has its lesson's name.
        self.lessons, self.labs = self._read(Lesson), self._read(Lab)
        self.points: Mapping[str, int] = {}  # where an instructor has set them
        self._personal: Mapping[str, Exercise] = {}

    def with_labs(self, labs: Iterable[Lab], personal: Iterable[Exercise] = ()) -> Course:
        """With further labs, or others of the same names, and with one student's own exercises."""
        course = copy.copy(self)
        course.labs = self.labs | {lab.name: lab.worth(self.points) for lab in labs}
        course._personal = {**self._personal, **{exercise.id: exercise for exercise in personal}}
        return course

    def with_points(self, points: Mapping[str, int]) -> Course:
        course = copy.copy(self)
        course.points = points
        return course.with_labs(self.labs.values())

    @property
    def notebooks(self) -> list[CourseNotebook]:
        """Each lesson, and then its lab."""
        return sorted([*self.lessons.values(), *self.labs.values()], key=_place)

    @property
    def exercises(self) -> Mapping[str, Exercise]:
        """The exercises by id. Loaded on demand, since they import NumPy and more."""
        from inflight.checks.exercise import EXERCISES

        import_module(self.checks)
        return {**EXERCISES, **self._personal}

    @property
    def private_folders(self) -> list[Path]:
        """Those with answers, which a student's code must not see."""
        return [self.folder / SOLUTIONS, self.folder / "tests"]

    @cached_property
    def questions(self) -> dict[str, tuple[Question, ...]]:
        """By the name of their lesson."""
        files = {name: self.folder / QUESTIONS / f"{name}.toml" for name in self.lessons}
        return {name: read_questions(file) if file.is_file() else () for name, file in files.items()}

    @property
    def images(self) -> list[str]:
        """Their paths within the course, and within a workspace."""
        found = (path for kind in (LESSONS, LABS) for path in (self.folder / kind / IMAGES).glob("[!.]*"))
        return sorted(path.relative_to(self.folder).as_posix() for path in found)

    @property
    def companions(self) -> list[Path]:
        """The lessons' questions, and their programs in CUDA C."""
        return sorted(
            path for kind in (QUESTIONS, CUDA_PROGRAMS) for path in (self.folder / kind).glob("[!.]*.*")
        )

    def cuda_program(self, lesson: Lesson) -> Path:
        return self.folder / CUDA_PROGRAMS / f"{lesson.name}.cu"

    def lesson(self, given: str) -> Lesson:
        return _called(given, self.lessons, Lesson.kind)

    def lessons_called(self, given: Iterable[str]) -> list[Lesson]:
        """In the course's order. All, if none is given."""
        names = {self.lesson(each).name for each in given}
        return [lesson for name, lesson in self.lessons.items() if name in names or not names]

    def lab(self, given: str) -> Lab:
        return _called(given, self.labs, Lab.kind)

    def content_of(self, notebook: CourseNotebook) -> bytes:
        return (self.folder / notebook.path).read_bytes()

    def _read(self, kind: type[N]) -> dict[str, N]:
        found = []
        for path in (self.folder / kind.folder).glob("[!.]*.ipynb"):
            with introduced_by(f"Cannot read the notebook {path}."):
                found.append(kind(path.stem, read_notebook(path).cells))
        return {notebook.name: notebook for notebook in sorted(found, key=_place)}


def _place(notebook: CourseNotebook) -> tuple[bool, int, str]:
    return notebook.number is None, notebook.number or 0, notebook.name


def _called(given: str, notebooks: Mapping[str, N], kind: str) -> N:
    for notebook in notebooks.values():
        if notebook.is_called(given):
            return notebook
    raise UnknownNameError(kind, given, notebooks)
