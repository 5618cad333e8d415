"""The copies, run from their first cell in environments of their own. This takes a package index."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient
from support.mock_driver import mock_driver
from support.processes import ROOT, clean_environment, python
from support.repository import committed_copy
from support.submissions import Submission

from inflight.course.built_in import built_in_course
from inflight.hosted.copies import write_copies

pytestmark = pytest.mark.sim
COLAB = Path(__file__).with_name("colab.txt")
COLABS_PYTHON = os.environ.get("INFLIGHT_COLAB_PYTHON") or sys.executable  # .ci/run looks for 3.13
RACY = ROOT / "tests/mistakes/programs/m1_consumer_never_waits.py"


class Host:
    def __init__(self, folder, base, *requirements):
        self.folder, self.python = folder, folder / "environment/bin/python"
        self.variables = {"PYTHONPATH": None, "PYTHONDONTWRITEBYTECODE": None, "INFLIGHT_DEVICE": "sim"}
        subprocess.run([base, "-m", "venv", "--without-pip", folder / "environment"], check=True)
        install = runpy.run_path(str(ROOT / "course.py"))["uv_install"]
        install.__globals__["PYTHON"] = sys.executable
        for each in (requirements, ["pip"]):
            assert install("--quiet", "--python", str(self.python), *map(str, each)) == 0

    def command(self, *arguments):
        environment = clean_environment(**self.variables)
        command = [self.python, *arguments]
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)

    def packages(self):
        listing = python("-m", "uv", "pip", "list", "--format", "json", "--python", self.python).stdout
        return {package["name"]: package["version"] for package in json.loads(listing)}

    def run(self, notebook):
        """In a new kernel. Returns the errors' names."""
        manager = AsyncKernelManager()
        manager.kernel_spec.argv = [str(self.python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        client = NotebookClient(notebook, manager, allow_errors=True, timeout=900)
        client.execute(cleanup_kc=True, cwd=self.folder, env=clean_environment(**self.variables))
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
        return [(output.ename, output.evalue) for output in outputs if output.output_type == "error"]

    def copy(self, kind):
        return nbformat.read(self.folder / kind / "05_events.ipynb", 4)

    def run_lesson_lab_and_trace(self):
        assert self.run(self.copy("notebooks")) == []
        lab = self.copy("labs")
        answers = [cell for cell in lab.cells if cell.metadata.get("inflight", {}).get("role") == "answer"]
        for cell, solution in zip(answers, Submission("05_events").solutions, strict=True):
            cell.source = solution
        assert self.run(lab) == []  # a check raises unless it passes
        traced = self.command("-m", "inflight", "trace", RACY, "--png", "race.png")
        assert traced.returncode == 1 and (self.folder / "race.png").exists(), traced.stderr


@pytest.fixture(autouse=True)
def has_an_index(sweep):
    if sys.platform != "linux" or not (sweep or os.environ.get("CI")):
        pytest.skip("downloads packages for Linux, so runs in CI and with --sweep")


def test_colabs_packages_and_an_uploaded_wheel(tmp_path, tmp_path_factory):
    host = Host(tmp_path, COLABS_PYTHON, "--requirement", COLAB)
    host.variables |= mock_driver(tmp_path_factory, "6.0") | {"INFLIGHT_DEVICE": None}  # as Kaggle's P100
    before = host.packages()
    write_copies(built_in_course(), tmp_path, None, ["5"])
    host.run_lesson_lab_and_trace()
    after = host.packages()
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {"inflight-course", "msgspec", "simpy"}


def test_our_lowest_versions_and_a_git_address(tmp_path):
    lowest = ["--resolution", "lowest-direct", "--only-binary", ":all:", "--requirement", "pyproject.toml"]
    host = Host(tmp_path, sys.executable, *lowest)
    before = host.packages()
    assert before["ipython"] == "7.34.0"
    write_copies(built_in_course(), tmp_path, committed_copy(tmp_path / "source").as_uri(), ["5"])
    host.run_lesson_lab_and_trace()
    assert [name for name, _ in host.packages().items() ^ before.items()] == ["inflight-course"]


@pytest.mark.sweep
def test_a_t4_gets_cuda_13_in_place_of_cuda_12_with_one_restart(tmp_path, tmp_path_factory):
    gpu = ["cupy-cuda12x==14.0.*", "numba-cuda[cu12]==0.22.*"]
    host = Host(tmp_path, COLABS_PYTHON, "--requirement", COLAB, *gpu)
    host.variables |= mock_driver(tmp_path_factory, "7.5") | {"INFLIGHT_DEVICE": None}
    before = host.packages()
    write_copies(built_in_course(), tmp_path, None, ["5"])
    first = host.copy("notebooks").cells[0].source

    def run(*sources):
        return host.run(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))))

    assert [name for name, _ in run(first, first)] == ["NotReady", "NotReady"]  # until it has restarted
    after = host.packages()
    changed = {name for name in before if before[name] != after.get(name)}
    assert "cupy-cuda12x" not in after and all("cuda" in name for name in changed)
    assert run(first, first) == [] and host.packages() == after
    del host.variables["LD_LIBRARY_PATH"]
    compiled = host.command("-c", COMPILE_FOR_A_T4)
    assert compiled.returncode == 0, compiled.stderr


COMPILE_FOR_A_T4 = """
import cupti.cupti, cupy, inflight.devices.cupti.backend
from cupy_backends.cuda.libs import nvrtc
from inflight.devices.cupti.probe import mark
from numba import cuda, float64
ptx, _ = cuda.compile_ptx(mark, (float64[:],), cc=(7, 5))
assert nvrtc.getVersion()[0] == 13 and "release 13." in ptx and "sm_75" in ptx, ptx
"""
