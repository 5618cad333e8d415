"""Grading week after week into one folder loses no mark, no edit and no file."""

import json
import zipfile

import pytest
from support.processes import ROOT
from support.records import CANVAS, MOODLE, Course, graded

from inflight.classroom.model import Notice
from inflight.errors import InflightError
from inflight.trace import disk

LAB_4 = "04_copies_and_pipelines"
ONE, TWO = "One, Student", "Two, Student"
LEDGER = ".inflight-ledger/ledger.json"
FAILED = "03.urgent_first,0,1,failed"


def week(lab, *scores):
    people = [("onestudent", "101"), ("twostudent", "102"), ("fourstudent", "104")]
    return [graded(name, score, "canvas", id, lab) for (name, id), score in zip(people, scores, strict=False)]


FIRST, SECOND = week("03_streams", 3, 2), week(LAB_4, 1, 4)
BOTH = {(ONE, "03"): 3, (TWO, "03"): 2, (ONE, "04"): 1, (TWO, "04"): 4}


@pytest.fixture
def course(tmp_path):
    course = Course(tmp_path)
    course.grade(*FIRST, roster=CANVAS)
    return course


def test_every_week_is_kept_and_a_regrade_changes_only_its_own(course):
    damaged = Notice("unreadable", "fourstudent", "fourstudent_104_7_lab.ipynb", "")
    course.grade(*FIRST, roster=CANVAS, notices=[damaged])
    course.grade(*SECOND, roster=CANVAS)
    assert course.scores() == BOTH and course.notices() == [("unreadable", "Four, Student")]
    assert (course.column("Lab 03"), course.column("Lab 04")) == (
        ["7.5", "5", "EX", "2.00"],
        ["5", "20", "", ""],
    )
    page = (course.out / "feedback/One_Student.html").read_text("utf-8")
    assert "About 03.urgent_first." in page and "About 04." in page

    before = course.files()
    course.grade(*SECOND, roster=CANVAS)
    assert course.files() == before and not (course.out / "backups").exists()

    course.grade(*week("03_streams", 1, 2, 4)[::2])
    assert course.scores() == BOTH | {(ONE, "03"): 1, ("Four, Student", "03"): 4}
    assert course.notices() == [("regraded", ONE)] and course.column("Lab 03")[0] == "2.5"


def test_an_old_copy_in_one_students_folder_lowers_no_mark(course):
    course.grade(*SECOND, *week("03_streams", 1), *week("05_events", 1), roster=CANVAS)
    assert course.scores() == BOTH | {(ONE, "05"): 1}
    assert course.rows("roster-filled.csv")[0] == CANVAS.splitlines()[0].split(",")
    assert course.column("Lab 03")[0] == "7.5"


def test_old_copies_from_the_whole_class_lower_a_mark_only_if_that_lab_is_asked_for(course):
    for _ in range(2):
        course.grade(*SECOND, *week("03_streams", 1, 4), roster=CANVAS)
        assert course.scores() == BOTH | {(TWO, "03"): 4} and course.column("Lab 03")[:2] == ["7.5", "10"]
    course.grade(*SECOND, *week("03_streams", 1, 4), roster=CANVAS, asked=["03_streams", LAB_4])
    assert course.column("Lab 03")[:2] == ["2.5", "10"]


def test_a_review_outlasts_runs_for_other_labs_and_ends_with_its_regrade(tmp_path):
    course, work = Course(tmp_path), graded("one", 3)
    work.marks[3].needs_review = True
    course.grade(work, notices=[Notice("review", "one", "one/lab.ipynb", "", "03_streams")])
    other = Notice("other-lab", "one", "one/03_streams.ipynb", "", "03_streams")
    course.grade(graded("one", 1, lab=LAB_4), notices=[other], asked=[LAB_4])
    assert ("review", "one") in course.notices()
    course.grade(graded("one", 1, lab=LAB_4), graded("one", 3))
    assert course.notices() == [] and "To be reviewed" not in (course.out / "feedback/one.html").read_text(
        "utf-8"
    )


