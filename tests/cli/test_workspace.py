"""progress, reset, and start after an upgrade."""

import errno
import json
import os
import re
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell
from support.nbval_runner import read
from support.processes import ROOT, clean_environment, python
from support.refusals import file_refused, refused
from support.submissions import COURSE
from typer.testing import CliRunner

import inflight
from inflight.cli import app, learner
from inflight.course import verdicts
from inflight.course.model import Course
from inflight.course.reset import notebook_named
from inflight.course.verdicts import RECORDS, LastVerdict
from inflight.course.workspace import NoWorkspace, Workspace, find_workspace
from inflight.errors import UnknownNameError

LAB, LESSON = "labs/07_graphs.ipynb", "notebooks/07_graphs.ipynb"
FIRST = "07.capture_steps"


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def signs(*arguments, lab="07"):
    return re.search(rf"^{lab}_.* \d of \d  ([+x.]+)", run("progress", *arguments), re.MULTILINE)[1]


def next_step():
    """The numbers, exercises and files in the line below the table."""
    return re.findall(r"\b\d+\b(?![./])|[\w/]+\.\w+", run("progress").split("\n\n")[1].splitlines()[0])


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path, cell_id, **fields):
    notebook = read(path)
    next(cell for cell in notebook.cells if cell.id == cell_id).update(fields)
    nbformat.write(notebook, path)


def solve_first(path):
    solution = next(
        c for c in read(ROOT / "solutions/07_graphs.ipynb").cells if c.id == "capture-steps-solution"
    )
    edit(path, "capture-steps-answer", source=solution.source)


def check_a_wrong_answer():
    with refused(inflight.CheckFailed, "00.double_all", reason="error"):
        inflight.check("00.double_all", 3)


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("IPython.get_ipython", lambda: None)  # other tests leave a shell behind
    Workspace(COURSE, tmp_path / "work").copy_missing()
    return tmp_path / "work"


@pytest.fixture
def released(work):
    """As the released commit left it, after lab 07 was run with its first exercise solved."""
    shutil.rmtree(work)
    with zipfile.ZipFile(ROOT / "tests/released/workspace.zip") as archive:
        archive.extractall(work)
    return work


@pytest.fixture
def upgrade(tmp_path, monkeypatch):
    """The course's notebooks, in a folder where a test may change them."""
    for part in ("notebooks", "labs"):
        shutil.copytree(ROOT / part, tmp_path / "course" / part)
    monkeypatch.setattr(learner, "built_in_course", lambda: Course(tmp_path / "course", COURSE.checks))
    return tmp_path / "course"


def newer(said):
    return re.findall(r"^  (\S+): .* reset ", said, re.MULTILINE)


def test_a_kernel_records_verdicts_wherever_its_cells_go(work):
    solve_first(work / LAB)
    notebook = read(work / LAB)
    notebook.cells.insert(0, new_code_cell("import os; os.chdir('../..')"))
    client = NotebookClient(notebook, allow_errors=True, resources={"metadata": {"path": work / "labs"}})
    client.execute(
        env=clean_environment(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    )
    recorded = signs()
    assert recorded.startswith("+") and recorded.endswith("xx")


@pytest.mark.parametrize("place", [".", "work/graded/student", "work/backups", "labs"])
def test_nothing_is_recorded_outside_a_workspaces_own_folders(work, monkeypatch, place):
    (work.parent / place).mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(work.parent / place)
    before = files_in(work.parent)
    check_a_wrong_answer()
    assert files_in(work.parent) == before


def test_nothing_is_recorded_under_nbgrader(work, monkeypatch):
    monkeypatch.chdir(work / "notebooks")
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    check_a_wrong_answer()
    assert signs(lab="00") == "."
    monkeypatch.delenv("NBGRADER_EXECUTION")
    check_a_wrong_answer()
    assert signs(lab="00") == "x"


def test_a_check_gives_its_verdict_where_it_cannot_write(work, monkeypatch):
    (work / RECORDS / "verdicts").write_text("in the way")
    monkeypatch.chdir(work / "labs")
    check_a_wrong_answer()
    assert signs(lab="00") == "."


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "verd', b"\xff\x00", b"[]", b'{"format": 2}'])
def test_a_damaged_record_costs_only_itself_until_the_next_check(work, damage):
    for exercise in (FIRST, "07.two_branches"):
        verdicts.write(work, exercise, LastVerdict.PASSED)
    for path in (work / RECORDS / "verdicts" / f"{FIRST}.json", work / RECORDS / "editions.json"):
        path.write_bytes(damage)
    assert signs() == ".+.."
    verdicts.write(work, FIRST, LastVerdict.FAILED)
    assert signs() == "x+.."
    assert "newer" not in run("start", "--no-launch")


def test_writers_at_once_lose_nothing_and_a_reader_never_sees_half_a_record(work):
    def kernel(own):
        for _ in range(20):
            for exercise in (own, FIRST):
                verdicts.write(work, exercise, LastVerdict.PASSED)
                assert verdicts.read(work, exercise) is LastVerdict.PASSED

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(kernel, ["07.two_branches", "07.new_inputs"]))
    assert signs() == "+++."


