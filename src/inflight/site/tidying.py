"""Taking out of an output what belongs to the machine that ran it."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from nbformat import NotebookNode
from rich.text import Text

from inflight.trace.disk import private_folders

# As the warnings module prints one: the place and the message, and then the line of source.
_WARNING = re.compile(r"(?:^|(?<=>))[^\s<>]+:\d+: (\w*Warning: [^\n<]*)(?:\n  [^\n<]*)?\n?", re.MULTILINE)


def as_on_a_terminal(text: str) -> str:
    """Without colour codes, and with only the last state of a line that was rewritten."""
    last_versions = re.sub(r"(?m)^.*\r", "", text.replace("\r\n", "\n"))  # Rich 13 keeps overwritten lines
    return Text.from_ansi(last_versions).plain.rstrip()


def error_text(error: NotebookNode) -> str:
    return as_on_a_terminal("\n".join(error.traceback)).lstrip("-\n") or f"{error.ename}: {error.evalue}"


def without_warnings(text: str) -> tuple[str, list[str]]:
    """Also gives the warnings. Those of a fresh process come mixed with what it printed."""
    return _WARNING.sub("", text), _WARNING.findall(text)


def without_paths(text: str) -> str:
    """A path on this machine is cut down to its last part."""
    folders = private_folders(Path(__file__).parents[2], sys.base_prefix)
    starts = "|".join([*map(re.escape, folders), r"~(?=[/\\])"])  # IPython writes the home as ~
    path = rf"(?<![\w./<])(?:{starts})(?![\w-])(?:[/\\]([\w.+@-]+))*"
    return re.sub(path, lambda found: f"…/{found[1]}" if found[1] else "…", text)
