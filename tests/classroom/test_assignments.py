"""An instructor's own assignment. test_installed.py goes from an empty folder to the gradebook."""

import csv
import json
import shutil
import zipfile

import nbformat
import pytest
from support.assignments import answered, hand_in, scores_in
from support.processes import python
from support.submissions import COURSE, Submission

from inflight.checks.exercise import EXERCISES
from inflight.classroom.assignments.handing_out import build
from inflight.classroom.assignments.issued import Issued, read_students
from inflight.classroom.gradescope.rehearsal import rehearse
from inflight.classroom.marking.written import written_marks
from inflight.classroom.model import Student
from inflight.cli.instructor import gradescope
from inflight.course.assignments.folder import Assignment, start_assignment
from inflight.course.notebooks import parse_notebook
from inflight.course.student_copy import as_bytes, student_copy
from inflight.errors import InflightError

pytestmark = pytest.mark.sim
SWAPPED = """
def two_filters(smooth, sharpen, combine, first, second):
    with second:
        smooth()
    with first:
        sharpen()
        first.wait_event(second.record())
        combine()
"""
IN_TURN = "def two_filters(a, b, c, first, second):\n    with first:\n        b()\n        a()\n        c()"
# Right but slow at the first size, and a race at a later one.
RACY_LATER = """
calls = []
def two_filters(a, b, c, first, second):
    calls.append(1)
    with first:
        a()
        with second if len(calls) % 4 == 3 else first:
            b()
        c()
"""


@pytest.fixture
def folder(tmp_path):
    before = dict(EXERCISES)
    start_assignment(COURSE, tmp_path / "hw")
    yield tmp_path / "hw"
    for id in EXERCISES.keys() - before:
        del EXERCISES[id]