def test_the_next_step_follows_the_course(work):
    assert next_step()[2:] == ["notebooks/00_welcome.ipynb"]
    verdicts.write(work, "00.double_all", LastVerdict.PASSED)
    assert next_step()[2:] == ["notebooks/01_async_launches.ipynb", "labs/01_async_launches.ipynb"]
    verdicts.write(work, "01.time_honestly", LastVerdict.PASSED)
    assert next_step()[2:] == ["01.benchmark", "labs/01_async_launches.ipynb"]
    (work / "labs/01_async_launches.ipynb").write_text('{"cells": [')
    assert re.search("Next: .* unreadable.* reset 01$", run("progress"))
    for notebook in COURSE.notebooks:
        for task in notebook.tasks:
            verdicts.write(work, task.exercise, LastVerdict.PASSED)
    passed, total = next_step()
    assert passed == total


def test_progress_loads_no_numerical_library(work):
    result = python("-X", "importtime", "-m", "inflight", "progress")
    assert "Next:" in result.stdout
    assert not re.search(r"\| +(numpy|numba|matplotlib|IPython|nbformat)$", result.stderr, re.MULTILINE)


def test_a_released_workspace_shows_its_progress_and_is_not_written_to(released):
    before = files_in(released)
    assert (signs(), signs(lab="00")) == ("+xxx", ".")
    assert next_step()[2] == "07.two_branches" and "unreadable" not in run("progress")
    assert files_in(released) == before


def test_recheck_grades_answers_that_have_no_verdict(released):
    shutil.rmtree(released / RECORDS)
    before = files_in(released)
    assert "progress --recheck" in run("progress")
    assert signs("--recheck") == signs() == "+..."
    assert before.items() <= files_in(released).items()


def test_start_keeps_a_released_workspace_and_names_what_has_changed_since(released):
    def text(path):
        return [cell.source for cell in read(path).cells]

    before = files_in(released)
    paths = [notebook.path for notebook in COURSE.notebooks if (released / notebook.path) in before]
    changed = [path for path in paths if text(released / path) != text(ROOT / path)]
    assert newer(run("start", "--no-launch")) == changed and LAB in changed
    assert all(
        path.read_bytes() == content for path, content in before.items() if path.name != "editions.json"
    )
    assert signs() == "+xxx"
    run("reset", "07")
    assert newer(run("start", "--no-launch")) == [path for path in changed if path != LAB]


def test_only_the_courses_changes_make_a_newer_version(work, upgrade):
    edit(work / LAB, "top-text", source="my notes")
    edit(work / LESSON, "top-text", source="my notes")
    assert newer(run("progress")) == []
    edit(upgrade / LESSON, "top-text", source="a better opening")
    edit(upgrade / LAB, "top-text", metadata={"new": True})
    before = files_in(work)
    assert run("start", "--no-launch").endswith(f"{LESSON}: inflight reset 07 --lesson\n")
    assert files_in(work) == before
    run("reset", "07", "--lesson")
    assert newer(run("progress")) == []
    assert (work / "backups/lesson_07_graphs.1.ipynb").read_bytes() == before[work / LESSON]


