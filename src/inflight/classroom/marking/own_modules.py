"""The Python files that a student keeps beside a notebook, and uses in it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from inflight.classroom.marking.syntax import words
from inflight.classroom.model import Upload
from inflight.course.notebooks import Cell

_LOADING = re.compile(r"(?m)^[^#\n]*?(?:\bfrom |\bimport |%run |%aimport |\bopen\().*")


def used_modules(upload: Upload, cells: Sequence[Cell]) -> dict[str, str]:
    """The sources of those that it loads, itself or through another, by name."""
    unused, used = dict(upload.modules), {}
    sources = [cell.source for cell in cells if cell.is_code]
    while unused and sources:
        for name in sorted(loaded_names(sources.pop()) & unused.keys()):
            used[name] = unused.pop(name).read_text(encoding="utf-8-sig", errors="replace")
            sources.append(used[name])
    return used


def loaded_names(source: str) -> set[str]:
    """The words of the lines that take code from a file."""
    return words(" ".join(_LOADING.findall(source)))


def may_define(source: str, function: str) -> bool:
    """Whether the cell could have taken the function from a file."""
    return function in loaded_names(source) or bool(re.search(r"import \*|%run |\bexec\(", source))
