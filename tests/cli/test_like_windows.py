"""The commands, under what `support.like_windows` takes away. On Windows and macOS they run as they are."""

import csv
import json
import shutil
import sys

import pytest
from support.like_windows import like_windows
from support.processes import ROOT, require_torch, script
from support.tasks import tasks
from support.web_pages import broken_links

import inflight
from inflight.classroom.locking import locked
from inflight.errors import InflightError

pytestmark = pytest.mark.sim


@pytest.fixture
def system(tmp_path):
    return like_windows(tmp_path)


def output_of(system, *arguments, status=0, **options):
    result = system.python(*arguments, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="is about the imitation")
def test_a_child_with_no_variables_of_ours_lacks_the_same(system):
    source = """
        import json, multiprocessing, os, signal, sys
        def fails(call, *arguments):
            try:
                call(*arguments)
            except (ImportError, OSError, ValueError):
                return True
        with open("名字.txt", "w") as file:
            assert fails(file.write, "名字") and fails(os.remove, file.name)
        assert fails(multiprocessing.get_context, "fork") and fails(__import__, "fcntl")
        assert not (hasattr(os, "fork") or hasattr(os, "killpg") or hasattr(signal, "SIGKILL"))
        print(json.dumps([sys.platform, sys.stdout.encoding, file.encoding, sys.getfilesystemencoding()]))
    """
    start = "import subprocess, sys; subprocess.run([sys.executable, sys.argv[1]], env={}, check=True)"
    found = output_of(system, "-c", start, script(system.folder, source))
    assert json.loads(found) == ["win32", "cp1252", "CP1252", "utf-8"]


def test_a_learners_commands(system):
    def run(*arguments):
        return output_of(system, "-m", "inflight", *arguments, INFLIGHT_DEVICE=None)

    assert "the simulator" in run("doctor")
    run("start", "--no-launch", workspace := system.folder / "作业")
    (lab := workspace / "labs/03_streams.ipynb").write_text("我的答案", encoding="utf-8")
    run("reset", "3", workspace)
    assert lab.read_bytes() == (ROOT / "labs" / lab.name).read_bytes()
    assert [path.read_text(encoding="utf-8") for path in workspace.glob("backups/*")] == ["我的答案"]
    assert "03" in run("progress", workspace)


def test_trace_names_the_races_of_a_pools_workers(system):
    source = """
        import multiprocessing
        def work(_):
            import cupy as cp
            数据 = cp.ones(64)
            with cp.cuda.Stream(non_blocking=True) as stream: 数据 += 1
            stream.synchronize()
        if __name__ == "__main__":
            with multiprocessing.Pool(2) as pool: pool.map(work, range(4))
    """
    path = script(system.folder, source, "程序 1.py")
    output_of(system, "-m", "inflight", "trace", path, "--json", "结果.json", "--html", "结果.html", status=1)
    saved = inflight.load(system.folder / "结果.json")
    assert {race.lines for race in saved.races} == {(4, 5)} and not saved.verdict.unseen
    assert "程序 1.py" in (system.folder / "结果.html").read_text(encoding="utf-8")


def test_a_fresh_process_that_hangs_is_stopped_at_a_named_line(system):
    source = r"""
        from inflight.session.fresh import Job, run
        outcome = run(Job("import threading\nthreading.Event().wait()", label="cell 3", timeout=3))
        print(outcome.ending, outcome.error.splitlines()[-1].strip())
    """
    found = output_of(system, script(system.folder, source))
    assert found == "timed-out line 2 of cell 3: threading.Event().wait()\n"


def test_a_fork_by_name_or_by_default_gets_the_verdict_that_it_gets_on_linux(system):
    source = f"""
        import sys; sys.path.append({str(ROOT / "tests")!r})
        from support.tasks import defined, tasks
        from support.verdicts import inflight, verdict_on
        inflight.setup()
        starter = tasks()["08.workers"].starter
        for source in (starter, starter.replace('get_context("fork").', "")):
            print(verdict_on("08.workers", defined("08.workers", source)).reason)
    """
    assert 'get_context("fork").' in tasks()["08.workers"].starter
    assert output_of(system, script(system.folder, source)).split()[-2:] == ["late-fork"] * 2


@pytest.mark.parametrize("labs", ["05*", pytest.param("*", marks=pytest.mark.sweep)])
def test_grade(system, labs):
    (student := system.folder / "班级/王 小明").mkdir(parents=True)
    chosen = [shutil.copy(path, student) for path in ROOT.glob(f"solutions/{labs}.ipynb")]
    if labs == "*":
        require_torch()
    output_of(system, "-m", "inflight", "grade", "班级", "--out", "成绩", timeout=1800)
    with (system.folder / "成绩/grades.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {(row["student"], row["status"]) for row in rows} == {("王 小明", "passed")}
    assert len({row["exercise"][:2] for row in rows}) == len(chosen)


def test_a_folder_has_one_grader_at_a_time(tmp_path):
    with locked(tmp_path), pytest.raises(InflightError, match="another"), locked(tmp_path):
        pass
    with locked(tmp_path):
        pass


@pytest.mark.sweep
def test_html(system):
    output_of(system, "-m", "inflight", "html", "网页", timeout=3600)
    site = system.folder / "网页"
    assert len(list(site.glob("notebooks/*.html"))) == len(list(ROOT.glob("notebooks/*.ipynb")))
    assert broken_links(site) == []
