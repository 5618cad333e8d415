"""The feedback pages and the class summary, as self-contained HTML."""

from __future__ import annotations

import base64
import re
import statistics
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup, escape

from inflight.classroom.ledger.out_folder import OutFolder
from inflight.classroom.ledger.records import LabRecord, StudentRecord
from inflight.classroom.model import TRACE, Mark, MarkStatus, Results
from inflight.classroom.reports.file_names import distinct_stems
from inflight.classroom.reports.misconceptions import Misconception, behind
from inflight.classroom.reports.mistakes import STATUSES, in_words
from inflight.classroom.reports.notices import UNREAD, ReportedNotice
from inflight.course.model import Course
from inflight.errors import InflightError
from inflight.trace import files
from inflight.views import browser, notebook
from inflight.views.recording import Recording
from inflight.views.words import count, printable

FORMAT = 2
PROBLEMS, SUMMARY, FEEDBACK = "problems.csv", "summary.html", "feedback"
WRITTEN = "written.html"

_PNG = b"\x89PNG\r\n\x1a\n"
_MOST_MISTAKES = 10
_UNATTEMPTED = (MarkStatus.NOT_STARTED, MarkStatus.MISSING)


class _Rate(NamedTuple):
    exercise: str
    passed: int
    unattempted: int
    total: int
    commonest: str  # a reason, or empty


class _Mistake(NamedTuple):
    reason: str
    misconception: Misconception | None
    answers: int
    exercises: list[tuple[str, int]]
    example: Mark


def feedback_role(student: StudentRecord) -> str:
    return f"feedback {student.number}"


def feedback_names(students: list[StudentRecord]) -> list[str]:
    return [f"{FEEDBACK}/{stem}.html" for stem in distinct_stems([student.label for student in students])]


def feedback(folder: OutFolder, student: StudentRecord) -> bytes:
    ledger = folder.ledger
    own = [notice for notice in ledger.notices if notice.student == student.number]
    unread = {(n.origin, UNREAD[n.kind]) for n in own if n.kind in UNREAD}
    unread |= {("", n.message) for n in own if n.kind == "not-read"}
    lacking = {lab for other in ledger.students for lab in other.labs} - student.labs.keys()
    untouched = [n for n in own if n.kind == "untouched" and (n.lab in lacking or not student.labs)]
    unread |= {(n.origin, "No exercise in it was begun. Was it saved?") for n in untouched}
    devices = sorted({lab.device for lab in student.labs.values() if lab.device})
    values: dict[str, Any] = {"student": student, "unread": sorted(unread), "devices": devices}
    values["other_copies"] = [notice.lab for notice in own if notice.kind == "variant"]
    has_views = any(mark.picture for lab in student.labs.values() for mark in lab.marks)
    return _render(folder, "feedback.html", has_views=has_views, **values)


def summary(folder: OutFolder, results: Results, notices: list[ReportedNotice]) -> bytes:
    ledger = folder.ledger
    by_lab: dict[str, list[LabRecord]] = defaultdict(list)
    for student in ledger.students:
        for name, lab in student.labs.items():
            by_lab[name].append(lab)
    sections = [
        (name, len(work), statistics.mean(lab.score for lab in work), work[0].points, _rates(work))
        for name, work in sorted(by_lab.items())
    ]
    mistakes = _mistakes([mark for _, work in sorted(by_lab.items()) for lab in work for mark in lab.marks])
    students = sorted(ledger.students, key=lambda student: student.label.casefold())
    return _render(
        folder,
        "summary.html",
        results=results,
        grave=[line for line in notices if line.affects_a_mark],
        others=[line for line in notices if not line.affects_a_mark],
        students=[(student, ledger.files[feedback_role(student)].name) for student in students],
        unread={(notice.student, notice.lab) for notice in ledger.notices if notice.kind in UNREAD},
        sections=sections,
        mistakes=mistakes,
        has_views=any(mistake.example.picture for mistake in mistakes),
    )


def written(folder: OutFolder) -> bytes | None:
    """Every answer in words, question by question, if there are any."""
    questions = []
    for lab in folder.course.labs.values():
        for task in lab.written:
            answers = [
                (student, mark)
                for student in folder.ledger.students
                for mark in (student.labs[lab.name].marks if lab.name in student.labs else ())
                if mark.exercise == task.exercise and mark.status is MarkStatus.WRITTEN
            ]
            questions += [(task, answers)] if answers else []
    script = Path(__file__).with_name("written.js").read_text(encoding="utf-8")
    return _render(folder, WRITTEN, questions=questions, own_script=script) if questions else None


