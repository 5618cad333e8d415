"""The latest verdict on each exercise, kept in the learner's workspace.

Each exercise has a file of its own, replaced whole. So kernels need no lock, and damage costs one verdict.
"""

from __future__ import annotations

import os
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Literal

import msgspec

from inflight.course.model import LABS, LESSONS
from inflight.errors import InflightError
from inflight.trace import disk

RECORDS = ".inflight-progress"  # in a workspace


class LastVerdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_STARTED = "not-started"


class _VerdictFile(msgspec.Struct):
    format: Literal[1]
    verdict: LastVerdict


def workspace_of_kernel() -> Path | None:
    """That of the running notebook, if it has one."""
    from IPython import get_ipython

    with suppress(OSError):
        # A kernel starts beside its notebook, and a cell may have changed directory since.
        folder = Path(getattr(get_ipython(), "starting_dir", None) or Path.cwd())
        # No further up: a class's submissions, or a checkout, may lie somewhere below a workspace.
        workspace = folder.parent if folder.name in (LESSONS, LABS) else folder
        if (workspace / RECORDS).is_dir() and "NBGRADER_EXECUTION" not in os.environ:
            return workspace
    return None


def note(exercise: str, verdict: LastVerdict) -> None:
    """Save a verdict in the running notebook's workspace, if it has one that can be written."""
    with suppress(OSError, InflightError):
        if workspace := workspace_of_kernel():
            write(workspace, exercise, verdict)


def write(workspace: Path, exercise: str, verdict: LastVerdict) -> None:
    disk.write(_file(workspace, exercise), msgspec.json.encode(_VerdictFile(1, verdict)))


def read(workspace: Path, exercise: str) -> LastVerdict | None:
    record = disk.read_record(_file(workspace, exercise), _VerdictFile)
    return record.verdict if record else None


def forget(workspace: Path, exercise: str) -> None:
    with suppress(OSError):
        _file(workspace, exercise).unlink()


def _file(workspace: Path, exercise: str) -> Path:
    return workspace / RECORDS / "verdicts" / f"{exercise}.json"