def change(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def inflight(folder, *arguments):
    return python("-m", "inflight", *arguments, cwd=folder.parent)


def notices_in(out):
    with (out / "problems.csv").open(encoding="utf-8") as file:
        return {(row["kind"], row["student"]) for row in csv.DictReader(file)}


def test_hidden_checks_stages_and_whose_problems_count(folder):
    (names := folder.parent / "names.txt").write_text("a\nb\nc\nd\ne\n")
    read_students(COURSE, names).save(Assignment(COURSE, folder))
    easy = 'inflight.problem("hw.races", "races", size=1, needs={"x": []})\nimport cupy as cp'
    trivial = "def mend_the_race(steps, stream):\n    with stream: [*steps.values()][0]()"
    peek = "def two_filters(a, b, c, d, e):\n    import glob\n"
    peek += "    raise ValueError([open(f).read() for f in glob.glob('*.py')])"
    work = {
        "a": answered(folder, "a", starter=SWAPPED),
        "b": answered(folder, "a", starter=IN_TURN),
        "c": answered(folder, "c", starter=RACY_LATER, **{"races-table": easy, "races-answer": trivial}),
        "d": student_copy(Assignment(COURSE, folder).solution("d")),
        "stranger": answered(folder, "e", starter=peek),
    }
    for name, notebook in work.items():
        hand_in(notebook, folder.parent / "class" / f"{name}.ipynb")
    result = inflight(
        folder, "grade", "class", "--out", "out", "--assignment", "hw", "--policy", "hw/policy.toml"
    )
    assert result.returncode == 0, result.stderr
    out = folder.parent / "out"
    expected = {"a": [0.25, 1, 1, 0], "b": [0.5, 0, 0, 0], "c": [0, 0.25, 1, 0], "stranger": [0, 1, 1, 0]}
    assert scores_in(out) == expected
    assert {who for kind, who in notices_in(out) if kind == "variant"} == {"b", "stranger"}
    assert ("untouched", "d") in notices_in(out)
    pages = "".join(path.read_text(encoding="utf-8") for path in (out / "feedback").iterdir())
    assert "The exercises of hw" in pages
    assert "hw_checks.py" not in (out / "feedback/c.html").read_text(encoding="utf-8")  # only their own lines
    assert "in_the_given_streams" not in pages and (folder / "seed.txt").read_text().strip() not in pages


def test_an_unknown_exercise_is_an_error_and_a_published_answer_is_listed(folder):
    hand_in(answered(folder, ""), folder.parent / "class/own.ipynb")
    work = Submission("05_events").solve(0)
    head, _, body = work.solutions[0].partition(":\n")
    work.write(0, f'{head}:\n    """Mine."""\n\n    # Quite mine.\n{body}', "passed")
    (folder.parent / "class/copied.ipynb").write_text(json.dumps(work.document))
    work.begin_with(0, "unused = 1", "passed")
    (folder.parent / "class/unlike.ipynb").write_text(json.dumps(work.document))
    assert inflight(folder, "grade", "class", "--out", "out").returncode == 2
    assert notices_in(folder.parent / "out") == {("unknown-exercise", "own"), ("as-published", "copied")}
    assert scores_in(folder.parent / "out") == {"copied": [1, 0, 0], "unlike": [1, 0, 0]}


def test_a_fresh_exercise_in_the_notebook_and_on_gradescope(folder):
    change(folder / "hw_checks.py", "import Bench,", "import Bench, Fresh,")
    change(folder / "hw_checks.py", "cases=[1000, 1],", "cases=[5], fresh=Fresh(),")
    (names := folder.parent / "names.txt").write_text("a@example.edu\nb@example.edu\n")
    read_students(COURSE, names).save(Assignment(COURSE, folder))
    root = folder.parent / "autograder"
    hand_in(answered(folder, "a@example.edu"), root / "submission/hw.ipynb", beside=folder / "hw_checks.py")
    result = python(
        "-m", "pytest", "--nbval-lax", "--nbval-current-env", root / "submission/hw.ipynb", cwd=root
    )
    assert result.returncode == 0, result.stdout

    assert (
        inflight(folder, "gradescope", "hw", "--policy", "hw/policy.toml", "--out", "hw.zip").returncode == 0
    )
    zipfile.ZipFile(folder.parent / "hw.zip").extractall(root / "source")
    shutil.rmtree(folder)
    (root / "submission_metadata.json").write_text('{"users": [{"email": "b@example.edu", "sid": null}]}')
    assert python("-m", "inflight.classroom.gradescope", root).returncode == 0
    assert [test["score"] for test in json.loads((root / "results/results.json").read_text())["tests"]] == [
        1,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("hw.ipynb", "first.wait_event(second.record())", "pass", "solution of hw.two_filters"),
        ("hw_checks.py", "    trial.expect_overlap(", "    (", "starter of hw.two_filters"),
        (
            "hw_checks.py",
            "    trial.expect_no_wait(",
            "    (",
            r"hw.two_filters \| .* \| wait for the device",
        ),
        ("hw_checks.py", "cases=[1000, 1]", "cases=[]", r"hw_checks.py, line \d+"),
        ("hw_checks.py", "def two_filters(trial", "def (trial", r"hw_checks.py, line 19"),
        ("hidden.py", "[4097]", "[object()]", r"hidden.py, line 6"),
        ("hw.ipynb", '"solution"\n', '"answer"\n', "tag `solution`"),
        ("hw.ipynb", 'check(\\"hw.two_filters', 'check(\\"hw.three', "hw.three"),
        ("hw.ipynb", '"inflight.check(', '"def again(): pass\\ninflight.check(', "cell of its own"),
        ("hw.ipynb", "import hw_checks", "", "import hw_checks"),
        ("hw.ipynb", '"written-1"', '"Solutions"', "`solution`"),
        ("hw.ipynb", "*Write your", "### BEGIN SOLUTION", "BEGIN SOLUTION"),
        (
            "hidden.py",
            'trial.expect_in_stream([trial.once("sharpen',
            'trial.nope([trial.once("sharpen',
            "line 9 of",
        ),
        ("hw.ipynb", '"personal-races"', '"personal-race"', "Cell 9"),
    ],
)
def test_nothing_is_handed_out_unless_it_is_proved(folder, file, old, new, named):
    change(folder / file, old, new)
    with pytest.raises(InflightError, match=named):
        list(build(COURSE, folder, None))
    assert not (folder / "handout").exists()


def test_a_new_assignment_takes_no_folder_in_use_and_no_name_that_python_cannot_import(folder):
    for path in (folder, folder.with_name("week 1"), folder.with_name("class")):
        with pytest.raises(InflightError):
            start_assignment(COURSE, path)


def test_a_later_list_of_students_keeps_everyones_problems(tmp_path):
    (tmp_path / "a.txt").write_text("\ufeffStudent One\r\n\r\n Two \r\n", encoding="utf-8")
    (tmp_path / "b.txt").write_text("One, Student\nThree\n")
    issued = Issued().joined_by(read_students(COURSE, tmp_path / "a.txt"))
    issued = issued.joined_by(read_students(COURSE, tmp_path / "b.txt"))
    assert [student.id for student in issued.students] == ["Student One", "Two", "Three"]
    assert issued.id_of(Student("onestudent_101", "onestudent", "canvas", "101")) == "Student One"


