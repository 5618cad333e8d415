"""The user's paths, reading a file, and writing one whole or not at all."""

from __future__ import annotations

import errno
import hashlib
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from inflight.errors import FileError, TraceError

PathLike = str | os.PathLike[str]
T = TypeVar("T")


def as_path(path: PathLike) -> Path:
    try:
        text = os.fspath(path)
    except TypeError:
        text = ""
    if not isinstance(text, str) or not text or "\0" in text:
        raise TraceError(f"Expected a file name, such as 'trace.json', but got {path!r}.")
    return Path(os.path.expanduser(text))


@contextmanager
def trying_to(action: str, path: PathLike) -> Iterator[None]:
    """Turn the system's error into "Cannot ACTION PATH: CAUSE."."""
    try:
        yield
    except OSError as error:
        raise FileError(action, path, error.errno, cause_of(error)) from None


def read(path: Path) -> bytes:
    with trying_to("read", path):
        return path.read_bytes()


def read_text(path: Path) -> str:
    try:
        with trying_to("read", path):
            return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise FileError("read", path, errno.EILSEQ, "it is not text in UTF-8. Save it so") from None


def read_record(path: Path, kind: type[T]) -> T | None:
    """A JSON file of our own. None if it is missing, damaged or in another format."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, ValueError):
        return None


def digest(content: bytes) -> str:
    """By which a file is known again."""
    return hashlib.sha256(content).hexdigest()[:32]


def write(path: PathLike, content: bytes) -> None:
    """Make any missing folders. After a failure, an older file of that name is as it was."""
    target = as_path(path)
    try:
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise cannot_save(target, errno.EISDIR, "it is a folder. Add a file name")
        if target.exists() and not target.is_file():
            target.write_bytes(content)  # a pipe or a device must not be replaced
        else:
            _replace(Path(os.path.realpath(target)), content)
    except (FileExistsError, NotADirectoryError):
        raise cannot_save(target, errno.ENOTDIR, "a part of that path is a file, not a folder") from None
    except (OSError, UnicodeError) as error:
        may_be_open = os.name == "nt" and isinstance(error, PermissionError)
        advice = ". If another program has it open, close it there" * may_be_open
        raise cannot_save(target, getattr(error, "errno", errno.EILSEQ), cause_of(error) + advice) from None


def require_replaceable(path: Path, is_ours: Callable[[bytes], object]) -> None:
    """Raises unless `write` can work and would lose nothing of the user's. Ask before any long work."""
    with trying_to("save to", path):
        if path.is_dir():
            raise cannot_save(path, errno.EISDIR, "it is a folder. Add a file name")
        if path.is_file() and (content := path.read_bytes()) and not is_ours(content):
            cause = "it exists, and is no earlier output of this kind. Name another file"
            raise cannot_save(path, errno.EEXIST, cause)
        if path.exists() and not os.access(path, os.W_OK):
            raise cannot_save(path, errno.EACCES, "permission denied")
        if path.is_file() or not path.exists():  # a pipe or a device is written in place
            folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
            if not folder.is_dir():
                raise cannot_save(path, errno.ENOTDIR, f"{folder} is a file, not a folder")
            tempfile.TemporaryFile(dir=folder).close()


def cannot_save(path: Path, code: int | None, cause: str) -> FileError:
    return FileError("save to", path, code, cause)


def wrong_suffix(path: Path, advice: str) -> FileError:
    return cannot_save(path, errno.EINVAL, advice)


def private_folders(*others: PathLike) -> list[str]:
    """The folders that would tell of this machine and its user, and `others`. The longest come first."""
    places = (os.path.expanduser("~"), tempfile.gettempdir(), sys.prefix, *others)
    folders = {form(str(place)) for place in places for form in (os.path.abspath, os.path.realpath)}
    # Leave out the root: a home of "/" would match every slash.
    return sorted((folder for folder in folders if Path(folder).name), key=len, reverse=True)


def cause_of(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error)).lower()


def _replace(target: Path, content: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # Not tempfile, whose files only their owner can read.
    draft = target.with_name(f".inflight-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
