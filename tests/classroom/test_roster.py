"""A roster comes back with its grade cells filled, and every other byte as it was."""

import errno
import tempfile
from pathlib import Path

import pytest
from support.records import CANVAS, EXPORT, GERMAN, MOODLE, Course, graded
from support.refusals import file_refused, refused
from support.submissions import COURSE

from inflight.classroom.reports.update import require_usable
from inflight.classroom.rosters.roster import NotARoster, read_roster
from inflight.classroom.rosters.sheet import NotText
from inflight.classroom.scheme import Scheme
from inflight.errors import InflightError

PIPELINES = "04_copies_and_pipelines"
ONE_COLUMN = "Student,ID,Section,Homework (9)\nPoints Possible,,,10\nStudent One,101,A,\n"


ONE = graded("onestudent", 3, "canvas", "101")


@pytest.fixture
def fill(tmp_path):
    def fill(text, *work, column=None, encoding="utf-8"):
        course = Course(Path(tempfile.mkdtemp(dir=tmp_path)))
        stated = None if encoding.startswith("utf") else encoding
        course.grade(*work, roster=text.encode(encoding), column=column, encoding=stated)
        return course.filled.read_bytes().decode(encoding), course.notices()

    return fill


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "bom"),
    [("utf-8", ""), ("utf-8", "\ufeff"), ("cp1252", ""), ("gbk", ""), ("utf-16-le", "\ufeff")],
)
def test_only_the_grade_cell_changes(fill, encoding, bom, end):
    text = bom + f"Grades\n\n{CANVAS},,,\n\n".replace("\n", end)
    assert fill(text, ONE, encoding=encoding) == (text.replace("4.50,,", "4.50,7.5,"), [])


@pytest.mark.parametrize(("delimiter", "points", "grade"), [(";", "10", "7,5"), ("\t", "10.0", "7.5")])
def test_other_delimiters_and_no_last_line_end(fill, delimiter, points, grade):
    text = ONE_COLUMN.rstrip().replace(",10\n", f",{points}\n").replace(",", delimiter)
    assert fill(text, ONE) == (text + grade, [])


def test_a_decimal_comma_among_commas_is_quoted(fill):
    text = ONE_COLUMN.replace(",10\n", ',"1.000,00"\n')
    assert fill(text, graded("Student One", 2, lab="05_events"))[0].endswith('A,"666,67"\n')


@pytest.mark.parametrize("points", ["10.", "1.00E+01", "\uff11\uff10\uff0e\uff10"])
def test_a_maximum_as_spreadsheets_and_keyboards_write_it(fill, points):
    assert fill(ONE_COLUMN.replace(",10\n", f",{points}\n"), ONE)[0].endswith("A,7.5\n")


def test_a_code_page_is_never_guessed(fill, tmp_path):
    text = CANVAS.replace("Two, Student", "王, 小明")
    assert fill(text, graded("王小明", 4), encoding="gbk") == (text.replace("5.00,,,", "5.00,10,,"), [])
    (path := tmp_path / "r.csv").write_text(text, encoding="gbk")
    with refused(NotText, path, "Line 5 ", "UTF-8", "--encoding"):
        read_roster(COURSE, path, None)
    with refused(NotText, path, "'chinese-ish'"):
        read_roster(COURSE, path, None, "chinese-ish")


def test_excused_replaced_unmatched_and_absent(tmp_path):
    course = Course(tmp_path)
    said = course.grade(ONE, graded("s3", 4), graded("S004", 0), graded("Student Five", 4), roster=CANVAS)
    assert course.filled.read_text("utf-8") == CANVAS.replace("4.50,,", "4.50,7.5,").replace(
        "3.00,2.00", "3.00,0"
    )
    assert [row[:3] for row in course.rows("problems.csv")[1:]] == [
        ["unmatched", "Student Five", "Student Five/03_streams.ipynb"],
        ["replaced", "Four, Student", "roster.csv, line 7"],
        ["excused", "Thrée, Student", "roster.csv, line 6"],
        ["no-submission", "Two, Student", "roster.csv, line 5"],
    ]
    assert "2 grades in 'Lab 03 (77)'" in said


@pytest.mark.parametrize("cell", ["Excused", "ex", "Dispensé", "免除", "A-", "complete", "85%", "=B2"])
def test_a_cell_that_is_no_number_stays(fill, cell):
    text = CANVAS.replace(",EX,", f",{cell},")
    assert fill(text, graded("s3", 4)) == (text, [("excused", "Thrée, Student")])