def _is_mistake(mark: Mark) -> bool:
    return mark.score < mark.points and not (
        mark.passed or mark.needs_review or mark.status in (*_UNATTEMPTED, MarkStatus.WRITTEN)
    )


def _rates(work: list[LabRecord]) -> list[_Rate]:
    by_exercise = defaultdict(list)
    for mark in (mark for lab in work for mark in lab.marks):
        if mark.is_set or mark.status is not MarkStatus.WRITTEN:
            by_exercise[mark.exercise].append(mark)
    rates = []
    for exercise, marks in by_exercise.items():
        reasons = Counter(sorted(mark.reason or mark.status for mark in marks if _is_mistake(mark)))
        passed = sum(mark.score >= mark.points for mark in marks)
        unattempted = sum(mark.score < mark.points and mark.status in _UNATTEMPTED for mark in marks)
        commonest = reasons.most_common(1)[0][0] if reasons else ""
        rates.append(_Rate(exercise, passed, unattempted, len(marks), commonest))
    return rates


def _mistakes(marks: list[Mark]) -> list[_Mistake]:
    groups = defaultdict(list)
    for mark in filter(_is_mistake, marks):
        groups[behind(mark) or mark.reason or mark.status].append(mark)
    found = []
    for alike in groups.values():
        exercises = Counter(sorted(mark.exercise for mark in alike)).most_common()
        example = max(alike, key=lambda mark: (bool(mark.picture), mark.exercise == exercises[0][0]))
        found.append(
            _Mistake(example.reason or example.status, behind(example), len(alike), exercises, example)
        )
    return sorted(found, key=lambda mistake: (-mistake.answers, mistake.reason))[:_MOST_MISTAKES]


def _render(
    folder: OutFolder, template: str, has_views: bool = False, own_script: str = "", **values: Any
) -> bytes:
    page = (
        _environment(folder.course)
        .get_template(template)
        .render(values, has_views=has_views, own_script=own_script, pictures=folder.pictures)
    )
    return printable(page).encode()


@cache
def _environment(course: Course) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    titles = {task.exercise: task.title for lab in course.labs.values() for task in lab.marked}
    titles |= {lab.name: lab.title for lab in course.labs.values()}
    environment.globals.update(
        page_head=browser.page_head, format=FORMAT, count=count, statuses=STATUSES, unattempted=_UNATTEMPTED
    )
    environment.filters.update(
        heading=lambda name: titles.get(name, name),
        short_name=lambda name: course.labs[name].short_name if name in course.labs else name,
        in_words=in_words,
        points=lambda score: f"{round(score, 2):g}",
        # Only the first hint is shown, as later ones give the answer away.
        first_hint=lambda id: course.exercises[id].hints[0] if id in course.exercises else "",
        timeline=_timeline,
        with_code=_with_code,
    )
    return environment


def _timeline(mark: Mark, folder: Path) -> Markup:
    """The still picture, which comes to life if its trace was kept."""
    try:
        content = (folder / mark.picture).read_bytes() if mark.picture else b""
    except OSError:
        content = b""
    if not content.startswith(_PNG):
        return Markup()
    alt = f"The timeline of the answer to {mark.exercise}"
    still = f'<img alt="{escape(alt)}" src="data:image/png;base64,{base64.b64encode(content).decode()}">'
    try:
        answer = Recording(
            files.load((folder / mark.picture).with_suffix(TRACE)), f"{mark.exercise}: as handed in"
        )
    except InflightError:
        return Markup(still)
    view = browser.holder(answer._drawing(explained=True), f"{alt}.", still)
    return Markup(f'<div class="inflight">{view}{notebook.buttons_for_a_race(answer.trace)}</div>')


def _with_code(text: str) -> Markup:
    """Escaped, with what stands in backticks set as code."""
    lines = str(escape(text.replace("\r\n", "\n").strip()))
    lines = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", lines)
    return Markup(re.sub(r"(?m)^ {4}.*", r'<span class="quote">\g<0></span>', lines))
