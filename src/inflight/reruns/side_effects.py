"""Stopping code that runs again before it changes anything outside this process."""

from __future__ import annotations

import builtins
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from inflight.interpreter import patches

_FILE_CALLS = ("remove", "rename", "mkdir", "rmdir", "truncate", "chmod", "chown", "link", "symlink", "utime")
# What to tell the learner, for each of Python's audit events that stops a rerun.
_SIDE_EFFECTS = {
    **{f"os.{call}": "changes files" for call in _FILE_CALLS},
    **dict.fromkeys(
        ("os.system", "os.exec", "os.fork", "os.posix_spawn", "subprocess.Popen"), "starts a process"
    ),
    **dict.fromkeys(("socket.connect", "socket.bind", "socket.sendto"), "uses the network"),
    **dict.fromkeys(("os.putenv", "os.unsetenv", "os.chdir"), "changes the process's settings"),
    "os.kill": "signals a process",
    "sqlite3.connect": "opens a database",
    "open": "writes a file",
    "builtins.input": "asks for input",
}


class Unsafe(BaseException):
    """Why the code cannot be run again. It is a BaseException, so that `except Exception` lets it pass."""


@dataclass
class _Watch:
    older_threads: set[int | None]  # these are not the code's, and are left alone
    stopped: list[Unsafe] = field(default_factory=list)


_watches: list[_Watch] = []


@contextmanager
def contained() -> Iterator[None]:
    _listen()
    watch = _Watch({thread.ident for thread in threading.enumerate()} - {threading.get_ident()})
    caches, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    _watches.append(watch)
    try:
        # Jupyter's `input` raises no audit event.
        with patches.wrap(builtins, "input", lambda *_: _audit("builtins.input", ())):
            yield
    finally:
        _watches.clear()
        sys.dont_write_bytecode = caches
        if watch.stopped:  # perhaps in another thread
            raise watch.stopped[0]


@cache
def _listen() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watches or event not in _SIDE_EFFECTS or threading.get_ident() in _watches[0].older_threads:
        return
    if event != "open" or (arguments[2] & (os.O_WRONLY | os.O_RDWR) and arguments[0] != os.devnull):
        _watches[0].stopped.append(Unsafe(f"It {_SIDE_EFFECTS[event]}."))
        raise _watches[0].stopped[-1]
