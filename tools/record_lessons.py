"""Records each lesson's main experiment, for the simulator to show under its own. Needs a GPU.

    python tools/record_lessons.py [--out FOLDER] [LESSON...]

A lesson that takes the simulator on this machine is skipped, with the reason.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from datetime import date
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from inflight.course.built_in import built_in_course
from inflight.course.model import Lesson
from inflight.jupyter.on_hardware import FOLDER

# Lesson 11 is left out: it is about a GPU of a few MiB.
MAIN_CELLS = {
    "00": "round-trip",
    "01": "launch-only",
    "02": "too-early",
    "03": "two-streams",
    "04": "piped",
    "05": "elapsed",
    "06": "base",
    "07": "replay",
    "08": "first",
    "09": "costs",
    "10": "on-demand",
    "12": "at-once",
    "13": "whole-way",
}
_SAVE = """
import pathlib, inflight.views.measured as _measured
_shown, _printed = {name}, {printed!r}
if hasattr(_shown, "output"):  # of a fresh process
    _shown, _printed = _shown.recording, _shown.output
_measured.save(_measured.Measured({cell!r}, {date!r}, _printed, _shown), pathlib.Path({path!r}))
"""


def keeping_its_result(source: str) -> tuple[str, str]:
    """The cell, and an expression for what it showed."""
    first, _, body = source.partition("\n")
    if not first.startswith("%%"):
        return source, "Out[max(Out)]"
    magic, *names = first.split()
    return (source, names[0]) if names else (f"{magic} shown\n{body}", "shown")


def printed_by(cell: NotebookNode) -> str:
    return "".join(output.text for output in cell.outputs if output.get("name") == "stdout")


def record(lesson: Lesson, folder: Path) -> str:
    """Runs the lesson as far as its main cell. Returns what came of it."""
    notebook = nbformat.read(built_in_course().folder / lesson.path, as_version=4)
    last = [cell.id for cell in notebook.cells].index(MAIN_CELLS[lesson.short_name])
    main, path = notebook.cells[last], folder / f"{lesson.name}.json"
    source = main.source
    main.source, name = keeping_its_result(source)
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))  # this Python
    client = NotebookClient(notebook, manager, timeout=300)
    with tempfile.TemporaryDirectory() as scratch, client.setup_kernel(cwd=scratch, cleanup_kc=True):
        for index, cell in enumerate(notebook.cells[: last + 1]):
            client.execute_cell(cell, index)
            if cell.cell_type == "code" and "is using the simulator" in (banner := printed_by(cell)):
                return f"skipped. {banner.strip()}"
        fields = {"name": name, "printed": printed_by(main), "cell": source, "date": str(date.today())}
        client.execute_cell(new_code_cell(_SAVE.format(path=str(path), **fields)), last)
    return f"wrote {path}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("lessons", nargs="*", metavar="LESSON", help="such as 04. By default, all")
    parser.add_argument("--out", type=Path, default=FOLDER, metavar="FOLDER")
    options = parser.parse_args()
    if unknown := set(options.lessons) - set(MAIN_CELLS):
        parser.error(
            f"no main experiment in {', '.join(sorted(unknown))}; choose from {', '.join(MAIN_CELLS)}"
        )
    options.out.mkdir(parents=True, exist_ok=True)
    failures = 0
    for lesson in map(built_in_course().lesson, options.lessons or MAIN_CELLS):
        try:
            outcome = record(lesson, options.out.resolve())
        except CellExecutionError as error:
            outcome, failures = f"failed. {error.ename}: {error.evalue}", failures + 1
        print(f"{lesson.name}: {outcome}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
