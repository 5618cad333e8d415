"""The user's paths, and writing a file whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from inflight.errors import TraceError

PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    try:
        text = os.fspath(path)
    except TypeError:
        text = ""
    if not isinstance(text, str) or not text or "\0" in text:
        raise TraceError(f"Expected a file name, such as 'trace.json', but got {path!r}.")
    return Path(os.path.expanduser(text))


def write(path: PathLike, content: bytes) -> None:
    """Make any missing folders. After a failure, an older file of that name is as it was."""
    target = as_path(path)
    try:
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise TraceError(f"Cannot save to {target}: it is a folder. Add a file name.")
        if target.exists() and not target.is_file():
            target.write_bytes(content)  # a pipe or a device must not be replaced
        else:
            _replace(Path(os.path.realpath(target)), content)
    except (FileExistsError, NotADirectoryError):
        raise TraceError(f"Cannot save to {target}: a part of that path is a file, not a folder.") from None
    except (OSError, UnicodeError) as error:
        may_be_open = os.name == "nt" and isinstance(error, PermissionError)
        advice = " If another program has it open, close it there." * may_be_open
        raise TraceError(f"Cannot save to {target}: {cause_of(error)}.{advice}") from None


def require_replaceable(path: Path, is_ours: Callable[[bytes], object]) -> None:
    """Raises unless `write` can work and would lose nothing of the user's. Ask before any long work."""
    try:
        if path.is_dir():
            raise TraceError(f"Cannot save to {path}: it is a folder. Add a file name.")
        if path.is_file() and (content := path.read_bytes()) and not is_ours(content):
            raise TraceError(
                f"Cannot save to {path}: it exists, and is no earlier output of this kind. Name another file."
            )
        if path.exists() and not os.access(path, os.W_OK):
            raise TraceError(f"Cannot save to {path}: permission denied.")
        if path.is_file() or not path.exists():  # a pipe or a device is written in place
            folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
            if not folder.is_dir():
                raise TraceError(f"Cannot save to {path}: {folder} is a file, not a folder.")
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise TraceError(f"Cannot save to {path}: {cause_of(error)}.") from None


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
