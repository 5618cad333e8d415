"""One grader at a time in an output folder."""

from __future__ import annotations

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from inflight.trace.disk import cannot_save, cause_of


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """`folder` is one of ours within the output folder, and is made if need be."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # For SQLite's file lock, which is the same on every system and ends with the process.
            lock = stack.enter_context(closing(sqlite3.connect(folder / "lock", timeout=0)))
            lock.execute("BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise cannot_save(
                    folder.parent, errno.EBUSY, "another `inflight grade` is writing there"
                ) from None
            raise cannot_save(folder.parent, getattr(error, "errno", None), cause_of(error)) from None
        yield
