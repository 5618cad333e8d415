"""Starting a job's process, waiting for it, and reading what it left."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from inflight.devices.sim.environment import INHERITED_DEVICES
from inflight.errors import FreshError
from inflight.session import current, process_groups
from inflight.session.fresh import guard
from inflight.session.fresh.environment import checked_variables, environment_for, place
from inflight.session.fresh.failures import describe_death, dumped_lines
from inflight.session.fresh.job import REQUEST, RESULT, STACKS, TRACE, Ending, Job, JobResult
from inflight.session.fresh.output import OutputReader
from inflight.session.fresh.plain import plain
from inflight.session.fresh.script import Script
from inflight.trace import files

Progress = Callable[[float, str], object]  # seconds since the start, and the output so far

_PROGRESS_SECONDS = 0.25
_LEAVING_SECONDS = 10  # a process that holds a GPU can take seconds to die
_WINDOWS_CRASHES = 0xC0000000
# multiprocessing's tracker would complain of what a stopped process had no time to free.
_CHILD = ("-P", "-W", "ignore:resource_tracker", "-m", "inflight.session.fresh_start")


def run(job: Job, on_progress: Progress | None = None) -> JobResult:
    """Raises only for a job that cannot be started. Whatever its code does is in the outcome."""
    variables = checked_variables(job.env)
    if job.simulated_gpus is not None:
        variables[INHERITED_DEVICES] = str(job.simulated_gpus)
    request: dict[str, Any] = {
        "entry": job.entry,
        "args": [plain(value, f"Argument {at}") for at, value in enumerate(job.args, 1)],
        "kwargs": {name: plain(value, f"The argument `{name}`") for name, value in job.kwargs.items()},
        "harness": job.harness,
        "races": bool(job.races),
        "path": [entry for entry in sys.path if isinstance(entry, str)],
    }
    placement = place(job)
    with tempfile.TemporaryDirectory(prefix="inflight-fresh-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve()
        script = Script.write(folder, job.source, job.label)
        request["deadline"] = time.time() + float(job.timeout)
        (folder / REQUEST).write_text(json.dumps(request), encoding="utf-8")
        room = nullcontext() if placement.device.simulated else current.making_room()
        with room, _guarded(folder, environment_for(variables, placement)) as process:
            assert process.stdout is not None
            output = OutputReader(process.stdout)
            in_time = _wait(process, float(job.timeout), lambda: script.relabel(output.so_far()), on_progress)

        result = json.loads(_text(folder / RESULT) or "{}")
        stack = dumped_lines(_text(folder / STACKS), script)
        if not in_time:
            stopped = f"stopped after {float(job.timeout):g} s" + (", while at" if stack else "")
            ending, error = Ending.TIMED_OUT, "\n".join([stopped, *stack])
        elif result:
            ending, error = Ending(result["ending"]), result["error"]
        else:
            ending, error = _sudden_end(int(_text(folder / guard.STATUS) or process.returncode), stack)
        return JobResult(
            output=script.relabel(output.whole()),
            error=_relabelled(error, script),
            ending=ending,
            value=_relabelled(result.get("value"), script) if in_time else None,
            trace=files.load(folder / TRACE) if result.get("traced") else None,
            device=placement.device,
            fallback=placement.fallback,
        )


@contextmanager
def _guarded(folder: Path, environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-I", "-S", guard.__file__, str(folder), sys.executable, *_CHILD, str(folder)]
    try:
        # In a session of its own, which Jupyter's interrupt does not reach: we stop it in good order.
        process = subprocess.Popen(
            command,
            env=environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **process_groups.OF_ITS_OWN,
        )
    except (OSError, ValueError) as error:
        raise FreshError(f"A new process could not be started: {error}.") from None
    assert process.stdin is not None
    try:
        yield process
    finally:
        with process.stdin:
            try:
                _order(process, guard.STOP)
                _ends_within(process, _LEAVING_SECONDS)
            finally:  # the guard may have been killed, or a second interrupt may have come
                process_groups.kill(process)
                process.wait()


def _wait(
    process: subprocess.Popen[bytes], timeout: float, output: Callable[[], str], on_progress: Progress | None
) -> bool:
    """False if the time ran out."""
    began = time.monotonic()
    while (elapsed := time.monotonic() - began) < timeout:
        if on_progress:
            on_progress(elapsed, output())
        if _ends_within(process, min(_PROGRESS_SECONDS, timeout - elapsed)):
            return True
    _order(process, guard.TIME_IS_UP)
    _ends_within(process, guard.GRACE_SECONDS)
    return False


def _order(process: subprocess.Popen[bytes], order: bytes) -> None:
    assert process.stdin is not None
    with suppress(OSError):  # it has already gone
        process.stdin.write(order)


def _ends_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _sudden_end(status: int, stack: list[str]) -> tuple[Ending, str]:
    if 0 <= status < _WINDOWS_CRASHES:
        return Ending.EXITED, f"exit status {status}, before a result or a trace could be handed over"
    return Ending.CRASHED, "\n".join([describe_death(status) + (", while at" if stack else ""), *stack])


def _relabelled(value: Any, script: Script) -> Any:
    if isinstance(value, list):
        return [_relabelled(item, script) for item in value]
    if isinstance(value, dict):
        return {key: _relabelled(item, script) for key, item in value.items()}
    return script.relabel(value) if isinstance(value, str) else value


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""
