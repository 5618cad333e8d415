"""Everything that was ever graded into one output folder. The reports are written from this alone."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from inflight.classroom.model import Mark, MarkStatus, Student
from inflight.course.model import Lab
from inflight.errors import FileError, InflightError
from inflight.trace import disk

FORMAT = 1
FOLDER = ".inflight-ledger"
_FILE = "ledger.json"


class LabRecord(Struct):
    marks: list[Mark]
    origin: str = ""
    is_late: bool = False
    device: str = ""
    total: float | None = None  # the instructor's score for the whole lab, in a filled roster
    adjustment: float = 0.0  # what they add to its sum, in grades.csv
    # These four follow from the policy.
    days_late: int | None = None  # if the time is known
    penalty: float = 0.0  # in percent
    override: float | None = None
    comment: str = ""

    @classmethod
    def unmarked(cls, lab: Lab) -> LabRecord:
        return cls([Mark(task.exercise, MarkStatus.MISSING, points=task.points) for task in lab.marked])

    @property
    def points(self) -> int:
        return sum(mark.points for mark in self.marks)

    @property
    def earned(self) -> float:
        return round(sum(mark.earned for mark in self.marks), 2)

    @property
    def by_policy(self) -> float:
        """What the policy adds to the sum of the marks."""
        marks = sum(mark.score for mark in self.marks)
        return -round(marks * self.penalty / 100, 2) if self.override is None else self.override - marks

    @property
    def subtotal(self) -> float:
        return sum(mark.score for mark in self.marks) + self.by_policy

    @property
    def came_late(self) -> bool:
        return self.is_late if self.days_late is None else self.days_late > 0

    @property
    def is_set(self) -> bool:
        """As a whole, by the instructor."""
        return self.total is not None or self.override is not None

    @property
    def score(self) -> float:
        return max(0, self.subtotal + self.adjustment) if self.total is None else self.total

    @property
    def is_edited(self) -> bool:
        return (
            self.is_set
            or bool(self.adjustment)
            or any(mark.is_set and mark.status is not MarkStatus.WRITTEN for mark in self.marks)
        )

    @property
    def awaits_review(self) -> bool:
        return not (self.is_set or self.adjustment) and any(
            mark.needs_review and not mark.is_set for mark in self.marks
        )

    def set_total(self, total: float) -> None:
        self.total, self.adjustment = None if abs(total - self.subtotal) < 1e-6 else total, 0.0

    def rescale(self, points: Mapping[str, int]) -> None:
        """Take other points for its exercises. A score that the instructor typed keeps its share of them."""
        before = self.points
        for mark in self.marks:
            old, mark.points = mark.points, points.get(mark.exercise, mark.points)
            if mark.edit and mark.points != old:
                mark.edit *= mark.points / old
        if self.total and self.points != before:
            self.total *= self.points / before


class StudentRecord(Struct):
    number: int  # its place in the ledger
    aliases: list[Student] = []  # as their submissions named them, the latest last
    labels: list[str] = []  # as the reports named them, the latest last
    roster_name: str = ""
    roster_tag: str = ""  # tells the student from another of the same name
    has_namesake: bool = False  # in the roster
    roster_ids: list[str] = []
    labs: dict[str, LabRecord] = {}

    @property
    def label(self) -> str:
        return self.labels[-1]


class NoticeRecord(NamedTuple):
    kind: str
    student: int | str  # a record's number, or else a name
    origin: str
    message: str
    lab: str = ""
    from_roster: bool = False


class FileRecord(Struct):
    name: str
    digest: str = ""  # of what we last wrote, if that is known
    superseded: list[str] = []  # edited versions, which stay where they are


class CellRecord(Struct):
    """One cell of the instructor's roster."""

    known: list[str] = []  # the values that we have written or replaced there
    edit: str | None = None


class FilledRecord(Struct):
    """One filled roster, as we last saw it."""

    encoding: str | None
    column: str | None
    scope: str  # tells apart the cells of Moodle's worksheets, whose headings are all alike
    plan: dict[str, list[str]]  # the labs under each heading
    entered: list[tuple[str, str, int]]  # person, heading and student
    cells: dict[str, dict[str, str]]  # by person and heading


class GradeLedger(Struct, forbid_unknown_fields=True):
    format: int = FORMAT
    students: list[StudentRecord] = []
    notices: list[NoticeRecord] = []
    files: dict[str, FileRecord] = {}
    scores: dict[str, float] = {}  # the rows of grades.csv, as we last saw them
    filled: dict[str, FilledRecord] = {}
    cells: dict[str, CellRecord] = {}
    columns: dict[str, list[str]] = {}  # the labs that each assignment has taken
    assignments: dict[str, str] = {}  # the folders of the instructor's own labs, by name
    policy: str = ""  # the latest
    policies: dict[str, str] = {}  # by lab

    def add_student(self) -> StudentRecord:
        self.students.append(StudentRecord(len(self.students)))
        return self.students[-1]

    def save(self, out: Path) -> None:
        # Through `json`, which can write a file name that is not valid Unicode.
        disk.write(out / FOLDER / _FILE, json.dumps(msgspec.to_builtins(self), sort_keys=True).encode())


def load_ledger(out: Path) -> GradeLedger | None:
    path = out / FOLDER / _FILE
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise InflightError(f"{out} was written by a later version. Update inflight-course.")
        return msgspec.convert(stored, GradeLedger)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise FileError("read", path, error.errno, disk.cause_of(error)) from None
    except (ValueError, LookupError, TypeError):
        raise InflightError(
            f"{path} is damaged. Restore it, or move it away to have it rebuilt from the reports."
        ) from None
