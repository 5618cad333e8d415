"""A recorded cell shows its measured trace under the simulated one."""

from dataclasses import replace

import pytest
from support.nbval_runner import read
from support.processes import ROOT, python
from support.refusals import refused

import inflight
from inflight.errors import TraceError
from inflight.jupyter.on_hardware import FOLDER
from inflight.trace.model import Device
from inflight.views import measured
from inflight.views.recording import Recording

CELL = "%%timeline\nx.fill(1)\nprint('<b>')"
ON_AN_H100 = inflight.load(ROOT / "tests" / "released" / "format_1_mended.json")


def keep(folder, name, cell, shown):
    measured.save(measured.Measured(cell, "2026-01-02", "<b>\n", shown), folder / name)


@pytest.fixture(scope="module")
def run(run_cell, tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    keep(folder, "01.json", CELL, ON_AN_H100)
    keep(folder, "02.json", "'both'", inflight.compare(ON_AN_H100, ON_AN_H100, labels=("slow", "fast")))
    keep(folder, "03.json", "1 / 0", ON_AN_H100)
    run_cell("import pathlib, inflight.jupyter.on_hardware as _shows")
    use = "_shows.FOLDER = pathlib.Path({!r}); _shows._recorded.cache_clear()"
    run_cell(use.format(str(folder)))
    yield run_cell
    run_cell(use.format(str(FOLDER)))


@pytest.mark.parametrize("cell", [CELL, "\n" + CELL.replace("\n", " \r\n") + "\n"])
def test_it_comes_second_and_says_what_it_is(run, cell):
    simulated, real = run(cell).displays
    assert "simulated" in simulated["text/plain"] and "simulated" not in real["text/plain"]
    for form in ("text/html", "text/plain"):
        assert "The same cell on a real GPU: NVIDIA H100" in real[form]
        assert "Recorded on 2026-01-02" in real[form] and "did not run on your machine" in real[form]
    assert "&lt;b&gt;" in real["text/html"] and "<img" in real["text/html"]


def test_a_comparison_keeps_its_labels(run):
    (real,) = run("'both'").displays
    assert "“slow” took" in real["text/plain"] and "measured on NVIDIA H100" in real["text/plain"]


def test_an_edited_or_a_failed_cell_gets_none(run):
    assert len(run(CELL.replace("(1)", "(2)")).displays) == 1
    assert run("1 / 0").displays == []


def test_a_simulated_trace_is_neither_kept_nor_shown(tmp_path):
    simulated = Recording(replace(ON_AN_H100.trace, device=Device("H100 model", simulated=True)))
    with refused(TraceError, "01.json", "simulated"):
        keep(tmp_path, "01.json", CELL, inflight.compare(ON_AN_H100, simulated))
    keep(tmp_path, "01.json", CELL, ON_AN_H100)
    path = tmp_path / "01.json"
    path.write_text(path.read_text().replace('"simulated": false', '"simulated": true'))
    with refused(TraceError, "01.json", "simulated"):
        measured.load(path)


def test_the_tool_names_cells_that_exist_and_each_kept_trace_is_of_todays_cell():
    listing = "from record_lessons import MAIN_CELLS as m; [print(*pair) for pair in m.items()]"
    cells = {}
    for number, id in map(str.split, python("-c", listing, cwd=ROOT / "tools").stdout.splitlines()):
        (lesson,) = (ROOT / "notebooks").glob(f"{number}_*.ipynb")
        cells[lesson.stem] = {cell.id: cell.source for cell in read(lesson).cells}[id]
    assert len(cells) == 13
    stale = [path.name for path in FOLDER.glob("*.json") if measured.load(path).cell != cells[path.stem]]
    assert not stale, "record these again with tools/record_lessons.py, or delete them"
