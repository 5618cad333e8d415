"""From what the instructor downloaded to a list of uploads, with a notice for whatever is left out."""

from __future__ import annotations

import errno
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from inflight.classroom.intake import layout, unpacking
from inflight.classroom.intake.entries import Entry, in_folder, in_zip, of_file, readable, stem
from inflight.classroom.intake.lms_names import Identity, Owner, lms_owners, uploaded_name
from inflight.classroom.intake.unpacking import Refused, Unpacker
from inflight.classroom.model import Notice, Student, Upload
from inflight.course.model import LABS, SOLUTIONS, Course
from inflight.errors import FileError, InflightError
from inflight.trace.disk import cause_of

Claim = tuple[Owner | None, Entry]

_ARCHIVE = re.compile(r"\.(7z|rar|tar|t?gz|bz2|xz|zst)\Z", re.IGNORECASE)
# The worker's folder gets a file of this name, so it is none of Windows' devices.
_MODULE = re.compile(r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)\.)(\w{1,60})\.py")
_MODULE_BYTES = 1 << 20
_FILES_NAMED = 10


def collect(course: Course, path: Path, scratch: Path, ignore: Path) -> tuple[list[Upload], list[Notice]]:
    """Copy every notebook under `path`, but none under `ignore`, to `scratch`."""
    try:
        if path.is_dir():
            return _take(course, _of_folder(course, path, scratch, ignore), scratch)
        entry = of_file(path, (path.name,))
        if path.is_file() and entry.is_notebook:
            return _take(course, layout.owners(course, [entry]), scratch)
        if not (path.is_file() and (entry.is_zip or zipfile.is_zipfile(path))):
            raise FileError("grade", path, errno.EINVAL, "it is not a notebook (.ipynb), a folder or a zip")
        with unpacking.open_zip(path) as archive:
            entries, name = layout.unwrapped(course, _listed(in_zip(archive)), stem(path.name))
            return _take(course, _claims(course, entries, name), scratch)
    except Refused as refusal:
        raise InflightError(f"Cannot grade {path}. {refusal} Download it again.") from refusal
    except OSError as error:
        raise FileError("grade", path, error.errno, cause_of(error)) from None


def _of_folder(course: Course, path: Path, scratch: Path, ignore: Path) -> Iterable[Claim]:
    root = path.resolve()
    if root == ignore.resolve():
        raise InflightError(f"The results need a folder of their own, such as --out {path / 'grades'}.")
    entries = _listed(in_folder(root, {ignore.resolve(), scratch.resolve()}))
    return _claims(course, entries, os.path.basename(os.path.abspath(path)))


def _listed(entries: Iterator[Entry]) -> list[Entry]:
    found = list(islice(entries, unpacking.CLASS_ENTRIES + 1))
    if len(found) > unpacking.CLASS_ENTRIES:
        raise unpacking.ClassTooLarge(f"There are over {unpacking.CLASS_ENTRIES:,} files and folders")
    return sorted(found, key=lambda entry: entry.parts)


def _claims(course: Course, entries: list[Entry], name: str) -> Iterable[Claim]:
    if layout.is_workspace(entries):
        return [(lms_owners(course, [name]).get(name, Owner(name)), entry) for entry in entries]
    return layout.owners(course, entries)


def _take(course: Course, claims: Iterable[Claim], folder: Path) -> tuple[list[Upload], list[Notice]]:
    uploads: list[Upload] = []
    notices: list[Notice] = []
    owned: dict[Identity, list[tuple[Owner, Entry]]] = defaultdict(list)
    for owner, entry in claims:
        if owner:
            owned[owner.identity].append((owner, entry))
        else:
            message = entry.problem or "It is not a notebook, and is in no student's folder."
            notices.append(Notice("skipped", "", entry.origin, message))
    unpacker = Unpacker(folder)
    for identity, student in layout.students(files[0][0] for files in owned.values()).items():
        submission = _Submission(course, student, unpacker)
        submission.take(owned[identity])
        uploads += submission.uploads
        notices += submission.notices
    return sorted(uploads, key=lambda upload: (upload.student.key, upload.origin)), sorted(set(notices))


def _folder(origin: str) -> str:
    return origin.rpartition("/")[0]