@pytest.mark.parametrize(
    "name", ["Student Two", "two_student", "TWO@example.edu", "two", "S002", "102", "Twó Student"]
)
def test_a_folder_matches_by_name_login_or_id(fill, name):
    assert fill(CANVAS, graded(name, 4)) == (CANVAS.replace("5.00,,,", "5.00,10,,"), [])


def test_namesakes_are_told_apart_by_id_alone(fill):
    text = CANVAS.replace("Two, Student", "One, Student")
    assert fill(text, graded("Student One", 4)) == (text, [("ambiguous", "Student One")])
    assert fill(text, ONE)[0] == text.replace("4.50,,", "4.50,7.5,")
    assert fill(CANVAS, graded("onestudent", 4, "canvas", "9")) == (CANVAS, [("unmatched", "onestudent")])


def test_ids_saved_as_floats(fill):
    text = CANVAS.replace(",101,", ",101.0,")
    assert fill(text, ONE) == (text.replace("4.50,,", "4.50,7.5,"), [])


def test_two_submissions_for_one_row(fill):
    assert fill(CANVAS, graded("one", 1), graded("S001", 2)) == (
        CANVAS,
        [("ambiguous", "S001"), ("ambiguous", "one")],
    )
    assert fill(CANVAS, graded("one", 1), ONE) == (
        CANVAS.replace("4.50,,", "4.50,7.5,"),
        [("ambiguous", "one")],
    )


def test_each_lab_goes_to_the_column_that_names_it(fill):
    text, _ = fill(CANVAS, ONE, graded("onestudent", 1, "canvas", "101", PIPELINES))
    assert text == CANVAS.replace("4.50,,", "4.50,7.5,5")


def test_a_topic_outranks_a_number(fill):
    text = CANVAS.replace("Lab 03", "Lab 1: Events").replace("Lab 04", "Lab 2: Streams")
    assert fill(text, ONE)[0] == text.replace("4.50,,", "4.50,,15")


@pytest.mark.parametrize("column", ["Quiz 1 (70)", "quiz 1", "70", "quiz"])
def test_a_chosen_column_takes_the_sum(fill, column):
    text, notices = fill(CANVAS, ONE, graded("two", 4, lab=PIPELINES), column=column)
    assert text == CANVAS.replace("A,4.50", "A,1.88").replace("A,5.00", "A,2.5")
    assert ("roster", "") in notices


def test_one_students_wrong_file_does_not_lower_the_others_sums(fill):
    others = [graded("two", 4), graded("three", 4), graded("four", 4, lab=PIPELINES)]
    assert fill(ONE_COLUMN, ONE, *others)[0].endswith("101,A,7.5\n")


def test_a_stray_lab_stays_out_of_the_only_column_if_that_names_a_lab(fill):
    text = ONE_COLUMN.replace("Homework", "Lab 3")
    filled, notices = fill(text, ONE, graded("onestudent", 1, "canvas", "101", "05_events"))
    assert filled.splitlines() == [
        "Student,ID,Section,Lab 3 (9),In Flight 05_events",
        "Points Possible,,,10,3",
        "Student One,101,A,7.5,1",
    ]
    assert notices == [("new-column", "")]


@pytest.mark.parametrize(
    "headings",
    [
        ("Pre-Lab 3 Quiz", "Streams homework"),
        ("Prelab 3", "Essay"),
        ("Quiz 2: Streams", "Essay"),
        ("Lab 03", "Lab 03 resit"),
        ("Lab 3", "Streams"),
        ("Lab 3", "Lab 1: Events"),
    ],
)
def test_a_guess_replaces_no_grade(fill, headings):
    text = CANVAS.replace("Lab 03", headings[0]).replace("Lab 04", headings[1]).replace("Quiz 1", "Lab 9")
    assert fill(text, graded("four", 4)) == (text, [("not-entered", "")])
    assert fill(text, graded("four", 4), column="77")[0] == text.replace("3.00,2.00", "3.00,10")


def test_the_only_assignment_is_a_guess_too(fill):
    text = ONE_COLUMN.replace("A,", "A,3")
    assert fill(text, ONE) == (text, [("not-entered", "")])
    assert fill(ONE_COLUMN.replace("Homework", "Lab 5"), ONE)[0].endswith("101,A,,3\n")


