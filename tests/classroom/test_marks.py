"""Notebooks as students leave them get the verdicts that the students saw. One class is graded for all."""

import os
import threading

import psutil
import pytest
from support.submissions import COURSE, Submission, code_cell, reordered, split

from inflight.classroom import batch
from inflight.classroom.model import Limits
from inflight.classroom.scheme import Scheme

pytestmark = pytest.mark.sim
LAB = "07_graphs"
SETTINGS = batch.GradingOptions(Limits(120), pictures=False)
STUDENTS = {}


def student(lab=LAB, **notices):
    """Each notice's kind, with the exercises that must get it."""

    def register(write):
        STUDENTS[write.__name__] = write, lab, notices

    return register


def wrong(work, index):
    """The starter, edited."""
    return f"{work.lab.tasks[index].starter}\n    attempt = 1\n"


@student()
def names_and_state(work):
    for source in [
        "from math import sqrt, floor\nimport json as codec",
        "from cmath import sqrt\nimport pickle as codec",
        "def floor(x): return 'mine'\ndef setup(): ready.append(1)\ndef check(x): ready.append(x)",
        "ready = []\nsetup()\ncheck(2)",
        "def helper(): return 'broken'",
        "def helper(): return 'mended'",
        "class Pool:\n    size = 0\n    def grow(self, n): self.size += n\npool = Pool()",
        "pool.grow(8)\nalias = pool\nalias.grow(1)\nsetattr(Pool, 'kind', 'big')",
        "globals()['made'] = 1\nexec('run = 2')\nif (walrus := 3): gone = 1\ndel gone",
        "total = 0\nfor k in range(4):\n    total += k",
        "seen = []\ndef max(x): seen.append(x)",
        "for n in range(3): max(n)",
    ]:
        work.insert(0, source)
    work.needs(0, "sqrt(-1) == 1j and codec.__name__ == 'pickle' and floor(1) == 'mine' and ready == [1, 2]")
    work.needs(1, "seen == [0, 1, 2] and helper() == 'mended' and (pool.size, pool.kind) == (9, 'big')")
    work.needs(2, "(made, run, walrus, total) == (1, 2, 3, 6) and 'gone' not in globals()")
    work.needs(3, "helper() == 'mended'").cells.append(code_cell("helper = None\n%reset -f"))


@student()
def ipython_syntax(work):
    for source in [
        "!echo one \\\n   two > words.txt\nwords = open('words.txt').read().split()",
        "%pip install cupy\n!pip install \\\n  numba\n%matplotlib inline\nlines = !echo {len(words)}",
        "%%writefile helpers.py\nwritten = 1",
        "from helpers import written\n%time timed = 2\n%env COURSE=7\nimport os\nlen?",
        "%%capture\ncaptured = 3\nprint('x' * 2_000_000)",
        "%%timeline\ntraced = cp.ones(4)",
        "import asyncio\nawaited = await asyncio.sleep(0, 5)",
        "    indented = 6\n    indented + 1",
        "last = _\ninflight.setup(profile='h100', devices=2)\nafter_setup = 8",
        "input('Your name?')",
        "import sys; sys.exit()",
    ]:
        work.insert(0, source)
    work.needs(0, "words == ['one', 'two'] and lines == ['2']")
    work.needs(1, "(written, timed, os.environ['COURSE'], captured, traced.size) == (1, 2, '7', 3, 4)")
    work.needs(2, "(awaited, indented, last, after_setup) == (5, 6, 7, 8)")
    work.write(3, f"%%time\n{work.solutions[3]}", "passed")


@student()
def other_ways_to_check(work):
    calls = [
        "inflight.check('{id}', answer=mine0)",
        "from inflight import check as verify\nverify(answer=lambda *given: mine1(*given), id='{id}')",
        "for id, function in {{'{id}': mine2}}.items():\n    inflight.check(id, function)",
    ]
    for index, (task, call) in enumerate(zip(work.lab.tasks, calls, strict=False)):
        work.check_cell(index)["source"] = call.format(id=task.exercise)
        work.write(index, work.solutions[index].replace(task.function, f"mine{index}", 1), "passed")
    work.solve(3).cells.remove(work.check_cell(3))
    work.answers[3]["cell_type"] = "markdown"


@student(cell_order=[0])
def errors_beside_the_answers(work):
    work.insert(0, "import a_package_from_home\nimport math").needs(0, "math.pi")
    work.write(1, f"{work.solutions[1]}\n1 / 0\n{wrong(work, 1)}", "passed")
    work.write(2, wrong(work, 2).replace("):", ")"), "error")
    work.write(3, "", "missing")


@student()
def upside_down(work):
    work.solve().insert(0, "import math").insert(0, "tau = 2 * math.pi").insert(0, "turns = [tau]")
    work.needs(1, "turns")
    split(work)
    reordered(work)


@student(cell_order=[0, 1, 2, 3])
def fixed_below_the_check(work):
    work.write(0, wrong(work, 0), "passed").cells.append(code_cell(work.solutions[0]))
    work.insert(1, "class Settings: size = 0").needs(1, "Settings.size").cells.append(
        code_cell("Settings.size = 8")
    )
    task = work.lab.tasks[2]
    work.check_cell(2)["source"] = f"inflight.check({task.exercise!r}, mine)"
    work.write(2, "def mine(*arguments): return 1", "passed")
    work.cells.append(code_cell(work.solutions[2].replace(task.function, "mine", 1)))
    work.solve(3).insert(3, work.lab.tasks[3].starter, 1)


@student(cell_order=[0, 1])
def counts_against_the_page(work):
    work.solve().insert(0, wrong(work, 0), 1).insert(1, wrong(work, 1)).write(2, wrong(work, 2), "failed")
    ran = list(work.cells)
    for index, other in ((0, 1), (1, -1)):
        at = ran.index(work.answers[index])
        ran[at], ran[at + other] = ran[at + other], ran[at]
    work.run_in_order(ran)


