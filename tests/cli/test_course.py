"""course.py in a folder of its own, with every command that it would run replaced."""

import importlib.util
import os
import shutil
import sys
import zipfile
from types import SimpleNamespace

import pytest
from support.mock_driver import mock_driver
from support.processes import ROOT, require


class Machine:
    def __init__(self, course):
        self.course = course
        self.driver = self.has_pip = self.can_add_pip = False
        self.install = lambda: 0
        self.steps, self.launched, self.old_card = [], None, None

    def call(self, command, **_):
        if command[2] == "venv":
            self.steps.append("venv")
            self.course.PYTHON.parent.mkdir(parents=True, exist_ok=True)
            self.course.PYTHON.touch()
            self.has_pip = True
        elif command[2] == "pip":
            assert command[-2:] == ["constraints.txt", "uv"]
        elif command[2] == "uv":
            assert "constraints.txt" in command
            self.steps.append(command[-1])
            return self.install()
        else:
            self.launched = command[3:]
        return 0

    def run(self, command, **_):
        if not self.course.PYTHON.exists():
            raise FileNotFoundError(command[0])
        if command[2] == "compileall":
            self.steps.append("compile")
        self.has_pip |= command[2] == "ensurepip" and self.can_add_pip
        return SimpleNamespace(returncode=int(not self.has_pip), stdout=b"")

    def main(self, *arguments):
        """What was set up."""
        self.steps = []
        try:
            self.course.main(list(arguments))
        except SystemExit as stop:
            if stop.code:
                raise
        return self.steps