class _Submission:
    """Everything that one student handed in."""

    def __init__(self, course: Course, student: Student, unpacker: Unpacker) -> None:
        self.uploads: list[Upload] = []
        self.notices: list[Notice] = []
        self._course, self._student, self._unpacker = course, student, unpacker
        self._others: list[str] = []
        self._modules: defaultdict[str, dict[str, Path]] = defaultdict(dict)  # by folder

    def take(self, files: list[tuple[Owner, Entry]]) -> None:
        self._sort_out(files, is_inner=False)
        self.uploads = [
            upload._replace(modules=tuple(self._modules[_folder(upload.origin)].items()))
            for upload in self.uploads
        ]
        more = len(self._others) - _FILES_NAMED
        others = ", ".join(self._others[:_FILES_NAMED]) + f" and {more:,} more" * (more > 0)
        if self.uploads:
            self._question_workspace([entry for _, entry in files])
            if others:
                self._note(
                    "not-read", self._others[0], f"These are no notebooks, and were not read: {others}."
                )
        else:
            message = "There is no notebook to grade." + f" Found: {others}." * bool(others)
            self._note("no-notebook", files[0][1].origin, message)

    def _sort_out(self, files: list[tuple[Owner, Entry]], is_inner: bool) -> None:
        copies = layout.course_copies([entry for _, entry in files])
        # Work comes first, so that no other file takes its share of the student's limits.
        for owner, entry in sorted(files, key=lambda file: not file[1].may_hold_work):
            if entry not in copies:
                try:
                    self._take_entry(owner, entry, is_inner)
                except Refused as refusal:
                    self._note(refusal.kind, entry.origin, str(refusal))
            elif copies[entry] == SOLUTIONS and entry.is_notebook:
                folder = _folder(entry.origin)
                self._note("skipped", folder, "Beside labs/, this is taken for the course's own solutions.")

    def _take_entry(self, owner: Owner, entry: Entry, is_inner: bool) -> None:
        if entry.is_folder:
            return
        if entry.problem:
            raise Refused("unreadable", entry.problem)
        if entry.is_notebook:
            copy = self._unpacker.copy(entry, self._student.key)
            self.uploads.append(Upload(self._student, entry.origin, copy, owner.is_late))
        elif entry.is_zip and not is_inner:
            self._open(owner, entry)
        elif entry.is_zip:
            raise Refused("skipped", "It is a zip within a student's zip, and is not opened.")
        elif _ARCHIVE.search(entry.parts[-1]):
            raise Refused("skipped", "Of archives, only zips are opened.")
        elif owner.is_text:
            raise Refused("skipped", "It is a text or link entry. Read it in the LMS.")
        elif name := self._module_name(owner, entry):
            self._modules[_folder(entry.origin)][name] = self._unpacker.copy(entry, self._student.key)
        else:
            self._others.append(entry.origin)

    def _module_name(self, owner: Owner, entry: Entry) -> str | None:
        """For a Python file that a notebook in its folder could import."""
        found = _MODULE.fullmatch(uploaded_name(entry.parts[-1]) if owner.lms else entry.parts[-1])
        is_beside = found and any(_folder(each.origin) == _folder(entry.origin) for each in self.uploads)
        return found[1] if found and is_beside and entry.size <= _MODULE_BYTES else None

    def _open(self, owner: Owner, entry: Entry) -> None:
        with self._unpacker.opened(entry, self._student.key) as archive:
            inner = sorted(in_zip(archive, f"{entry.origin}/"), key=lambda found: found.parts)
            if not owner.lms and layout.is_download(self._course, [found.parts[0] for found in inner]):
                raise Refused("skipped", "It is a download of a whole class. Grade that zip by itself.")
            self._sort_out([(owner, found) for found in inner], is_inner=True)

    def _question_workspace(self, entries: list[Entry]) -> None:
        """Warn if a folder of several students' work is taken for one learner's because it has labs/."""
        tops = {entry.parts[0] for entry in entries if entry.is_notebook and len(entry.parts) > 1}
        if LABS in tops:
            for top in tops.difference(layout.WORKSPACE_FOLDERS):
                message = "As labs/ is beside it, all is taken for one learner's. For a class, move labs/."
                self._note("layout", readable(top), message)

    def _note(self, kind: str, origin: str, message: str) -> None:
        self.notices.append(Notice(kind, self._student.key, origin, message))
