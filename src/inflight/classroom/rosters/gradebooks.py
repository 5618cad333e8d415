"""Where the students and the grades are in each LMS's export."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from inflight.classroom.intake.lms_names import CANVAS, MOODLE
from inflight.classroom.rosters.sheet import Row, Spreadsheet
from inflight.errors import InflightError

_HEADER_WITHIN = 20  # rows
_CANVAS_HANDLES = ("sis user id", "sis login id", "integration id")
_CANVAS_TOTAL = re.compile(r"(current|final) (score|points|grade)|override (score|grade|status)", re.I)
_CANVAS_ID = re.compile(r"\s*[(\uff08](\d+)[)\uff09]\Z")
_PARTICIPANT = re.compile(r"(\D+?)\s*(\d+)")
_EMAIL = re.compile(r"[^\s@]+@[^\s@]+")
_NUMBER = re.compile(
    r"(?=[.,]?\d)(?P<whole>\d*|\d{1,3}(?:[., ']\d{3})+?)(?:(?P<mark>[.,])(?P<part>\d*))?"
    r"(?P<power>[eE][-+]\d\d)?"
)
_YES = re.compile(
    "yes|ja|oui|sí|sì|si|sim|tak|ano|áno|da|jah|jā|taip|igen|kyllä|evet|ya|bai|có|"
    "да|так|ναι|כן|نعم|بله|是|はい|예|ใช่|हाँ"  # noqa: RUF001
)
_NO = re.compile(
    "no|nein|nee|nej|nei|non|não|nie|ne|nē|nu|nem|ei|tidak|ez|không|"
    "hayır|нет|не|ні|όχι|לא|لا|خیر|否|いいえ|아니오|아니요|ไม่|नहीं"  # noqa: RUF001
)


class Person(NamedTuple):
    row: int
    name: str
    id: str
    handles: tuple[str, ...]  # logins, email addresses and other ids
    is_locked: bool = False

    @property
    def key(self) -> str:
        """Identifies the person in later exports too."""
        return self.id or " ".join((self.name, *self.handles))


class Column(NamedTuple):
    at: int
    heading: str
    maximum: str = ""  # as written

    @property
    def title(self) -> str:
        return _CANVAS_ID.sub("", self.heading)


class Gradebook(NamedTuple):
    lms: str | None  # whose ids the people have
    header: int
    people: list[Person]
    columns: list[Column]
    points_row: int | None = None
    new_column_at: int | None = None  # where the LMS takes an unknown heading for a new assignment

    @property
    def is_worksheet(self) -> bool:
        return self.lms == MOODLE


def recognize(sheet: Spreadsheet, column: str | None) -> Gradebook | None:
    filled = [at for at, row in enumerate(sheet.rows) if any(row.values)]
    for position, header in enumerate(filled[:_HEADER_WITHIN]):
        names = [plain(value) for value in sheet.rows[header].values]
        body = {at: sheet.rows[at] for at in filled[position + 1 :]}
        if book := (
            _canvas(sheet, header, names, body)
            or _moodle_export(sheet, header, names, body)
            or _worksheet(sheet, header, names, body, column)
        ):
            return book
    return None


def plain(heading: str) -> str:
    return " ".join(heading.replace("_", " ").casefold().split())


def number(text: str) -> Decimal | None:
    """Parse a non-negative number with either decimal mark."""
    if not (found := _NUMBER.fullmatch(unicodedata.normalize("NFKC", text))):
        return None
    whole = re.sub(r"\D", "", found["whole"])
    return Decimal(f"{whole}.{found['part'] or 0}{found['power'] or ''}")


def is_empty(text: str) -> bool:
    return text in ("", "-")


def is_same(one: str, other: str) -> bool:
    """Whether two cells are equal as text or as numbers, which a spreadsheet may reformat."""
    return one == other or (number(one) is not None and number(one) == number(other))


def decimal_mark(texts: Iterable[str]) -> str | None:
    numbers = (_NUMBER.fullmatch(unicodedata.normalize("NFKC", text)) for text in texts)
    return next((found["mark"] for found in numbers if found and found["mark"]), None)


def _find(names: list[str], *wanted: str) -> list[int]:
    return [names.index(name) for name in wanted if name in names]


def _canvas(sheet: Spreadsheet, header: int, names: list[str], body: dict[int, Row]) -> Gradebook | None:
    if "id" not in names:
        return None
    id = names.index("id")
    # A translated export still starts with the name and the ID.
    who = _find(names, "student") or _find(names, "lastname", "firstname") or [0] * (id == 1)
    if not who:
        return None
    handles = _find(names, *_CANVAS_HANDLES) or [at for at, name in enumerate(names[:5]) if "sis" in name]
    start = max(id, *who, *handles, *_find(names, "root account", "section")) + 1
    points_row = None
    people: list[Person] = []
    for at, row in body.items():
        name = ", ".join(filter(None, (row[column] for column in who)))
        known_by = tuple(row[column] for column in handles if row[column])
        leads = not (people or row[id] or known_by or points_row)
        if plain(name) == "points possible" or (leads and any(map(number, row.values[start:]))):
            points_row = at
        elif row[id] or known_by or name:
            # pandas saves a column with gaps as floats.
            people.append(Person(at, name, row[id].removesuffix(".0"), known_by))
    headings = sheet.rows[header]
    columns = [
        Column(at, headings[at], sheet.rows[points_row][at] if points_row else "")
        for at in range(len(names))
        if at >= start or _CANVAS_ID.search(headings[at])
    ]
    exported = any(_CANVAS_ID.search(column.heading) for column in columns) or "section" not in names
    columns = [column for column in columns if _is_assignment(column, exported)]
    end = columns[-1].at + 1 if columns else start
    return Gradebook(CANVAS, header, people, columns, points_row, end if "section" in names else len(names))


def _is_assignment(column: Column, others_have_ids: bool) -> bool:
    if _CANVAS_ID.search(column.heading):
        return True
    if not column.heading or _CANVAS_TOTAL.search(column.heading) or plain(column.heading) == "notes":
        return False
    return number(column.maximum) is not None or not (others_have_ids or column.maximum)


def _worksheet(
    sheet: Spreadsheet, header: int, names: list[str], body: dict[int, Row], column: str | None
) -> Gradebook | None:
    id = names.index("identifier") if "identifier" in names else 0
    rows = {at: row for at, row in body.items() if _PARTICIPANT.fullmatch(row[id])}
    if "identifier" in names and "grade" in names:
        grade = names.index("grade")
        if "scale" in names:
            raise InflightError("Its assignment is graded on a scale. Set the grade's type to Point.")
        maximum = names.index("maximum grade") if "maximum grade" in names else None
    elif header + 1 <= min(rows, default=-1) == min(body, default=0) and sum(map(bool, names)) >= 5:
        # Translated: the maximum is the last column with one number all the way down, and follows the grade.
        alike = [at for at in range(2, len(names)) if len({number(row[at]) for row in rows.values()}) == 1]
        maximum = max((at for at in alike if number(rows[min(rows)][at])), default=None)
        if maximum is not None:
            grade = maximum - 1
        elif column and plain(column) in names:
            grade = names.index(plain(column))
        else:
            return None
    else:
        return None
    name, *_ = [*_find(names, "full name"), id + 1]
    locked = _locked(names, rows, grade)
    people = []
    for at, row in rows.items():
        found = _PARTICIPANT.fullmatch(row[id])
        assert found
        emails = tuple(value for value in row.values if _EMAIL.fullmatch(value))
        # With blind marking there are no names, and the second column is the status.
        is_blind = "full name" not in names and (names[name] == "status" or grade <= id + 2)
        people.append(
            Person(at, row[id] if is_blind else row[name], found[2], (row[id], *emails), at in locked)
        )
    most = next((row[maximum] for row in rows.values() if row[maximum]), "") if maximum is not None else ""
    return Gradebook(MOODLE, header, people, [Column(grade, sheet.rows[header][grade], most)])


def _locked(names: list[str], rows: dict[int, Row], grade: int) -> set[int]:
    """The rows whose grade may not be changed. That column follows the maximum, or the workflow's state."""
    places = _find(names, "grade can be changed") or [grade + 2, grade + 3] * ("grade" not in names)
    columns = [{at: plain(row[place]) for at, row in rows.items()} for place in places]
    for words in columns:
        if any(_YES.fullmatch(word) or _NO.fullmatch(word) for word in words.values()):
            return {at for at, word in words.items() if word and not _YES.fullmatch(word)}
    answers = [words for words in columns if all(re.fullmatch(r"[^\d-]+", word) for word in words.values())]
    if not (answers and rows):
        return set()
    # Words that we do not know: only an empty cell in a row like most others is safe to fill.
    usual = Counter(answers[-1].values()).most_common(1)[0][0]
    return {at for at, word in answers[-1].items() if word != usual or not is_empty(rows[at][grade])}


def _moodle_export(
    sheet: Spreadsheet, header: int, names: list[str], body: dict[int, Row]
) -> Gradebook | None:
    who = _find(names, "first name", "last name", "surname")
    if len(who) != 2:
        return None
    handles = _find(names, "email address", "id number", "username")
    people = [
        Person(at, f"{row[who[0]]} {row[who[1]]}", "", tuple(row[each] for each in handles if row[each]))
        for at, row in body.items()
    ]
    columns = [
        Column(at, sheet.rows[header][at])
        for at, name in enumerate(names)
        if name.endswith("(real)") and not name.endswith("total (real)")
    ]
    return Gradebook(None, header, people, columns)
