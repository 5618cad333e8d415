"""What the instructor is told, with whatever can change a mark first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from inflight.classroom.ledger.records import GradeLedger, NoticeRecord
from inflight.classroom.ledger.runs import GradingRun
from inflight.classroom.model import MarkStatus
from inflight.views.words import count

# Files that were left out, and how a student is told.
UNREAD = {
    "unreadable": "It is damaged, or could not be opened.",
    "too-large": "It is over a limit on size.",
    "no-notebook": "There is no notebook in what was handed in.",
    "not-a-lab": "It has none of the labs' exercises.",
    "skipped": "It was not opened.",
}

# The gravest first.
_AFFECT_A_MARK = (
    *("unknown-exercise", "not-entered", "unmatched", "ambiguous", "layout"),
    *("unreadable", "too-large", "no-notebook", "review"),
    *("kept", "replaced", "regraded", "restored", "cell-order", "new-column", "policy", "variant", "to-mark"),
)
_AFFECT_A_MISSING_MARK = ("not-a-lab", "skipped", "untouched", "not-read")


class ReportedNotice(NamedTuple):
    kind: str
    student: str
    origin: str
    message: str
    lab: str
    affects_a_mark: bool


def in_order(ledger: GradeLedger, run: GradingRun, further: list[NoticeRecord]) -> list[ReportedNotice]:
    """This run's notices come first, with any earlier zero that still awaits review."""
    to_mark = list(_unmarked(ledger))
    current = {*run.notices, *further, *to_mark}
    current |= {n for n in ledger.notices if n.from_roster and n.lab in ("", *run.due, *run.strays)}
    lines = set()
    for notice in [*ledger.notices, *further, *to_mark, *_from_marks(ledger)]:
        kind, who, origin, message, lab, _ = notice
        student = ledger.students[who] if isinstance(who, int) else None
        work = student.labs.get(lab) if student else None
        if work and work.awaits_review and kind == "review":
            matters = True
        elif work and work.is_edited and kind in (*UNREAD, "review", "cell-order"):
            matters = False
        elif kind in _AFFECT_A_MISSING_MARK:
            matters = bool(student) and not work and notice in current and lab in (run.due or [lab])
        else:
            matters = kind in _AFFECT_A_MARK and notice in current
        lines.add(ReportedNotice(kind, student.label if student else str(who), origin, message, lab, matters))

    def rank(line: ReportedNotice) -> tuple[object, ...]:
        gravity = _AFFECT_A_MARK.index(line.kind) if line.kind in _AFFECT_A_MARK else len(_AFFECT_A_MARK)
        return not line.affects_a_mark, bool(line.lab) and line.lab not in run.due, gravity, line

    return sorted(lines, key=rank)


def _unmarked(ledger: GradeLedger) -> Iterator[NoticeRecord]:
    waiting = Counter(
        name
        for student in ledger.students
        for name, lab in student.labs.items()
        for mark in lab.marks
        if mark.status is MarkStatus.WRITTEN and not (mark.is_set or lab.is_set)
    )
    for lab, number in waiting.items():
        message = f"{count(number, 'written answer')} of {lab} will count 0 until marked, in written.html."
        yield NoticeRecord("to-mark", "", "written.html", message, lab)


def _from_marks(ledger: GradeLedger) -> Iterator[NoticeRecord]:
    for student in ledger.students:
        for name, lab in student.labs.items():
            if lab.came_late:
                when = f"{count(lab.days_late, 'day')} late" if lab.days_late else "late"
                cost = (
                    f"It loses {lab.penalty:g}%."
                    if lab.penalty and not lab.is_set
                    else "No penalty is applied."
                )
                yield NoticeRecord("late", student.number, lab.origin, f"It came {when}. {cost}", name)
            if alike := [mark.exercise for mark in lab.marks if mark.is_published]:
                message = (
                    f"Alike to the published solution: {', '.join(alike)}. Short right answers often are."
                )
                yield NoticeRecord("as-published", student.number, lab.origin, message, name)
            if lab.is_edited:
                message = (
                    f"{name} counts {round(lab.score, 2):g}, as you set it. The checks gave {lab.earned:g}."
                )
                yield NoticeRecord("edited", student.number, lab.origin, message, name)
