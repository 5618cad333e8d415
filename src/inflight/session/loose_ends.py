"""Parts of a program that never ran, or run on after the recording: refused calls, and threads."""

from __future__ import annotations

import atexit
import ctypes
import gc
import inspect
import operator
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import FrameType
from typing import Any

from inflight.errors import NotSimulatedError
from inflight.interpreter import patches, unseen
from inflight.interpreter.frames import current_frames
from inflight.interpreter.source import source_at
from inflight.learner_code import is_learners, is_learners_module, local_variables
from inflight.trace.model import Gap, Source

_LOOKUPS = ("__getattr__", "create_module", "stand_in")
_PROBERS = frozenset({"inflight", "numpy", "numba", "IPython", "ipykernel", *sys.stdlib_module_names})
_GRACE_STEPS, _STEP_SECONDS = 25, 0.002  # for a worker that has handed in its result to get back to its queue


@contextmanager
def noting_failures() -> Iterator[None]:
    """Errors that do not end the program, though part of it is then left out."""

    def in_thread(original: Callable[..., None], failure: Any) -> None:
        unseen.note_error(Gap.THREAD_FAILED, failure.exc_value)
        original(failure)

    with (
        patches.wrap(NotSimulatedError, "__init__", _refused),
        patches.wrap(threading, "excepthook", in_thread),
    ):
        yield


def _refused(original: Callable[..., None], error: NotSimulatedError, *args: Any) -> None:
    original(error, *args)
    if not isinstance(error, AttributeError | ImportError) or _asking_package() not in _PROBERS:
        unseen.note(Gap.REFUSED_CALL, str(error).partition(" is not simulated")[0])


def _asking_package() -> str:
    """Whose lookup failed. Libraries try names on any object, which leaves out none of the program."""
    for frame, _ in traceback.walk_stack(sys._getframe(3)):
        module = frame.f_globals.get("__name__") or ""
        if is_learners(frame):
            break
        is_lookup = frame.f_code.co_name in _LOOKUPS or module.startswith("importlib")
        if not is_lookup and module != "inflight.devices.sim.subset":
            return module.partition(".")[0]
    return ""


def join_threads() -> None:
    """As Python does at exit: executors finish their tasks, and all but daemon threads are waited for."""
    for finish in reversed(vars(threading)["_threading_atexits"]):
        finish()
    ours = threading.current_thread()
    while waited_for := [t for t in threading.enumerate() if not t.daemon and t is not ours]:
        for thread in waited_for:
            thread.join()


class ExitHandlers:
    """Those that the learner gives to `atexit` from now on. Python would run them after the report."""

    def __init__(self) -> None:
        self._calls: list[partial[object]] = []
        self._patches = (
            patches.wrap(atexit, "register", self._register),
            patches.wrap(atexit, "unregister", self._unregister),
        )

    def _register(self, original: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        original(function, *args, **kwargs)  # a fork runs it from there
        if is_learners(sys._getframe(2)):
            self._calls.append(partial(operator.call, function, *args, **kwargs))
        return function

    def _unregister(self, original: Callable[..., None], function: Any, /) -> None:
        self._calls = [call for call in self._calls if call.args[0] != function]
        original(function)

    def run(self, on_error: Callable[[Exception], None]) -> None:
        for patch in self._patches:
            patch.undo()
        for call in reversed(self._calls):
            atexit.unregister(call.args[0])
            try:
                with suppress(SystemExit):
                    call()
            except Exception as error:
                on_error(error)


def run_destructors() -> None:
    """Those of the learner's classes, as Python does at exit. It runs no object's destructor twice."""
    modules = {name: getattr(module, "__dict__", {}) for name, module in list(sys.modules.items())}
    classes = {
        kind
        for name, names in modules.items()
        if is_learners_module(name, names)
        for kind in list(names.values())
        if isinstance(kind, type)
        and kind.__module__ == name
        and inspect.isfunction(getattr(kind, "__del__", 0))
    }
    for alive in gc.get_referrers(*classes) if classes else ():
        if type(alive) in classes:
            ctypes.pythonapi.PyObject_CallFinalizer(ctypes.py_object(alive))


class LearnerThreads:
    """Tells which threads took up the learner's code after this was made, and are still at it."""

    def __init__(self) -> None:
        self._earlier = set(threading.enumerate())
        self._earlier_tasks = {_task_of(thread) for thread in self._earlier}

    def note_running(self) -> None:
        for _ in range(_GRACE_STEPS):
            if not (running := list(filter(self._is_running, threading.enumerate()))):
                return
            time.sleep(_STEP_SECONDS)
        for thread in running:
            unseen.note(Gap.THREAD_RUNNING, thread.name, _line_of(thread))

    def _is_running(self, thread: threading.Thread) -> bool:
        if thread is threading.current_thread() or thread is threading.main_thread():
            return False
        if task := _task_of(thread):
            return task not in self._earlier_tasks and not _waits_for_work(thread)
        # One that has yet to reach the learner's code, such as a Timer.
        target = getattr(thread, "function", None) or getattr(thread, "_target", None) or thread.run
        names = getattr(getattr(target, "func", target), "__globals__", {})
        return thread not in self._earlier and is_learners_module(names.get("__name__", ""), names)


def _frames_of(thread: threading.Thread) -> list[FrameType]:
    innermost = None if thread is threading.current_thread() else current_frames().get(thread.ident or 0)
    return [frame for frame, _ in traceback.walk_stack(innermost)] if innermost else []


def _task_of(thread: threading.Thread) -> tuple[int, int] | None:
    """Names the learner's outermost frame, without keeping it alive."""
    frame = next(filter(is_learners, reversed(_frames_of(thread))), None)
    return frame and (id(frame), id(frame.f_code))


def _line_of(thread: threading.Thread) -> Source | None:
    frame = next(filter(is_learners, _frames_of(thread)), None)
    return frame and source_at(frame.f_code, frame.f_lineno)


def _waits_for_work(thread: threading.Thread) -> bool:
    """A worker that waits at an empty queue, with no time limit, has done all that it was given."""
    for frame in _frames_of(thread):
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("queue", "get"):
            names = local_variables(frame)
            return (
                isinstance(names["self"], queue.Queue) and names["timeout"] is None and names["self"].empty()
            )
    return False
