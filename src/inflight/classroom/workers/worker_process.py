"""The grader's end of a worker. Nothing that a worker sends is trusted."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE
from typing import IO, Any, NamedTuple, Self, TypeVar

from inflight.checks.evidence import Evidence, Request
from inflight.checks.exercise import Exercise
from inflight.checks.verdict import Verdict, decide
from inflight.classroom.model import Limits, MarkStatus
from inflight.classroom.workers.channel import Channel
from inflight.classroom.workers.sandbox import Sandbox
from inflight.classroom.workers.scratch import remove_tree
from inflight.classroom.workers.watchdog import CRASH, Watchdog, timeout
from inflight.course.model import Course
from inflight.errors import InflightError
from inflight.session import process_groups

T = TypeVar("T")
_START_SECONDS = 180
_MOST_CHARACTERS = 4000
_START = "import gc; gc.disable(); from inflight.classroom.workers.worker import main; main()"
_COMMAND = [sys.executable, "-P", "-c", _START]


class Stopped(Exception):
    """The instructor has interrupted."""


class Restart(Exception):
    """The worker is to be replaced."""


class WorkerLost(Exception):
    """It died, broke a limit or sent nonsense."""

    def __init__(self, status: MarkStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Environment(NamedTuple):
    course: Course
    sandbox: Sandbox
    limits: Limits
    variables: Mapping[str, str]
    scratch: Path
    stop: threading.Event
    modules: Mapping[str, str] = {}  # the sources of an assignment's public checks, by name
    staged: Container[str] = ()  # the exercises with partial credit
    own_modules: Mapping[str, str] = {}  # like `modules`, but the student's

    @classmethod
    def simulated(
        cls, course: Course, scratch: Path, hidden: Sequence[Path], modules: Mapping[str, str]
    ) -> Environment:
        """With the usual limits, for trying out the instructor's own code."""
        sandbox = Sandbox(None, hidden, False, scratch)
        return cls(course, sandbox, Limits(), {"INFLIGHT_DEVICE": "sim"}, scratch, threading.Event(), modules)


class Offer(NamedTuple):
    """An answer that a worker asks to have checked. Untrusted: it can skip a check, but not pass one."""

    exercise: str
    source: str
    fingerprint: str
    names: list[str]  # in the notebook


class CellOutcome(NamedTuple):
    unfinished: frozenset[int] = frozenset()  # the statements that raised, or were not reached
    error: str = ""
    kind: str = ""  # the error's class


class WorkerProcess:
    """Its methods raise `WorkerLost`, after which it is of no more use."""

    def __init__(self, environment: Environment, preamble: Sequence[str], seconds_in_all: float) -> None:
        self.statement = 0  # of the running cell
        self.seconds_in_all = seconds_in_all  # that are left for the student's code
        self._environment, self._preamble, self._cleanup = environment, preamble, ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._start(cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def run(self, on_offer: Callable[[Offer], None], **command: Any) -> CellOutcome:
        """Follow a command to its end. `on_offer` may call `decide`."""
        self.statement = 0
        self._renew_limits()
        with self._guarded():
            event = self._exchange(command, self._channel.receive)
            while event["event"] != "done":
                reply = None
                if event["event"] == "check":
                    id, source, fingerprint = (
                        _text(event[name]) for name in ("exercise", "source", "fingerprint")
                    )
                    on_offer(Offer(id, source, fingerprint, list(event["names"])))
                    reply = {"do": "resume"}
                elif int(event["index"]) > self.statement:
                    self.statement = int(event["index"])
                    self._renew_limits()
                event = self._exchange(reply, self._channel.receive)
            unfinished = frozenset(map(int, event.get("unfinished", ())))
            return CellOutcome(unfinished, *(_text(event.get(name, "")) for name in ("error", "kind")))

    def decide(self, exercise: Exercise, seed: int) -> Verdict:
        """Judge the answer that the worker is offering."""

        def trial(request: Request) -> Evidence:
            command = {"do": "trial", "request": request}
            return Evidence.from_bytes(self._exchange(command, self._channel.receive_bytes))

        self._renew_limits()
        with self._guarded():
            verdict = decide(exercise, seed, trial, thorough=exercise.id in self._environment.staged)
        self._renew_limits()
        return replace(verdict, message=_text(verdict.message))

    def _start(self, cleanup: ExitStack) -> None:
        course, sandbox, limits, variables, scratch, stop, modules, _, own_modules = self._environment
        folder = Path(tempfile.mkdtemp(dir=scratch))
        cleanup.callback(remove_tree, folder)
        _write_modules(folder, modules)
        self._log = cleanup.enter_context(tempfile.TemporaryFile("a+b", buffering=0, dir=scratch))  # noqa: SIM115
        command, variables = sandbox.popen_arguments(_COMMAND, folder, variables)
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=variables,
            stdin=PIPE,
            stdout=PIPE,
            stderr=self._log,
            **process_groups.OF_ITS_OWN,
        )
        assert process.stdin and process.stdout
        cleanup.callback(_close_unread, process.stdin)
        cleanup.enter_context(process.stdout)
        self._channel = Channel(process.stdout, process.stdin)
        self._watchdog = Watchdog(process, folder, self._log, limits, stop)
        cleanup.callback(self._watchdog.close)
        try:
            with self._guarded(), self._watchdog.waiting(_START_SECONDS):
                self._channel.send(checks=course.checks, preamble=self._preamble)
                while self._channel.receive()["event"] != "done":
                    pass
        except WorkerLost as lost:
            self._log.seek(0)
            log = self._log.read().decode(errors="replace").strip()[-1500:]
            raise InflightError(
                f"The grader could not start, before any student's code ran. {lost}\n{log}"
            ) from None
        _write_modules(folder, own_modules)  # only now, or a library's optional import could run one

    def _renew_limits(self) -> None:
        self._seconds: float = self._environment.limits.seconds
        self._log.seek(0)  # on Windows, the worker writes at this position and not at the end
        self._log.truncate()

    def _exchange(self, command: dict[str, Any] | None, receive: Callable[[], T]) -> T:
        began = time.monotonic()
        try:
            if (seconds := min(self._seconds, self.seconds_in_all)) <= 0:
                raise WorkerLost(*timeout(self._environment.limits))
            with self._watchdog.waiting(seconds):
                if command:
                    self._channel.send(**command)
                return receive()
        finally:
            self._seconds -= (waited := time.monotonic() - began)
            self.seconds_in_all -= waited

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (Stopped, Restart, WorkerLost):
            raise
        except Exception as error:  # whatever a worker's bytes lead to stays with its submission
            self._watchdog.close()
            if self._environment.stop.is_set():
                raise Stopped from None
            unreadable = MarkStatus.CRASHED, _text(f"Its results could not be judged ({error!r:.200}).")
            raise WorkerLost(
                *self._watchdog.breach or (CRASH if isinstance(error, EOFError) else unreadable)
            ) from None


def _write_modules(folder: Path, modules: Mapping[str, str]) -> None:
    for name, source in modules.items():
        if not (path := folder / f"{name}.py").exists():
            path.write_text(source, encoding="utf-8")


def _close_unread(pipe: IO[bytes]) -> None:
    with suppress(OSError):  # on Windows, a broken pipe is an invalid argument
        pipe.close()


def _text(value: object) -> str:
    return str(value)[:_MOST_CHARACTERS].encode(errors="replace").decode()
