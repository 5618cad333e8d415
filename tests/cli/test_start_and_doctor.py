import errno
import re

import pytest
from support.processes import ROOT, python
from support.refusals import file_refused

from inflight.course.built_in import built_in_course
from inflight.course.verdicts import RECORDS
from inflight.course.workspace import Workspace

FIRST_LESSON = "notebooks/00_welcome.ipynb"


def inflight(*arguments, device="sim", **options):
    return python("-m", "inflight", *arguments, INFLIGHT_DEVICE=device, **options)


def test_start_copies_lessons_and_labs_but_no_solutions(tmp_path):
    assert inflight("start", "--no-launch", cwd=tmp_path).returncode == 0
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.parent.name != RECORDS]
    copies = {path.relative_to(tmp_path / "work") for path in files}
    originals = [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("labs/*.ipynb")]
    originals += [*ROOT.glob("notebooks/images/*"), *ROOT.glob("labs/images/*")]
    assert copies == {path.relative_to(ROOT) for path in originals}


def test_start_again_restores_what_was_deleted_and_keeps_what_was_edited(tmp_path):
    (workspace := Workspace(built_in_course(), tmp_path)).copy_missing()
    edited, deleted = tmp_path / FIRST_LESSON, next(tmp_path.glob("labs/*.ipynb"))
    edited.write_text("mine")
    deleted.unlink()
    assert [tmp_path / notebook.path for notebook in workspace.copy_missing()] == [deleted]
    assert edited.read_text() == "mine"
    assert deleted.read_bytes() == (ROOT / "labs" / deleted.name).read_bytes()


def test_start_in_a_folder_whose_name_the_terminal_cannot_show(tmp_path):
    result = inflight("start", "--no-launch", tmp_path / "mon café", PYTHONIOENCODING="ascii")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "mon café" / FIRST_LESSON).is_file()


@pytest.mark.parametrize("folder", ["notebooks", "notebooks/below", "."])
def test_start_refuses_a_file_in_the_way(tmp_path, folder):
    (tmp_path / "notebooks").write_text("mine")
    with file_refused(errno.ENOTDIR, "notebooks"):
        Workspace(built_in_course(), tmp_path / folder).copy_missing()
    assert (tmp_path / "notebooks").read_text() == "mine"


@pytest.mark.parametrize(
    ("device", "code", "named"),
    [
        ("sim", 0, "simulator.* INFLIGHT_DEVICE=sim"),
        ("auto", 0, "simulator"),
        ("gpu", 1, "INFLIGHT_DEVICE=gpu"),
        ("cuda", 1, "INFLIGHT_DEVICE .*'cuda'.* auto"),
    ],
)
def test_doctor_without_a_visible_gpu(device, code, named):
    result = inflight("doctor", device=device, CUDA_VISIBLE_DEVICES="")
    assert (result.returncode, result.stderr) == (code, "")
    assert re.search(named, result.stdout) and "NVIDIA driver" in result.stdout
