"""The first cell's decisions, on a host whose packages, card and pip are made up."""

import os
import sys
from types import SimpleNamespace

import pytest

from inflight.hosted import packages, preparing
from inflight.session.choice import Choice

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the hosts run Linux")
REQUIREMENTS = {
    "inflight-course": [
        "ipython>=7.34",
        "jupyterlab",
        "simpy>=4.1",
        "cupy-cuda13x[ctk]>=14.2; extra == 'gpu'",
    ],
    "cupy-cuda13x": ["cuda-toolkit; extra == 'ctk'"],
}
READY = {"ipython": "7.34.0", "simpy": "4.1.2", "cupy-cuda13x": "14.2.0", "cuda-toolkit": "13.5.1"}
CUPY = "cupy-cuda13x[ctk]>=14.2"


@pytest.fixture
def host(monkeypatch):
    host = SimpleNamespace(packages={"ipython": "7.34.0", "cupy-cuda12x": "14.0.1"}, card=None, driver=None)
    host.shell, host.steps, host.on_install = SimpleNamespace(kernel=object()), [], lambda: None

    def pip(command, *arguments):
        if command == "install":
            with open(arguments[2], encoding="utf-8") as file:
                host.constraints = file.read().split()
            host.packages = READY
            host.on_install()
        host.steps.append([command, *arguments[3 if command == "install" else 1 :]])

    monkeypatch.setenv("INFLIGHT_DEVICE", "auto")
    monkeypatch.setattr(packages, "metadata", SimpleNamespace(requires=REQUIREMENTS.get))
    monkeypatch.setattr(packages, "versions", lambda: host.packages)
    monkeypatch.setattr(preparing.card, "too_old", lambda: host.card)
    monkeypatch.setattr(preparing.choice, "driver_obstacle", lambda: host.driver)
    monkeypatch.setattr(preparing, "get_ipython", lambda: host.shell)
    monkeypatch.setattr(preparing, "_pip", pip)
    monkeypatch.setattr(preparing, "_must_restart", False)
    return host


def test_a_gpu_gets_our_cupy_in_place_of_the_hosts_and_only_once(host):
    preparing.prepare()
    preparing.prepare()
    assert host.steps == [["uninstall", "cupy-cuda12x"], ["install", "simpy>=4.1", CUPY]]
    assert "ipython==7.34.0" in host.constraints
    pinned = {pin.partition("==")[0] for pin in host.constraints}
    assert "numba-cuda" in pinned and not pinned & {"numba", "numpy"}


@pytest.mark.parametrize(
    ("other", "removed"),
    [
        ({"cupy-cuda13x": "14.0.1"}, []),
        ({"cuda-toolkit": None}, []),
        ({"cupy-cuda12x": "14.0.1"}, [["uninstall", "cupy-cuda13x", "cupy-cuda12x"]]),
    ],
)
def test_an_old_a_half_installed_or_an_overwritten_cupy_is_installed_again(host, other, removed):
    host.packages = {name: version for name, version in (READY | other).items() if version}
    preparing.prepare()
    assert host.steps == [*removed, ["install", CUPY]]


@pytest.mark.parametrize("obstacle", [{"card": "it is so"}, {"driver": Choice(None, "it is so")}])
def test_without_a_usable_gpu_the_reason_comes_first_and_no_gpu_library_changes(host, obstacle, capsys):
    vars(host).update(obstacle)
    preparing.prepare()
    assert host.steps == [["install", "simpy>=4.1"]]
    assert "it is so" in capsys.readouterr().out.splitlines()[0]


@pytest.mark.parametrize("name", ["loaded.py", "new_hook.pth"])
def test_a_restart_is_asked_for_until_it_happens(host, monkeypatch, tmp_path, name):
    (tmp_path / "loaded.py").touch()
    os.utime(tmp_path / "loaded.py", (0, 0))
    monkeypatch.setitem(sys.modules, "loaded", SimpleNamespace(__file__=str(tmp_path / "loaded.py")))
    monkeypatch.setattr(preparing.site, "getsitepackages", lambda: [tmp_path])
    host.on_install = (tmp_path / name).touch
    for _ in range(2):
        with pytest.raises(preparing.NotReady):
            preparing.prepare()
    assert len(host.steps) == 2


def test_nothing_is_installed_in_a_grader(host, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("NBGRADER_EXECUTION", "autograde")
        preparing.prepare()
    host.shell = SimpleNamespace()
    preparing.prepare()
    assert host.steps == []
