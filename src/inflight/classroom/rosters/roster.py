"""The instructor's own export from Canvas or Moodle."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from inflight.classroom.rosters import columns
from inflight.classroom.rosters.gradebooks import Column, Gradebook, decimal_mark, number, recognize
from inflight.classroom.rosters.matching import RosterIndex
from inflight.classroom.rosters.sheet import NotText, Spreadsheet
from inflight.course.model import Course
from inflight.errors import InflightError, introduced_by
from inflight.trace import disk

MOST_BYTES = 16 << 20

_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")


class NotARoster(InflightError):
    pass


@dataclass(frozen=True)
class Roster:
    course: Course
    path: Path
    sheet: Spreadsheet
    book: Gradebook
    column: Column | None  # the one that was asked for
    encoding: str | None  # the one that was asked for

    @cached_property
    def index(self) -> RosterIndex:
        return RosterIndex(self.book)

    @cached_property
    def decimal_mark(self) -> str:
        known, rows = self.book.columns, self.sheet.rows
        grades = (rows[person.row][column.at] for column in known for person in self.book.people)
        found = decimal_mark(column.maximum for column in known) or decimal_mark(grades)
        return found or ("," if self.sheet.delimiter == ";" else ".")

    def points_in(self, labs: list[str]) -> int:
        return sum(self.course.labs[name].points for name in labs)

    def editable(self, sheet: Spreadsheet) -> dict[str, int]:
        """The place of each heading after the students' names and ids. `sheet` is this roster, or a copy."""
        first = self.book.columns[0].at if self.book.columns else self.book.new_column_at or 0
        headings = sheet.rows[self.book.header].values
        return {name: at for at, name in enumerate(headings) if at >= first and headings.count(name) == 1}

    def cells(self, sheet: Spreadsheet) -> dict[str, dict[str, str]]:
        places = self.editable(sheet).items()
        return {p.key: {heading: sheet.rows[p.row][at] for heading, at in places} for p in self.book.people}


def read_roster(course: Course, path: Path, column: str | None, encoding: str | None = None) -> Roster:
    with disk.trying_to("read the roster", path), path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    with introduced_by(f"Cannot use the roster {path}."):
        try:
            roster = parse_roster(course, path, content, column, encoding)
        except NotText as error:
            raise NotText(f"{error} Or name its encoding, as in --encoding cp1252.") from None
        if not roster.book.columns and roster.book.new_column_at is None:
            raise InflightError("It has no column of grades. Export it with the assignment, as real numbers.")
        for candidate in [roster.column] if roster.column else roster.book.columns:
            if roster.column or len(roster.book.columns) == 1 or columns.naming(course, candidate):
                _require_maximum(candidate)
    return roster


def parse_roster(
    course: Course, path: Path, content: bytes, column: str | None, encoding: str | None
) -> Roster:
    if content.startswith(_WORKBOOKS):
        raise NotARoster("It is a workbook or a zip. Export the grades as CSV.")
    if len(content) > MOST_BYTES:
        raise NotARoster(f"It is over the limit of {MOST_BYTES >> 20} MiB.")
    for sheet in Spreadsheet.readings(content, encoding):
        if book := recognize(sheet, column):
            if not book.people:
                raise NotARoster("It lists no students.")
            asked = None if column is None else columns.chosen(book, column)
            return Roster(course, path, sheet, book, asked, encoding)
    raise NotARoster(
        "It is not a Canvas gradebook (with the columns Student and ID), a Moodle grading worksheet "
        "(Identifier and Grade) or a Moodle grade export (First name and Last name). "
        "For a worksheet in another language, name its grade column with --column."
    )


def _require_maximum(column: Column) -> None:
    where = f"The maximum of {column.heading!r} is {column.maximum!r}"
    if column.maximum and number(column.maximum) is None:
        raise InflightError(f"{where}, which is not a number.")
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", column.maximum):
        raise InflightError(f"{where}, which can be read in two ways. Write it with two decimals or none.")
