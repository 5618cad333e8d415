"""From a script to its report, its files and an exit status."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from inflight.errors import COULD_NOT_RUN, FileError, InflightError
from inflight.interpreter import patches, unseen
from inflight.scripts.outputs import require_free, save
from inflight.scripts.runner import ScriptRunner, flush_output
from inflight.session import current
from inflight.session.descendants import end_with_children, recording_with_children
from inflight.trace import disk
from inflight.trace.model import Gap, Trace
from inflight.trace.verdict import Outcome
from inflight.views.findings import analyse
from inflight.views.recording import Recording

_STATUSES = {Outcome.CLEAN: 0, Outcome.RACE: 1, Outcome.INCOMPLETE: 3}


def trace_script(
    path: Path,
    arguments: list[str],
    sim: str | None = None,
    devices: int | None = None,
    is_module: bool = False,
    **wanted: Path | None,
) -> int:
    # The script may change the working directory, and close or redirect its output.
    outputs = {kind: disk.as_path(file).absolute() for kind, file in wanted.items() if file is not None}
    report = _Report(path.name, outputs)
    if not is_module:
        _require_script(path)
    require_free(outputs, path)
    started = current.start(sim, devices)
    if started.backend.device.simulated:
        asked = "--sim" if sim is not None else "--devices" if devices is not None else None
        reason = f"{asked} asks for it" if asked else started.choice.reason
        print(f"inflight: using the simulator, because {reason}.", file=sys.stderr)

    script = ScriptRunner(path, arguments, is_module)
    traces: list[Trace] = []
    try:
        with recording_with_children(traces.append), _reporting_at_sudden_exit(report):
            script.run()
    except (InflightError, KeyboardInterrupt) as error:
        if not script.failed:  # the first error is the cause
            script.report(error)
    return report.make(traces[0], script.failed) if traces else COULD_NOT_RUN


class _Report:
    def __init__(self, title: str, outputs: dict[str, Path]) -> None:
        self._title, self._outputs = title, outputs
        self._terminal, self._encoding = os.dup(1), sys.stdout.encoding

    def make(self, trace: Trace, has_failed: bool) -> int:
        """Print it and save the files. Returns the exit status."""
        if has_failed and not trace.ops and not trace.children:
            return COULD_NOT_RUN
        result = Recording(analyse(trace), title=self._title)
        heading = "the trace up to the error" if has_failed else "the script's trace"
        flush_output()
        try:
            with open(self._terminal, "w", encoding=self._encoding, errors="replace") as terminal:
                terminal.write(f"\n--- inflight: {heading}\n{result.summary()}\n")
        except OSError as error:  # a reader such as `head` has left, which must not change the exit code
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives the latter
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        for kind, file in self._outputs.items():
            save(result, kind, file)
        return COULD_NOT_RUN if has_failed else _STATUSES[result.verdict.outcome]


@contextmanager
def _reporting_at_sudden_exit(report: _Report) -> Iterator[None]:
    """`os._exit` and `os.exec*` would end this process with no report, and with the script's own status."""
    process = os.getpid()

    def leave(original: Callable[[int], None], /, status: int) -> None:
        if os.getpid() != process:
            original(status)
        unseen.note(Gap.STOPPED_EARLY, "os._exit")
        try:
            original(report.make(end_with_children(), bool(status)))
        finally:
            original(COULD_NOT_RUN)

    def refuse(original: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        if os.getpid() == process:
            raise InflightError(
                "A script that replaces itself with os.exec cannot be traced. Use subprocess."
            )
        original(*args, **kwargs)

    with (
        patches.wrap(os, "_exit", leave),
        patches.wrap(os, "execv", refuse),
        patches.wrap(os, "execve", refuse),
    ):
        yield


def _require_script(path: Path) -> None:
    if not os.path.isfile(path):
        if str(path).startswith("-"):
            raise InflightError(f"There is no option {path}. `inflight trace --help` lists them.")
        if os.path.isdir(path):
            raise FileError("run", path, errno.EISDIR, "it is a folder")
        raise FileError("run", path, errno.ENOENT, "there is no such file")
    if path.suffix.lower() == ".ipynb":
        raise InflightError(f"{path} is a notebook. There, put %%timeline at the top of a cell.")
    if not os.access(path, os.R_OK):
        raise FileError("run", path, errno.EACCES, "permission denied")