def test_work_that_arrives_after_a_grade_by_hand_is_pointed_out(course):
    course.edit("roster-filled.csv", "4.50,7.5,", "4.50,5,")
    course.grade(*week("03_streams", 4, 2), roster=CANVAS)
    assert course.column("Lab 03")[0] == "5" and course.notices()[0] == ("regraded", ONE)


def test_an_edit_in_grades_csv_survives_and_counts_everywhere(course):
    course.edit("grades.csv", FAILED, "03.urgent_first,0.5,1,failed,Appeal upheld")
    course.edit("grades.csv", "status\n", "status,why\n")
    course.grade(*SECOND)
    assert course.column("Lab 03")[0] == "8.75"
    imported = CANVAS.replace("4.50,,", "4.50,7.50,")
    for work in (SECOND, FIRST):
        course.grade(*work, roster=imported)
        assert course.scores() == BOTH | {(ONE, "03"): 3.5} and course.column("Lab 03")[0] == "8.75"
    assert course.rows("grades.csv")[4][3:] == ["0.5", "1", "failed", "Appeal upheld"]
    for page in ("summary.html", "feedback/One_Student.html"):
        assert "3.5 of 4" in (course.out / page).read_text("utf-8")

    course.edit("grades.csv", ",0.5,", ",0,")
    course.grade(*week("03_streams", 4, 2), roster=imported)
    assert course.column("Lab 03")[0] == "10"


def test_grades_csv_as_a_spreadsheet_saves_it(course):
    header, *rows = course.rows("grades.csv")
    rows[3][3] = "0,25"
    rows += [["four", "03_streams", "03.two_libraries", "1", "", ""], [TWO, "03_streams", "adjustment", "-1"]]
    rows += [["Total", "", "", "99"]]
    text = "\r\n".join(";".join(row) for row in [header, *reversed(rows[1:]), [""] * 6])
    (course.out / "grades.csv").write_text(text, "utf-8-sig", newline="")
    course.grade(*FIRST, roster=CANVAS)
    assert course.column("Lab 03") == ["8.13", "2.5", "EX", "2.5"]
    assert course.rows("grades.csv")[-1][:4] == ["Total", "", "", "99"]
    assert ("restored", ONE) in course.notices()
    assert (course.out / "backups/grades.1.csv").read_bytes() == text.encode("utf-8-sig")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (FAILED, "03.urgent_first,half,1,failed", "line 5 .*'half'"),
        (FAILED, "03.urgent_first,0,1,passed", "Line 5 .*passed"),
        (FAILED, "03.urgent_first,0,2,failed", r"max_score.* 5 .* 1\b"),
        (FAILED, "03.overlap_jobs,0,1,failed", "Lines 2 and 5"),
        (ONE, "Onne, Student", f"'Onne, Student'.*'{ONE}'"),
    ],
)
def test_an_unclear_edit_stops_the_run_and_changes_nothing(course, old, new, complaint):
    course.edit("grades.csv", old, new)
    before = course.files()
    with pytest.raises(InflightError, match=complaint):
        course.grade(*SECOND)
    assert course.files() == before


def test_edits_in_the_filled_roster_survive_and_count_everywhere(course):
    course.edit("roster-filled.csv", "4.50,7.5,", "4.75,9.125,")
    course.edit("roster-filled.csv", "A,5.00,5,", "A,5,EX,")
    course.edit("roster-filled.csv", "3.00,2.00", "3.00,6")
    for work in (SECOND, FIRST, SECOND):
        course.grade(*work, roster=CANVAS)
        assert course.column("Lab 03") == ["9.125", "EX", "EX", "6"]
        assert course.column("Quiz") == ["4.75", "5.00", "", "3.00"]
    assert course.scores() == pytest.approx(BOTH | {(ONE, "03"): 3.65})
    course.grade(*SECOND, roster=CANVAS.replace("10.00", "100.00"), name="later.csv")
    assert course.column("Lab 03", "later-filled.csv") == ["91.25", "EX", "EX", "6"]


def test_a_grade_that_was_changed_in_the_lms_stays(course):
    export = CANVAS.replace("4.50,,", "4.50,6.00,").replace("A,5.00,,", "A,5.00,5.00,")
    for work in (SECOND, week("03_streams", 3, 4)):
        course.grade(*work, roster=export)
        assert course.column("Lab 03")[0] == "6.00" and ("kept", ONE) in course.notices()
    assert course.column("Lab 03")[1] == "10"


