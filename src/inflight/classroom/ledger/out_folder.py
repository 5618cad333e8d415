"""Writing into the output folder without losing a file, or an edit, of the instructor's."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path, PurePosixPath

from inflight.classroom.ledger.records import FOLDER, FileRecord, GradeLedger
from inflight.classroom.model import TRACE
from inflight.course.model import Course
from inflight.trace import disk

BACKUPS = "backups"


class OutFolder:
    """Files are known by their role, such as one student's feedback, since a name may be taken or change."""

    def __init__(self, course: Course, path: Path, ledger: GradeLedger) -> None:
        self.course, self.path, self.ledger = course, path, ledger
        self.pictures, self._files = path / FOLDER, ledger.files

    def path_of(self, role: str) -> Path:
        return self.path / self._files[role].name

    def read(self, role: str) -> bytes | None:
        is_there = role in self._files and self.path_of(role).is_file()
        return disk.read(self.path_of(role)) if is_there else None

    def write(self, role: str, name: str, content: bytes, has_edits: bool = False) -> None:
        """Write beside a file that the instructor edited, or over it if `content` `has_edits` merged."""
        old, current = self._files.get(role, FileRecord("")), self.read(role)
        is_edited = current not in (None, content) and disk.digest(current or b"") != old.digest
        if is_edited and has_edits:
            self.back_up(self.path_of(role))
        elif is_edited and disk.digest(content) == old.digest:
            return  # the content has not changed since we last wrote it
        stays = is_edited and not has_edits
        replaceable = old.name if current is not None and not stays else None
        name = self._free_name(name, replaceable)
        if (name, content) != (replaceable, current):
            disk.write(self.path / name, content)
        self._files[role] = FileRecord(name, disk.digest(content), old.superseded + [old.name] * stays)
        if replaceable and replaceable != name:
            (self.path / replaceable).unlink()

    def disown(self, role: str) -> None:
        """For a file that the instructor has replaced with one of their own."""
        self._files.pop(role, None)

    def back_up(self, path: Path) -> None:
        """Unless the backups have this version already."""
        content = disk.read(path)
        for name in _numbered(f"{BACKUPS}/{path.name}", 1):
            if not os.path.lexists(backup := self.path / name):
                return disk.write(backup, content)
            if backup.is_file() and backup.read_bytes() == content:
                return

    def keep_picture(self, content: bytes, trace: bytes = b"") -> str:
        """Both give the name, since two students' pictures can be alike although their code is not."""
        if not (path := self.pictures / f"{disk.digest(content + trace)}.png").exists():
            if trace:
                disk.write(path.with_suffix(TRACE), trace)
            disk.write(path, content)
        return path.name

    def drop_unused_pictures(self) -> None:
        work = (lab for student in self.ledger.students for lab in student.labs.values())
        used = {mark.picture for lab in work for mark in lab.marks}
        for path in self.pictures.glob("*.png"):
            if path.name not in used:
                path.with_suffix(TRACE).unlink(missing_ok=True)
                path.unlink()

    def _free_name(self, wanted: str, replaceable: str | None) -> str:
        names, name = _numbered(wanted, 2), wanted
        # On some disks, two names that differ in case are one file.
        while not (replaceable and name.casefold() == replaceable.casefold()):
            if not os.path.lexists(self.path / name):
                return name
            name = next(names)
        return replaceable


def _numbered(name: str, first: int) -> Iterator[str]:
    path = PurePosixPath(name)
    return (str(path.with_name(f"{path.stem}.{number}{path.suffix}")) for number in count(first))
