"""Tests run on the simulator, unless INFLIGHT_DEVICE=gpu asks for the hardware."""

import gc
import os

import pytest

if os.environ.get("INFLIGHT_DEVICE") != "gpu":
    os.environ["INFLIGHT_DEVICE"] = "sim"
    # The workers fill the cores, and each process's idle threads would spin on them.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

from inflight.errors import SetupError
from inflight.session import current, needs

NEEDS = {"managed": needs.MANAGED, "oversubscribes": needs.OVERSUBSCRIPTION, "two_gpus": needs.TWO_GPUS}


def pytest_addoption(parser):
    parser.addoption("--sweep", action="store_true", help="try every mutant, program and seed, not a sample")


@pytest.fixture(scope="session")
def sweep(request):
    return request.config.getoption("--sweep")


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """Otherwise every full collection walks through all the libraries and tests that are loaded."""
    gc.collect()
    gc.freeze()


def pytest_configure(config):
    # Before any test module imports CuPy.
    try:
        current.start()
    except SetupError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_report_header():
    return f"device: {current.backend().device.label}"


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--sweep"):
        items[:] = [item for item in items if not item.get_closest_marker("sweep")]


def pytest_runtest_setup(item):
    simulated = current.backend().device.simulated
    if item.get_closest_marker("gpu") and simulated:
        pytest.skip("needs a real GPU: run `python3 course.py test --gpu`")
    if item.get_closest_marker("sim") and not simulated:
        pytest.skip("is about the simulator")
    for marker, need in NEEDS.items():
        wanted = item.get_closest_marker(marker) and not simulated
        if wanted and (why := needs.lack(need, current.start().choice)):
            pytest.skip(why)


def pytest_terminal_summary(terminalreporter):
    reports = [report for outcome in ("passed", "failed") for report in terminalreporter.getreports(outcome)]
    devices = sorted(
        value for report in reports for name, value in report.user_properties if name == "device"
    )
    figures = [value for report in reports for name, value in report.user_properties if name == "figure"]
    for line in figures:
        terminalreporter.line(line)
    if devices:
        terminalreporter.section("the device of each notebook")
        for line in devices:
            terminalreporter.line(line)
