"""Choosing a device, on a machine whose driver, libraries and probe are made up."""

import json
import sys
from types import SimpleNamespace

import pytest
from support.mock_driver import mock_driver

from inflight.devices.sim.environment import INHERITED_PROFILE
from inflight.errors import CuptiRefusedError, SetupError
from inflight.session import choice

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems always get the simulator")

REPORT = json.dumps({"gpu": "Test GPU", "reason": "it works", "multiprocessors": 7})
WORKS = f"import pathlib, sys; pathlib.Path(sys.argv[1]).write_text({REPORT!r})"
REFUSES = """
from inflight.errors import CuptiRefusedError
from inflight.devices.cupti import probe
def refuse():
    raise CuptiRefusedError("in use")
probe._try_gpu = refuse
probe.main()
"""


@pytest.fixture
def machine(monkeypatch):
    def library(version, status):
        if version is None:
            raise OSError("libcuda.so.1: cannot open shared object file")

        def get_version(pointer):
            pointer._obj.value = version
            return status

        return SimpleNamespace(cuDriverGetVersion=get_version)

    def arrange(device="auto", driver=13000, status=0, missing=None, probe=WORKS, seconds=120):
        monkeypatch.setenv("INFLIGHT_DEVICE", device)
        monkeypatch.delenv(INHERITED_PROFILE, raising=False)
        monkeypatch.setattr(choice.ctypes, "CDLL", lambda _: library(driver, status))
        monkeypatch.setattr(choice, "_version", lambda package: None if package == missing else "1.0")
        monkeypatch.setattr(choice, "_PROBE_ARGUMENTS", ("-c", probe))
        monkeypatch.setattr(choice, "_PROBE_SECONDS", seconds)

    return arrange


OBSTACLES = {
    "no NVIDIA driver": {"driver": None},
    "no NVIDIA driver was": {"status": 34},  # the toolkit's stub library
    "only CUDA 12.4": {"driver": 12040},
    "not installed (cupti-python)": {"missing": "cupti-python"},
    "CUPTI refused to trace (in use)": {"probe": REFUSES},
    "crashed (Killed": {"probe": "import os; os.kill(os.getpid(), 9)"},
    "crashed (ImportError: libx)": {"probe": "raise ImportError('libx')"},
    "crashed (exit status 0)": {"probe": "print(42); print('{\"name\": ')"},
    "did not finish": {"probe": "import time; time.sleep(600)", "seconds": 0.2},
}


@pytest.mark.parametrize("said", OBSTACLES)
def test_auto_falls_back_and_says_why_but_gpu_never_does(machine, said):
    machine(**OBSTACLES[said])
    chosen = choice.choose()
    assert chosen.gpu is None and said in chosen.reason and chosen.remedy

    machine("gpu", **OBSTACLES[said])
    with pytest.raises(SetupError) as raised:
        choice.choose()
    assert said in str(raised.value) and chosen.remedy in str(raised.value) and "\n" not in str(raised.value)

    machine("gpu")
    assert choice.choose().gpu == "Test GPU"


@pytest.mark.parametrize("obstacle", [{"driver": 11040}, {"missing": "numba-cuda"}, {"probe": "1 / 0"}])
def test_an_old_card_is_named_in_place_of_what_follows_from_it(
    machine, monkeypatch, tmp_path_factory, obstacle
):
    for name, value in mock_driver(tmp_path_factory, "6.1").items():
        monkeypatch.setenv(name, value)
    machine(**obstacle)
    chosen = choice.choose()
    assert chosen.gpu is None and "Mock Card" in chosen.reason and "6.1" in chosen.reason


def test_a_refusal_comes_with_its_own_remedy(machine):
    machine(probe=REFUSES)
    assert choice.choose().remedy == CuptiRefusedError.remedy


def test_noise_around_the_probes_report_is_ignored(machine):
    machine(probe=f"import os; os.write(1, b'\\xff no newline'); {WORKS}; print('{{}}'); print('goodbye')")
    chosen = choice.choose()
    assert (chosen.gpu, chosen.multiprocessors) == ("Test GPU", 7)


@pytest.mark.parametrize(("value", "gpu"), [("", "Test GPU"), (" GPU ", "Test GPU"), ("Sim", None)])
def test_the_variable_is_read_as_people_type_it(machine, value, gpu):
    machine(value)
    assert choice.choose().gpu == gpu


def test_a_simulated_parents_child_is_simulated_unless_it_insists(machine, monkeypatch):
    for device, gpu in [("auto", None), ("gpu", "Test GPU")]:
        machine(device)
        monkeypatch.setenv(INHERITED_PROFILE, "h100")
        assert choice.choose().gpu == gpu
