"""Copying entries to the scratch folder, under names of our own and within limits on the real bytes."""

from __future__ import annotations

import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from inflight.classroom.intake.entries import Entry
from inflight.errors import FileError, InflightError
from inflight.trace.disk import cause_of
from inflight.views.words import exact_size

NOTEBOOK_BYTES = 32 << 20
ZIP_BYTES = 128 << 20  # the limit for one student's zip
ZIP_ENTRIES = 50_000
STUDENT_BYTES = 512 << 20
STUDENT_FILES = 200  # notebooks, zips and Python files
CLASS_BYTES = 8 << 30
CLASS_ENTRIES = 200_000

_CHUNK = 1 << 18
_DAMAGE = (OSError, EOFError, ValueError, OverflowError, RuntimeError, zipfile.BadZipFile, zlib.error)


class Refused(Exception):
    """One entry cannot be taken. It becomes a notice of this `kind`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class ClassTooLarge(InflightError):
    def __init__(self, excess: str) -> None:
        super().__init__(f"{excess}. Grade in parts.")


class Unpacker:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bytes: Counter[str] = Counter()
        self._files: Counter[str] = Counter()
        self._copies = self._total = 0

    def copy(self, entry: Entry, student: str) -> Path:
        limit, suffix = (ZIP_BYTES, ".zip") if entry.is_zip else (NOTEBOOK_BYTES, ".ipynb")
        too_large = Refused("too-large", f"It is over the limit of {exact_size(limit)}.")
        if entry.size > limit:
            raise too_large
        self._files[student] += 1
        if self._files[student] > STUDENT_FILES:
            raise Refused("too-large", f"This student is over the limit of {STUDENT_FILES} files.")
        self._copies += 1
        target = self._folder / f"{self._copies:06}{suffix}"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            with target.open("xb") as file:
                for chunk in _chunks(entry):
                    if file.tell() + len(chunk) > limit:
                        raise too_large
                    self._charge(student, len(chunk))
                    file.write(chunk)
        except Refused:
            target.unlink()
            raise
        except OSError as error:
            raise FileError("unpack into", self._folder, error.errno, cause_of(error)) from None
        return target

    @contextmanager
    def opened(self, entry: Entry, student: str) -> Iterator[zipfile.ZipFile]:
        copy = self.copy(entry, student)
        try:
            if _directory_records(copy) > ZIP_ENTRIES:
                raise Refused("too-large", f"It is over the limit of {ZIP_ENTRIES:,} entries.")
            with open_zip(copy) as archive:
                yield archive
        finally:
            copy.unlink()

    def _charge(self, student: str, size: int) -> None:
        if self._bytes[student] + size > STUDENT_BYTES:
            raise Refused("too-large", f"This student is over the limit of {exact_size(STUDENT_BYTES)}.")
        self._bytes[student] += size
        self._total += size
        if self._total > CLASS_BYTES:
            raise ClassTooLarge(f"The submissions unpack to over {exact_size(CLASS_BYTES)}")


def open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except _DAMAGE as error:
        raise Refused("unreadable", f"It cannot be read as a zip: {cause_of(error)}.") from None


def _directory_records(path: Path) -> int:
    """Counted first, since zipfile would load them all, however few the zip claims to have."""
    with path.open("rb") as file:
        return sum(chunk.count(b"PK\1\2") for chunk in iter(partial(file.read, _CHUNK), b""))


def _chunks(entry: Entry) -> Iterator[bytes]:
    assert entry.open
    try:
        with entry.open() as source:
            yield from iter(partial(source.read, _CHUNK), b"")
    except _DAMAGE as error:
        raise Refused("unreadable", f"It cannot be read: {cause_of(error)}.") from None
