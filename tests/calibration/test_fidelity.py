"""The arithmetic of benchmarks/fidelity.py, on made-up times."""

import importlib

import pytest
from support.processes import ROOT

from inflight import cpu_work
from inflight.devices.sim.profile import load_profile

SYNC_MS = load_profile(None).sync_us / 1e3  # of the wait that ends each run


@pytest.fixture
def fidelity(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("fidelity")


def test_errors_do_not_cancel_and_a_failure_is_a_miss(fidelity):
    times = {"a": [(10, 10.2), (10, 9.6)], "b": [(10, 12.5), (2, 1.8), (None, 3)]}
    rows = [fidelity.Row(category, "p", *pair) for category, pairs in times.items() for pair in pairs]
    lines = fidelity.comparison("a card", rows).splitlines()
    assert "| a | p | 10.000 | 9.600 | -4.0% |" in lines
    assert "| b | p | failed | 3.000 | failed |" in lines
    assert lines[-3:] == [
        "| a | 3.0% | 2 of 2 (100%) | met |",
        "| b | 25.0% | 1 of 3 (33%) | missed |",
        "| overall | 10.0% | 3 of 5 (60%) | missed |",
    ]


def test_every_category_has_eight_programs_with_labels_of_their_own(fidelity):
    categories, programs = zip(*fidelity.programs(), strict=True)
    assert min(map(categories.count, fidelity.CATEGORIES)) >= 8
    assert len({program.__doc__ for program in programs} - {None}) == len(programs)
    assert len({program.__name__ for program in programs}) == len(programs)  # the saved times go by name


def test_a_named_module_or_package_gives_its_programs_alone(fidelity):
    for source in ("fidelity_programs.loops", "fidelity_programs.further"):
        expected = [one for _, one in fidelity.programs() if one.__module__.startswith(source)]
        assert [one for _, one in fidelity.programs([source])] == expected != []


@pytest.mark.sim
def test_saved_times_are_compared_later_and_a_missing_one_is_a_miss(fidelity, monkeypatch, tmp_path, capsys):
    def program(name, lengths_ms):
        def steps():
            yield lambda: cpu_work(lengths_ms.pop(0) - SYNC_MS)

        steps.__name__ = steps.__doc__ = name
        return "a", steps

    def calibrate(path, meanwhile):
        for _ in range(3):
            meanwhile()
        path.write_text("format = 1")

    # The first run compiles, and each turn begins with a warm-up. One program fails in its second turn.
    listed = [program(name, [50, 30, 9, 30, 2, 30, 1]) for name in ("one", "two")]
    listed += [program("failing", [2, 2, 2]), program("missing", [])]
    monkeypatch.setattr(fidelity, "calibrate", calibrate)
    monkeypatch.setattr(fidelity, "programs", lambda _: listed[:3])
    fidelity.measure("a card", tmp_path, fidelity.SHIPPED)

    monkeypatch.setattr(fidelity, "programs", lambda _: listed)
    monkeypatch.setattr(fidelity, "simulated_durations", lambda *_: [2.1] * 4)
    assert fidelity.compare(tmp_path, fidelity.SHIPPED) == 1
    shown = capsys.readouterr().out
    assert "a card" in shown
    assert (shown.count("| 2.000 | 2.100 | +5.0% |"), shown.count("| failed | 2.100 |")) == (2, 2)


def test_a_folder_without_saved_times_is_refused(fidelity, tmp_path, capsys):
    with pytest.raises(SystemExit):
        fidelity.main(["--compare", str(tmp_path)])
    assert "--measure" in capsys.readouterr().err
