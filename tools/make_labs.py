"""Writes labs/ from solutions/: python tools/make_labs.py

A lab is its solution without the cells tagged `solution`.
"""

from __future__ import annotations

import copy
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[1]


def lab_from(solution: nbformat.NotebookNode) -> nbformat.NotebookNode:
    lab = copy.deepcopy(solution)
    lab.cells = [cell for cell in lab.cells if "solution" not in cell.metadata.get("tags", ())]
    return lab


if __name__ == "__main__":
    for path in sorted((ROOT / "solutions").glob("*.ipynb")):
        nbformat.write(lab_from(nbformat.read(path, as_version=4)), ROOT / "labs" / path.name)
        print(f"labs/{path.name}")
