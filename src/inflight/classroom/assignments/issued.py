"""What an assignment has handed out and to whom, and whose problems a submission must answer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from inflight.classroom.intake.lms_names import CANVAS, MOODLE
from inflight.classroom.model import Student
from inflight.classroom.rosters.gradebooks import Gradebook, Person
from inflight.classroom.rosters.matching import RosterIndex
from inflight.classroom.rosters.roster import NotARoster, parse_roster
from inflight.course.assignments.folder import ISSUED, SEED, Assignment
from inflight.course.model import Course
from inflight.errors import InflightError, introduced_by
from inflight.trace import disk


class Recipient(msgspec.Struct, frozen=True):
    id: str  # from which their problems are drawn
    name: str
    lms_id: str = ""
    handles: tuple[str, ...] = ()


class Issued(msgspec.Struct, dict=True):
    format: Literal[1] = 1
    lms: str | None = None
    students: list[Recipient] = []
    seed: str = ""  # its digest
    wordings: dict[str, list[str]] = {}  # every text that a cell was handed out with, by its id

    @classmethod
    def of(cls, assignment: Assignment) -> Issued:
        path = assignment.folder / ISSUED
        try:
            issued = msgspec.json.decode(disk.read_text(path), type=cls) if path.exists() else cls()
        except ValueError as error:
            raise InflightError(f"{path} is damaged: {error}.") from None
        if issued.seed and issued.seed != assignment.seed_digest:
            raise InflightError(
                f"{assignment.folder / SEED} is not the seed of the copies that were built. Put that back. "
                f"If none was handed out, delete {path} and build again."
            )
        return issued

    def save(self, assignment: Assignment) -> None:
        self.seed = assignment.seed_digest if assignment.problems("") else ""
        lab = assignment.lab("")
        for cell in lab.cells if lab.written else ():
            self.wordings[cell.id] = list(dict.fromkeys([*self.wordings.get(cell.id, ()), cell.source]))
        disk.write(assignment.folder / ISSUED, msgspec.json.format(msgspec.json.encode(self)))

    def joined_by(self, others: Issued) -> Issued:
        """Whoever has a copy keeps its problems, under whatever name a later list gives them."""
        students, taken = {each.id: each for each in self.students}, set[str]()
        for new in others.students:
            id = self._id_of_listed(new, others.lms) or new.id
            if id in taken:
                raise InflightError(
                    f"Two students of the list fit {id!r}, who has a copy. In {ISSUED}, put that student's "
                    "address into their `handles`."
                )
            taken.add(id)
            old = students.get(id, new)
            handles = tuple(dict.fromkeys([*old.handles, *new.handles, *{old.name, new.name} - {old.name}]))
            students[id] = Recipient(id, old.name, new.lms_id or old.lms_id, handles)
        return Issued(1, others.lms or self.lms, list(students.values()), wordings=self.wordings)

    def _id_of_listed(self, new: Recipient, lms: str | None) -> str | None:
        by_handle = next(filter(None, (self.id_of(Student(handle, handle)) for handle in new.handles)), None)
        by_name = self.id_of(Student(new.id, new.name, lms, new.lms_id or None))
        has_address = any("@" in h for each in self.students if each.id == by_name for h in each.handles)
        is_namesake = has_address and any("@" in handle for handle in new.handles) and lms != CANVAS
        return by_handle or (None if is_namesake else by_name)

    def whose(self, submitters: Sequence[Student], claimed: str) -> tuple[str, str]:
        """Whose problems count, given the name in the notebook, and any doubt about that."""
        own = [id for id in map(self.id_of, submitters) if id]
        if claimed in own or not (self.students or claimed):
            return claimed, ""
        made_for = f"This copy was made for {claimed[:80]!r}" if claimed else "This copy names no student"
        if own:
            return own[0], f"{made_for}. It is graded on the problems of {own[0]!r}."
        return (
            claimed,
            f"{made_for}, and is graded on its problems, as its sender fits nobody who was given one.",
        )

    def id_of(self, student: Student) -> str | None:
        if not student.lms and student.key == student.name in (each.id for each in self.students):
            return student.key
        found = self._index.row_of(student._replace(id=None) if student.lms == MOODLE else student)
        return self.students[found.row].id if isinstance(found, Person) else None

    @cached_property
    def _index(self) -> RosterIndex:
        people = [Person(at, each.name, each.lms_id, each.handles) for at, each in enumerate(self.students)]
        return RosterIndex(Gradebook(self.lms, 0, people, []))


def read_students(course: Course, path: Path) -> Issued:
    """From an export of Canvas or Moodle, or from a list with one student on each line."""
    if path.suffix.lower() == ".txt":
        names = filter(None, map(str.strip, disk.read_text(path).splitlines()))
        found = Issued(students=[Recipient(name, name) for name in names])
    else:
        content = disk.read(path)
        try:
            with introduced_by(f"Cannot use {path}."):
                roster = parse_roster(course, path, content, None, None)
        except NotARoster as error:
            raise NotARoster(f"{error} Or list the students in a .txt file, one on each line.") from None
        people = [Recipient(roster.index.label(p), p.name, p.id, p.handles) for p in roster.book.people]
        found = Issued(1, roster.book.lms, people)
    ids = [each.id for each in found.students]
    if twice := next((id for id in ids if ids.count(id) > 1), None):
        raise InflightError(f"{path} lists {twice!r} twice.")
    if not ids:
        raise InflightError(f"{path} lists no students.")
    return found
