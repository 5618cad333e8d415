"""`inflight trace`, as a command. The simulator runs the scripts: devices have their own tests."""

import errno
import json
import os
import subprocess
import sys
import textwrap

import pytest
from PIL import Image
from support.processes import clean_environment, python, script
from support.refusals import file_refused, refused

import inflight
from inflight.errors import InflightError
from inflight.scripts import outputs as trace_outputs
from inflight.scripts.tracing import trace_script

START = """\
import sys, threading, cupy as cp
x = cp.zeros(1000)
a, b = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
cp.cuda.Device().synchronize()
"""
RACE = START + "with a: x += 1\nwith b: y = x * 2\n"
FAULT = """\
from numba import cuda
@cuda.jit
def fill(out):
    out[cuda.grid(1)] = 1
fill[1, 1024](x)
"""
HEADING = "--- inflight: "


def trace(folder, source, *arguments, **variables):
    if source is not None:
        arguments = (script(folder, source).name, *arguments)
    return python("-m", "inflight", "trace", *arguments, cwd=folder, INFLIGHT_DEVICE="sim", **variables)


def trace_into(output, folder, source, *arguments):
    command = [sys.executable, "-m", "inflight", "trace", script(folder, source), *arguments]
    environment = clean_environment(INFLIGHT_DEVICE="sim", PYTHONUNBUFFERED=None)
    return subprocess.run(command, cwd=folder, env=environment, text=True, timeout=300, **output)


def test_a_race_exits_with_1_and_files_are_saved_where_the_command_began(tmp_path):
    source = RACE + "import os; os.mkdir('away'); os.chdir('away'); sys.exit(0)"
    result = trace(tmp_path, source, "--json", "new/t.json", "--png=t.png", "--perfetto", "p.json")
    assert result.returncode == 1, result.stderr
    assert "x += 1" in result.stdout and "y = x * 2" in result.stdout
    saved = json.loads((tmp_path / "new/t.json").read_text(encoding="utf-8"))
    assert saved["format"] == 1 and saved["device"]["simulated"] is True and saved["unchecked"] == []
    assert [finding["lines"] for finding in saved["findings"] if finding["kind"] == "race"] == [[5, 6]]
    loaded = inflight.load(tmp_path / "new/t.json")
    assert len(loaded.ops) == len(saved["ops"]) and len(loaded.races) == 1
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((tmp_path / "p.json").read_text(encoding="utf-8"))["traceEvents"]
    again = [("json", "new/t.json", b"{"), ("perfetto", "p.json", b"{"), ("png", "t.png", b"\x89PNG")]
    for option, name, start in again + 2 * [("png", "t.svg", b"<?xml"), ("png", "t.PDF", b"%PDF")]:
        trace_outputs.save(loaded, option, tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    (tmp_path / "t.png").write_text("written by the script")
    with file_refused(errno.EEXIST, "t.png"):
        trace_outputs.save(loaded, "png", tmp_path / "t.png")


def test_a_script_runs_as_under_python_and_a_clean_one_exits_with_0(tmp_path):
    (tmp_path / "code").mkdir()
    script(tmp_path / "code", "ANSWER = 42", "sibling.py")
    source = """
        import sys, inflight
        inflight.setup()
        import cupy as cp, sibling
        print(__name__, sys.argv[1:], int(cp.full(1, sibling.ANSWER).sum()))
        print("a warning", file=sys.stderr)
    """
    result = trace(tmp_path, None, script(tmp_path / "code", source), "-n", "a b", "--fast", "--", "--json")
    assert result.returncode == 0, result.stderr
    assert "__main__ ['-n', 'a b', '--fast', '--json'] 42" in result.stdout
    assert "a warning" in result.stderr and "No race found" in result.stdout
    assert "other processes" not in result.stdout


def test_unchecked_work_exits_with_3(tmp_path):
    source = """
        import cupy as cp
        idle = cp.RawKernel('__device__ int n; extern "C" __global__ void idle(float* x) { n++; }', "idle")
        idle((1,), (1,), (cp.ones(8, cp.float32),))
    """
    result = trace(tmp_path, source, "--json", "t.json")
    assert result.returncode == 3, result.stderr
    assert json.loads((tmp_path / "t.json").read_text(encoding="utf-8"))["unchecked"]


def test_a_possible_race_exits_with_3(tmp_path):
    source = """
        import cupy as cp
        x, halves = cp.zeros(64), cp.arange(64).reshape(2, 32)
        streams = [cp.cuda.Stream(), cp.cuda.Stream()]
        for half, stream in zip(halves, streams):
            with stream:
                x[half] = 1
    """
    result = trace(tmp_path, source)
    assert result.returncode == 3, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("x + cp.zeros(3)", ['program.py", line 5', "ValueError"]),
        ("x = (", ["line 5", "SyntaxError"]),
        ("sys.exit(1)", ["exited with 1"]),
        ("raise KeyboardInterrupt", ["line 5", "KeyboardInterrupt"]),
        ("cp.poly1d(x)", ["NotSimulatedError", "cupy.poly1d", "line 5"]),
        (
            "threading.Thread(target=lambda: cp.poly1d, name='helper').start()",
            ["helper", "NotSimulatedError", "cupy.poly1d"],
        ),
        (FAULT + "sys.exit(0)", ["`fill`", "index 1000"]),
    ],
    ids=["raises", "syntax", "exits", "interrupted", "not-simulated", "thread-raises", "last-kernel-faults"],
)
def test_a_script_that_fails_exits_with_2_and_shows_none_of_our_code(tmp_path, ending, said):
    result = trace(tmp_path, START + ending)
    assert result.returncode == 2
    assert all(words in result.stderr for words in said), result.stderr
    assert result.stderr.count('File "') <= 1


