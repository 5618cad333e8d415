"""`inflight calibrate`, and the file that it writes."""

import errno
import os
import tomllib

import pytest
from support.processes import python
from support.refusals import file_refused

from inflight.calibration import command, experiments, profile_file
from inflight.devices.sim.profile import load_profile
from inflight.errors import InflightError
from inflight.session import current

MEASURED = {"memory_mib": 4096, "link_gbs": 12.34567}


def calibrate(*arguments, **options):
    return python("-m", "inflight", "calibrate", *arguments, **options)


@pytest.fixture
def fake_gpu(monkeypatch):
    """Stands in for the hardware, and lists the measurements that were begun."""
    begun = []
    monkeypatch.setattr(command, "_real_gpu", lambda: "Test card")
    monkeypatch.setattr(experiments, "measure", lambda *_: begun.append("measure") or MEASURED)
    return begun


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"INFLIGHT_DEVICE": "sim"}, ["`inflight calibrate`", "INFLIGHT_DEVICE=sim"]),
        ({"INFLIGHT_DEVICE": "auto"}, ["`inflight calibrate`"]),
        ({"CUDA_LAUNCH_BLOCKING": "1"}, ["CUDA_LAUNCH_BLOCKING=1"]),
    ],
)
def test_without_a_usable_gpu_nothing_is_written(variables, named, tmp_path):
    result = calibrate("--out", "new/gpu.toml", cwd=tmp_path, CUDA_VISIBLE_DEVICES="", **variables)
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert all(name in result.stderr for name in named) and "Traceback" not in result.stderr


def test_the_file_inherits_what_was_not_measured_and_the_table_compares(fake_gpu, tmp_path, capsys):
    command.calibrate(out := tmp_path / "new" / "gpu.toml")
    profile, base = load_profile(out), load_profile("h100")
    assert (profile.name, profile.memory_mib, profile.link_gbs) == ("Test card model", 4096, 12.35)
    assert (profile.context_mib, profile.context_ms) == (base.context_mib, base.context_ms)
    assert tomllib.loads(out.read_text())["measured"].keys() == MEASURED.keys()
    assert tomllib.loads(out.read_text())["base"] == "h100"
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["link_gbs", "12.35", str(base.link_gbs)] in rows


def test_only_force_replaces_a_profile_and_nothing_replaces_another_file(fake_gpu, tmp_path):
    (out := tmp_path / "gpu.toml").write_text("mine")
    with file_refused(errno.EEXIST, out):
        command.calibrate(out, force=True)
    assert out.read_text() == "mine"
    out.unlink()
    profile_file.save(out, "Old card", {"memory_mib": 1024}, force=False)
    with pytest.raises(InflightError, match="--force"):
        command.calibrate(out)
    assert fake_gpu == []
    command.calibrate(out, force=True)
    assert load_profile(out).memory_mib == 4096


def test_a_file_that_appears_while_measuring_is_kept(fake_gpu, monkeypatch, tmp_path):
    out = tmp_path / "gpu.toml"
    monkeypatch.setattr(experiments, "measure", lambda *_: out.write_text("mine") and MEASURED)
    with file_refused(errno.EEXIST, out):
        command.calibrate(out)
    assert out.read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "code"),
    [
        (".", errno.EISDIR),
        ("file/gpu.toml", errno.ENOTDIR),
        ("file/below/gpu.toml", errno.ENOTDIR),
        ("x" * 300, errno.ENAMETOOLONG),
        ("gpu.json", errno.EINVAL),
    ],
)
def test_an_impossible_output_is_refused_before_measuring(name, code, fake_gpu, tmp_path):
    (tmp_path / "file").touch()
    with file_refused(code, tmp_path / name):
        command.calibrate(tmp_path / name, force=True)
    assert fake_gpu == []


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs a user whom permissions bind")
def test_a_read_only_folder_is_refused_before_measuring(fake_gpu, tmp_path):
    (tmp_path / "locked").mkdir(mode=0o500)
    with file_refused(errno.EACCES, "gpu.toml"):
        command.calibrate(tmp_path / "locked" / "gpu.toml")
    assert fake_gpu == []


@pytest.mark.parametrize(
    "gpu", ['The "best"', "back\\slash\\", 'a"\n[measured]\nlink_gbs = 1', "é™\x7f\t🙂", ""]
)
def test_any_name_stays_text(gpu, tmp_path):
    profile_file.save(tmp_path / "gpu.toml", gpu, MEASURED, force=False)
    profile = load_profile(tmp_path / "gpu.toml")
    assert (profile.name, profile.link_gbs) == (f"{gpu} model", 12.35)


@pytest.mark.gpu
def test_a_real_gpu_gives_a_profile_that_the_simulator_takes(tmp_path):
    result = calibrate(cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    profile, gpu = load_profile(tmp_path / "my-gpu.toml"), current.backend()
    assert (profile.name, profile.multiprocessors) == (f"{gpu.device.name} model", gpu.multiprocessors)
    setup = python("-c", "import inflight; inflight.setup(profile='my-gpu.toml')", cwd=tmp_path)
    assert f"({profile.name})" in setup.stdout
