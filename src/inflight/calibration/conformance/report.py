"""The report that a user can send, which says nothing of who or where they are."""

from __future__ import annotations

import getpass
import os
import platform
import re
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Literal

import msgspec

from inflight.trace import disk

_MOST_CHARACTERS = 600
_PATH = re.compile(r"""(?:(?<![\w)\]])[/~]|\b[A-Za-z]:[/\\]|\.\.\.[^\s/\\]*[/\\])[^\s"'`,:;()<>\[\]]+""")
_SOURCE_FILE = re.compile(r"[/\\]([\w.-]+\.(?:py|pyx|cuh?|h|so[.\d]*))$")
_CARDS_ID = re.compile(r"\b(GPU|MIG)-[0-9a-f]{8}[0-9a-f-]*")


class Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    CRASHED = "crashed"
    TIMED_OUT = "timed-out"
    NOT_RUN = "not-run"


class ReportedCard(msgspec.Struct):
    name: str
    compute_capability: str
    memory_mib: int
    peers: list[int]  # the GPUs whose memory it can reach


class ReportedTest(msgspec.Struct, omit_defaults=True):
    id: str
    outcome: Result
    text: str = ""


class Report(msgspec.Struct):
    format: Literal[1]
    report: Literal["inflight conformance"]
    simulated: bool
    date: str
    cards: list[ReportedCard]
    driver: str | None
    cuda: str | None  # the newest that the driver supports
    versions: dict[str, str]
    managed_forbidden: bool
    may_oversubscribe: bool
    tests: list[ReportedTest]

    def save(self, path: Path) -> None:
        require_free(path)  # another file may have appeared meanwhile
        disk.write(path, msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n")


def require_free(path: Path) -> None:
    disk.require_replaceable(path, _is_report)


def _is_report(content: bytes) -> bool:
    try:
        msgspec.json.decode(content, type=Report)
    except ValueError:
        return False
    return True


def anonymous(text: str) -> str:
    """Shortened, and without paths, a card's serial number, or the names of the user and the computer."""
    # Known folders go first, since a path with spaces in it cannot be told from the words around it.
    for folder in disk.private_folders(os.getcwd(), Path(__file__).parents[2]):
        text = text.replace(folder, "/folder")
    text = _PATH.sub(lambda path: f".../{file[1]}" if (file := _SOURCE_FILE.search(path[0])) else "...", text)
    names = {platform.node(), platform.node().partition(".")[0], Path(os.path.expanduser("~")).name}
    with suppress(OSError, KeyError, ImportError):  # a container's user may have no name
        names.add(getpass.getuser())
    for name in sorted(filter(None, names), key=len, reverse=True):
        text = re.sub(rf"(?i)(?<![^\W_]){re.escape(name)}(?![^\W_])", "...", text)
    text = _CARDS_ID.sub(r"\1-...", text).encode(errors="replace").decode().strip()
    half = _MOST_CHARACTERS // 2
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]} [...] {text[-half:]}"