@pytest.mark.parametrize(
    "launch",
    [
        "threading.Thread(target=late).start(); sys.exit()",
        "pool = ThreadPoolExecutor(thread_name_prefix='mine'); pool.submit(late)",
    ],
    ids=["thread", "executor"],
)
def test_threads_that_outlive_the_script_are_traced(tmp_path, launch):
    late = """
        import time
        from concurrent.futures import ThreadPoolExecutor
        def late():
            time.sleep(0.2)
            with b: x.fill(2)
        with a: x.fill(1)
    """
    result = trace(tmp_path, START + textwrap.dedent(late) + launch)
    assert result.returncode == 1, result.stdout + result.stderr


def test_spawned_children_get_the_stand_ins_and_are_traced(tmp_path):
    source = """
        import multiprocessing, cupy as cp
        def total(n):
            return int(cp.arange(n).sum())
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(total, [4, 5]))
    """
    result = trace(tmp_path, source, "--json", "t.json")
    assert result.returncode == 0, result.stderr
    assert "[6, 10]" in result.stdout and len(inflight.load(tmp_path / "t.json").children) == 1
    assert result.stdout.count(HEADING) == 1


@pytest.mark.parametrize(
    ("name", "encoding", "newline"),
    [("my café $x$ [1].py", "utf-8-sig", "\r\n"), ("no_suffix", "latin-1", "\n")],
)
def test_scripts_as_editors_save_them_on_an_ascii_terminal(tmp_path, name, encoding, newline):
    first = "# coding: latin-1\n" if encoding == "latin-1" else "# é\n"
    (tmp_path / name).write_text(first + RACE.replace("+= 1", "+= 1  # é"), encoding, newline=newline)
    result = trace(tmp_path, None, name, "--json", "t.json", PYTHONIOENCODING="ascii")
    assert result.returncode == 1, result.stderr
    loaded = inflight.load(tmp_path / "t.json")
    assert list(loaded.races[0].lines) == [6, 7] and "x += 1  # é" in loaded.races[0].message


def test_in_one_pipe_output_then_the_error_then_the_report(tmp_path):
    both = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    result = trace_into(both, tmp_path, RACE + "print('pro' + 'gress')\n1 / 0")
    places = [result.stdout.index(words) for words in ("progress", "ZeroDivisionError", "up to the error")]
    assert places == sorted(places) and result.returncode == 2


def test_the_report_survives_a_script_that_closes_its_output(tmp_path):
    result = trace(tmp_path, RACE + "print('last words'); sys.stdout.close()")
    assert result.returncode == 1, result.stderr
    assert result.stdout.index("last words") < result.stdout.index(HEADING)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no EPIPE")
def test_a_reader_that_has_left_changes_neither_the_exit_code_nor_the_files(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        result = trace_into({"stdout": pipe}, tmp_path, START + "print(1)", "--json", "t.json")
    assert result.returncode == 0 and (tmp_path / "t.json").exists()


def test_a_missing_script_gets_one_line(tmp_path):
    result = trace(tmp_path, None, "absent.py")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2 and "absent.py" in line


@pytest.mark.parametrize(
    ("name", "outputs", "fields", "named"),
    [
        ("absent.py", {}, {"errno": errno.ENOENT}, "absent.py"),
        (".", {}, {"errno": errno.EISDIR}, ""),
        ("lesson.ipynb", {}, {}, "%%timeline"),
        ("program.py", {"json": "."}, {"errno": errno.EISDIR}, ""),
        ("program.py", {"json": "program.py"}, {"errno": errno.EBUSY}, "program.py"),
        ("program.py", {"json": "other.py"}, {"errno": errno.EINVAL}, "--json"),
        ("program.py", {"perfetto": "t.png"}, {"errno": errno.EINVAL}, "--perfetto"),
        ("program.py", {"png": "data.csv"}, {"errno": errno.EINVAL}, "--png"),
        ("program.py", {"json": "cfg.json"}, {"errno": errno.EEXIST}, "cfg.json"),
        ("program.py", {"perfetto": "cfg.json"}, {"errno": errno.EEXIST}, "cfg.json"),
        ("program.py", {"png": "photo.png"}, {"errno": errno.EEXIST}, "photo.png"),
        ("program.py", {"json": "t", "png": "t"}, {"errno": errno.EBUSY}, ""),
        ("program.py", {"png": "program.py/deep/t.png"}, {"errno": errno.ENOTDIR}, "t.png"),
    ],
)
def test_bad_paths_are_refused_before_the_script_runs(tmp_path, name, outputs, fields, named):
    script(tmp_path, "raise SystemExit(9)")
    script(tmp_path, "{}", "lesson.ipynb")
    script(tmp_path, '{\n "format": 1,\n "device": "gpu"\n}', "cfg.json")
    Image.new("RGB", (4, 4)).save(tmp_path / "photo.png", compress_level=3)
    with refused(InflightError, tmp_path, named, **fields):
        trace_script(tmp_path / name, [], **{kind: tmp_path / file for kind, file in outputs.items()})
