"""Every notebook through nbval, on the device that INFLIGHT_DEVICE names.

On the simulator they run as if on Windows, since the other tests have all that Linux offers.
"""

import os
import sys
from types import SimpleNamespace

import pytest
from support.claims.lesson_08 import claim_fork
from support.like_windows import like_windows
from support.nbval_runner import notebooks_in, read, run_with_probes
from support.processes import ROOT
from support.tasks import require_extra
from support.verdicts import NEEDS

from inflight.session import fresh
from inflight.views.findings import analyse
from inflight.views.recording import Recording


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.fixture
def run(tmp_path, request):
    def failures_of(path):
        require_extra(f"{path.stem[:2]}.")
        on_gpu = os.environ["INFLIGHT_DEVICE"] == "gpu"
        folder, variables = (tmp_path, {}) if on_gpu else like_windows(tmp_path)
        failures, device = run_with_probes(path, folder, **variables)
        assert device is not None, failures
        why = f", because {device['reason']}" if device["simulated"] else ""
        request.node.user_properties.append(("device", f"{name_of(path)}: {device['label']}{why}"))
        if on_gpu:
            assert not device["simulated"] or device["declared"], "it fell back to the simulator undeclared"
        elif sys.platform == "linux":
            assert device["system"] == ["win32", "CP1252"]  # to the last cell
        return failures

    return failures_of


@pytest.mark.parametrize("path", notebooks_in("notebooks") + notebooks_in("solutions"), ids=name_of)
def test_it_runs_and_its_prose_is_true(path, run):
    failures = run(path)
    assert not failures, "\n\n".join(f"{cell}: {text}" for cell, text in failures.items())


# tests/checks tries the starters that can run in its own process. One of their labs stands for the rest.
LABS = [
    pytest.param(path, marks=[pytest.mark.sweep] * (path.stem[:2] not in ("05", "08", "09", *NEEDS)))
    for path in notebooks_in("labs")
]


@pytest.mark.parametrize("path", LABS, ids=name_of)
def test_every_starter_fails_its_check_and_nothing_else_fails(path, run):
    checks = {
        cell.id for cell in read(path).cells if cell.metadata.get("inflight", {}).get("role") == "check"
    }
    failures = run(path)
    assert set(failures) == checks
    for text in failures.values():
        assert "✗ " in text and "inflight.hint(" in text
        assert "Traceback (most recent call last)" not in text


@pytest.mark.sim
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_lesson_08s_forked_child_fails_as_its_prose_says():
    (cell,) = (c for c in read(ROOT / "notebooks/08_initialization_and_errors.ipynb").cells if c.id == "fork")
    outcome = fresh.run(fresh.Job(cell.source.removeprefix("%%fresh")))
    claim_fork(SimpleNamespace(printed=outcome.output, recording=Recording(analyse(outcome.trace))))
