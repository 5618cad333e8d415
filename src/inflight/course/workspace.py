"""The learner's own copy of a course."""

from __future__ import annotations

import errno
import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from inflight.course import editions
from inflight.course.model import LABS, LESSONS, Course, CourseNotebook, Lesson
from inflight.course.notebooks import Cell, UnreadableNotebook, read_notebook
from inflight.course.verdicts import RECORDS
from inflight.errors import FileError, InflightError
from inflight.trace import disk

BACKUPS = "backups"
_quote = subprocess.list2cmdline if os.name == "nt" else shlex.join


class NoWorkspace(InflightError):
    """The folder or file that a command was given, or looked for, is in no copy of the course."""


class Workspace(NamedTuple):
    course: Course
    folder: Path

    @property
    def exists(self) -> bool:
        """Whether the folder has our records or notebooks (copying may drop records), and is no checkout."""
        folder = self.folder
        is_checkout = all(os.path.exists(folder / name) for name in ("course.py", "src/inflight"))
        if is_checkout or _is_same(folder, self.course.folder):
            return False
        has_copies = any(os.path.isfile(folder / notebook.path) for notebook in self.course.notebooks)
        return has_copies or os.path.isdir(folder / RECORDS)

    def copy_missing(self) -> list[CourseNotebook]:
        """Returns the notebooks that were copied."""
        if os.path.lexists(self.folder) and not os.path.isdir(self.folder):
            raise FileError("copy the course to", self.folder, errno.ENOTDIR, "it is not a folder")
        missing = [each for each in self.course.notebooks if not os.path.lexists(self.folder / each.path)]
        for notebook in missing:
            disk.write(self.folder / notebook.path, self.course.content_of(notebook))
        self.copy_images()
        if self.exists:
            editions.note_copies(self.folder, missing)
        return missing

    def copy_images(self) -> None:
        """A picture that changes gets a new name, so an older copy of a notebook keeps its own."""
        for path in self.course.images:
            if not os.path.lexists(self.folder / path):
                with suppress(InflightError):  # a workspace may be read-only, and still of use
                    disk.write(self.folder / path, (self.course.folder / path).read_bytes())

    def cells_of(self, notebook: CourseNotebook) -> tuple[Cell, ...] | None:
        """The cells of the learner's copy. None if it is missing or unreadable."""
        try:
            return read_notebook(self.folder / notebook.path).cells
        except UnreadableNotebook:
            return None

    def outdated(self) -> list[CourseNotebook]:
        """The notebooks whose text has changed in the course since they were copied."""
        given, found = editions.read(self.folder).notebooks, []
        for notebook in self.course.notebooks:
            current = editions.edition_of(notebook.cells)
            theirs = self.cells_of(notebook) if given.get(notebook.path, current) != current else None
            if theirs is not None and editions.edition_of(theirs) != current:
                found.append(notebook)
        return found

    def update_notice(self) -> str:
        lines = [f"  {notebook.path}: {self.reset_command(notebook)}" for notebook in self.outdated()]
        heading = "These have a newer version. Each command fetches it, and keeps your copy as a backup."
        return "\n".join([heading, *lines]) if lines else ""

    def reset_command(self, notebook: CourseNotebook) -> str:
        return self.command("reset", notebook.short_name, *["--lesson"] * isinstance(notebook, Lesson))

    def command(self, *arguments: str) -> str:
        """The command line that the learner would type for this workspace."""
        default = _default(self.course)
        is_default = default is not None and _is_same(default.folder, self.folder)
        return f"{_program(self.course)} {_quote([*arguments, *[str(self.folder)] * (not is_default)])}"


def find_workspace(course: Course, folder: Path | None) -> Workspace:
    if folder is None:
        if found := _default(course):
            return found
        start = f"{_program(course)} start"
        raise NoWorkspace(f"Found no copy of the course. Name its folder, or make one with `{start}`.")
    if not (found := Workspace(course, disk.as_path(folder))).exists:
        raise NoWorkspace(f"{folder} is not a folder that `{_program(course)} start` made.")
    return found


def _default(course: Course) -> Workspace | None:
    here = Path.cwd()
    around = here.parent if here.name in (LESSONS, LABS, BACKUPS) else here
    folders = [around] * os.path.isdir(around / RECORDS) + [Path("work"), around, course.folder / "work"]
    return next((found for folder in folders if (found := Workspace(course, folder)).exists), None)


def _program(course: Course) -> str:
    """How to run `inflight` here. An installation made by course.py is not on the PATH."""
    if not _is_same(Path(sys.prefix), course.folder / ".venv"):
        return "inflight"
    is_here = _is_same(Path(), course.folder)
    python = "py" if os.name == "nt" else "python3"
    return _quote([python, "course.py" if is_here else str(course.folder / "course.py")])


def _is_same(one: Path, other: Path) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)
