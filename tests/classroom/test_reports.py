"""What grading leaves in the output folder."""

import csv
import html
import re
from pathlib import Path

from support import records
from support.records import CANVAS, Course
from support.submissions import COURSE

from inflight.classroom.model import Graded, Mark, MarkStatus, Notice, Results, Student, Upload
from inflight.classroom.reports.misconceptions import BY_SIGN, behind
from inflight.classroom.reports.update import write_all
from inflight.classroom.rosters.roster import read_roster
from inflight.classroom.scheme import Scheme
from inflight.course.exercises import EXERCISES

TASKS = COURSE.labs["03_streams"].tasks
ROSTER = Path(__file__).parent / "rosters" / "canvas.csv"


def graded(name, message="It races.", picture="", is_late=False):
    verdicts = [
        (MarkStatus.PASSED, "passed", ""),
        (MarkStatus.FAILED, "race", message, picture),
        (MarkStatus.NOT_STARTED, "not-started", ""),
        (MarkStatus.TIMEOUT, "timeout", ""),
    ]
    marks = tuple(Mark(task.exercise, *verdict) for task, verdict in zip(TASKS, verdicts, strict=True))
    return Graded(Upload(Student(name, name), f"{name}/lab.ipynb", Path(), is_late), "03_streams", marks)


def results(*work, notices=()):
    return Results(list(work), list(notices), "the simulator", "It ran in a sandbox.")


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def words(path):
    return html.unescape(re.sub(r"<[^>]+>", "", path.read_text(encoding="utf-8")))


def test_the_tables(tmp_path):
    notice = Notice("skipped", "", "a.pdf", "Not a notebook.")
    said = write_all(
        Scheme(COURSE), results(graded("Thrée, Student", is_late=True), notices=[notice]), tmp_path, None
    )
    assert rows(tmp_path / "grades.csv")[:3] == [
        ["student", "lab", "exercise", "score", "max_score", "status"],
        ["Thrée, Student", "03_streams", TASKS[0].exercise, "1", "1", "passed"],
        ["Thrée, Student", "03_streams", TASKS[1].exercise, "0", "1", "failed"],
    ]
    assert [row[0] for row in rows(tmp_path / "problems.csv")] == ["kind", "late", "skipped"]
    assert re.findall(r"\d+", said.splitlines()[0]) == ["1", "1", "1", "4"] and "1 late, 1 skipped" in said


