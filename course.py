#!/usr/bin/env python3
"""Sets the course up in .venv, then runs it.

python3 course.py                 open lesson 00 in JupyterLab
python3 course.py progress        show what has passed in work/, and what to do next
python3 course.py reset LAB       start a lab afresh, keeping a backup
python3 course.py install torch   add PyTorch, for the optional lesson and lab 14
python3 course.py test            run every test (add --gpu to run them on a real GPU)
python3 course.py ARGS...         run `inflight ARGS...`, for instance `doctor`
"""

from __future__ import annotations

import ast
import ctypes
import hashlib
import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = VENV / "inflight-install.json"
COMPILED = VENV / "inflight-compiled"
SUPPORTED = ((3, 11), (3, 12), (3, 13))
PINS = ("--constraint", "constraints.txt")
UV_VARIABLES = {  # by pip's name for the setting
    "index-url": ["UV_INDEX_URL"],
    "extra-index-url": ["UV_EXTRA_INDEX_URL"],
    "trusted-host": ["UV_INSECURE_HOST"],
    "cert": ["SSL_CERT_FILE"],
    "client-cert": ["SSL_CLIENT_CERT"],
    "proxy": ["HTTP_PROXY", "HTTPS_PROXY"],
}


def has_cuda_13_driver() -> bool:
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    version = ctypes.c_int()
    return library.cuDriverGetVersion(ctypes.byref(version)) == 0 and version.value >= 13000


def fingerprint() -> str:
    """The folder and the Python behind .venv count too: the environment breaks when either moves."""
    pins = b"".join((ROOT / name).read_bytes() for name in ("constraints.txt", "pyproject.toml"))
    return hashlib.sha256(pins + os.fsencode(ROOT) + os.fsencode(os.path.realpath(PYTHON))).hexdigest()


def installed_extras() -> set[str] | None:
    """None if the environment is missing, half made, or from other pins."""
    try:
        stamp = json.loads(STAMP.read_text(encoding="utf-8"))
        return set(stamp["extras"]) if stamp["fingerprint"] == fingerprint() and PYTHON.exists() else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def works(*arguments: str) -> bool:
    try:
        return subprocess.run([str(PYTHON), *arguments], capture_output=True).returncode == 0
    except OSError:
        return False


def pip_settings() -> dict[str, str]:
    """What `pip install` would take from pip's files and variables."""
    listing = subprocess.run(
        [str(PYTHON), "-m", "pip", "config", "list"],
        capture_output=True,
        env={**os.environ, "PIP_QUIET": "0", "PYTHONIOENCODING": "utf-8"},
    ).stdout.decode(errors="replace")
    return {
        name: ast.literal_eval(value)
        for section in ("global", "install", ":env:")  # a later one wins
        for name, value in re.findall(rf"(?m)^{section}\.([\w-]+)=(['\"].*['\"])\s*$", listing)
    }


def uv_install(*arguments: str) -> int:
    """Runs `uv pip install` with pip's index settings, which uv does not read. uv's own variables win."""
    settings = pip_settings()
    # Variables, since an address may hold a password, and others can read a command line.
    variables = {
        variable: " ".join(value.split()) if name in ("extra-index-url", "trusted-host") else value
        for name, value in settings.items()
        for variable in UV_VARIABLES.get(name, ())
    }
    variables |= {"UV_INDEX_STRATEGY": "unsafe-best-match", "UV_SYSTEM_CERTS": "1"}  # as pip does
    if re.fullmatch(r"[\d.]+", timeout := settings.get("timeout", settings.get("default-timeout", ""))):
        variables["UV_HTTP_TIMEOUT"] = timeout.partition(".")[0]
    places = map(os.path.expanduser, settings.get("find-links", "").split())
    options = [f"--find-links={place}" for place in places if "://" in place or os.path.exists(place)]
    options += [f"--constraint={path}" for path in settings.get("constraint", "").split()]
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        options.append("--no-index")
    command = [str(PYTHON), "-m", "uv", "pip", "install", *options, *arguments]
    environment = {**variables, **os.environ, "UV_PYTHON": str(PYTHON)}
    return subprocess.call(command, cwd=ROOT, env=environment, stdout=sys.stderr)


def run(*command: str | Path) -> int:
    return subprocess.call(list(map(str, command)), cwd=ROOT, stdout=sys.stderr)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def old_card() -> str | None:
    return runpy.run_path(str(ROOT / "src/inflight/session/card.py"))["too_old"]()


