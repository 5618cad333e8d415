"""`inflight trace`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

from inflight.analysis.findings import POSSIBLE_RACE, analyse
from inflight.cli import COULD_NOT_RUN
from inflight.cli.scripts import Script, flush_output
from inflight.errors import InflightError
from inflight.recorder import session
from inflight.recorder.recording import recording
from inflight.trace import disk, files
from inflight.trace.model import Trace
from inflight.views.recording import Recording

NO_RACE, RACE, UNDECIDED = 0, 1, 3

_WRITERS: dict[str, Callable[[Recording, Path], None]] = {
    "json": lambda result, path: files.save(result.trace, path),
    "png": lambda result, path: disk.write(path, result.png()),
    "perfetto": Recording.save_perfetto,
}


def trace_script(path: Path, arguments: list[str], **wanted: Path | None) -> int:
    # The script may change the working directory, and close or redirect its output.
    outputs = {kind: disk.as_path(file).absolute() for kind, file in wanted.items() if file is not None}
    terminal, encoding = os.dup(1), sys.stdout.encoding
    _require_script(path)
    _require_outputs(list(outputs.values()), path)
    started = session.start()
    if started.backend.device.simulated:
        print(f"inflight: using the simulator, because {started.choice.reason}.", file=sys.stderr)

    script = Script(path, arguments)
    traces: list[Trace] = []
    try:
        with recording(traces.append):
            script.run()
    except (InflightError, KeyboardInterrupt) as error:
        if not script.failed:  # the first error is the cause
            script.report(error)
    if not traces or (script.failed and not traces[0].ops):
        return COULD_NOT_RUN

    result = Recording(analyse(traces[0]), title=path.name)
    flush_output()
    try:
        with open(terminal, "w", encoding=encoding, errors="replace") as report:
            report.write(_report(result, script))
    except BrokenPipeError:  # a reader such as `head` has left, which must not change the exit code
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    for kind, file in outputs.items():
        _WRITERS[kind](result, file)
    return COULD_NOT_RUN if script.failed else _verdict(result)


def _report(result: Recording, script: Script) -> str:
    heading = "the trace up to the error" if script.failed else "the script's trace"
    report = f"\n--- inflight: {heading}\n{result.summary()}\n"
    if script.started_processes:
        report += "The script started other processes. Their work is neither traced nor checked.\n"
    return report


def _verdict(result: Recording) -> int:
    if result.races:
        return RACE
    return UNDECIDED if result.unchecked or any(f.kind == POSSIBLE_RACE for f in result.findings) else NO_RACE


def _require_script(path: Path) -> None:
    if not os.path.isfile(path):
        if str(path).startswith("-"):
            raise InflightError(f"There is no option {path}. `inflight trace --help` lists them.")
        problem = "it is a folder" if os.path.isdir(path) else "there is no such file"
        raise InflightError(f"Cannot run {path}: {problem}.")
    if path.suffix.lower() == ".ipynb":
        raise InflightError(f"{path} is a notebook. There, put %%timeline at the top of a cell.")
    if not os.access(path, os.R_OK):
        raise InflightError(f"Cannot run {path}: permission denied.")


def _require_outputs(outputs: list[Path], script: Path) -> None:
    """Before the script runs, which may take long."""
    taken = {os.path.realpath(script)}
    for path in outputs:
        if problem := _output_problem(path, taken):
            raise InflightError(f"Cannot save to {path}: {problem}.")
        taken.add(os.path.realpath(path))


def _output_problem(path: Path, taken: set[str]) -> str | None:
    if os.path.isdir(path):
        return "it is a folder. Add a file name"
    if os.path.realpath(path) in taken:
        return "that would overwrite the script or another output"
    if path.suffix.lower() in (".py", ".ipynb"):
        return "that is a name for source code"
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    if nearest != path and not os.path.isdir(nearest):
        return f"{nearest} is a file, not a folder"
    return None if os.access(nearest, os.W_OK) else "permission denied"
