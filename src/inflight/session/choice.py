"""Which device to use, and why."""

from __future__ import annotations

import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from inflight.devices.sim.environment import INHERITED_PROFILE
from inflight.errors import NoGpuError, SetupError
from inflight.session import card

INHERITED_CHOICE = "INFLIGHT_INHERITED_CHOICE"  # lets a fresh process and its children skip the probe

_NEEDED_CUDA = 13000
_PROBE_SECONDS = 120
_PROBE_ARGUMENTS = ("-P", "-m", "inflight.devices.cupti.probe")
_GPU_PACKAGES = ("cupy-cuda13x", "numba-cuda", "cupti-python")


class Choice(NamedTuple):
    gpu: str | None  # the card's name, or None for the simulator
    reason: str
    remedy: str = ""
    multiprocessors: int = 0
    gpus: int = 1  # how many are visible
    pages_on_demand: bool = False  # concurrentManagedAccess
    managed_cap: str | None = None  # a Cap, which holds on a real GPU

    @property
    def variables(self) -> dict[str, str]:
        """The environment in which a child makes the same choice."""
        return {"INFLIGHT_DEVICE": "sim" if self.gpu is None else "gpu", INHERITED_CHOICE: json.dumps(self)}


def requested_device() -> str:
    requested = os.environ.get("INFLIGHT_DEVICE", "").strip().lower() or "auto"
    if requested not in ("auto", "gpu", "sim"):
        raise SetupError(f"INFLIGHT_DEVICE is {requested!r}, but must be auto, gpu or sim.")
    return requested


def choose() -> Choice:
    choice = best_device()
    if choice.gpu is None and requested_device() == "gpu":
        raise NoGpuError("INFLIGHT_DEVICE=gpu", choice.reason, choice.remedy)
    return choice


def best_device() -> Choice:
    requested = requested_device()
    if (inherited := _inherited()) and requested == ("sim" if inherited.gpu is None else "gpu"):
        return inherited
    if requested == "sim":
        return Choice(None, "INFLIGHT_DEVICE=sim asks for it", "Unset INFLIGHT_DEVICE to look for a GPU.")
    if requested == "auto" and INHERITED_PROFILE in os.environ:
        return Choice(None, "the parent process uses it", "Set INFLIGHT_DEVICE=gpu to insist on a GPU.")
    return look_for_gpu()


def look_for_gpu() -> Choice:
    found = driver_obstacle() or _missing_libraries() or _probe()
    # No other remedy would help such a card.
    if found.gpu is None and driver_version() and (why := card.too_old()):
        return Choice(None, why, "A T4, a GeForce 16 or 20, or any later card will do.")
    return found


def _inherited() -> Choice | None:
    with suppress(KeyError, ValueError, TypeError):
        return Choice(*json.loads(os.environ[INHERITED_CHOICE]))
    return None


def driver_version() -> int | None:
    """The newest CUDA that the driver supports, as 13000 for 13.0. Asking does not start the driver."""
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    return None if library.cuDriverGetVersion(ctypes.byref(version)) else version.value or None


def cuda_name(version: int) -> str:
    return f"CUDA {version // 1000}.{version % 1000 // 10}"


def package_versions() -> dict[str, str | None]:
    return {
        package: _version(package) or _version(package.removesuffix("-cuda13x")) for package in _GPU_PACKAGES
    }


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def driver_obstacle() -> Choice | None:
    """What rules the GPU out, whatever is installed."""
    if sys.platform != "linux":
        return Choice(None, "tracing a GPU needs Linux", "On Windows, run the course inside WSL2.")
    version = driver_version()
    if version is None:
        return Choice(None, "no NVIDIA driver was found", "With an NVIDIA GPU, install driver 580 or newer.")
    if version < _NEEDED_CUDA:
        return Choice(
            None,
            f"the NVIDIA driver supports only {cuda_name(version)}, and the course needs "
            f"{cuda_name(_NEEDED_CUDA)}",
            "Update the driver to 580 or newer.",
        )
    return None


def _missing_libraries() -> Choice | None:
    if missing := [package for package, version in package_versions().items() if version is None]:
        return Choice(
            None,
            f"the GPU libraries are not installed ({', '.join(missing)})",
            'In the folder of the course, run python3 course.py again, or pip install ".[gpu]".',
        )
    return None


def _probe() -> Choice:
    """Try a traced launch in a child, so that this process gets no context and survives a crash."""
    environment = {name: value for name, value in os.environ.items() if name != INHERITED_PROFILE}
    advice = "Check that nvidia-smi lists the GPU and that CUDA_VISIBLE_DEVICES does not hide it."
    with tempfile.TemporaryDirectory(prefix="inflight-probe-") as folder:
        report = Path(folder, "choice.json")
        try:
            child = subprocess.run(
                [sys.executable, *_PROBE_ARGUMENTS, report],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_PROBE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return Choice(None, f"a test launch did not finish in {_PROBE_SECONDS} s", advice)
        except OSError as error:
            return Choice(None, f"a test launch could not be started ({error})", advice)
        if not report.exists():
            return Choice(None, f"a test launch crashed ({_last_words(child)})", advice)
        choice = Choice(**json.loads(report.read_bytes()))
    return choice if choice.gpu or choice.remedy else choice._replace(remedy=advice)


def _last_words(child: subprocess.CompletedProcess[str]) -> str:
    said = child.stderr.strip().rpartition("\n")[2][:200]
    if child.returncode < 0:
        return ": ".join(filter(None, [signal.strsignal(-child.returncode), said]))
    return said or f"exit status {child.returncode}"
