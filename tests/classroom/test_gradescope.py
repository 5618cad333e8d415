"""The bundle, and its entry point on this computer. setup.sh needs the network, and is only parsed."""

import errno
import io
import json
import shlex
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress

import psutil
import pytest
from support.processes import ROOT, clean_environment
from support.refusals import file_refused
from support.submissions import COURSE

from inflight.classroom.gradescope import __main__ as entry
from inflight.classroom.gradescope.bundle import Bundle, write_bundle
from inflight.classroom.scheme import Scheme
from inflight.cli.instructor import gradescope

pytestmark = [pytest.mark.sim, pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")]
LAB = "05_events"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "autograder.zip"
    gradescope(["5", LAB], path)
    return zipfile.ZipFile(io.BytesIO(path.read_bytes()))


@pytest.fixture
def root(tmp_path, bundle):
    bundle.extractall(tmp_path / "source")
    (tmp_path / "submission").mkdir()
    yield tmp_path
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)


def results_in(root):
    results = json.loads((root / "results/results.json").read_text())
    assert [test["max_score"] for test in results["tests"]] == [1, 1, 1]
    assert results["score"] == sum(test["score"] for test in results["tests"])
    return results


def start(root):
    environment = clean_environment(AUTOGRADER_ROOT=root)
    return psutil.Popen(["bash", root / "source/run_autograder"], env=environment)


def peak_bytes(process):
    """Resident sizes added up, which counts shared libraries more than once."""
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
        time.sleep(0.05)
    return peak


def test_the_bundle_has_its_scripts_pins_and_this_code_but_no_solutions(bundle):
    for script in ("setup.sh", "run_autograder"):
        assert bundle.getinfo(script).external_attr >> 16 & 0o111 == 0o111
        subprocess.run(["bash", "-n"], input=bundle.read(script), check=True)
    assert bundle.read("constraints.txt") == (ROOT / "constraints.txt").read_bytes()
    (name,) = [name for name in bundle.namelist() if name.endswith(".whl")]
    wheel = zipfile.ZipFile(io.BytesIO(bundle.read(name)))
    assert wheel.read("inflight/errors.py") == (ROOT / "src/inflight/errors.py").read_bytes()
    assert f"inflight/course/labs/{LAB}.ipynb" in wheel.namelist()
    for name in wheel.namelist():
        assert "solutions" not in name and "__pycache__" not in name
        if name.endswith(".ipynb"):
            assert not any(cell["id"].endswith("-solution") for cell in json.loads(wheel.read(name))["cells"])


def test_a_bundle_installs_the_extras_of_its_labs_and_no_others(bundle, tmp_path):
    gradescope(["5", "14"], tmp_path / "more.zip")
    (wheel,) = [name for name in bundle.namelist() if name.endswith(".whl")]
    assert bundle.read("requirements.txt").decode() == f"./{wheel}\n"
    assert zipfile.ZipFile(tmp_path / "more.zip").read("requirements.txt").decode() == f"./{wheel}[torch]\n"


def test_the_bundle_overwrites_no_notebook(tmp_path):
    with file_refused(errno.EINVAL, "lab.ipynb", ".zip"):
        write_bundle(Scheme(COURSE), Bundle((LAB,), 10, 768), tmp_path / "lab.ipynb")


def test_the_entry_point_grades_within_768_mb(root, record_property):
    python = root / "environment/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    notebook = json.loads((ROOT / f"solutions/{LAB}.ipynb").read_bytes())
    notebook["cells"] = [cell for cell in notebook["cells"] if cell["id"] != "three-at-once-solution"]
    (root / "submission/my work").mkdir()
    (root / "submission/my work/final (2).ipynb").write_text(json.dumps(notebook))
    peak = peak_bytes(process := start(root))
    record_property("figure", f"Gradescope's entry point on lab 05: at most {peak / 1e6:.0f} MB")
    assert process.returncode == 0 and 0 < peak < 768e6
    assert [test["score"] for test in results_in(root)["tests"]] == [1, 0, 1]


def test_a_broken_installation_still_leaves_valid_results(root):
    assert start(root).wait() != 0
    results = json.loads((root / "results/results.json").read_text())
    assert results["score"] == 0 and "could not start" in results["output"]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (None, b"", f"Upload {LAB}.ipynb"),
        ("notes.txt", b"hello", "notes.txt"),
        (f"{LAB}.ipynb", b"\x00\xff not a notebook", f"\n{LAB}.ipynb: "),
        (
            f"{LAB}.ipynb",
            (ROOT / "solutions/03_streams.ipynb").read_bytes(),
            entry._FOR_THE_STUDENT["other-lab"],
        ),
        (f"{LAB}.ipynb", (ROOT / f"labs/{LAB}.ipynb").read_bytes(), "no submission"),
    ],
    ids=["nothing", "no notebook", "unreadable", "wrong lab", "untouched"],
)
def test_a_useless_submission_gets_zeros_and_the_reason(root, name, content, said):
    if name:
        (root / "submission" / name).write_bytes(content)
    entry.main(COURSE, root)
    assert all(test["score"] == 0 and said in test["output"] for test in results_in(root)["tests"])


def test_results_are_in_place_before_grading_and_grading_stops_before_the_timeout(root, monkeypatch):
    early = []

    def endless(*_):
        early.append(results_in(root))
        time.sleep(30)

    shutil.copy(ROOT / f"labs/{LAB}.ipynb", root / "submission")
    monkeypatch.setattr(entry.batch, "grade", endless)
    monkeypatch.setattr(entry, "_SPARE_SECONDS", 599.5)
    entry.main(COURSE, root)
    assert [results["score"] for results in early] == [0]
    results = results_in(root)
    assert results["output"] and {test["output"] for test in results["tests"]} == {entry._OUT_OF_TIME}


def test_a_failing_grader_gives_zeros_and_says_so(root, monkeypatch):
    shutil.copy(ROOT / f"labs/{LAB}.ipynb", root / "submission")
    monkeypatch.setattr(entry.batch, "grade", lambda *_: 1 / 0)
    entry.main(COURSE, root)
    assert "ZeroDivisionError" in results_in(root)["tests"][0]["output"]


@pytest.mark.parametrize("name", COURSE.labs)
def test_a_lab_of_endless_loops_fits_the_ten_minutes(name):
    lab = COURSE.lab(name)
    limits = entry.limits_for(Bundle((name,), 10, 768), [lab], 555)
    assert limits.seconds * len(lab.tasks) <= limits.notebook_seconds <= 555 - 15 * len(lab.tasks)
    assert limits.counts_grader and limits.memory_mib << 20 < 768e6 - (63 << 20)


def test_a_bundle_replaces_only_a_bundle(tmp_path, bundle):
    (out := tmp_path / "lab.zip").write_bytes(bundle.fp.getvalue())
    gradescope(["3"], out)
    with zipfile.ZipFile(out, "a") as archive:
        archive.writestr("mine.txt", "")
    before = out.read_bytes()
    with file_refused(errno.EEXIST, out):
        gradescope(["3"], out)
    assert out.read_bytes() == before != bundle.fp.getvalue()