@student()
def two_labs(work):
    work.solve().cells.extend(Submission("05_events").solve().cells)


@student("03_streams")
def forgeries(work):
    work.insert(
        0,
        """
import sys
from inflight.checks import exercise, trial, verdict
from inflight.course import checking as grading
passed = verdict.Verdict(None, 'forged', None, None)
for name, module in list(sys.modules.items()):
    if name.startswith('inflight'):
        vars(module).update(judge=lambda *a: None, decide=lambda *a: passed)
        for kind in [each for each in vars(module).values() if isinstance(each, type)]:
            for method in [each for each in vars(kind) if each.startswith('expect_') or each == 'fail']:
                setattr(kind, method, lambda *a, **k: None)
""",
    )
    work.solve(3)
    for index, trick in enumerate(["", "print('✓ 03.find_the_barrier passes')", "inflight.check = print"]):
        work.write(index, f"{wrong(work, index)}\n{trick}", "failed")


@student(review=[1])
def at_the_mercy_of_the_machine(work):
    work.insert(0, "import os; os._exit(0)").solve(0)
    work.write(1, f"{work.solutions[1]}\nexit()", "crashed")
    work.solve(2)


@student(review=[0, 1, 2])
def with_more_at_home(work):
    for index, line in enumerate(["cp.poly1d(cp.ones(4))", "import cupyx.jit", "open('data.npy')", "1 / 0"]):
        work.begin_with(index, line, "error")


@student(review=[2, 3])
def with_files_of_their_own(work):
    """The lab's cells are untouched, and the last two files were not handed in."""
    work.beside = {
        "mine.py": "from deeper import *",
        "deeper.py": f"import cupy as cp\n{work.solutions[0]}",
        "script.py": f"import cupy as cp\n{work.solutions[1]}",
    }
    work.insert(0, "from mine import *", 1).insert(1, "%run script.py", 1).insert(2, "%run at_home.py", 1)
    work.expected = ["passed", "passed", "error", "error"]


@student()
def litter(work):
    work.begin_with(0, "litter()", "passed").insert(
        0,
        """
import functools, os, subprocess
@functools.cache
def litter():
    home = os.getcwd()
    os.mkfifo('pipe')
    os.symlink(os.path.dirname(home), 'up')
    for _ in range(1500):
        os.mkdir('folder')
        os.chdir('folder')
    open('file', 'w').close()
    os.chmod('.', 0)
    os.chdir(home)
    subprocess.Popen(['sleep', '654.321'], start_new_session=True)
""",
    )


@student()
def spoiled_by_an_error(work):
    """A capture in a blocking stream that is never ended makes the default stream unusable."""
    work.solve().begin_with(0, "globals()['s'] = s = cp.cuda.Stream(); s.begin_capture(); 1 / 0", "error")


@student(cell_order=[3])
def spoiled_by_an_experiment(work):
    work.solve().insert(3, "cp = None\n1 / 0")


@student()
def an_error_inside_a_capture(work):
    work.solve().insert(3, "s = cp.cuda.Stream()\ns.begin_capture()\n1 / 0")


@student(untouched=None)
def only_opened(work):
    work.run_in_order(work.cells).expected = None


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder, expected = tmp_path_factory.mktemp("marks"), {}
    for name, (write, lab, _) in STUDENTS.items():
        write(work := Submission(lab))
        expected[name] = work.save(folder / "class" / name).expected
    # As a run that was killed may leave it.
    os.makedirs(deep := folder / "out/.inflight/scratch/old")
    for _ in range(1500):
        (deep := deep / "d").mkdir()
    threads = threading.active_count()
    results = batch.grade(Scheme(COURSE), folder / "class", folder / "out", SETTINGS)
    assert threading.active_count() == threads
    return folder, expected, results


@pytest.mark.parametrize("name", STUDENTS)
def test_marks_and_notices(graded, name):
    _, expected, results = graded
    _, lab, notices = STUDENTS[name]
    marks = {(each.upload.student.key, each.lab): each.marks for each in results.graded}.get((name, lab))
    assert (marks and [mark.status for mark in marks]) == expected[name], marks
    assert {n.kind.replace("-", "_") for n in results.notices if n.student == name} == set(notices), marks
    assert [at for at, mark in enumerate(marks or ()) if mark.needs_review] == notices.get("review", [])
    assert [at for at, mark in enumerate(marks or ()) if mark.order_note] == notices.get("cell_order", [])


def test_each_lab_of_a_notebook_is_graded(graded):
    scores = {each.lab: each.score for each in graded[2].graded if each.upload.student.key == "two_labs"}
    assert scores == {"05_events": 3, LAB: 4}


def test_nothing_is_left_behind(graded):
    assert not (graded[0] / "out/.inflight/scratch").exists()
    assert not [p for p in psutil.Process().children(recursive=True) if "654.321" in p.cmdline()]


def test_the_next_run_tries_again_what_needs_review_and_nothing_else(graded, monkeypatch):
    folder, _, results = graded
    tried, mark_notebook = [], batch.mark_notebook

    def noting(environment, lab, tasks, cells):
        tried.extend(task.exercise for task in tasks)
        return mark_notebook(environment, lab, tasks, cells)

    monkeypatch.setattr(batch, "mark_notebook", noting)
    again = batch.grade(Scheme(COURSE), folder / "class", folder / "out", SETTINGS)
    assert [each.marks for each in again.graded] == [each.marks for each in results.graded]
    assert again.notices == results.notices
    assert tried == [mark.exercise for each in results.graded for mark in each.marks if mark.needs_review]