def test_reset_keeps_every_backup_and_forgets_only_that_lab(work):
    for exercise in (FIRST, "00.double_all"):
        verdicts.write(work, exercise, LastVerdict.PASSED)
    for number, name in enumerate(["7", "07_graphs", f"work/{LAB}"], start=1):
        (work / LAB).write_text(f"attempt {number}")
        assert f"lab_07_graphs.{number}.ipynb" in run("reset", name)
        assert (work / LAB).read_bytes() == (ROOT / LAB).read_bytes()
    assert "backups" not in run("reset", "7")
    assert [path.read_text() for path in sorted(work.glob("backups/*"))] == [f"attempt {n}" for n in "123"]
    assert (signs(), signs(lab="00")) == ("....", "+")


@pytest.mark.parametrize(
    ("place", "given"),
    [(".", f"work2/{LAB}"), ("work", f"../work2/{LAB}"), ("work2", LAB), ("work2/labs", "07_graphs.ipynb")],
)
def test_reset_acts_on_the_file_that_is_named(work, monkeypatch, place, given):
    other = shutil.copytree(work, work.with_name("work2"))
    for folder in (work, other):
        (folder / LAB).write_text(folder.name)
    before = files_in(work)
    monkeypatch.chdir(work.parent / place)
    run("reset", given)
    assert files_in(work) == before and (other / LAB).read_bytes() == (ROOT / LAB).read_bytes()
    assert [path.read_text() for path in other.glob("backups/*")] == ["work2"]


def test_reset_changes_nothing_without_a_backup(work):
    (work / LAB).write_text("mine")
    (work / "backups").write_text("in the way")
    with file_refused(errno.EEXIST, "07_graphs.ipynb"):
        run("reset", "07")
    assert (work / LAB).read_text() == "mine"


def test_a_lessons_path_never_resets_its_lab():
    assert notebook_named(COURSE, f"work/{LESSON}", is_lesson=False).path == LESSON
    assert notebook_named(COURSE, "0", is_lesson=False).path == "notebooks/00_welcome.ipynb"


@pytest.mark.parametrize(
    ("arguments", "error", "fields"),
    [
        (["reset", "99"], UnknownNameError, {"kind": "lab", "given": "99"}),
        (["reset", ""], UnknownNameError, {"kind": "lab", "given": ""}),
        (["reset", "99", "--lesson"], UnknownNameError, {"kind": "lesson", "given": "99"}),
        (["reset", "07", "elsewhere"], NoWorkspace, {}),
        (["reset", f"typo/{LAB}"], NoWorkspace, {}),
        (["reset", "work/backups/07_graphs.ipynb"], NoWorkspace, {}),
        (["reset", ROOT / "solutions/07_graphs.ipynb"], NoWorkspace, {}),
        (["progress", ROOT], NoWorkspace, {}),
    ],
)
def test_bad_arguments_change_nothing(work, arguments, error, fields):
    before = files_in(work.parent)
    with refused(error, fields.get("given", arguments[-1]), **fields):
        run(*arguments)
    assert files_in(work.parent) == before


def test_a_checkouts_work_folder_is_found_from_anywhere_and_the_checkout_is_no_workspace(
    upgrade, monkeypatch
):
    course = Course(upgrade, COURSE.checks)
    Workspace(course, upgrade).copy_missing()
    assert not (upgrade / RECORDS).exists()
    monkeypatch.chdir(upgrade)
    with refused(NoWorkspace, " start`"):
        find_workspace(course, None)
    Workspace(course, upgrade / "work").copy_missing()
    (upgrade.parent / "work").mkdir()  # someone's folder of that name
    for place in (upgrade.parent, upgrade, upgrade / "labs", upgrade / "work/labs"):
        monkeypatch.chdir(place)
        assert find_workspace(course, None).folder.resolve() == upgrade / "work"


def test_records_carry_a_format_and_a_later_one_is_left_alone(work):
    verdicts.write(work, FIRST, LastVerdict.PASSED)
    assert [json.loads(text)["format"] for text in files_in(work / RECORDS).values()] == [1, 1]
    (work / RECORDS / "editions.json").write_text('{"format": 2}')
    run("reset", "07")
    assert (work / RECORDS / "editions.json").read_text() == '{"format": 2}'
