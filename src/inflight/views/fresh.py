"""What came of running code in a new process."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

from inflight.views.output import Output, Showable
from inflight.views.recording import Recording
from inflight.views.words import NO_MATH, WRAPPED

ERROR_STYLE = "border-left:3px solid #D55E00;padding:6px 10px"
FAINT_STYLE = "opacity:0.7"
_SCROLLING_STYLE = "max-height:32em;overflow-y:auto"
_LATEST_LINES, _LATEST_CHARACTERS = 8, 1000
_TERMINAL_CODES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


@dataclass(repr=False, eq=False)
class FreshRun(Showable):
    """As a cell's last line, it shows the output, the error and the timeline.

    `error` is text, or None. `recording` is None if the process died before it could hand one over.
    """

    output: str
    error: str | None
    value: Any
    recording: Recording | None
    _variables: Mapping[str, str | None] = field(default_factory=dict)
    _device_note: str = ""
    _quiet: bool = False

    def __repr__(self) -> str:
        ending = f"failed with {self.error.splitlines()[0]!r}" if self.error else "finished"
        return f"<FreshRun, {ending}>"

    def after_start_up(self) -> FreshRun:
        """The same run, with its timeline drawn from where start-up and compiling end."""
        return replace(self, recording=self.recording and self.recording.after_start_up())

    def _output(self, *, timeline: bool = True, error: bool = True) -> Output:
        recording = self.recording if timeline and not self._quiet else None
        shown = recording._output() if recording and (recording.ops or recording.trace.stages) else Output("")
        heading, output, problem = (
            self._heading(),
            _as_on_a_terminal(self.output),
            self.error if error else None,
        )
        html = block(heading, FAINT_STYLE) + block(output, _SCROLLING_STYLE) + block(problem, ERROR_STYLE)
        return shown.under("\n".join(filter(None, [heading, output.rstrip(), problem])), html)

    def _heading(self) -> str:
        settings = ", ".join(
            f"{name} unset" if value is None else f"{name}={shlex.quote(value)}"
            for name, value in self._variables.items()
        )
        return "In a new process" + (f" with {settings}" if settings else "") + self._device_note


def progress(seconds: float, output: str) -> dict[str, str]:
    state = f"running in a new process… {seconds:.0f} s"
    lines = _as_on_a_terminal(output[-_LATEST_CHARACTERS:]).rstrip().split("\n")
    latest = "\n".join(lines[-_LATEST_LINES:])
    return {"text/html": block(state, FAINT_STYLE) + block(latest), "text/plain": f"{state}\n{latest}"}


def block(text: str | None, style: str = "") -> str:
    if not text:
        return ""
    style += f";margin:6px 0;line-height:1.4;{WRAPPED}"
    return f'<pre class="{NO_MATH}" style="{style}">{escape(text.rstrip())}</pre>'


def _as_on_a_terminal(output: str) -> str:
    """Without colour codes, and with only the last state of a progress bar."""
    lines = _TERMINAL_CODES.sub("", output).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
