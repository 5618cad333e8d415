"""The filled rosters in the output folder: taking the instructor's edits, and keeping each up to date."""

from __future__ import annotations

from decimal import Decimal

from inflight.classroom.ledger.out_folder import OutFolder
from inflight.classroom.ledger.records import CellRecord, FilledRecord, LabRecord, StudentRecord
from inflight.classroom.rosters.filling import Filling, cell_key, grade_of
from inflight.classroom.rosters.gradebooks import Column, is_empty, is_same, number
from inflight.classroom.rosters.roster import NotARoster, Roster, parse_roster
from inflight.errors import introduced_by


def filled_name(roster: Roster) -> str:
    return f"{roster.path.stem}-filled{roster.path.suffix}"


class FilledRosters:
    def __init__(self, folder: OutFolder) -> None:
        self._folder, self._ledger, self._course = folder, folder.ledger, folder.course
        self._read: dict[str, Roster] = {}

    def take_edits(self) -> None:
        for role, record in self._ledger.filled.items():
            if (content := self._folder.read(role)) is None:
                continue
            path = self._folder.path_of(role)
            try:
                with introduced_by(f"Cannot take your edits from {path}."):
                    self._read[role] = parse_roster(
                        self._course, path, content, record.column, record.encoding
                    )
            except NotARoster:
                continue  # the file is now the instructor's own
            self._take(record, self._read[role])

    def write(self, role: str, filling: Filling) -> None:
        old, new = self._ledger.filled.get(role), filling.record
        if role not in self._read:
            self._folder.disown(role)
        elif old and not _grades_in(old) <= _grades_in(new):  # last week's worksheet, under the same name
            self._folder.back_up(self._folder.path_of(role))
        self._folder.write(role, role, filling.sheet.encode(), has_edits=role in self._read)
        self._ledger.filled[role] = new
        self._read.pop(role, None)

    def refresh_others(self) -> None:
        """A mark that was edited or regraded changes in every file that has it."""
        for role, roster in self._read.items():
            record, sheet = self._ledger.filled[role], roster.sheet.copy()
            people = {person.key: person for person in roster.book.people}
            columns = {column.heading: column for column in roster.book.columns}
            for person, heading, student in record.entered:
                history = self._history(record, person, heading)
                if person in people and heading in columns and history.edit is None:
                    row, column = people[person].row, columns[heading]
                    grade = grade_of(self._ledger.students[student], record.plan[heading], column, roster)
                    if not is_same(grade, sheet.rows[row][column.at]):
                        sheet.set(row, column.at, grade)
                        history.known = sorted({*history.known, grade})
            if sheet != roster.sheet:
                self._folder.write(role, role, sheet.encode(), has_edits=True)
                record.cells = roster.cells(sheet)

    def _take(self, record: FilledRecord, roster: Roster) -> None:
        rows, _ = roster.index.rows_of(self._ledger.students)
        students = {
            person.key: self._ledger.students[n] for n, person in rows.items() if not person.is_locked
        }
        columns = {column.heading: column for column in roster.book.columns}
        cells = roster.cells(roster.sheet)
        for person in cells.keys() & record.cells.keys():
            for heading, text in cells[person].items():
                before = record.cells[person].get(heading, "")
                if is_same(before, text):
                    continue
                history, grade = self._history(record, person, heading), number(text)
                history.known = sorted({*history.known, before})
                history.edit = text
                names = record.plan.get(heading, [])
                is_excused = not is_empty(before) and number(before) is None
                is_one_labs = len(names) == 1 and heading in columns and not is_excused
                if grade is not None and is_one_labs and person in students:
                    _set_grade(students[person], names[0], grade, columns[heading], roster)
                    history.edit = None
        record.cells = cells

    def _history(self, record: FilledRecord, person: str, heading: str) -> CellRecord:
        return self._ledger.cells.setdefault(cell_key(record.scope, person, heading), CellRecord())


def _set_grade(student: StudentRecord, name: str, grade: Decimal, column: Column, roster: Roster) -> None:
    lab = roster.course.labs[name]
    student.labs.setdefault(name, LabRecord.unmarked(lab))
    student.labs[name].total, student.labs[name].adjustment = None, 0.0
    if grade != number(grade_of(student, [name], column, roster)):
        student.labs[name].set_total(float(grade * lab.points / (number(column.maximum) or lab.points)))


def _grades_in(record: FilledRecord) -> set[tuple[int, str]]:
    return {(student, lab) for _, heading, student in record.entered for lab in record.plan[heading]}
