"""The marks that the page of written answers saves, taken into the ledger."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from inflight.classroom.ledger.out_folder import OutFolder
from inflight.errors import InflightError
from inflight.trace import disk


class _Entry(msgspec.Struct):
    student: str
    exercise: str
    score: Annotated[float, msgspec.Meta(ge=0)] | None
    comment: str


class _Saved(msgspec.Struct):
    format: Literal[1]
    marks: list[_Entry]


class WrittenMarks:
    def __init__(self, folder: OutFolder) -> None:
        # A browser numbers its downloads, and each marker may bring a file.
        self._folder = folder
        self._files = sorted(folder.path.glob("written-marks*.json"), key=lambda path: path.stat().st_mtime)
        for path in self._files:
            try:
                self._take(msgspec.json.decode(disk.read_text(path), type=_Saved).marks)
            except ValueError as error:
                raise InflightError(f"Cannot take the marks in {path}: {error}.") from None

    def put_away(self) -> None:
        """Once the ledger has them. They would otherwise undo a later edit."""
        for path in self._files:
            self._folder.back_up(path)
            path.unlink()

    def _take(self, entries: list[_Entry]) -> None:
        students = self._folder.ledger.students
        by_label = {label: each for each in students for label in each.labels}
        by_label |= {each.label: each for each in students}  # a current label beats another's earlier one
        for entry in entries:
            labs = by_label[entry.student].labs.values() if entry.student in by_label else ()
            mark = next((mark for lab in labs for mark in lab.marks if mark.exercise == entry.exercise), None)
            if mark is None:
                raise ValueError(f"this folder has no answer of {entry.student!r} to {entry.exercise}")
            mark.edit, mark.comment = entry.score, entry.comment
