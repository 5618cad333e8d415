"""The new process. It imports neither CuPy nor Numba, so that the learner can trace their start-up."""

from __future__ import annotations

import ctypes
import faulthandler
import json
import os
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import inflight
from inflight.effects.host.tracer import read_ahead
from inflight.errors import FreshError, InflightError
from inflight.interpreter import collector, patches
from inflight.session import current, timed
from inflight.session.descendants import recording_with_children
from inflight.session.fresh.failures import describe_exception, learners_lines
from inflight.session.fresh.job import REQUEST, RESULT, STACKS, TRACE, Ending
from inflight.session.fresh.plain import plain
from inflight.session.fresh.script import LAST_VALUE, Script
from inflight.session.loose_ends import join_threads
from inflight.trace import files
from inflight.trace.model import Trace


class TimeIsUp(BaseException):
    """Unwinds the learner's code, so that the recording can end."""


class JobProcess:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._request = json.loads((folder / REQUEST).read_bytes())
        self._script = Script.beside(folder / REQUEST)
        self._pid = os.getpid()
        self._traces: list[Trace] = []
        self._may_unwind = True

    def run(self) -> NoReturn:
        ending, error, value = Ending.FINISHED, None, None
        try:
            self._prepare()
            value = plain(self._harnessed() if self._request["harness"] else self._recorded(), "The result")
        except BaseException as raised:
            ending, error = _ending_of(raised)
        self._may_unwind = False
        self._end_if_forked(error)
        try:
            if self._traces:
                files.save(self._traces[0], self._folder / TRACE)
        except InflightError as unsaved:
            self._traces.clear()
            if error is None:
                ending, error = _ending_of(unsaved)
        result = {"ending": ending, "error": error, "value": value, "traced": bool(self._traces)}
        draft = self._folder / f"{RESULT}.draft"  # we may be killed in mid-write
        draft.write_text(json.dumps(result), encoding="utf-8")
        draft.replace(self._folder / RESULT)
        _leave(0)

    def _prepare(self) -> None:
        stacks = os.open(self._folder / STACKS, os.O_WRONLY | os.O_CREAT)
        faulthandler.enable(stacks, all_threads=False)
        if sys.platform == "win32":
            faulthandler.dump_traceback_later(max(self._request["deadline"] - time.time(), 0.01), file=stacks)
        else:
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # no core files in the learner's folder
            signal.signal(signal.SIGUSR2, self._unwind)
            faulthandler.register(signal.SIGUSR2, stacks, chain=True)
        patches.replace(threading, "excepthook", _thread_failed)
        current.start()
        # A first use would otherwise import inside the trace.
        vars(inflight).update(spin=timed.spin, cpu_work=timed.cpu_work, clock=timed.clock)
        sys.path[:] = [os.getcwd(), *sys.path, *(p for p in self._request["path"] if p not in sys.path)]
        collector.end_start_up()

    def _unwind(self, *_: object) -> None:
        if self._may_unwind:
            raise TimeIsUp

    def _recorded(self) -> Any:
        request = self._request
        codes = self._script.compiled(keeps_last=not request["entry"])
        if request["races"]:
            read_ahead(*codes)

        def everything() -> Any:
            entry = self._entry_in(self._script.run_as_main(codes))
            return entry(*request["args"], **request["kwargs"]) if request["entry"] else None

        with recording_with_children(self._traces.append, races=request["races"]):
            value = self._in_this_process_only(everything)
            join_threads()
        # Only now, as showing an array downloads it.
        if (last := vars(sys.modules["__main__"]).get(LAST_VALUE)) is not None:
            print(repr(last))
        return value

    def _harnessed(self) -> Any:
        def load() -> Any:
            codes = self._script.compiled()
            return self._entry_in(self._in_this_process_only(lambda: self._script.run_as_main(codes)))

        return pkgutil.resolve_name(self._request["harness"])(
            load, *self._request["args"], **self._request["kwargs"]
        )

    def _entry_in(self, namespace: dict[str, Any]) -> Any:
        name = self._request["entry"]
        if name is not None and name not in namespace:
            raise FreshError(f"The source does not define `{name}`.")
        return namespace.get(name)

    def _in_this_process_only(self, learners_code: Callable[[], Any]) -> Any:
        """Run the code. A forked child that reaches its end exits, and does not finish our recording."""
        try:
            value = learners_code()
        except BaseException as raised:
            if os.getpid() != self._pid and isinstance(raised, SystemExit) and type(raised.code) is int:
                _leave(raised.code)
            self._end_if_forked(_ending_of(raised)[1])
            raise
        self._end_if_forked(None)
        return value

    def _end_if_forked(self, error: str | None) -> None:
        if os.getpid() != self._pid:
            if error:
                _say(error)
            _leave(1 if error else 0)


def _ending_of(raised: BaseException) -> tuple[Ending, str | None]:
    if not isinstance(raised, SystemExit):
        return Ending.RAISED, describe_exception(raised)
    if raised.code is None or (isinstance(raised.code, int) and not raised.code):
        return Ending.EXITED, None
    status = int(raised.code) if isinstance(raised.code, int) else f"1 ({raised.code})"
    return Ending.EXITED, "\n".join([f"exit status {status}", *learners_lines(raised)])


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_value is not None and failure.exc_type is not SystemExit:
        _say(f"In thread {getattr(failure.thread, 'name', '')}: {describe_exception(failure.exc_value)}")


def _say(text: str) -> None:
    with suppress(OSError, ValueError):
        print(text, file=sys.__stderr__)


def _leave(status: int) -> NoReturn:
    """Without destructors: after a sticky error, those of the GPU libraries each print a traceback."""
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    with suppress(OSError):  # C's printf, and a kernel's
        ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
    os._exit(status)


def main() -> NoReturn:
    JobProcess(Path(sys.argv[1])).run()
