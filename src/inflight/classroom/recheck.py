"""A learner's saved labs, through the grader."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path

from inflight.classroom import batch
from inflight.classroom.model import Mark, MarkStatus
from inflight.classroom.scheme import Scheme
from inflight.course import verdicts
from inflight.course.model import LABS, Lab
from inflight.course.verdicts import LastVerdict
from inflight.course.workspace import Workspace
from inflight.errors import InflightError

_VERDICTS = {
    MarkStatus.PASSED: LastVerdict.PASSED,
    MarkStatus.NOT_STARTED: LastVerdict.NOT_STARTED,
    MarkStatus.MISSING: LastVerdict.NOT_STARTED,
}


def regrade(workspace: Workspace) -> dict[str, LastVerdict]:
    """The verdicts are recorded too, where that can be done."""
    labs = [lab for lab in workspace.course.labs.values() if workspace.cells_of(lab) is not None]
    recorded = {t.exercise: verdicts.read(workspace.folder, t.exercise) for lab in labs for t in lab.tasks}
    # An untouched lab gets no marks. It needs no record, and its lesson stays the next thing to do.
    found = {exercise: LastVerdict.NOT_STARTED for exercise, verdict in recorded.items() if verdict}
    for mark in _marks(workspace, labs) if labs else ():
        kept = recorded.get(mark.exercise) if mark.needs_review else None
        found[mark.exercise] = kept or _VERDICTS.get(mark.status, LastVerdict.FAILED)
    with suppress(InflightError):
        for exercise, verdict in found.items():
            verdicts.write(workspace.folder, exercise, verdict)
    return found


def _marks(workspace: Workspace, labs: list[Lab]) -> list[Mark]:
    def others(folder: str, names: list[str]) -> list[str]:
        return list(set(names) - {Path(lab.path).name for lab in labs})

    results = batch.grade_one_student(
        Scheme(workspace.course), workspace.folder / LABS, others, batch.GradingOptions()
    )
    for notice in results.notices:
        if notice.kind != "untouched":
            print(f"{Path(notice.origin).name}: {notice.message}", file=sys.stderr)
    return [mark for graded in results.graded for mark in graded.marks]
