"""A table of when each student handed in. A file's own date would tell only when it was copied."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from itertools import dropwhile
from pathlib import Path

from inflight.classroom.rosters.gradebooks import is_empty, plain
from inflight.classroom.rosters.sheet import Spreadsheet
from inflight.errors import InflightError, introduced_by
from inflight.trace import disk

_HEADINGS = [
    ("student", "time"),
    ("email address", "last modified (submission)"),
    ("full name", "last modified (submission)"),
]
_MOODLE = "%A, %d %B %Y, %I:%M %p"


def read_times(path: Path) -> dict[str, datetime]:
    content = disk.read(path)
    with introduced_by(f"Cannot use the times in {path}."):
        for sheet in Spreadsheet.readings(content):
            rows = [row for row in sheet.rows if any(row.values)]
            rows = list(dropwhile(lambda row: sum(map(bool, row.values)) < 2, rows))  # a title
            names = [plain(value) for row in rows[:1] for value in row.values]
            for who, when in (
                [names.index(name) for name in pair] for pair in _HEADINGS if set(pair) <= set(names)
            ):
                times: dict[str, datetime] = {}
                for row in (row for row in rows[1:] if row[who] and not is_empty(row[when])):
                    if row[who] in times:
                        raise InflightError(f"Line {row.line} names {row[who]!r} for the second time.")
                    times[row[who]] = _time(row[when], row.line)
                return times
        raise InflightError(
            "It needs the columns `student` and `time`, or must be Moodle's worksheet in English."
        )


def _time(text: str, line: int) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text).astimezone()
    with suppress(ValueError):
        return datetime.strptime(text, _MOODLE).astimezone()
    raise InflightError(f"Line {line} has {text!r}. Write a time as 2027-02-01 17:00.")
