"""`inflight conformance`, as far as the simulator can show it."""

import errno
import getpass
import json
import platform
import tomllib
from pathlib import Path

import pytest
from support.processes import ROOT, python, script
from support.refusals import file_refused

from inflight.calibration.conformance import command, harnesses
from inflight.calibration.conformance.report import anonymous

pytestmark = pytest.mark.sim
MADE_UP = """
    import getpass, os, platform, threading
    import pytest
    pytestmark = pytest.mark.MARKER
    def test_crashes(): os.abort()
    def test_fails(): raise OSError(f"{getpass.getuser()}@{platform.node()} {os.path.expanduser('~/a')} 719")
    def test_is_skipped(): pytest.skip("one card")
    def test_passes(): pass
    @pytest.mark.sim
    def test_is_about_the_simulator(): pass
""".replace("MARKER", "managed")  # or the command would look for tests in this file


def made_up_tests(folder, source):
    (tests := folder / "tests").mkdir()
    (tests / "gpu").mkdir()
    (tests / "conftest.py").touch()
    script(tests / "gpu", source, "test_made_up.py")
    return tests


def test_each_test_gets_its_outcome_whatever_the_others_do(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "--no-such-option")
    monkeypatch.setenv("INFLIGHT_NO_MANAGED", "1")
    out = tmp_path / "report.json"
    assert command.conformance(made_up_tests(tmp_path, MADE_UP), out, "", 60, simulate=True) == 1
    report = json.loads(out.read_bytes())
    assert [test["outcome"] for test in report["tests"]] == ["crashed", "failed", "skipped", "passed"]
    assert "719" in report["tests"][1]["text"] and "test_made_up.py:5" in report["tests"][1]["text"]
    assert (report["format"], report["simulated"], report["driver"]) == (1, True, None)
    assert (report["managed_forbidden"], report["may_oversubscribe"]) == (True, False)
    assert "simulated" in report["cards"][0]["name"] and "numba" in report["versions"]
    private = getpass.getuser(), platform.node(), str(Path.home()), tmp_path.name
    assert not [text for text in private if text in report["tests"][1]["text"]]
    command.require_free(out)  # it may be replaced


def test_a_test_that_hangs_is_stopped(tmp_path):
    made_up_tests(tmp_path, "import threading\ndef test_hangs(): threading.Event().wait()")
    assert command.run_test(str(tmp_path), "tests/gpu/test_made_up.py::test_hangs", 2).outcome == "timed-out"


@pytest.mark.parametrize(
    "text",
    [
        "No such file: '/home/Ann Lee/课程/notes'",
        "/home/Ann Lee/.venv/lib/cupy/core.py:3 and /mnt/secret/project",
        r"C:\Users\secret\x.py ~secret/x ...cret/project/x.py file:///srv/secret",
        "ann_lee on secret-box.example.org, or SECRET-BOX",
        "GPU-5ec2e700-1234-abcd",
        "x" * 280 + " /srv/secret/project " + "y" * 900,
    ],
)
def test_a_failures_text_names_nobody(text, monkeypatch):
    for name, value in {"HOME": "/home/Ann Lee", "LOGNAME": "ann_lee"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(platform, "node", lambda: "secret-box.example.org")
    kept = anonymous(f"assert a / b == 3 {text}")
    assert kept.startswith("assert a / b == 3") and len(kept) < 700
    assert not [word for word in ("ann", "lee", "cret", "project", "example", "5ec2") if word in kept.lower()]


@pytest.mark.parametrize(("name", "code"), [("mine.json", errno.EEXIST), ("mine.py", errno.EINVAL)])
def test_a_file_of_the_users_is_left_alone(name, code, tmp_path):
    (mine := tmp_path / name).write_bytes(b'{"format": 1}')
    with file_refused(code, mine):
        command.conformance(ROOT / "tests", mine, "", 60, simulate=True)
    assert mine.read_bytes() == b'{"format": 1}'


def test_without_a_gpu_there_is_no_report(tmp_path):
    result = python("-m", "inflight", "conformance", cwd=tmp_path)
    assert (
        result.returncode == 2 and "`inflight conformance`" in result.stderr and not any(tmp_path.iterdir())
    )


def test_the_wheel_is_given_each_file_with_such_tests():
    build = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["hatch"]["build"]
    marked = {path.as_posix() for path in harnesses.files_in(ROOT)}
    assert marked and marked <= build["targets"]["wheel"]["force-include"].keys()
