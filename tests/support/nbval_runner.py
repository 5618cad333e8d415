"""Running a notebook through nbval, with probes between its cells."""

import json
import os
import re
from unittest.mock import patch

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from support.processes import ROOT, clean_environment


def read(path):
    return nbformat.read(path, as_version=4)


def notebooks_in(folder):
    return sorted((ROOT / folder).glob("*.ipynb"))


def run_with_probes(path, folder, **variables):
    """Returns the failures by cell id, and the device that the notebook used."""
    notebook, report = read(path), folder / "device.json"
    start = f"import sys; sys.path.append({str(ROOT / 'tests')!r}); from support import probe as _probe"
    cells = [new_code_cell(start, id="probe-start")]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cells += [cell, new_code_cell(f"_probe.after({path.stem!r}, {cell.id!r})", id=f"after-{cell.id}")]
    cells.append(new_code_cell(f"_probe.finish({str(report)!r})", id="probe-finish"))
    notebook.cells = cells
    nbformat.write(notebook, folder / path.name)

    options = ["--nbval-lax", "--nbval-current-env", "--nbval-cell-timeout=180", "-p", "nbval"]
    options += [f"-pno:{plugin}" for plugin in ("cacheprovider", "faulthandler", "unraisableexception")]
    # In this process, which saves a start. The kernel is a process of its own, and takes the variables.
    environment = clean_environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD=1, **variables)
    with (
        patch.dict(os.environ, environment, clear=True),
        patch("nbval.kernel.pformat", type),  # or it lays out every picture for a log that is off
    ):
        pytest.main([*options, "--assert=plain", str(folder / path.name)], plugins=[outcomes := _Outcomes()])
    assert len(outcomes.problems) == len(cells)
    failures = {
        cell.id: re.sub(r"\x1b\[[\d;]*m", "", "\n".join(problems))
        for cell, problems in zip(cells, outcomes.problems.values(), strict=True)
        if problems
    }
    return failures, json.loads(report.read_bytes()) if report.exists() else None


class _Outcomes:
    """What failed or was skipped, for each cell in turn."""

    def __init__(self):
        self.problems = {}

    def pytest_runtest_logreport(self, report):
        self.problems.setdefault(report.nodeid, []).extend([] if report.passed else [report.longreprtext])

    def pytest_keyboard_interrupt(self, excinfo):
        if excinfo.type is KeyboardInterrupt:  # which must stop the outer run too
            raise excinfo.value