def set_up(extras: set[str]) -> None:
    installed = installed_extras()
    if "gpu" in extras - (installed or set()) and (why := old_card()):
        say(f"The course will use its simulator, because {why}.")
        extras = extras - {"gpu"}
    if installed is not None and extras <= installed:
        return
    extras |= installed or set()
    size = "a few GB with the GPU libraries" if "gpu" in extras else "about 200 MB"
    if "torch" in extras:
        size = "up to a few GB with PyTorch"
    STAMP.unlink(missing_ok=True)  # an interrupted change leaves neither the old pins nor the new
    COMPILED.unlink(missing_ok=True)
    say(f"[1/3] Making an environment in {VENV}")
    # Some tools make environments without pip, and those must not be cleared for it.
    has_pip = works("-m", "pip", "--version") or works("-m", "ensurepip")
    if not has_pip and run(sys.executable, "-m", "venv", "--clear", VENV):
        sys.exit("course.py: could not create .venv. On Debian and Ubuntu, install the python3-venv package.")
    failure = "course.py: the installation failed, for the reason above. Running this again resumes it."
    say("[2/3] Fetching the installer, uv")
    if run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *PINS, "uv"):
        sys.exit(failure)
    say(f"[3/3] Installing the course (once; {size})")
    if uv_install(*PINS, "--editable", f".[{','.join(sorted(extras))}]" if extras else "."):
        sys.exit(failure + " With INFLIGHT_DEVICE=sim, the GPU libraries are left out." * ("gpu" in extras))
    STAMP.write_text(json.dumps({"fingerprint": fingerprint(), "extras": sorted(extras)}), encoding="utf-8")


def compile_for_grading() -> None:
    """uv leaves bytecode to the first import, but in the grader's sandbox no import can save any."""
    if not COMPILED.exists():
        say("Compiling the packages, which speeds up grading (once)")
        works("-m", "compileall", "-qq", "-j0", str(VENV))  # some have files that are not meant to compile
        COMPILED.touch()


def command_for(arguments: list[str]) -> list[str]:
    if arguments[:1] != ["test"]:
        return ["inflight", *(arguments or ["start", str(ROOT / "work")])]
    on_gpu = "--gpu" in arguments
    os.environ["INFLIGHT_DEVICE"] = "gpu" if on_gpu else "sim"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of the tests' processes would compile afresh
    os.chdir(ROOT)
    # Processes that share a GPU take turns, which would spoil the tests of overlap.
    count = min(4, 1 + (os.cpu_count() or 1))  # a spare one, as many tests wait for a browser or a time-out
    workers = [] if on_gpu else ["--numprocesses", str(count), "--dist", "worksteal"]
    return ["pytest", *workers, *(argument for argument in arguments[1:] if argument != "--gpu")]


def main(arguments: list[str]) -> None:
    if sys.version_info[:2] not in SUPPORTED:
        sys.exit(
            "course.py: In Flight needs Python 3.11, 3.12 or 3.13, and this is " + sys.version.split()[0]
        )
    simulated = os.environ.get("INFLIGHT_DEVICE", "").strip().lower() == "sim" and "--gpu" not in arguments
    extras = {"gpu"} if not simulated and has_cuda_13_driver() else set()
    if arguments[:1] == ["test"]:
        if "--gpu" in arguments and not extras:
            sys.exit(
                "course.py: --gpu needs an NVIDIA driver for CUDA 13 (580 or newer), and none was found."
            )
        if "--gpu" in arguments and (why := old_card()):
            sys.exit(f"course.py: --gpu cannot run, because {why}.")
        extras.add("test")
    if only_installs := arguments[:1] == ["install"]:
        if arguments[1:] not in ([], ["torch"]):
            sys.exit("course.py: the only optional package is torch: python3 course.py install torch")
        extras.update(arguments[1:])
    try:
        set_up(extras)
        if arguments[:1] == ["grade"]:
            compile_for_grading()
    except KeyboardInterrupt:
        sys.exit("course.py: interrupted. Running this again resumes the installation.")
    except OSError as error:
        sys.exit(f"course.py: could not set up .venv: {error}")
    if only_installs:
        print("Installed. If a notebook is open, restart its kernel.")
        return
    command = [str(PYTHON), "-P", "-m", *command_for(arguments)]
    if os.name == "nt":  # where exec would return the prompt while the command runs on
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main(sys.argv[1:])
