"""Tracing a program's Python descendants. Each records itself, and hands in its trace when it ends."""

from __future__ import annotations

import atexit
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from multiprocessing.process import BaseProcess
from types import FrameType
from typing import Any

from inflight.errors import InflightError
from inflight.interpreter import patches, startup, unseen
from inflight.session import current, recording
from inflight.session.children import commands, launches, register, termination
from inflight.session.children.register import FOLDER, TICKET, Arrival, Register, new_key
from inflight.trace.model import Gap, Trace


@contextmanager
def recording_with_children(deliver: Callable[[Trace], None], *, races: bool = True) -> Iterator[None]:
    """Like `recording`, for a block that is the whole life of a process."""
    traces: list[Trace] = []
    with _following() if races else nullcontext() as shared:
        try:
            with recording.recording(traces.append, races=races):
                yield
            _join_processes()
        finally:
            if traces:
                deliver(shared.added_to(traces[0]) if shared else traces[0])


def end_with_children() -> Trace:
    """Like `recording.end_now`."""
    assert register.current is not None
    try:
        return register.current.added_to(recording.end_now())
    finally:
        shutil.rmtree(register.current.folder, ignore_errors=True)


@contextmanager
def _following() -> Iterator[Register]:
    session, process = current.start(), os.getpid()
    folder = tempfile.mkdtemp(prefix="inflight-children-")
    variables = {
        FOLDER: folder,
        "PYTHONPATH": startup.path_with_hook(os.environ.get("PYTHONPATH", "")),
        **session.choice.variables,
    }
    with ExitStack() as stack:
        for name, value in variables.items():
            stack.enter_context(patches.set_item(f"os.environ: {name}", os.environ, name, value))
        follower = _Follower(Register(folder), stack)
        try:
            yield follower.register
        finally:
            if os.getpid() == process:
                shutil.rmtree(folder, ignore_errors=True)
            else:  # a fork has reached the end of the program
                follower.hand_in()


def follow_this_process() -> None:
    """Runs as a descendant's Python starts."""
    command, ticket = " ".join(sys.orig_argv), os.environ.pop(TICKET, "")
    if ".resource_tracker import main" in command:  # it runs none of the program
        return
    folder = os.environ.pop(FOLDER)  # choosing a device may start a process of our own
    try:
        current.start()
    finally:
        os.environ[FOLDER] = folder
    stack = ExitStack()
    follower = _Follower(Register(folder), stack)
    stack.enter_context(recording.recording(lambda _: None))

    def end() -> None:
        if error := getattr(sys, "last_value", None):
            unseen.note_error(Gap.STOPPED_EARLY, error)
        follower.hand_in()
        with suppress(InflightError):  # the trace has it
            stack.close()

    def before_recording() -> None:
        unseen.note(Gap.CHILD_NOT_FOLLOWED, commands.title(sys.orig_argv))
        end()

    stack.enter_context(patches.replace(current, "before_recording", before_recording))
    atexit.register(end)
    if "--multiprocessing-fork" not in command and "multiprocessing.forkserver import main" not in command:
        follower.arrive(ticket, commands.title(sys.orig_argv))


class _Follower:
    """Ends the recording however the process ends. A fork carries on its parent's, and hands that in."""

    def __init__(self, shared: Register, stack: ExitStack) -> None:
        self.register = shared
        self._arrival: Arrival | None = None
        self._process = 0  # the one that `_arrival` is about
        self._may_exit_directly = False
        for patch in (
            patches.replace(register, "current", shared),
            patches.at_fork("after_in_child", self._forked),
            patches.wrap(BaseProcess, "_bootstrap", self._bootstrap),
            termination.giving_notice(),
            patches.wrap(os, "_exit", self._exit),
            patches.wrap(os, "execv", self._exec),
            patches.wrap(os, "execve", self._exec),
        ):
            stack.enter_context(patch)
        self._execve = vars(os.execve)["__wrapped__"]

    def arrive(self, ticket: str, name: str) -> None:
        self._arrival, self._process = Arrival(ticket, name, new_key()), os.getpid()
        termination.handle(self._terminated)
        self.register.enter(self._arrival)

    def hand_in(self) -> None:
        if self._process != os.getpid() or (arrival := self._arrival) is None:
            return
        self._arrival = None
        with suppress(Exception):  # the first process reports that the trace is missing
            self.register.hand_in(arrival, recording.end_now())
        self._process = 0

    def _forked(self) -> None:
        unseen.forget()
        self._may_exit_directly = True  # that is how forks are meant to end
        if ticket := getattr(launches.fork, "ticket", None):
            self.arrive(ticket, "os.fork()")

    def _bootstrap(self, original: Callable[..., int], process: Any, /, *args: Any, **kwargs: Any) -> int:
        def run(own: Callable[[], None]) -> None:
            try:
                own()
            except BaseException as error:
                unseen.note_error(Gap.STOPPED_EARLY, error)
                raise

        self._may_exit_directly = False
        self.arrive(getattr(process, "_inflight_ticket", ""), process.name)
        with patches.wrap(process, "run", run):
            status = original(process, *args, **kwargs)
        self.hand_in()
        return status

    def _exit(self, original: Callable[[int], None], /, status: int) -> None:
        if self._process == os.getpid() and (status or not self._may_exit_directly):
            unseen.note(Gap.STOPPED_EARLY, "os._exit")
        self.hand_in()
        original(status)

    def _exec(self, _original: Callable[..., None], path: Any, argv: Any, env: Any = None) -> None:
        if not (command := getattr(launches.fork, "command", None)):
            command = launches.Command([path, *argv[1:]])
            if os.access(path, os.X_OK):  # execvp tries each folder in turn
                command.started()
                self.hand_in()
        environment = command.environment(env)
        self._execve(path, argv, os.environ if environment is None else environment)

    def _terminated(self, number: int, frame: FrameType | None) -> None:
        if self._process == os.getpid():
            if self._arrival is None:  # it is handing in its trace, and then ends anyway
                return
            termination.set_deadline()
            if not termination.is_idle_worker(frame):
                unseen.note(Gap.STOPPED_EARLY, "terminated")
            self.hand_in()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def _join_processes() -> None:
    """As Python does at exit: wait for multiprocessing's children, and end those that are daemons."""
    if utilities := sys.modules.get("multiprocessing.util"):
        utilities._exit_function()
