"""Bringing the output folder up to date with one run's results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from inflight.classroom.ledger.out_folder import OutFolder
from inflight.classroom.ledger.records import FOLDER, GradeLedger, NoticeRecord, load_ledger
from inflight.classroom.ledger.runs import GradingRun, record_results
from inflight.classroom.locking import locked
from inflight.classroom.model import Results
from inflight.classroom.policy import applying
from inflight.classroom.reports import enrolment, grades_csv, notices, pages
from inflight.classroom.reports.adoption import adopt
from inflight.classroom.reports.filled_rosters import FilledRosters, filled_name
from inflight.classroom.reports.pages import FEEDBACK, PROBLEMS, SUMMARY, WRITTEN
from inflight.classroom.reports.written_marks import WrittenMarks
from inflight.classroom.rosters import columns
from inflight.classroom.rosters.filling import Filling
from inflight.classroom.rosters.gradebooks import Person
from inflight.classroom.rosters.roster import Roster
from inflight.classroom.rosters.sheet import as_csv, inert, one_line
from inflight.classroom.scheme import Scheme
from inflight.errors import InflightError, introduced_by
from inflight.views.words import count

_NOTICES_PRINTED = 8


def require_usable(scheme: Scheme, out: Path, roster: Roster | None) -> None:
    """Raises what `write_all` would about the folder or the roster, before any time is spent on grading."""
    ledger = _Reports(scheme, out).ledger
    if roster and not roster.column:
        with introduced_by(f"Cannot use the roster {roster.path}."):
            columns.require_a_place(scheme.course, roster.book, ledger)
    if (out / FEEDBACK).exists() and not (out / FEEDBACK).is_dir():
        raise InflightError(f"{out / FEEDBACK} is a file, where a folder is needed. Rename it.")


def write_all(
    scheme: Scheme, results: Results, out: Path, roster: Roster | None, asked: Sequence[str] = ()
) -> str:
    """`asked` has the labs of --lab. Returns a few lines for the terminal."""
    with locked(out / FOLDER):
        reports = _Reports(scheme, out)  # read anew, for the edits that were made during the grading
        run, rows = reports.add(results, roster, sorted(set(asked)))
        roster = roster and replace(roster, course=reports.folder.course)
        reports.ledger.save(out)
        reports.written.put_away()
        try:
            return reports.write(results, roster, run, rows)
        finally:
            reports.ledger.save(out)
            reports.folder.drop_unused_pictures()


class _Reports:
    def __init__(self, scheme: Scheme, out: Path) -> None:
        stored, self._scheme = load_ledger(out), scheme
        self.ledger = stored or GradeLedger()
        self.folder = OutFolder(scheme.course, out, self.ledger)
        if stored is None:
            adopt(self.folder)
        self._grades, self._filled = grades_csv.GradesFile(self.folder), FilledRosters(self.folder)
        self._grades.take_edits()
        self.written = WrittenMarks(self.folder)
        # Those two speak of the points as they were, and a roster's grades are scaled by the new ones.
        self._of_policy = applying.apply(scheme.course, scheme.policy_of, self.ledger)
        self._filled.take_edits()

    def add(
        self, results: Results, roster: Roster | None, asked: list[str]
    ) -> tuple[GradingRun, dict[int, Person]]:
        ledger, rows = self.ledger, dict[int, Person]()
        students = enrolment.enrol(self.folder.course, ledger, results, roster.index if roster else None)
        run = record_results(self.folder, results, students, asked)
        if roster:
            rows, misses = roster.index.rows_of(ledger.students)
            enrolment.take_names(ledger, roster.index, rows)
            labs = (*run.due, *run.strays)
            kept = [n for n in ledger.notices if not (n.from_roster and n.lab in ("", *labs))]
            ledger.notices = [
                n for n in kept if n.kind not in ("unmatched", "ambiguous") or n.student not in rows
            ]
            for number, (kind, message) in sorted(misses.items()):
                for name, lab in ledger.students[number].labs.items():
                    if name in labs:
                        ledger.notices.append(NoticeRecord(kind, number, lab.origin, message, name, True))
        enrolment.relabel(ledger)
        scheme = self._scheme.after_grading([*run.due, *asked])
        scheme.remember(ledger, self.folder.path)
        self.folder.course = scheme.course
        self._of_policy = applying.apply(scheme.course, scheme.policy_of, ledger)
        return run, rows

    def write(self, results: Results, roster: Roster | None, run: GradingRun, rows: dict[int, Person]) -> str:
        folder, ledger = self.folder, self.ledger
        self._grades.write()
        places = [("Grades", f"{folder.path_of(grades_csv.NAME)}")]
        if roster:
            filling, role = Filling(roster, ledger, run, rows), filled_name(roster)
            self._filled.write(role, filling)
            renewed = {(n.student, n.lab) for n in filling.notices if n.student != ""}
            renewed |= {(student, lab) for student in rows for lab in ledger.students[student].labs}
            ledger.notices = [n for n in ledger.notices if not _is_renewed(n, renewed, filling)]
            ledger.notices += filling.notices
            places.append(("To import", f"{folder.path_of(role)} ({filling.account})"))
        self._filled.refresh_others()
        ledger.save(folder.path)
        for student, name in zip(ledger.students, pages.feedback_names(ledger.students), strict=True):
            folder.write(pages.feedback_role(student), name, pages.feedback(folder, student))
        places += [("Feedback", f"{folder.path / FEEDBACK}")] * bool(ledger.students)
        if page := pages.written(folder):
            folder.write(WRITTEN, WRITTEN, page)
            places.append(("To mark", f"{folder.path_of(WRITTEN)}"))
        lines = notices.in_order(ledger, run, [*self._grades.notices, *self._of_policy, *self._superseded()])
        table = [("kind", "student", "origin", "message"), *(map(inert, line[:4]) for line in lines)]
        for role, content in (PROBLEMS, as_csv(table)), (SUMMARY, pages.summary(folder, results, lines)):
            # A file from before the ledger may have been edited, so back it up before replacing it.
            is_adopted = role in ledger.files and not ledger.files[role].digest
            folder.write(role, role, content, has_edits=is_adopted)
        places.append(("Summary", f"{folder.path_of(SUMMARY)}"))
        said = [_headline(results, len({student for student, _ in run.graded}))]
        said += [f"  {label:<10} {place}" for label, place in places]
        return "\n".join(map(one_line, [*said, *_attention(lines, folder.path_of(PROBLEMS))]))

    def _superseded(self) -> Iterator[NoticeRecord]:
        for student in self.ledger.students:
            file = self.ledger.files[pages.feedback_role(student)]
            for name in file.superseded:
                if name != file.name and (self.folder.path / name).exists():
                    message = f"This page is left as it is, for your edits. The current one is {file.name}."
                    yield NoticeRecord("earlier-page", student.number, name, message)


def _is_renewed(notice: NoticeRecord, students: set[tuple[int | str, str]], filling: Filling) -> bool:
    """Whether this filling has looked again at what an earlier one reported."""
    if not notice.from_roster or not any(notice.lab in labs for labs in filling.plan.values()):
        return False
    return notice.student == "" or (notice.student, notice.lab) in students


def _headline(results: Results, students: int) -> str:
    if not results.graded:
        return "No lab was graded."
    passed = sum(mark.passed for graded in results.graded for mark in graded.marks)
    answers = count(sum(len(graded.marks) for graded in results.graded), "exercise")
    work = f"{count(len(results.graded), 'notebook')} of {count(students, 'student')}"
    return f"Graded {work} on {results.device}: {passed:,} of {answers} passed."


def _attention(lines: list[notices.ReportedNotice], problems: Path) -> Iterator[str]:
    grave = [line for line in lines if line.affects_a_mark]
    yield f"{count(len(grave), 'thing needs', 'things need')} a look:" if grave else "Nothing needs a look."
    for line in grave[:_NOTICES_PRINTED]:
        yield f"  {line.kind}: {line.student or line.origin}: {line.message[:300]}"
    rest = Counter(line.kind for line in lines[min(len(grave), _NOTICES_PRINTED) :])
    if rest:
        yield f"{problems} also has: {', '.join(f'{number:,} {kind}' for kind, number in rest.items())}."
