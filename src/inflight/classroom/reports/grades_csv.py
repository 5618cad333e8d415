"""grades.csv, which is both a report and a place where the instructor changes marks."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from inflight.classroom.ledger.out_folder import OutFolder
from inflight.classroom.ledger.records import LabRecord, NoticeRecord, StudentRecord
from inflight.classroom.model import Mark, MarkStatus, Student
from inflight.classroom.rosters import gradebooks
from inflight.classroom.rosters.sheet import Spreadsheet, as_csv, inert
from inflight.errors import InflightError, introduced_by

NAME = "grades.csv"
HEADER = ("student", "lab", "exercise", "score", "max_score", "status")
ADJUSTMENT = "adjustment"  # in the place of an exercise: what the instructor adds to a lab's sum
BY_POLICY = "policy"  # likewise: what a penalty or an override adds

_Place = tuple[int, str, str]  # student, lab and exercise


class _Row(NamedTuple):
    line: int
    cells: dict[str, str]  # under HEADER
    notes: list[str]  # in the instructor's own columns


class GradesFile:
    def __init__(self, folder: OutFolder) -> None:
        self._folder, self._ledger = folder, folder.ledger
        self._own_headings: list[str] = []
        self._own_rows: list[_Row] = []
        self._rows: dict[_Place, _Row] = {}
        self._is_read = False
        self.notices: list[NoticeRecord] = []

    def take_edits(self) -> None:
        """Raises if an edit could mean several things."""
        if (content := self._folder.read(NAME)) is None:
            return
        with introduced_by(f"Cannot take your edits from {self._folder.path_of(NAME)}."):
            if (rows := self._parse(content)) is not None:
                self._take(rows)
                self._is_read = True

    def write(self) -> None:
        rows, scores = [], {}
        for student in sorted(self._ledger.students, key=lambda each: each.label):
            for name, lab in sorted(student.labs.items()):
                for exercise, score, most, status, is_edited in _lines(lab):
                    old = self._rows.get(place := (student.number, name, exercise))
                    status = old.cells["status"] if old and is_edited else status
                    notes = old.notes if old else [""] * len(self._own_headings)
                    rows.append([inert(student.label), name, exercise, f"{score:g}", most, status, *notes])
                    scores[_key(place)] = float(f"{score:g}")
        rows += [[*row.cells.values(), *row.notes] for row in self._own_rows]
        if not self._is_read:
            self._folder.disown(NAME)
        self._folder.write(NAME, NAME, as_csv([[*HEADER, *self._own_headings], *rows]), self._is_read)
        self._ledger.scores = scores

    def _parse(self, content: bytes) -> list[_Row] | None:
        """None if the instructor has put another table in its place."""
        readings = list(Spreadsheet.readings(content))
        if not all(name in readings[0].text.lower() for name in HEADER[:4]):
            return None
        for sheet in readings:
            rows = [row for row in sheet.rows if any(row.values)]
            for at, header in enumerate(rows):
                names = [value.casefold() for value in header.values]
                if set(HEADER[:4]) <= set(names):
                    width = max(len(row.cells) for row in rows[at:])
                    own = [column for column in range(width) if header[column].casefold() not in HEADER]
                    self._own_headings = [header[column] for column in own]
                    where = {name: names.index(name) if name in names else width for name in HEADER}
                    return [
                        _Row(row.line, {name: row[at] for name, at in where.items()}, [row[at] for at in own])
                        for row in rows[at + 1 :]
                    ]
        raise InflightError(f"Its header must have the columns {', '.join(HEADER[:4])}.")

    def _take(self, rows: list[_Row]) -> None:
        ledger, labs, strangers, new_labs = self._ledger, self._folder.course.labs, [], set()
        students = {_comparable(label): each for each in ledger.students for label in each.labels}
        students |= {_comparable(each.label): each for each in ledger.students}
        exact = {inert(each.label).strip(): each for each in ledger.students}
        for row in rows:
            name, lab, exercise = (row.cells[heading] for heading in HEADER[:3])
            tasks = [task.exercise for task in labs[lab].marked] if lab in labs else []
            if not (name and tasks and exercise in (*tasks, ADJUSTMENT, BY_POLICY)):
                self._own_rows.append(row)
                self._note(
                    "own-row", name, f"Line {row.line} is no exercise's. It is kept, and counts nowhere."
                )
                continue
            if (student := exact.get(name) or students.get(_comparable(name))) is None:
                exact[name] = student = ledger.add_student()
                student.labels, student.aliases = [name := name.removeprefix("'")], [Student(name, name)]
                strangers.append(row)
            if (twin := self._rows.setdefault((student.number, lab, exercise), row)) is not row:
                raise InflightError(f"Lines {twin.line} and {row.line} are both for {name}'s {exercise}.")
            if lab not in student.labs:
                student.labs[lab] = LabRecord.unmarked(labs[lab])
                new_labs.add((student.number, lab))
        present = set(map(_key, self._rows))
        gone = [key.split("|") for key in ledger.scores if key not in present]
        owners = {(lab, exercise): int(number) for number, lab, exercise in gone}
        for row in (row for row in strangers if (row.cells["lab"], row.cells["exercise"]) in owners):
            missed = ledger.students[owners[row.cells["lab"], row.cells["exercise"]]].label
            raise InflightError(
                f"Line {row.line} names {row.cells['student']!r}, who is new, and rows of {missed!r} "
                "are gone. Put the name back as it was."
            )
        missing = [
            (int(number), lab) for number, lab, exercise in gone if exercise not in (ADJUSTMENT, BY_POLICY)
        ]
        for number, lab in dict.fromkeys(missing):
            self._note("restored", number, f"Rows of {lab} were missing, and are back. A 0 withdraws a mark.")
        for student in ledger.students:
            for lab in student.labs:
                self._take_lab(student, lab, (student.number, lab) in new_labs)

    def _take_lab(self, student: StudentRecord, name: str, is_new: bool) -> None:
        lab, scores = student.labs[name], self._ledger.scores
        adjustment = lab.score - lab.subtotal
        for mark in lab.marks:
            row = self._rows.get(place := (student.number, name, mark.exercise))
            if row is None:
                continue
            score = _score(row, least=0, points=mark.points)
            if is_new:
                self._take_new(mark, row, score)
            if score != scores.get(_key(place), mark.score):
                mark.edit = None if score == mark.unedited else score
                if lab.total is not None:
                    lab.set_total(lab.subtotal + adjustment)
            elif row.cells["status"] == "passed" and not mark.is_set and not score:
                raise InflightError(
                    f"Line {row.line} says passed, with a score of 0. It is the score that counts."
                )
            scores[_key(place)] = score
        row = self._rows.get(place := (student.number, name, BY_POLICY))
        if row and (score := _score(row, least=-inf)) != scores.get(_key(place), score):
            raise InflightError(f"Line {row.line} follows from the policy. Change that, or add `adjustment`.")
        row = self._rows.get(place := (student.number, name, ADJUSTMENT))
        score = _score(row, least=-lab.subtotal) if row else 0
        if score != scores.pop(_key(place), 0):
            lab.total, lab.adjustment = None, score
        if row:
            scores[_key(place)] = score

    def _take_new(self, mark: Mark, row: _Row, score: float) -> None:
        if self._ledger.files[NAME].digest:  # typed into a file that we wrote
            mark.edit = score
        elif row.cells["status"] in list(MarkStatus):
            mark.status = MarkStatus(row.cells["status"])

    def _note(self, kind: str, student: int | str, message: str) -> None:
        self.notices.append(NoticeRecord(kind, student, self._folder.path_of(NAME).name, message))


def _lines(lab: LabRecord) -> Iterator[tuple[str, float, str, str, bool]]:
    for mark in lab.marks:
        yield mark.exercise, mark.score, str(mark.points), mark.status, mark.edit is not None
    if lab.by_policy:
        yield BY_POLICY, lab.by_policy, "0", "late" if lab.override is None else "edited", False
    if lab.total is not None or lab.adjustment:
        yield ADJUSTMENT, lab.score - lab.subtotal, "0", "edited", False


def _score(row: _Row, least: float, points: int | None = None) -> float:
    text, most = row.cells["score"], row.cells["max_score"]
    size = gradebooks.number(text[1:] if text.startswith(("+", "-")) else text)
    if size is None or (score := float(-size if text.startswith("-") else size)) < least - 1e-4:
        raise InflightError(f"The score on line {row.line} is {text!r}. Give a number from {least:g} up.")
    if points is not None and most and gradebooks.number(most) != points:
        raise InflightError(f"The max_score on line {row.line} must stay {points}, as the lab sets it.")
    return score


def _comparable(label: str) -> str:
    """The label without the leading apostrophe and zeros, which a spreadsheet drops."""
    return inert(label.removeprefix("'")).strip().lstrip("0")


def _key(place: _Place) -> str:
    return "|".join(map(str, place))