def load(folder):
    spec = importlib.util.spec_from_file_location("course", folder / "course.py")
    course = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(course)
    return course


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for name in ("course.py", "constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    course = load(tmp_path)
    course.subprocess = machine = Machine(course)
    course.has_cuda_13_driver = lambda: machine.driver
    course.old_card = lambda: machine.old_card
    monkeypatch.setattr(os, "execv", lambda _, command: machine.call(command))
    monkeypatch.setenv("INFLIGHT_DEVICE", "auto")
    monkeypatch.chdir(tmp_path)
    return machine


def test_installs_only_when_pins_or_extras_change(machine, tmp_path):
    assert machine.main() == ["venv", "."]
    assert machine.main("doctor") == []
    machine.driver = True
    assert machine.main() == [".[gpu]"]
    assert machine.main("test") == [".[gpu,test]"]
    machine.driver = False
    assert machine.main() == machine.main("test") == []
    (tmp_path / "constraints.txt").write_text("numpy==2.0.0")
    assert machine.main() == ["."]


def test_asking_for_the_simulator_leaves_the_gpu_libraries_out(machine, monkeypatch):
    machine.driver = True
    monkeypatch.setenv("INFLIGHT_DEVICE", "sim")
    assert machine.main() == ["venv", "."]
    assert machine.main("test", "--gpu") == [".[gpu,test]"]


def test_an_old_card_is_named_and_gets_no_gpu_libraries(machine, capsys):
    machine.driver, machine.old_card = True, "the P100 is too old"
    assert machine.main() == ["venv", "."]
    assert capsys.readouterr().err.splitlines()[0].endswith("the P100 is too old.")
    with pytest.raises(SystemExit, match="the P100 is too old"):
        machine.main("test", "--gpu")
    machine.old_card = None
    assert machine.main() == [".[gpu]"]


@pytest.mark.parametrize(
    ("capability", "is_old"), [("6.0", True), ("7.0", True), ("7.5", False), ("10.0", False)]
)
def test_the_card_is_asked_with_nothing_installed(monkeypatch, tmp_path_factory, capability, is_old):
    for name, value in mock_driver(tmp_path_factory, capability).items():
        monkeypatch.setenv(name, value)
    why = load(ROOT).old_card()
    assert ("Mock Card" in why and capability in why) if is_old else why is None


def test_the_packages_are_compiled_before_the_first_grading_after_an_installation(machine):
    assert machine.main("grade", "class.zip") == ["venv", ".", "compile"]
    assert machine.main("grade", "class.zip") == []
    assert machine.main("install", "torch") == [".[torch]"]
    assert machine.main("grade", "class.zip") == ["compile"]


@pytest.mark.parametrize(
    "settings",
    [
        "[global]\nquiet = 1\nindex-url = {empty}\ntimeout = 7.5\n[install]\nindex-url = {index}",
        "[global]\nindex-url = {empty}\nextra-index-url =\n  {empty}/other\n  {index}",
        "[global]\nno-index = true\nfind-links = gone {index}/only-mirrored",
    ],
)
def test_uv_installs_from_the_mirror_that_pip_is_set_to(tmp_path, monkeypatch, settings):
    require(importlib.util.find_spec("uv"), "uv (course.py installs it)")
    folder, wheel = tmp_path / "index/only-mirrored", "only_mirrored-1-py3-none-any.whl"
    folder.mkdir(parents=True)
    (folder / "index.html").write_text(f'<a href="{wheel}">{wheel}</a>')
    with zipfile.ZipFile(folder / wheel, "w") as archive:
        archive.writestr("only_mirrored.py", "")
        archive.writestr(
            "only_mirrored-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: only-mirrored\nVersion: 1\n"
        )
        archive.writestr("only_mirrored-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("only_mirrored-1.dist-info/RECORD", "")
    addresses = {"index": folder.parent.as_uri(), "empty": (tmp_path / "empty").as_uri()}
    (tmp_path / "pip.conf").write_text(settings.format(**addresses))
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    course = load(ROOT)
    course.PYTHON = sys.executable
    options = ["--offline", "--no-cache", "--no-config", "--target", str(tmp_path / "site")]
    assert course.uv_install(*options, "only-mirrored") == 0
    assert (tmp_path / "site/only_mirrored.py").exists()


def test_pytorch_is_installed_on_request_and_nothing_is_started(machine):
    assert machine.main("install", "torch") == ["venv", ".[torch]"]
    assert machine.launched is None
    assert machine.main("install", "torch") == machine.main() == []
    assert machine.main("test") == [".[test,torch]"]
    with pytest.raises(SystemExit, match="only optional package"):
        machine.main("install", "jax")
    assert machine.steps == []


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("failure", [lambda: 1, interrupt])
def test_a_broken_off_installation_resumes(machine, failure):
    machine.install = failure
    with pytest.raises(SystemExit, match="again resumes"):
        machine.main()
    assert machine.launched is None
    machine.install = lambda: 0
    assert machine.main() == ["."]


def test_going_back_to_the_old_pins_after_a_failed_change_installs_them(machine, tmp_path):
    machine.main()
    (tmp_path / "constraints.txt").write_text("numpy==2.0.0")
    machine.install = lambda: 1
    with pytest.raises(SystemExit):
        machine.main()
    shutil.copy(ROOT / "constraints.txt", tmp_path)
    machine.install = lambda: 0
    assert machine.main() == ["."]


@pytest.mark.parametrize(("can_add_pip", "steps"), [(True, ["."]), (False, ["venv", "."])])
def test_an_environment_without_pip_is_cleared_only_if_beyond_repair(machine, can_add_pip, steps):
    machine.main()
    machine.course.STAMP.write_text('{"finger')
    machine.has_pip, machine.can_add_pip = False, can_add_pip
    assert machine.main() == steps


@pytest.mark.parametrize("version", [(3, 10, 0), (3, 14, 0)])
def test_the_wrong_python_is_refused(machine, monkeypatch, version):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"needs Python 3\.11"):
        patch.setattr("sys.version_info", version)
        machine.main()
    assert machine.steps == []


def test_gpu_tests_need_a_driver(machine):
    with pytest.raises(SystemExit, match=r"--gpu.* driver"):
        machine.main("test", "--gpu")
    assert machine.steps == []


def test_arguments_are_passed_on(machine):
    machine.main()
    assert machine.launched == ["inflight", "start", str(machine.course.ROOT / "work")]
    machine.main("trace", "my script.py", "--gpu", "test")
    assert machine.launched == ["inflight", "trace", "my script.py", "--gpu", "test"]
    machine.main("test", "-k", "a or b")
    assert machine.launched[0] == "pytest" and machine.launched[-2:] == ["-k", "a or b"]
    assert os.environ["INFLIGHT_DEVICE"] == "sim"
    machine.driver = True
    machine.main("test", "--gpu", "-x")
    assert (machine.launched, os.environ["INFLIGHT_DEVICE"]) == (["pytest", "-x"], "gpu")
