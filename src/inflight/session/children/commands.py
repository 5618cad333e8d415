"""What a command line will run: Python, programs that never use a GPU, or something else."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import dropwhile, groupby
from pathlib import Path

# Any other program counts as one that could use the GPU.
_HARMLESS_PROGRAMS = """
    : [ [[ arch as awk basename bzip2 c++ cat cc cd chmod clang clear cmp cp cuobjdump curl cut date df diff
    dir dirname done du echo esac exit export false fc-list fi file for free g++ gcc getconf git grep gunzip
    gzip head hostname id kill ld ldconfig ldd ln ls lsb_release lscpu lspci md5sum mkdir mktemp mv nproc
    nvcc nvdisasm nvidia-smi objdump printenv printf ps ptxas pwd read readlink realpath rm rmdir sed seq set
    sha256sum sleep sort stat stty sw_vers sysctl system_profiler tail tar tee test touch tr true type uname
    uniq unset unzip uptime ver wait wc wget which whoami xz yes zip }
"""
_HARMLESS = frozenset(_HARMLESS_PROGRAMS.split())
_SHELLS = frozenset({"sh", "bash", "dash", "zsh"})
# These run the rest of their line.
_PREFIX = re.compile(
    r"(\S*/)?(env|nice|nohup|taskset|time|timeout)|!|\{|do|elif|else|exec|if|then|until|while"
)
_PREFIX_ARGUMENT = re.compile(r"\w+=.*|-.*|[\d.,-]+[smh]?", re.DOTALL)
_PYTHON = re.compile(r"(python|pypy)[\d.]*[tw]?|py", re.IGNORECASE)  # macOS has a "Python"
_SEPARATORS = "();|&\n"
_LONGEST_SCRIPT, _DEEPEST = 1 << 16, 4


class ProgramKind(Enum):
    PYTHON = auto()
    OTHER = auto()


def programs_in(command: Sequence[str], folder: str = "", depth: int = 0) -> Iterator[ProgramKind]:
    """One item for each program of the command that could use a GPU. It runs in `folder`."""
    words = list(dropwhile(lambda word: _PREFIX.fullmatch(word) or _PREFIX_ARGUMENT.fullmatch(word), command))
    if not words:
        return
    name, arguments = re.sub(r"(?i)\.exe$", "", Path(words[0]).name), words[1:]
    if depth > _DEEPEST:
        yield ProgramKind.OTHER
    elif _PYTHON.fullmatch(name):
        if arguments[:1] not in (["-V"], ["--version"]):
            yield ProgramKind.PYTHON
    elif name in _SHELLS:
        operand = next((word for word in arguments if not word.startswith("-")), "")
        is_inline = any(re.fullmatch(r"-[a-z]*c", word) for word in arguments)
        yield from _in_shell_code(operand if is_inline else _script(Path(folder, operand)), folder, depth + 1)
    elif name not in _HARMLESS or (not os.path.isabs(words[0]) and os.path.dirname(words[0])):
        path = Path(folder, words[0] if os.path.dirname(words[0]) else shutil.which(words[0]) or "")
        if (text := _script(path) or "").startswith("#!"):
            yield from programs_in([*text[2:].partition("\n")[0].split(), str(path)], folder, depth + 1)
        else:
            yield ProgramKind.OTHER


def _in_shell_code(code: str | None, folder: str, depth: int) -> Iterator[ProgramKind]:
    if code is None or "`" in code or re.search(r'"[^"]*\$\(', code):  # commands that splitting would miss
        yield ProgramKind.OTHER
        return
    plain = re.sub(r"(?m)^\s*#.*|\\\n|\d?>&\d|&(?=>)", " ", code)
    lexer = shlex.shlex(plain, posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(lexer)
    except ValueError:
        yield ProgramKind.OTHER
        return
    for is_separator, command in groupby(words, lambda word: bool(word) and not word.strip(_SEPARATORS)):
        if not is_separator:
            yield from programs_in(list(command), folder, depth)


def _script(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= _LONGEST_SCRIPT:
            return path.read_text(encoding="utf-8")
    return None


def title(command: Sequence[str]) -> str:
    """The command as its author would know it."""
    if len(command) == 3 and Path(command[0]).name in _SHELLS and command[1] == "-c":
        return command[2]
    return " ".join([Path(command[0]).name, *command[1:]])
