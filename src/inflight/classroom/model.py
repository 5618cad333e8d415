"""What goes into grading and what comes out. Every text in these may be a student's own."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import msgspec


class Limits(NamedTuple):
    """What a submission may use."""

    seconds: int = 60  # for one check, or one statement of a cell
    memory_mib: int = 2048  # for all of a submission's processes
    notebook_seconds: int | None = None  # for all of a notebook's code; by default, from `seconds`
    counts_grader: bool = False  # whether `memory_mib` is for the grader's own process too


class Student(NamedTuple):
    key: str  # unique in the class: the `student` of grades.csv
    name: str
    lms: str | None = None  # "canvas" or "moodle"
    id: str | None = None  # that system's number for them


class Upload(NamedTuple):
    """One file that should be a notebook."""

    student: Student
    origin: str  # where the instructor will find it, within their folder or zip
    path: Path
    is_late: bool = False
    modules: tuple[tuple[str, Path], ...] = ()  # the student's Python files beside it, by name


class Notice(NamedTuple):
    """Something that the instructor has to look at. docs/grading.md lists the kinds."""

    kind: str
    student: str
    origin: str
    message: str
    lab: str = ""  # where it is known


TRACE = ".trace"  # the ending of the file beside a mark's picture


class MarkStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"  # the check gave its reason
    NOT_STARTED = "not-started"  # still the starter
    MISSING = "missing"  # the notebook has no such function
    ERROR = "error"  # it is not valid Python, or it raised
    TIMEOUT = "timeout"
    MEMORY = "memory"
    OUTPUT = "output"  # it printed or wrote too much
    CRASHED = "crashed"  # it exited, or the kernel died
    WRITTEN = "written"  # an answer in words, for the instructor to mark


class Mark(msgspec.Struct, omit_defaults=True):
    exercise: str
    status: MarkStatus
    reason: str = ""  # a check's short code, such as "race"; otherwise the status
    message: str = ""
    picture: str = ""  # a PNG of the answer's timeline: its path, or in the ledger its name
    needs_review: bool = False  # a zero that the machine or the simulator may have caused; never cached
    order_note: str = ""  # for a pass that depends on the order of the cells: which order gives it
    points: int = 1  # for a pass
    attained: int | None = None  # an `Attainment`, if every trial was run
    is_published: bool = False  # the answer matches a published solution
    credit: float = 0.0  # the policy's share of the points, for an answer that did not pass
    override: float | None = None  # the policy's score
    edit: float | None = None  # the instructor's score, in a table or on the page of written answers
    comment: str = ""  # the instructor's, on a written answer

    @property
    def passed(self) -> bool:
        return self.status is MarkStatus.PASSED

    @property
    def earned(self) -> float:
        return self.points if self.passed else round(self.points * self.credit, 2)

    @property
    def unedited(self) -> float:
        return self.earned if self.override is None else self.override

    @property
    def score(self) -> float:
        return self.unedited if self.edit is None else self.edit

    @property
    def is_set(self) -> bool:
        """By the instructor."""
        return self.edit is not None or self.override is not None


class Graded(NamedTuple):
    upload: Upload
    lab: str  # such as "03_streams"
    marks: tuple[Mark, ...]  # one for each of the lab's exercises, in its order

    @property
    def score(self) -> float:
        return round(sum(mark.earned for mark in self.marks), 2)


class Results(NamedTuple):
    graded: list[Graded]  # those that count: one for each student and lab, sorted; no untouched copy
    notices: list[Notice]
    device: str  # such as "the simulator"
    isolation: str  # one sentence on how student code was confined
