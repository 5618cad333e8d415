"""A course is whatever its notebooks say, however they are named."""

import csv
import re

import nbformat
import pytest
from support.processes import ROOT
from support.refusals import refused
from support.submissions import COURSE

from inflight.classroom import batch
from inflight.classroom.reports.update import write_all
from inflight.classroom.rosters.roster import read_roster
from inflight.classroom.scheme import Scheme
from inflight.course import progress
from inflight.course.model import Course
from inflight.course.workspace import Workspace
from inflight.errors import UnknownNameError


@pytest.fixture
def other(tmp_path):
    """Three of our labs under other names. The first exercise of "timing (GPU)" is worth 3 points."""
    (labs := tmp_path / "course/labs").mkdir(parents=True)
    for name, ours in {"timing (GPU)": "05_events", "10_b": "03_streams", "9_a": "07_graphs"}.items():
        notebook = nbformat.read(ROOT / f"labs/{ours}.ipynb", 4)
        marks = [cell.metadata.inflight for cell in notebook.cells if "inflight" in cell.metadata]
        marks[1].points = 3 if ours == "05_events" else 1
        nbformat.write(notebook, labs / f"{name}.ipynb")
    return Course(labs.parent, COURSE.checks)


def test_the_built_in_course_sets_each_exercise_once_and_each_lab_after_its_lesson():
    ids = [task.exercise for notebook in COURSE.notebooks for task in notebook.tasks]
    assert sorted(ids) == sorted(COURSE.exercises)
    assert [notebook.kind for notebook in COURSE.notebooks[:4]] == ["lesson", "lesson", "lab", "lesson"]
    assert {lesson.number for lesson in COURSE.lessons.values() if lesson.needs} == {10, 11, 12}


def test_order_names_and_points(other):
    assert [(lab.short_name, lab.points) for lab in other.notebooks] == [
        ("9", 4),
        ("10", 4),
        ("timing (GPU)", 5),
    ]
    assert [other.lab(given).name for given in ("09", "labs/Timing (gpu).ipynb")] == ["9_a", "timing (GPU)"]
    with refused(UnknownNameError, kind="lab", given="1"):
        other.lab("1")


def test_another_course_has_workspaces(other, tmp_path):
    workspace = Workspace(other, tmp_path / "work")
    assert workspace.copy_missing() == other.notebooks
    assert re.search(r"\n0 of 11 .* labs/9_a\.ipynb\.$", progress.report(workspace, {}))


@pytest.mark.sim
def test_another_course_is_graded_by_its_points(other, tmp_path):
    notebook = nbformat.read(ROOT / "solutions/05_events.ipynb", 4)
    notebook.cells = [cell for cell in notebook.cells if cell.id != "three-at-once-solution"]
    nbformat.write(notebook, path := tmp_path / "ann.ipynb")
    (tmp_path / "r.csv").write_text("Student,ID,Section,Timing GPU (7)\nPoints Possible,,,10\nAnn,1,A,\n")
    roster, out = read_roster(other, tmp_path / "r.csv", None), tmp_path / "out"
    results = batch.grade(Scheme(other), path, out, batch.GradingOptions(pictures=False))
    for _ in range(2):  # the second time reads what the first wrote
        write_all(Scheme(other), results, out, roster)
    rows = csv.DictReader((out / "grades.csv").read_text().splitlines())
    assert [(row["score"], row["max_score"]) for row in rows] == [("3", "3"), ("0", "1"), ("1", "1")]
    assert (out / "r-filled.csv").read_text().endswith("Ann,1,A,8\n")
