"""`inflight grade`, from the files to grades.csv."""

import csv
import signal
import socket
import subprocess
import sys
import time
import zipfile

import psutil
import pytest
from support.processes import ROOT, clean_environment, python, require
from support.records import CANVAS, Course
from support.submissions import RUNAWAYS, Submission, generate_class

from inflight.classroom.workers.sandbox import Sandbox

pytestmark = pytest.mark.sim
LAB = "07_graphs"


def command(folder, *options):
    return ["-m", "inflight", "grade", folder / "class", "--out", folder / "out", *options]


def rows(folder, name="grades.csv"):
    with (folder / "out" / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def statuses(folder, *options, **variables):
    result = python(*command(folder, *options), **variables)
    assert result.returncode == 0, result.stderr
    assert all((row["score"] == "1") == (row["status"] == "passed") for row in rows(folder))
    return {(row["student"], row["exercise"]): row["status"] for row in rows(folder)}


def test_a_class_gets_its_grades_after_a_kill_and_again_without_running_anything(tmp_path):
    expected = generate_class(tmp_path / "class", LAB, 4)
    assert {"passed", "failed", "not-started"} <= set(expected.values())
    arguments = [sys.executable, *map(str, command(tmp_path, "--jobs", "1"))]
    with subprocess.Popen(arguments, env=clean_environment(), stderr=subprocess.DEVNULL) as first:
        while not list(tmp_path.glob("out/.inflight/*.json")):
            assert first.poll() is None
            time.sleep(0.05)
        second = python(*command(tmp_path))
        assert (second.returncode == 2 and "`inflight grade`" in second.stderr) or first.poll() == 0
        first.kill()
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/.inflight/*.json")}

    assert statuses(tmp_path) == expected
    assert all(path.stat().st_mtime_ns == written for path, written in kept.items())
    files = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert sum(b"<img" in content for content in files.values()) == 5  # with the summary
    assert statuses(tmp_path) == expected
    assert {path: path.read_bytes() for path in files} == files


def test_the_readmes_command_week_after_week(tmp_path):
    def grade(files):
        with zipfile.ZipFile(tmp_path / "submissions.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        arguments = "grade", "submissions.zip", "--out", "out", "--roster", "roster.csv"
        result = python("-m", "inflight", *arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr

    course, events = Course(tmp_path), "05_events"
    (tmp_path / "roster.csv").write_text(
        CANVAS.replace("Lab 03", "Lab 5").replace("Lab 04", "Graphs"), "utf-8"
    )
    one = (
        Submission(events)
        .solve()
        .insert(0, "from google.colab import drive\nimport math")
        .needs(0, "math.pi")
    )
    grade({"onestudent_101_9001_Copy of lab.ipynb": one.raw, "twostudent_102_9002_lab.ipynb": b'{"cells": ['})
    assert course.column("Lab 5") == ["10", "", "EX", "2.00"]

    (tmp_path / "roster.csv").write_bytes(course.filled.read_bytes())  # imported, and exported again
    course.edit("grades.csv", ",1,1,passed", ",0.25,1,passed")
    course.edit("roster-filled.csv", "A,5.00,,", "A,5.00,5,")
    course.edit("feedback/One_Student.html", "</h1>", "</h1><p>Come and see me.</p>")
    page = (course.out / "feedback/One_Student.html").read_bytes()
    with zipfile.ZipFile(tmp_path / "work.zip", "w") as whole:
        for lab, work in {"03_streams": [], events: [1], LAB: [0, 2]}.items():  # lab 05 was reset since
            whole.writestr(
                f"work/labs/{lab}.ipynb", (Submission(lab).solve(*work) if work else Submission(lab)).raw
            )
    grade({"onestudent_101_9003_work.zip": (tmp_path / "work.zip").read_bytes()})
    assert course.scores() == {
        ("One, Student", "05"): 2.25,
        ("One, Student", "07"): 2,
        ("Two, Student", "05"): 1.5,
    }
    assert (course.column("Lab 5"), course.column("Graphs")) == (
        ["7.5", "5", "EX", "2.00"],
        ["10", "", "", ""],
    )
    assert (course.out / "feedback/One_Student.html").read_bytes() == page


@pytest.mark.parametrize("first", [0, 3])
def test_a_runaway_costs_its_exercise_and_is_listed_for_review(tmp_path, first):
    work = Submission(LAB).solve()
    for index, runaway in enumerate(list(RUNAWAYS.items())[first : first + 3]):
        work.begin_with(index, *runaway)
    if first:  # an experiment that hangs costs neither the helper above it nor the one below
        work.insert(3, "import subprocess, time\nsubprocess.Popen(['sleep', '99'])\ntime.sleep(99)\nlate = 1")
        work.needs(3, "time and late")
    work.save(tmp_path / "class" / "one")
    sandbox = ["--no-sandbox"] * bool(first)
    assert list(statuses(tmp_path, "--timeout", "6", "--memory", "600", *sandbox).values()) == work.expected
    assert [row["kind"] for row in rows(tmp_path, "problems.csv")] == ["review"] * 3 + ["as-published"] * (
        not first
    )
    assert not [p for p in psutil.process_iter(["cwd"]) if str(tmp_path / "out") in (p.info["cwd"] or "")]


def test_the_sandbox_hides_solutions_classmates_secrets_and_the_network(tmp_path):
    require(Sandbox(None, [], False, tmp_path).obstacle is None or _is_forbidden(tmp_path), "bubblewrap")
    Submission(LAB).save(tmp_path / "class" / "two")
    with socket.create_server(("127.0.0.1", 0)) as server:
        work = Submission(LAB).solve(3)
        for index, line in enumerate(
            [
                "import os; assert not any(map(os.path.exists, "
                f"{[str(ROOT / 'solutions'), str(tmp_path)]!r}))",
                "import os; assert 'A_SECRET' not in os.environ and not "
                "os.access(inflight.__file__, os.W_OK)",
                f"import socket; assert socket.socket().connect_ex({server.getsockname()!r})",
            ]
        ):
            work.begin_with(index, line, "passed")
        work.save(tmp_path / "class" / "one")
        assert list(statuses(tmp_path, "--sandbox", A_SECRET="1").values())[:4] == work.expected


def _is_forbidden(folder):
    """Some containers have bubblewrap but allow no namespaces."""
    if "does not work here" in (obstacle := Sandbox(None, [], False, folder).obstacle or ""):
        pytest.skip(obstacle)
    return False


def test_duplicates_strays_and_a_missing_sandbox_are_reported(tmp_path):
    folder = tmp_path / "class" / "one"
    Submission("05_events").save(folder)
    Submission(LAB).write(0, "def capture_steps(a, b, c): return 1", "").save(folder)
    better = Submission(LAB).solve(0).insert(3, "def capture_steps(a, b, c): return 'an experiment'")
    better.begin_with(1, "import a_file_left_at_home", "error")
    better.file_name = f"{LAB}-1.ipynb"
    better.save(folder)
    (folder / "cut.ipynb").write_text('{"cells": [')
    (folder / "notes.ipynb").write_text('{"cells": []}')
    result = python(*command(tmp_path), PATH="")
    assert "bwrap" in result.stderr
    assert [row["status"] for row in rows(tmp_path)] == better.expected
    assert sorted(row["kind"] for row in rows(tmp_path, "problems.csv")) == [
        "as-published",
        "duplicate",
        "not-a-lab",
        "review",
        "unreadable",
        "untouched",
    ]


def test_an_interruption_leaves_no_process_and_says_how_to_go_on(tmp_path):
    Submission(LAB).begin_with(0, "while True: open('begun', 'w')", "").save(tmp_path / "class" / "one")
    arguments = [sys.executable, *map(str, command(tmp_path, "--no-sandbox"))]
    with subprocess.Popen(arguments, env=clean_environment(), stderr=subprocess.PIPE, text=True) as grader:
        while not list(tmp_path.glob("out/.inflight/scratch/*/*/begun")):
            assert grader.poll() is None
            time.sleep(0.05)
        family = psutil.Process(grader.pid).children(recursive=True)
        grader.send_signal(signal.SIGINT)
        assert "resumes" in grader.communicate()[1] and grader.returncode == 130
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in psutil.wait_procs(family, 3)[1])
    assert not (tmp_path / "out" / "grades.csv").exists()


@pytest.mark.parametrize(
    ("options", "named"),
    [(["--lab", "99"], "'99'"), (["--gpu"], "--gpu"), ([], "class:")],
)
def test_bad_input_is_refused_at_once(tmp_path, options, named):
    if options:
        Submission(LAB).save(tmp_path / "class")
    result = python(*command(tmp_path, *options), CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, named in result.stderr) == (2, True), result.stderr
    assert not (tmp_path / "out").exists()
