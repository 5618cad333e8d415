"""`inflight trace`."""

from __future__ import annotations

import runpy
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path

from inflight.analysis.findings import POSSIBLE_RACE, analyse
from inflight.cli import COULD_NOT_RUN
from inflight.errors import InflightError
from inflight.recorder import session
from inflight.recorder.recording import recording
from inflight.trace import disk, files
from inflight.trace.source import describe_error
from inflight.views.recording import Recording

NO_RACE, RACE, UNDECIDED = 0, 1, 3

_WRITERS: dict[str, Callable[[Recording, Path], None]] = {
    "json": lambda result, path: files.save(result.trace, path),
    "png": lambda result, path: disk.write(path, result.png()),
    "perfetto": Recording.save_perfetto,
}


def trace_script(script: Path, arguments: list[str], **wanted: Path | None) -> int:
    # The script may change the working directory.
    outputs = {kind: path.absolute() for kind, path in wanted.items() if path is not None}
    _require_usable(script, list(outputs.values()))
    started = session.start()
    if started.backend.device.simulated:
        print(f"inflight: using the simulator, because {started.choice.reason}.", file=sys.stderr)

    results: list[Recording] = []
    completed = _run(
        script, arguments, lambda trace: results.append(Recording(analyse(trace), title=script.name))
    )
    if not results or not (completed or results[0].ops):
        return COULD_NOT_RUN
    (result,) = results
    sys.stdout.flush()
    print(
        "\n--- inflight: " + ("the script's trace" if completed else "the trace up to the error"),
        file=sys.__stdout__,
    )
    print(result.summary(), file=sys.__stdout__, flush=True)
    for kind, path in outputs.items():
        _WRITERS[kind](result, path)
    if not completed:
        return COULD_NOT_RUN
    if result.races:
        return RACE
    return UNDECIDED if result.unchecked or any(f.kind == POSSIBLE_RACE for f in result.findings) else NO_RACE


def _require_usable(script: Path, outputs: list[Path]) -> None:
    if not script.is_file():
        raise InflightError(
            f"Cannot run {script}: {'it is a folder' if script.is_dir() else 'there is no such file'}."
        )
    if script.suffix == ".ipynb":
        raise InflightError(f"{script} is a notebook. There, put %%timeline at the top of a cell.")
    taken = {script.resolve()}
    for path in outputs:
        if path.is_dir():
            raise InflightError(f"Cannot save to {path}: it is a folder. Add a file name.")
        if path.resolve() in taken:
            raise InflightError(f"Cannot save to {path}: that would overwrite the script or another output.")
        taken.add(path.resolve())


def _run(script: Path, arguments: list[str], deliver: Callable[..., None]) -> bool:
    """Run it as Python would. False if it failed, which has then been reported."""
    path = str(script.resolve())
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.resolve().parent))
    try:
        with recording(deliver):
            runpy.run_path(path, run_name="__main__")
            _join_threads()
    except SystemExit as stop:
        if stop.code:
            print(f"inflight: the script exited with {stop.code!r}.", file=sys.stderr)
        return not stop.code
    except InflightError as error:
        print(f"inflight: {describe_error(error)}", file=sys.stderr)
        return False
    except (Exception, KeyboardInterrupt) as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return False
    return True


def _join_threads() -> None:
    for thread in threading.enumerate():
        # An executor's idle workers end only when Python does.
        is_waited_for = not thread.daemon and not thread.name.startswith("ThreadPoolExecutor")
        if is_waited_for and thread is not threading.current_thread():
            thread.join()