def test_a_column_that_we_added_is_the_same_one_after_its_import(course):
    work = week("05_events", 3, 3)
    course.grade(*work, roster=CANVAS)
    export = course.filled.read_text("utf-8").replace("05_events", "05_events (99)").replace(",3,90", ",1,90")
    course.grade(*work, roster=export)
    assert course.filled.read_text("utf-8") == export and ("kept", ONE) in course.notices()


def test_a_grade_given_by_hand_for_a_damaged_notebook_counts_everywhere(course):
    course.grade(*FIRST, roster=CANVAS, notices=[Notice("unreadable", "four", "four/lab.ipynb", "")])
    course.edit("roster-filled.csv", "3.00,2.00", "3.00,5")
    course.grade(*SECOND, roster=CANVAS)
    assert course.scores() == BOTH | {("Four, Student", "03"): 2} and course.column("Lab 03")[3] == "5"


def test_a_zero_under_review_lowers_no_grade_in_the_roster(tmp_path):
    course, work = Course(tmp_path), graded("four", 0)
    for mark in work.marks:
        mark.needs_review = True
    course.grade(work, roster=CANVAS)
    assert course.filled.read_text("utf-8") == CANVAS
    course.grade(graded("four", 4), roster=CANVAS)
    assert course.column("Lab 03")[3] == "10"


def test_a_zero_under_review_replaces_no_earlier_point(course):
    (work,) = week("03_streams", 2)
    work.marks[2].needs_review = True
    course.grade(work)
    assert course.scores()[ONE, "03"] == 3 and course.column("Lab 03")[0] == "7.5"


def test_a_chosen_column_is_remembered_and_never_given_to_the_next_lab(tmp_path):
    course, roster = Course(tmp_path), CANVAS.replace("Lab 03", "Part A").replace("Lab 04", "Part B")
    course.grade(*FIRST, roster=roster, column="Part A")
    course.grade(*SECOND, roster=roster, column="Part A")
    assert course.column("Part A")[:2] == ["7.5", "5"] and course.notices() == [("not-entered", "")]
    course.grade(*FIRST, *SECOND, roster=roster, column="Part B")
    assert (course.column("Part A")[:2], course.column("Part B")[:2]) == (["7.5", "5"], ["5", "20"])
    course.grade(*FIRST, roster=roster, column="Quiz", asked=["03_streams", LAB_4])
    assert course.column("Quiz")[:2] == ["2.5", "3.75"]


def test_moodle_numbers_namesakes_anew_each_week(tmp_path):
    course, first = Course(tmp_path), MOODLE.replace("Student Two", "Student One")
    course.grade(*(graded("Student One", n, "moodle", f"10{n}") for n in (1, 2)), roster=first)
    course.edit("roster-filled.csv", ",25,100.00,Yes", ",30,100.00,Yes")
    course.edit("roster-filled.csv", "on two lines", "on two lines; well done")
    edited = course.filled.read_bytes()
    second = first.replace("Participant 1", "Participant 2")
    course.grade(graded("Student One", 4, "moodle", "202", LAB_4), roster=second)
    one, two = "Student One (one@example.edu)", "Student One (two@example.edu)"
    assert course.scores() == {(one, "03"): 1.2, (two, "03"): 2, (two, "04"): 4}
    assert course.column("Grade") == ["", "100", "50.00", ""]
    assert (course.out / "backups/roster-filled.1.csv").read_bytes() == edited
    course.grade(graded("Student One", 2, "moodle", "102"), roster=first)
    assert course.filled.read_bytes() == edited


def test_loose_files_are_one_student_from_week_to_week_and_find_their_row(tmp_path):
    course = Course(tmp_path)
    course.grade(graded("cs_179_3_one", 3), graded("cs_179_3_two", 2))
    assert course.scores() == {("cs_179_3_one", "03"): 3, ("cs_179_3_two", "03"): 2}
    course.grade(graded("one-lab4", 1, lab=LAB_4), graded("Two_HW4", 4, lab=LAB_4), roster=CANVAS)
    assert course.scores() == BOTH and course.column("Lab 03")[:2] == ["7.5", "5"]
    assert sorted(path.name for path in course.out.glob("feedback/*")) == [
        "One_Student.html",
        "Two_Student.html",
    ]