def test_feedback_has_the_first_hint_and_nobody_else(tmp_path):
    (picture := tmp_path / "p.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    picture.with_suffix(".trace").write_text("damaged, which leaves the still picture")
    write_all(
        Scheme(COURSE),
        results(graded("Student One", picture=str(picture)), graded("Student Two", "Theirs.")),
        tmp_path,
        None,
    )
    page = tmp_path / "feedback" / "Student_One.html"
    text = words(page)
    assert all(task.title in text for task in TASKS) and "It races." in text
    shown = [[hint.replace("`", "") in text for hint in EXERCISES[task.exercise].hints] for task in TASKS]
    assert [hints[0] for hints in shown] == [False, True, True, False]
    assert not any(any(hints[1:]) for hints in shown)
    assert "Student Two" not in text and "Theirs." not in text
    assert re.findall(r'(?:src|href)="([^,]*)', page.read_text(encoding="utf-8")) == ["data:image/png;base64"]


def test_the_summary(tmp_path):
    notice = Notice("skipped", "", "a.pdf", "Not a notebook.")
    write_all(
        Scheme(COURSE),
        results(graded("Student One"), graded("Student Two"), notices=[notice]),
        tmp_path,
        None,
    )
    text = words(tmp_path / "summary.html")
    for expected in ("100%2 of 2", "0%0 of 2", "A race", "2 answers", "It races.", "a.pdf", "in a sandbox"):
        assert expected in text
    assert "not started" not in text


def test_a_students_text_stays_text(tmp_path):
    name, message = "=1+1;@x <b id=x>\x1b[2J", "`<script>` \ud800"
    said = write_all(
        Scheme(COURSE),
        results(graded(name, message), notices=[Notice("x", name, "\t-1", message)]),
        tmp_path,
        None,
    )
    assert rows(tmp_path / "grades.csv")[1][0] == "'=1+1;'@x <b id=x>\ufffd[2J"
    assert rows(tmp_path / "problems.csv")[1][2] == "' -1"
    pages = [page.read_text(encoding="utf-8") for page in tmp_path.rglob("*.html")]
    assert len(pages) == 2 and "\x1b" not in said
    for page in pages:
        assert "<b id" not in page and "<code>&lt;script&gt;</code>" in page


def test_every_student_has_a_page_of_their_own_on_any_disk(tmp_path):
    names = ["a b", "A/B", "../a_b", "..", "?", "NUL", "学" * 200, "学" * 201]
    write_all(Scheme(COURSE), results(*map(graded, names)), tmp_path, None)
    files = {path.name.casefold() for path in (tmp_path / "feedback").iterdir()}
    assert len(files) == len(names) and "nul.html" not in files


def test_the_rosters_names_namesakes_and_a_damaged_notebook(tmp_path):
    course = Course(tmp_path)
    roster = CANVAS.replace("Two, Student", "One, Student").replace("Four, Student", "O'Brien, Mary-Kate")
    notices = [
        Notice("unreadable", "obrienmary-kate", "obrienmary-kate_104_9004_lab.ipynb", "It is cut short."),
        Notice("duplicate", "onestudent101", "copy.ipynb", "Another counts."),
        Notice("not-read", "onestudent101", "mine.py", "Not mine.py."),
    ]
    said = course.grade(records.graded("onestudent", 3, "canvas", "101"), roster=roster, notices=notices)
    assert course.scores() == {("One, Student (101)", "03"): 3}
    assert course.rows("problems.csv")[1][:2] == ["unreadable", "O'Brien, Mary-Kate"]
    assert re.findall(r"(?m)^  ([a-z-]+): ", said) == ["unreadable"]
    assert "104_9004_lab.ipynb" in words(course.out / "feedback/O_Brien_Mary-Kate.html")
    assert "mine.py" in words(course.out / "feedback/One_Student_101.html")
    summary = words(course.out / "summary.html")
    assert summary.index(notices[0].message) < summary.index("Commonest") < summary.index("Another counts")
    assert re.search(r"O'Brien, Mary-Kate\s+not read", summary)


def test_an_untouched_copy_matters_only_for_the_lab_that_was_due(tmp_path):
    course = Course(tmp_path)
    copies = [("one", "05_events"), ("two", "03_streams"), ("two", "05_events")]
    notices = [
        Notice("untouched", who, f"{who}/{lab[:2]}.ipynb", "It is not begun.", lab) for who, lab in copies
    ]
    said = course.grade(records.graded("one", 4), roster=CANVAS, notices=notices)
    assert re.findall(r"(?m)^  ([a-z-]+): (\w+)", said) == [("untouched", "Two")]
    assert course.filled.read_text("utf-8") == CANVAS.replace("4.50,,", "4.50,10,")
    assert "two/03.ipynb" in words(course.out / "feedback/Two_Student.html")
    assert "one/05.ipynb" not in words(course.out / "feedback/One_Student.html")


def test_nothing_graded(tmp_path):
    assert write_all(Scheme(COURSE), results(), tmp_path, read_roster(COURSE, ROSTER, None)).startswith(
        "No lab was graded."
    )
    assert len(rows(tmp_path / "grades.csv")) == 1
    assert (tmp_path / "canvas-filled.csv").read_bytes() == ROSTER.read_bytes()


def test_every_misconception_leads_to_a_section_that_exists():
    for _, lesson, section in BY_SIGN.values():
        lines = [line for cell in COURSE.lesson(lesson).cells for line in cell.source.splitlines()]
        assert f"## {section}" in lines


def test_one_reason_shows_different_beliefs_in_different_labs():
    exercises = ["02.read_safely", "04.refill", "06.diamond", "homework.races"]
    assert [behind(Mark(id, MarkStatus.FAILED, "race")).lesson for id in exercises] == [
        "02",
        "04",
        "06",
        "06",
    ]
    assert behind(Mark("06.diamond", MarkStatus.FAILED, "values")) is None
