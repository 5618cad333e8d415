"""From a solution's notebook to the one that students get."""

from __future__ import annotations

import copy

import nbformat
from nbformat import NotebookNode

GIVEN = "given"  # the tag of code that is meant for students, where it might be a solution


def is_solution(cell: NotebookNode) -> bool:
    return "solution" in cell.metadata.get("tags", ())


def student_copy(solution: NotebookNode) -> NotebookNode:
    """Without the cells tagged `solution` or any output, and with nbgrader's metadata."""
    lab = copy.deepcopy(solution)
    lab.metadata.pop("widgets", None)  # the saved state of a solution's timelines
    lab.cells = [cell for cell in lab.cells if not is_solution(cell)]
    for cell in lab.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
        # Answer cells stay unmarked: nbgrader would replace the starter in a "solution" cell with a stub.
        mark = cell.metadata.get("inflight", {})
        if mark.get("role") in ("check", "written"):
            cell.metadata["nbgrader"] = {
                "grade": True,
                "grade_id": mark["exercise"].replace(".", "-"),  # nbgrader allows no dots
                "locked": mark["role"] == "check",
                "points": mark.get("points", 1),
                "schema_version": 3,
                "solution": mark["role"] == "written",
                "task": False,
            }
    return lab


def as_bytes(notebook: NotebookNode) -> bytes:
    return f"{nbformat.writes(notebook)}\n".encode()
