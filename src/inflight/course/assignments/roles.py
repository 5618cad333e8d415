"""Telling the starters, checks and written answers of an instructor's notebook, which needs only tags."""

from __future__ import annotations

import copy
import difflib
import re
from itertools import dropwhile
from pathlib import Path

from nbformat import NotebookNode

from inflight.course.student_copy import GIVEN, is_solution
from inflight.errors import InflightError, introduced_by

_CHECK = re.compile(r"""inflight\.check\(["']([\w.-]+)["'], (\w+)\);? *(?:#.*)?""")
_WRITTEN = re.compile(r"written-\w+", re.ASCII)
_CODE_IN_TEXT = re.compile(r"```|~~~|<pre|\bdef \w+\(")
_ANY_CHECK = re.compile(r"^[^#\n]*\binflight\.check\(", re.MULTILINE)


def with_roles(cells: list[NotebookNode], lab: str, path: Path) -> list[NotebookNode]:
    cells, begin, ids = copy.deepcopy(cells), 0, []
    with introduced_by(f"In {path}:"):
        for at, cell in enumerate(cells):
            cell.metadata.pop("inflight", None)  # a copied cell has another exercise's
            if is_solution(cell):
                continue
            _require_public(cell)
            # The tag names it, and not its place, so that its marks stay with it when a question is added.
            if tag := next(filter(_WRITTEN.fullmatch, cell.metadata.get("tags", ())), None):
                cell.metadata.inflight = {"exercise": f"{lab}.{tag}", "role": "written"}
            elif cell.cell_type == "code" and _ANY_CHECK.search(cell.source):
                _mark_exercise(cells[begin:at], cell)
                begin = at
            else:
                continue
            if (id := cell.metadata.inflight["exercise"]) in ids:
                raise InflightError(f"Two cells are for {id}.")
            ids.append(id)
        _require_chosen(cells)
    return cells


def _mark_exercise(above: list[NotebookNode], check: NotebookNode) -> None:
    code = re.sub(r"(?m)^\s*#.*", "", check.source).strip()
    if not (call := _CHECK.fullmatch(code)):
        raise InflightError('Write each check in a cell of its own, as inflight.check("NAME.id", function).')
    id, function = call.groups()
    defining = [at for at, cell in enumerate(above) if _defines(cell, function)]
    if [is_solution(above[at]) for at in defining] != [False, True]:
        raise InflightError(
            f"Two cells above the check of {id} must define `{function}`: the starter, and then one with "
            "the tag `solution`."
        )
    for cell in above[defining[0] + 1 :]:
        if cell.source.strip() and not is_solution(cell):
            raise InflightError(
                f"{_named(cell)} lies between the starter and the check of {id}. Give it the tag `solution`, "
                "or move it above the starter for students to have."
            )
    above[defining[0]].metadata.inflight = {"exercise": id, "role": "answer"}
    check.metadata.inflight = {"exercise": id, "role": "check"}


def _require_chosen(cells: list[NotebookNode]) -> None:
    """Any code below a starter may be another solution, so it is handed out only if it is tagged for that."""
    for cell in dropwhile(lambda cell: cell.metadata.get("inflight", {}).get("role") != "answer", cells):
        is_code = cell.source.strip() if cell.cell_type != "markdown" else _CODE_IN_TEXT.search(cell.source)
        is_exercise = cell.metadata.get("inflight", {}).get("role") in ("answer", "check")
        if is_code and not (is_exercise or is_solution(cell) or GIVEN in cell.metadata.get("tags", ())):
            raise InflightError(
                f"{_named(cell)} has code, below a starter. Give it the tag `solution` to keep it back, or "
                f"`{GIVEN}` for students to have it."
            )


def _require_public(cell: NotebookNode) -> None:
    """Raises for a cell that looks as if it was meant to be kept back, or to be marked."""
    for tag in cell.metadata.get("tags", ()):
        near = difflib.get_close_matches(tag.lower(), ["solution", "written-1"], cutoff=0.75)
        if near and not _WRITTEN.fullmatch(tag):
            raise InflightError(f"{_named(cell)} has the tag `{tag}`. Did you mean `{near[0]}`?")
    if found := re.search("BEGIN (SOLUTION|HIDDEN TESTS|MARK SCHEME)", cell.source):
        raise InflightError(
            f"{_named(cell)} has {found[0]}. Move that part to a cell with the tag `solution`."
        )


def _named(cell: NotebookNode) -> str:
    return f"The cell that starts with {cell.source.strip()[:40]!r}"


def _defines(cell: NotebookNode, function: str) -> bool:
    return cell.cell_type == "code" and bool(re.search(rf"^def +{function}\b", cell.source, re.MULTILINE))
