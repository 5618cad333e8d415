"""Which edition of each notebook a learner was given. Their own edits must not look like an older one."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from inflight.course.model import CourseNotebook
from inflight.course.notebooks import Cell
from inflight.course.verdicts import RECORDS
from inflight.errors import InflightError
from inflight.trace import disk

FORMAT = 1
_FILE = f"{RECORDS}/editions.json"


class Editions(msgspec.Struct):
    format: int
    notebooks: dict[str, str] = {}  # by path


def edition_of(cells: Iterable[Cell]) -> str:
    """A hash of the cells' text, so that saving, running or new metadata does not change it."""
    return disk.digest(json.dumps([cell.source for cell in cells]).encode())[:16]


def read(workspace: Path) -> Editions:
    return disk.read_record(workspace / _FILE, Editions) or Editions(FORMAT)


def note_copies(workspace: Path, copied: list[CourseNotebook]) -> None:
    """Record the editions copied. Skips a file in a later format, and ignores a failure to write."""
    given = read(workspace)
    if given.format == FORMAT and (copied or not (workspace / _FILE).exists()):
        given.notebooks |= {notebook.path: edition_of(notebook.cells) for notebook in copied}
        with suppress(InflightError):
            disk.write(workspace / _FILE, msgspec.json.encode(given))