def test_edited_pages_stay_and_the_news_goes_beside_them(course):
    names = ["feedback/One_Student.html", "summary.html"]
    for name in names:
        course.edit(name, "</h1>", "</h1><p>Come and see me.</p>")
    before = course.files()
    course.grade(*FIRST, roster=CANVAS)
    assert course.files() == before
    for _ in range(2):
        course.grade(*SECOND, roster=CANVAS)
    assert all((course.out / name).read_bytes() == before[course.out / name] for name in names)
    assert "About 04." in (course.out / "feedback/One_Student.2.html").read_text("utf-8")
    assert "One_Student.2.html" in (course.out / "summary.2.html").read_text("utf-8")
    assert len(list(course.out.glob("feedback/*"))) == 3


@pytest.mark.parametrize("is_first_run", [True, False])
def test_the_instructors_own_files_are_never_replaced(tmp_path, is_first_run):
    course = Course(tmp_path)
    if not is_first_run:
        course.grade(*FIRST, roster=CANVAS)
    names = ["grades.csv", "problems.csv", "summary.html", "roster-filled.csv", "feedback/One_Student.html"]
    for name in names:
        disk.write(course.out / name, b"name,grade\nmine,1\n")
    for work in (FIRST, SECOND):
        said = course.grade(*work, roster=CANVAS)
    assert {(course.out / name).read_bytes() for name in names} == {b"name,grade\nmine,1\n"}
    assert course.scores("grades.2.csv") == BOTH and "roster-filled.2.csv" in said


@pytest.mark.parametrize("writes", range(9))
def test_a_run_that_dies_between_two_writes_invents_and_loses_no_edit(course, monkeypatch, writes):
    course.edit("grades.csv", FAILED, "03.urgent_first,1,1,failed")
    write, allowed = disk.write, iter(range(writes))

    def dying(path, content):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(disk, "write", dying)
        course.grade(*week("03_streams", 2, 4), roster=CANVAS)
    course.grade(*week("03_streams", 1, 1), roster=CANVAS)
    assert course.scores() == {(ONE, "03"): 2, (TWO, "03"): 1} and course.column("Lab 03")[:2] == ["5", "2.5"]


def test_a_later_or_damaged_ledger_is_left_alone_and_a_lost_one_is_rebuilt(course):
    assert json.loads((course.out / LEDGER).read_bytes())["format"] == 1
    for content, complaint in [('{"format": 2}', "later version"), ('{"format": 1', "damaged")]:
        (course.out / LEDGER).write_text(content)
        with pytest.raises(InflightError, match=complaint):
            course.grade(*SECOND)
    (course.out / LEDGER).unlink()
    course.grade(*SECOND, roster=CANVAS)
    assert course.scores() == BOTH


def test_a_folder_in_format_1_opens_whole_with_its_edits(tmp_path):
    course = Course(tmp_path)
    with zipfile.ZipFile(ROOT / "tests/released/graded_format_1.zip") as archive:
        archive.extractall(course.out)
    course.edit("grades.csv", "03.urgent_first,0,1,not-started", "03.urgent_first,1,1,passed")
    course.edit("canvas-filled.csv", "5.00,0,", "5.00,2.5,")
    course.edit("feedback/twostudent.html", "</h1>", "</h1><p>Come and see me.</p>")
    before = course.files()
    course.grade(*SECOND, roster=CANVAS, name="canvas.csv")
    assert course.scores() == BOTH | {(ONE, "03"): 2, (TWO, "03"): 1}
    assert course.column("Lab 03", "canvas-filled.csv") == ["5", "2.5", "EX", "2.00"]
    assert set(before.values()) <= set(course.files().values())
    assert {("unreadable", "Four, Student"), ("late", TWO), ("edited", ONE)} <= set(course.notices())
    assert "data:image/png" in (course.out / "feedback/One_Student.html").read_text("utf-8")
    assert "ZeroDivisionError" in (course.out / "feedback/Two_Student.html").read_text("utf-8")