@pytest.mark.parametrize("place", ["blank", "below", "in the question", "without metadata"])
def test_a_written_answer_is_found_wherever_it_is_typed(folder, place):
    notebook, lab = answered(folder, ""), Assignment(COURSE, folder).lab("")
    at = [cell.id for cell in notebook.cells].index("written")
    if place == "below":
        notebook.cells.insert(at + 1, nbformat.v4.new_markdown_cell("By luck."))
    elif place == "in the question":
        notebook.cells[at - 1].source += "\n\nBy luck."
    else:
        notebook.cells[at].source = "By luck."
    if place == "without metadata":
        notebook.cells = [type(cell)(cell, metadata={}, id=f"x{n}") for n, cell in enumerate(notebook.cells)]
    (mark,) = written_marks(lab, parse_notebook(as_bytes(notebook)).cells, {})
    assert (mark.status, mark.message) == ("written", "By luck.")


@pytest.mark.parametrize("keeps_metadata", [True, False])
@pytest.mark.parametrize("typed", ["", "By luck."])
def test_rewording_a_question_and_its_blank_changes_no_answer(folder, typed, keeps_metadata):
    Issued().save(Assignment(COURSE, folder))
    notebook = answered(folder, "")
    next(cell for cell in notebook.cells if cell.id == "written").source += f" {typed}"
    if not keeps_metadata:
        notebook.cells = [type(cell)(cell, metadata={}, id=f"x{n}") for n, cell in enumerate(notebook.cells)]
    change(folder / "hw.ipynb", "Write your answer here", "Two sentences will do")
    change(folder / "hw.ipynb", "all the same", "even so")
    assignment = Assignment(COURSE, folder)
    Issued.of(assignment).joined_by(Issued()).save(assignment)
    cells = parse_notebook(as_bytes(notebook)).cells
    (mark,) = written_marks(assignment.lab(""), cells, Issued.of(assignment).wordings)
    assert (mark.status, mark.message) == ("written" if typed else "not-started", typed)


@pytest.mark.parametrize(
    ("place", "kind", "source"),
    [
        (4, "code", "def join(a, b): a.wait_event(b.record())"),
        (99, "code", "def two_filters(a, b): a.wait_event(b.record())"),
        (6, "code", "def another_way(a, b): a.wait_event(b.record())"),
        (6, "code", "two_filters = lambda a, b: a.wait_event(b.record())"),
        (6, "markdown", "Or:\n```python\na.wait_event(b.record())\n```"),
        (6, "raw", "a.wait_event(b.record())"),
    ],
)
def test_code_below_a_starter_is_handed_out_only_if_it_is_tagged_for_that(folder, place, kind, source):
    notebook = nbformat.read(folder / "hw.ipynb", 4)
    notebook.cells.insert(place, cell := getattr(nbformat.v4, f"new_{kind}_cell")(source))
    nbformat.write(notebook, folder / "hw.ipynb")
    with pytest.raises(InflightError, match=source[:3]):
        Assignment(COURSE, folder)
    for tag in ["solution", "given"][: 1 + (place > 4)]:
        cell.metadata.tags = [tag]
        nbformat.write(notebook, folder / "hw.ipynb")
        assert (source in [each.source for each in Assignment(COURSE, folder).lab("").cells]) == (
            tag == "given"
        )


def test_a_bundle_whose_set_up_cannot_run_fails_its_build(folder):
    change(folder / "hw.ipynb", "import cupy as cp", "import not_installed, cupy as cp")
    gradescope([str(folder)], folder.parent / "hw.zip")
    zipfile.ZipFile(folder.parent / "hw.zip").extractall(folder.parent / "source")
    with pytest.raises(InflightError, match="not_installed"):
        rehearse(COURSE, folder.parent)


def test_another_seed_is_noticed(folder):
    Issued().save(Assignment(COURSE, folder))
    (folder / "seed.txt").write_text("other")
    with pytest.raises(InflightError, match=r"seed\.txt"):
        Issued.of(Assignment(COURSE, folder))


def test_namesakes_and_addresses_in_later_lists(tmp_path):
    def worksheet(*rows):
        lines = [f"Participant {id},Student One,{box}@example.edu,,10,Yes" for id, box in rows]
        header = "Identifier,Full name,Email address,Grade,Maximum Grade,Grade can be changed"
        (tmp_path / "list.csv").write_text("\n".join([header, *lines]))
        return read_students(COURSE, tmp_path / "list.csv")

    (tmp_path / "list.txt").write_text("a@example.edu")
    for first in (worksheet((1, "a")), read_students(COURSE, tmp_path / "list.txt")):
        issued = Issued().joined_by(first).joined_by(worksheet((7, "b"), (8, "a")))
        ids = [student.id for student in issued.students]
        assert ids == [first.students[0].id, "Student One (b@example.edu)"]
        sender = [
            Student("b@example.edu", "b@example.edu"),
            Student("Student One", "Student One", "moodle", "9"),
        ]
        assert issued.whose(sender, ids[0])[0] == ids[1]
        assert issued.whose(sender, ids[1]) == (ids[1], "")