@pytest.mark.parametrize("heading", ["Lab 3 - CUDA Streams", "Streams lab", "In Flight 03_streams", "LAB3"])
def test_names_of_a_lab(fill, heading):
    text = CANVAS.replace("Lab 03", heading)
    assert fill(text, graded("four", 4))[0] == text.replace("3.00,2.00", "3.00,10")


@pytest.mark.parametrize("state", ["", "Publiée;"])
@pytest.mark.parametrize(("yes", "no"), [("Oui", "Non"), ("是", "否"), ("Да", "Нет"), ("Ndiyo", "Hapana")])
def test_a_locked_row_stays_in_any_language(fill, yes, no, state):
    text = f"Identifiant;Nom complet;Statut;Note;Note maximale;{state and 'État;'}Modifiable;Date\n"
    people = [("Ana", "", yes), ("Ben", "5,00", no), ("Cy", "", no), ("Di", "", yes), ("Ed", "", yes)]
    for id, (name, grade, word) in enumerate(people):
        text += f"Participant {id};{name};Remis;{grade};20,00;{state}{word};-\n"
    work = [graded(name, 4, "moodle", str(id)) for id, (name, _, _) in enumerate(people[:3])]
    assert fill(text, *work) == (text.replace(";;", ";20;", 1), [("locked", "Ben"), ("locked", "Cy")])


def test_a_moodle_worksheet(fill):
    work = [graded("Student Two", 3, "moodle", "102"), graded("Student Thrée", 4, "moodle", "103")]
    before = 'two@example.edu,"Submitted for grading",'
    assert fill(MOODLE, *work) == (MOODLE.replace(before, before + "75"), [("locked", "Student Thrée")])


def test_a_team_is_not_taken_for_the_participant_with_its_number(fill):
    assert fill(MOODLE, graded("Team A", 4, "moodle", "101")) == (MOODLE, [("unmatched", "Team A")])


def test_blind_marking(fill):
    text = "Identifier,MarkStatus,Grade,Maximum Grade\nParticipant 7,Submitted,,8.00\n"
    assert fill(text, graded("Participant", 3, "moodle", "7")) == (text.replace(",,", ",6,"), [])


def test_a_translated_worksheet_is_read_by_position(fill):
    assert fill(GERMAN, graded("Student One", 3, "moodle", "101")) == (GERMAN.replace(";;", ";7,5;", 1), [])


def test_moodles_general_export_has_no_maximum(fill):
    text, notices = fill(EXPORT, graded("two@example.edu", 3))
    assert (text, notices) == (EXPORT.replace("two@example.edu,-", "two@example.edu,3"), [("roster", "")])


@pytest.mark.parametrize(
    ("text", "column", "error", "named"),
    [
        ("", None, NotARoster, "Canvas.*Moodle"),
        ("name,score\nStudent One,1\n", None, NotARoster, "Canvas.*Moodle"),
        ("PK\3\4", None, NotARoster, "workbook"),
        (CANVAS.splitlines()[0], None, NotARoster, "students"),
        (MOODLE.splitlines()[0], None, NotARoster, "students"),
        (
            CANVAS.replace("Lab 0", "Essay "),
            None,
            InflightError,
            r"--column: 'Quiz 1 \(70\)', 'Essay 3 \(77\)', 'Essay 4 \(78\)'\.",
        ),
        (
            CANVAS.replace("Lab 03", "Pre-Lab 3 Quiz").replace("Lab 04", "Streams homework"),
            None,
            InflightError,
            "--column",
        ),
        (CANVAS, "Final Score", InflightError, "'Final Score'.*'Quiz 1"),
        (CANVAS, "lab", InflightError, "'lab'[^']*'Lab 03[^']*', 'Lab 04"),
        (CANVAS.replace("10.00", "ten"), None, InflightError, "'Lab 03.*'ten'"),
        (CANVAS.replace("10.00", "1.000"), None, InflightError, r"'Lab 03.*'1\.000'"),
        (MOODLE.replace("Maximum Grade", "Scale"), None, InflightError, "Point"),
    ],
    ids=range(12),
)
def test_a_roster_that_cannot_be_used_is_refused_when_read(tmp_path, text, column, error, named):
    (path := tmp_path / "r.csv").write_text(text, encoding="utf-8")
    with pytest.raises(error, match=rf"r\.csv.*{named}"):
        require_usable(Scheme(COURSE), tmp_path / "out", read_roster(COURSE, path, column))


def test_a_missing_roster(tmp_path):
    with file_refused(errno.ENOENT, "r.csv"):
        read_roster(COURSE, tmp_path / "r.csv", None)
