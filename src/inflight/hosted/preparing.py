"""What the first cell runs once the course is there. The course's dependencies may still be missing."""

from __future__ import annotations

import importlib
import os
import site
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from IPython import get_ipython

from inflight.errors import InflightError
from inflight.hosted import packages
from inflight.session import card, choice

_RESTART = (
    "Installed. Python must now restart, this one time, as it has loaded packages that were replaced.\n"
    "On Colab, choose Runtime > Restart session. On Kaggle, choose Run > Restart & clear cell outputs.\n"
    "Then run the notebook again from the top."
)
_must_restart = False  # stays set for the rest of this process


class NotReady(InflightError):
    """Ends "Run all" at this cell, and shows only its message."""

    shows_line = False


def prepare() -> None:
    # A grader's shell has no kernel. Neither it nor nbgrader may change the instructor's packages.
    if not hasattr(get_ipython(), "kernel") or "NBGRADER_EXECUTION" in os.environ:
        return
    for_gpu = _has_usable_gpu()
    plan = packages.plan(for_gpu)
    if plan.install:
        print("Installing what the course needs." + " For the GPU, that is about 2 GB." * for_gpu, flush=True)
        _carry_out(plan)
    if _must_restart:
        raise NotReady(_RESTART)
    print("The course is ready.")


def _has_usable_gpu() -> bool:
    if choice.requested_device() == "sim":
        return False
    obstacle = choice.driver_obstacle()
    if why := card.too_old() or (obstacle and obstacle.reason):
        print(f"The course will use its simulator, because {why}. For a real GPU, choose the host's T4.")
    return not why


def _carry_out(plan: packages.PackageChanges) -> None:
    global _must_restart
    before = _files_in_use()
    try:
        with tempfile.TemporaryDirectory() as folder:
            constraints = Path(folder, "constraints.txt")
            constraints.write_text("\n".join(packages.constraints()), encoding="utf-8")
            if plan.remove:
                _pip("uninstall", "--yes", *plan.remove)
            # Any conflicts are with the host's other GPU libraries, which the course does not use.
            _pip("install", "--no-warn-conflicts", "--constraint", str(constraints), *plan.install)
    finally:
        importlib.invalidate_caches()
        _must_restart |= bool(_files_in_use(*before).items() ^ before.items())


def _files_in_use(*modules: str) -> dict[str, int]:
    """When each was written: the files of `modules`, or of all loaded ones, and those read at start-up."""
    loaded = modules or [getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values())]
    hooks = [str(path) for folder in site.getsitepackages() for path in Path(folder).glob("*.pth")]
    times = {}
    for path in filter(None, [*loaded, *hooks]):
        with suppress(OSError):
            times[path] = os.stat(path).st_mtime_ns
    return times


def _pip(*arguments: str) -> None:
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments]
    said = []
    # A notebook does not show a child's output by itself.
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as pip:
        for line in pip.stdout or ():
            said.append(line)
            if line.lstrip().startswith(("Collecting", "Installing", "Uninstalling")):
                print(line.strip().partition(" (from ")[0][:100], flush=True)
    if pip.returncode:
        advice = "pip failed, for the reason above. On Kaggle, is Internet on? Running this again resumes."
        raise NotReady("".join([*said[-30:], advice]))
