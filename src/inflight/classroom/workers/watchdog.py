"""Watching a submission's processes from outside, where its code cannot interfere."""

from __future__ import annotations

import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

import psutil

from inflight.classroom.model import Limits, MarkStatus
from inflight.classroom.workers.scratch import sizes_in
from inflight.session import process_groups

MOST_PRINTED = 16 << 20  # bytes, by one check or one statement
MOST_WRITTEN = 256 << 20  # bytes in the scratch folder
MOST_FILES, MOST_PROCESSES = 10_000, 64
_LOOK_EVERY_SECONDS = 0.1
CRASH = MarkStatus.CRASHED, "Python exited or crashed while it ran."


def timeout(limits: Limits) -> tuple[MarkStatus, str]:
    return MarkStatus.TIMEOUT, f"It was stopped after {limits.seconds} s. Does a loop never end?"


class Watchdog:
    """Kills a worker's processes when they exceed a limit, which also ends any wait on their pipes."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        folder: Path,
        log: IO[bytes],
        limits: Limits,
        stop: threading.Event,
    ) -> None:
        self.breach: tuple[MarkStatus, str] | None = None
        self._process, self._folder, self._log, self._limits = process, folder, log, limits
        self._root = psutil.Process(process.pid)
        self._family = {self._root}  # all that were ever seen: without a sandbox, an orphan leaves the tree
        self._deadline = float("inf")
        self._stop, self._closed = stop, threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    @contextmanager
    def waiting(self, seconds: float) -> Iterator[None]:
        """Time runs only in this block, as the grader's own work is not the student's."""
        self._deadline = time.monotonic() + seconds
        try:
            yield
        finally:
            self._deadline = float("inf")

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _watch(self) -> None:
        try:
            while not (self._closed.wait(_LOOK_EVERY_SECONDS) or self._stop.is_set()):
                self.breach = self._look()
                if self.breach:
                    break
        finally:
            self._kill()

    def _look(self) -> tuple[MarkStatus, str] | None:
        self._find_family()
        counted = [*self._family, *[psutil.Process()] * self._limits.counts_grader]
        if sum(map(_own_bytes, counted)) > self._limits.memory_mib << 20:
            return MarkStatus.MEMORY, f"It took over {self._limits.memory_mib:,} MiB of memory."
        if len(self._family) > MOST_PROCESSES:
            return MarkStatus.MEMORY, f"It started over {MOST_PROCESSES} processes."
        if os.fstat(self._log.fileno()).st_size > MOST_PRINTED:
            return MarkStatus.OUTPUT, f"It printed over {MOST_PRINTED >> 20} MiB."
        sizes = list(islice(sizes_in(self._folder), MOST_FILES + 1))
        if len(sizes) > MOST_FILES or sum(sizes) > MOST_WRITTEN:
            return MarkStatus.OUTPUT, f"It wrote over {MOST_WRITTEN >> 20} MiB, or over {MOST_FILES:,} files."
        if self._process.poll() is not None:
            return CRASH
        if time.monotonic() > self._deadline:
            return timeout(self._limits)
        return None

    def _find_family(self) -> None:
        with suppress(psutil.Error):
            self._family.update(self._root.children(recursive=True))
        self._family = set(filter(_is_alive, self._family))

    def _kill(self) -> None:
        self._find_family()
        # The whole group, since without a sandbox an orphan can leave the tree between two polls.
        process_groups.kill(self._process)
        for process in self._family:
            with suppress(psutil.Error):
                process.kill()
        self._process.wait()
        until = time.monotonic() + 5
        while any(map(_is_alive, self._family)) and time.monotonic() < until:  # they may still be writing
            time.sleep(0.01)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _own_bytes(process: psutil.Process) -> int:
    """Resident memory, less the shared libraries' code."""
    try:
        memory = process.memory_info()
    except psutil.Error:
        return 0
    return int(memory.rss - getattr(memory, "shared", 0))
