"""Noticing each process that the program starts. One that will not be traced is a gap in the verdict."""

from __future__ import annotations

import inspect
import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import pool
from multiprocessing.process import BaseProcess
from typing import Any

from inflight.interpreter import patches, startup, unseen
from inflight.interpreter.source import learner_source
from inflight.learner_code import local_variables
from inflight.session.children import commands, register
from inflight.session.children.commands import ProgramKind
from inflight.session.children.register import FOLDER, TICKET, ChildLaunch, new_key
from inflight.trace.model import Gap

# Functions that fork only to run another program, each with its variable that holds the command.
_FORKS_TO_RUN = {
    ("subprocess", "_execute_child"): None,  # noticed as a Popen
    ("ptyprocess.ptyprocess", "spawn"): "argv",  # IPython's `!command`
    ("pty", "spawn"): "argv",
    ("os", "_spawnvef"): "args",
}
_FORKERS = ("os", "pty", "ptyprocess", "subprocess", "multiprocessing")

fork = threading.local()  # its `ticket` is that of the fork that the thread is making


class Command:
    """A command line that is about to be run."""

    def __init__(self, words: Any, folder: Any = None) -> None:
        self.words = [os.fsdecode(word) for word in words]
        self.ticket = new_key()
        self._programs = list(commands.programs_in(self.words, os.fsdecode(folder or "")))
        self.is_followed = register.current is not None and bool(self._programs)

    def environment(self, given: Mapping[Any, Any] | None) -> Any:
        """The program's own variables, with those that let it be followed."""
        if not self.is_followed or FOLDER not in os.environ:
            return given
        own = {os.fsdecode(name): value for name, value in (os.environ if given is None else given).items()}
        ours = {name: value for name, value in os.environ.items() if name.startswith("INFLIGHT_")}
        path = startup.path_with_hook(os.fsdecode(own.get("PYTHONPATH", "")))
        return {**ours, **own, "PYTHONPATH": path, TICKET: self.ticket}

    def started(self) -> None:
        if ProgramKind.OTHER in self._programs:
            unseen.note(Gap.CHILD_NOT_FOLLOWED, commands.title(self.words))
        elif self._programs:
            _started_python(self.ticket, commands.title(self.words), len(self._programs))


def _started_python(ticket: str, name: str, processes: int = 1, is_pool_worker: bool = False) -> None:
    if register.current is None:
        unseen.note(Gap.CHILD_NOT_FOLLOWED, name)
    else:
        source = learner_source()
        register.current.enter(
            ChildLaunch(ticket, name, source and source.stack[0], processes, is_pool_worker)
        )


@contextmanager
def noticing() -> Iterator[None]:
    hooks: list[tuple[Any, str, Callable[..., Any]]] = [
        (subprocess.Popen, "__init__", _popen),
        (os, "system", _system),
        (os, "posix_spawn", _posix_spawn),
        (os, "posix_spawnp", _posix_spawn),
        (BaseProcess, "start", _start),
        (pool.Pool, "_check_running", _given_a_task),
        (ProcessPoolExecutor, "submit", _given_a_task),
    ]
    with ExitStack() as stack:
        for owner, name, hook in hooks:
            if hasattr(owner, name):
                stack.enter_context(patches.wrap(owner, name, hook))
        stack.enter_context(patches.at_fork("before", _before_fork))
        yield


def _popen(original: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    try:
        call = inspect.signature(original).bind(*args, **kwargs)
        given, words = call.arguments, call.arguments["args"]
        words = given["args"] = words if isinstance(words, str | bytes | os.PathLike) else list(words)
        words = words if isinstance(words, list) else [words]
        first, *rest = ["sh", "-c", *words] if given.get("shell") else words
        command = Command([given.get("executable") or first, *rest], given.get("cwd"))
        given["env"] = command.environment(given.get("env"))
    except (TypeError, ValueError, AttributeError):  # Python's own error says it better
        return original(*args, **kwargs)
    original(*call.args, **call.kwargs)
    return command.started()


def _system(original: Callable[..., int], /, command: Any) -> int:
    shell = Command(["sh", "-c", command])
    shell.started()
    is_marked = shell.is_followed and os.name == "posix"
    return original(f"export {TICKET}={shell.ticket}; {os.fsdecode(command)}" if is_marked else command)


def _posix_spawn(original: Callable[..., int], path: Any, argv: Any, env: Any, /, **options: Any) -> int:
    if sys._getframe(2).f_globals.get("__name__") == "subprocess":
        return original(path, argv, env, **options)
    command = Command([path, *argv[1:]])
    pid = original(path, argv, command.environment(env), **options)
    command.started()
    return pid


def _start(original: Callable[..., None], process: Any) -> None:
    is_pool_worker = getattr(process, "_target", None) is vars(pool)["worker"]
    process._inflight_ticket = ticket = new_key()  # the child gets a copy of the object
    original(process)
    if register.current is not None or not is_pool_worker:
        _started_python(ticket, process.name, is_pool_worker=is_pool_worker)


def _given_a_task(original: Callable[..., Any], workers: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Workers from before the recording count too."""
    if register.current is None and not isinstance(workers, pool.ThreadPool):
        unseen.note(Gap.CHILD_NOT_FOLLOWED, type(workers).__name__)
    return original(workers, *args, **kwargs)


def _forker() -> tuple[str, list[Any] | None]:
    """The package that is forking, and the command if the fork only runs one. Call it in a fork's hook."""
    package = ""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__") or ""
        if (place := (module, frame.f_code.co_name)) in _FORKS_TO_RUN:
            return module, list(local_variables(frame)[name]) if (name := _FORKS_TO_RUN[place]) else []
        if module.partition(".")[0] in _FORKERS:
            package = package or module.partition(".")[0]
        elif not module.startswith("inflight."):
            break
    return package, None


def fork_runs_a_command() -> bool:
    """Such a fork is harmless after CUDA has started, as the new program inherits none of its state."""
    return _forker()[1] is not None


def _before_fork() -> None:
    package, words = _forker()
    fork.ticket = fork.command = None
    if words:
        fork.command = Command(words)
        fork.command.started()
    elif words is None and package != "multiprocessing":
        fork.ticket = new_key()
        _started_python(fork.ticket, "os.fork()")
