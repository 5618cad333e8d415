"""Running a script in this process, as `python SCRIPT` would."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from inflight.errors import InflightError
from inflight.interpreter import patches, unseen
from inflight.learner_code import describe_error, learners_part
from inflight.session.loose_ends import ExitHandlers, join_threads, run_destructors
from inflight.trace.model import Gap


class ScriptRunner:
    def __init__(self, path: Path, arguments: list[str], is_module: bool = False) -> None:
        self.failed = False
        self._path, self._is_module = path, is_module
        self._arguments = arguments

    def run(self) -> None:
        """Returns when the script and its threads are done. What went wrong has then been printed."""
        process = os.getpid()
        patches.replace(threading, "excepthook", self._thread_failed)
        handlers = ExitHandlers()
        try:
            self._execute()
        except SystemExit as stop:
            if os.getpid() != process:
                raise
            if stop.code not in (None, 0):
                unseen.note_error(Gap.STOPPED_EARLY, stop)
                self._fail(f"inflight: the script exited with {stop.code!r}.\n")
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            unseen.note_error(Gap.STOPPED_EARLY, error)
            self.report(error)
        if os.getpid() != process:  # a fork has no report of its own to make
            sys.exit(int(self.failed))
        join_threads()
        handlers.run(self._handler_failed)
        run_destructors()

    def report(self, error: BaseException, heading: str = "") -> None:
        if isinstance(error, InflightError):
            self._fail(f"{heading}inflight: {describe_error(error)}\n")
        else:
            lines = traceback.format_exception(type(error), error, learners_part(error.__traceback__))
            self._fail(heading + "".join(lines))

    def _execute(self) -> None:
        # Not runpy, which takes `__main__` away again while the script's threads may still need it.
        main = ModuleType("__main__")
        sys.argv = [str(self._path), *self._arguments]
        sys.path.insert(0, os.getcwd() if self._is_module else str(self._path.resolve().parent))
        if self._is_module:
            spec = main.__spec__ = _runnable(str(self._path))
            main.__package__, sys.argv[0] = spec.parent, str(spec.origin)
        main.__file__ = str(Path(sys.argv[0]).absolute())
        code = compile(Path(main.__file__).read_bytes(), main.__file__, "exec", dont_inherit=True)
        sys.modules["__main__"] = main
        exec(code, vars(main))

    def _thread_failed(self, failure: threading.ExceptHookArgs) -> None:
        """Python would exit with 0, but the rest of that thread's work is missing from the trace."""
        if failure.exc_value is not None and failure.exc_type is not SystemExit:
            unseen.note_error(Gap.THREAD_FAILED, failure.exc_value)
            self.report(failure.exc_value, f"In thread {getattr(failure.thread, 'name', '')}:\n")

    def _handler_failed(self, error: Exception) -> None:
        unseen.note_error(Gap.STOPPED_EARLY, error)
        self.report(error, "In an atexit handler:\n")

    def _fail(self, message: str) -> None:
        self.failed = True
        flush_output()
        with suppress(OSError, ValueError):
            print(message, end="", file=sys.__stderr__, flush=True)


def _runnable(name: str) -> ModuleSpec:
    """The module, or a package's `__main__`."""
    if (spec := find_spec(name)) and spec.submodule_search_locations is not None:
        spec = find_spec(f"{name}.__main__")
    if spec is None or not spec.has_location:
        raise InflightError(
            f"Cannot run {name}: there is no such module, or it is a package without a __main__.py."
        )
    return spec


def flush_output() -> None:
    """Flush what the script printed. It may have closed or replaced any of these streams."""
    for stream in (sys.__stdout__, sys.stdout, sys.__stderr__, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()  # type: ignore[union-attr]
