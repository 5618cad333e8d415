"""The process in the sandbox: an IPython shell that runs a student's cells, and gives evidence on request.

It decides nothing. The grader sends a command, and the worker replies with events until "done":

    command "cell"    runs a cell up to an error, or else `only` some of its statements, past errors
    event "statement" a top-level statement begins
    command "check"   offers the function of that name, if there is one
    event "check"     an answer is on offer. Each command "trial" gets its evidence, until command "resume"
"""

from __future__ import annotations

import ast
import hashlib
import importlib
import inspect
import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import inflight
from inflight.checks import running
from inflight.checks.evidence import Request
from inflight.classroom.workers.channel import Channel
from inflight.course import checking
from inflight.interpreter import collector
from inflight.learner_code import describe_error
from inflight.session import fresh

# There is no network, and without a sandbox these would change the instructor's own environment.
_INSTALLER = re.compile(r"\b(pip3?|uv|conda|\w*mamba|apt|apt-get)\b.*\b(\w*install|add|remove|up\w+)\b", re.S)


class GradingShell(InteractiveShell):
    """Draws nothing, installs nothing, and reports each statement."""

    announce: Callable[[int], None]
    command: dict[str, Any] | None = None  # cleared when its cell begins, as a magic may run a nested cell
    outcome: dict[str, Any]

    def run_command(self, command: dict[str, Any]) -> dict[str, Any]:
        self.command, self.outcome = command, {"unfinished": [], "error": "", "kind": ""}
        importlib.invalidate_caches()  # the last cell may have written a module
        self.run_cell(command["source"], store_history=True)
        self.command = None
        return self.outcome

    async def run_ast_nodes(self, nodelist: list[ast.stmt], *arguments: Any, **options: Any) -> bool:
        command, self.command = self.command, None
        if command is None:
            return bool(await super().run_ast_nodes(nodelist, *arguments, **options))
        unfinished, only = self.outcome["unfinished"], command["only"]
        for index, node in enumerate(nodelist):
            if index in command["skipped"] or (only is not None and index not in only):
                continue
            if unfinished and only is None:
                unfinished.append(index)
                continue
            self.announce(index)
            options["interactivity"] = "last_expr" if node is nodelist[-1] else "none"
            if await super().run_ast_nodes([node], *arguments, **options):
                unfinished.append(index)
        return bool(unfinished)

    def showtraceback(self, *arguments: Any, **options: Any) -> None:
        if (error := sys.exception()) and not self.outcome["error"]:
            described = describe_error(error)[:1000]
            if isinstance(error, SyntaxError):  # its own text names IPython's file
                described = f"SyntaxError: {error.msg}\n    line {error.lineno}: {(error.text or '').strip()}"
            self.outcome.update(error=described, kind=described.partition(":")[0])

    showsyntaxerror = showindentationerror = showtraceback

    def system(self, cmd: str) -> None:
        if not _INSTALLER.search(cmd):
            self.system_raw(self.var_expand(cmd, depth=1))

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        return super().getoutput("echo" if _INSTALLER.search(cmd) else cmd, split, depth + 1)

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        return None, "agg"

    def ask_exit(self) -> NoReturn:
        os._exit(1)


class Worker:
    def __init__(self, channel: Channel) -> None:
        self._channel, self._process = channel, os.getpid()
        self._talking = threading.Lock()  # a student's thread may call `check`, and so may an answer
        self._shell = GradingShell.instance(config=Config(HistoryManager={"enabled": False}))
        self._shell.announce = self._announce
        vars(self._shell.display_formatter)["format"] = lambda *arguments, **options: ({}, {})

    def serve(self) -> NoReturn:
        start = self._channel.receive()
        importlib.import_module(start["checks"])  # which registers the course's exercises
        sys.path.append("")  # for an assignment's checks, and modules that the notebook writes
        for source in start["preamble"]:
            if error := self._shell.run_command({"source": source, "skipped": [], "only": None})["error"]:
                sys.exit(error)
        collector.end_start_up()
        # The lab has chosen the device, whatever a student's copy or another lab's cells ask for.
        vars(inflight).update(check=self.check, setup=lambda *arguments, **options: None)
        vars(checking).update(check=self.check)
        outcome: dict[str, Any] = {}
        while True:
            with self._talking:
                self._channel.send(event="done", **outcome)
                command, outcome = self._channel.receive(), {}
            if command["do"] == "cell":
                outcome = self._shell.run_command(command)
            elif command["function"] in self._shell.user_ns:
                self.check(command["exercise"], self._shell.user_ns[command["function"]])
            if os.getpid() != self._process:  # a cell has forked
                os._exit(0)

    def _announce(self, statement: int) -> None:
        with self._talking:
            self._channel.send(event="statement", index=statement)

    def check(self, id: str, answer: Callable[..., Any]) -> None:
        """Stands for `inflight.check`. It never raises, so that the rest of its cell runs."""
        __tracebackhide__ = True
        if os.getpid() != self._process or not self._talking.acquire(blocking=False):
            return
        try:
            names = [name for name, value in list(self._shell.user_ns.items()) if value is answer]
            self._channel.send(event="check", exercise=str(id), names=names, **_describe(answer))
            while (command := self._channel.receive())["do"] == "trial":
                self._channel.send_bytes(running.run_trial(Request(*command["request"]), answer).to_bytes())
        except BaseException as error:  # exit, as the grader would misread any message as evidence
            print(describe_error(error), file=sys.__stderr__, flush=True)
            os._exit(1)
        finally:
            self._talking.release()


def _describe(answer: Callable[..., Any]) -> dict[str, str]:
    """The fingerprint tells versions of an answer apart, by its helpers too where they can be gathered."""
    source = whole = ""
    with suppress(Exception):
        source = whole = inspect.getsource(answer)
        whole = re.sub(r"(?m)^# inflight: .*", "", fresh.source_of(answer).source)
    return {"source": source, "fingerprint": hashlib.sha256(whole.encode(errors="replace")).hexdigest()}


def main() -> None:
    pipes = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)

    def drop_pipes() -> None:
        for pipe in pipes:
            os.dup2(nothing, pipe, inheritable=False)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=drop_pipes)
    Worker(Channel(os.fdopen(pipes[0], "rb"), os.fdopen(pipes[1], "wb"))).serve()
