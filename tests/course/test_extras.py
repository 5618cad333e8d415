"""Lesson and lab 14 are optional, and nothing else needs PyTorch."""

import pytest
from support.processes import ROOT, python

from inflight.classroom import batch
from inflight.classroom.scheme import Scheme
from inflight.course import extras, progress, verdicts
from inflight.course.built_in import built_in_course
from inflight.course.workspace import Workspace
from inflight.errors import InflightError

COURSE = built_in_course()
HOW = "python3 course.py install torch"


@pytest.fixture
def without_torch(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)


def test_only_14_is_optional_and_its_first_cell_says_how_to_install(without_torch, monkeypatch):
    optional = [notebook for notebook in COURSE.notebooks if notebook.extra]
    assert [(notebook.number, notebook.extra) for notebook in optional] == 2 * [(14, "torch")]
    monkeypatch.setattr("inflight.setup", lambda: None)
    for notebook in optional:
        with pytest.raises(InflightError, match=HOW):
            exec(next(cell.source for cell in notebook.cells if cell.is_code), {})


@pytest.mark.sim
def test_a_grader_without_it_gives_no_zeros(without_torch, tmp_path):
    results = batch.grade(
        Scheme(COURSE), ROOT / "solutions/14_pytorch.ipynb", tmp_path, batch.GradingOptions()
    )
    assert (results.graded, [notice.kind for notice in results.notices]) == ([], [batch.UNKNOWN])
    assert HOW in results.notices[0].message


@pytest.mark.parametrize(
    "line", ["import torch", "  from torch.nn import Linear", "import os as o, torch.nn"]
)
def test_any_import_of_it_is_found(line):
    assert extras.imported_by(f"x = 1\n{line}") == ["torch"]
    assert extras.imported_by(f"# {line}\n{line.replace('torch', 'torchless')}") == []


def test_the_course_is_finished_without_it(without_torch, tmp_path):
    (workspace := Workspace(COURSE, tmp_path)).copy_missing()
    assert "Optional:" not in progress.report(workspace, {})
    required = [task for notebook in COURSE.notebooks if not notebook.extra for task in notebook.tasks]
    for task in required:
        verdicts.write(tmp_path, task.exercise, verdicts.LastVerdict.PASSED)
    report = progress.report(workspace, {})
    assert f"\n{len(required)} of {len(required)} " in report and "Next:" not in report
    assert "Optional: notebooks/14_pytorch.ipynb" in report and HOW in report


@pytest.mark.sim
def test_checking_another_lab_does_not_import_it():
    program = (
        "import sys, inflight\ninflight.setup()\n"
        "try: inflight.check('13.by_the_book', lambda frames, results, process: None)\n"
        "except inflight.CheckFailed as no: print(no.reason, 'torch' in sys.modules)"
    )
    assert python("-c", program).stdout.endswith("values False\n")
