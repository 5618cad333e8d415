import base64
import csv
import errno
import io
import json
import re
import zipfile

import nbformat
import pytest
from PIL import Image
from support.processes import python
from support.refusals import file_refused
from support.submissions import COURSE, Submission

from inflight.errors import InflightError
from inflight.hosted.copies import write_copies

pytestmark = pytest.mark.sim
GIT = "https://example.invalid/course.git"


def text_of(cells, kind):
    return [cell.source for cell in cells if cell.cell_type == kind]


def test_each_copy_stands_alone_and_keeps_its_code(tmp_path):
    write_copies(COURSE, tmp_path, GIT, ())
    for notebook in COURSE.notebooks:
        copy = nbformat.read(tmp_path / notebook.path, 4)
        nbformat.validate(copy)
        assert (tmp_path / notebook.path).stat().st_size < 1_000_000  # Kaggle takes no more
        assert text_of(copy.cells[1:], "code") == text_of(notebook.cells, "code")
        prose = "\n".join(text_of(copy.cells, "markdown"))
        assert not re.search(r"\]\((images/|\.\./|\w+\.ipynb)", prose)
        pictures = re.findall(r"\]\(data:image/png;base64,([^)]+)\)", prose)
        assert len(pictures) == "".join(text_of(notebook.cells, "markdown")).count("](images/")
        assert all(Image.open(io.BytesIO(base64.b64decode(each))).format == "PNG" for each in pictures)


@pytest.mark.parametrize(
    ("source", "for_pip"),
    [
        (f"{GIT}@v1", f"git+{GIT}@v1"),
        (f"git+{GIT}", f"git+{GIT}"),
        ("https://example.invalid/inflight_course-1-py3-none-any.whl",) * 2,
        ('/content/drive/Jo\'s "课"/inflight_course-1-py3-none-any.whl',) * 2,
    ],
)
def test_the_first_cell_names_the_source(tmp_path, source, for_pip):
    write_copies(COURSE, tmp_path, source, ["0"])
    call = nbformat.read(tmp_path / "notebooks/00_welcome.ipynb", 4).cells[0].source.splitlines()[-1]
    assert eval(call, {"install_course": str}) == for_pip


@pytest.mark.parametrize(
    "source",
    ["", "inflight-course", "git@example.invalid:course.git", "course.whl", GIT.replace("//", "//token@")],
)
def test_a_source_that_students_cannot_or_must_not_use_is_refused(tmp_path, source):
    with pytest.raises(InflightError, match="--source"):
        write_copies(COURSE, tmp_path, source, ())
    assert not list(tmp_path.iterdir())


def test_only_unchanged_copies_are_replaced(tmp_path):
    for source in (GIT, f"{GIT}@v2"):
        write_copies(COURSE, tmp_path, source, ["8"])
    (lab,), (lesson,) = (list(tmp_path.glob(f"{kind}/*")) for kind in ("labs", "notebooks"))
    assert b"@v2" in (earlier := lesson.read_bytes())
    for theirs in (lab.read_bytes().replace(b"import inflight", b"import mine"), b"[]", b"\xff"):
        lab.write_bytes(theirs)
        with file_refused(errno.EEXIST, lab):
            write_copies(COURSE, tmp_path, GIT, ["8"])
        assert (lab.read_bytes(), lesson.read_bytes()) == (theirs, earlier)


def test_a_downloaded_lab_grades_as_usual(tmp_path):
    assert python("-m", "inflight", "hosted", "--lesson", "5", cwd=tmp_path).returncode == 0
    (wheel,) = tmp_path.glob("hosted/*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "solutions" in name]

    work = Submission("05_events")
    starters = [cell["source"] for cell in work.answers]
    solved = dict(zip(starters, work.solutions, strict=True))
    document = json.loads((tmp_path / "hosted/labs/05_events.ipynb").read_bytes())
    for cell in document["cells"]:  # a host may keep neither ids nor metadata
        source = "".join(cell["source"])
        cell.update(source=solved.get(source, source), metadata={"id": cell.pop("id")[::-1]})
    document.update(metadata={"colab": {}}, nbformat_minor=0)
    (tmp_path / "Copy of 05_events.ipynb").write_text(json.dumps(document))
    graded = python("-m", "inflight", "grade", "Copy of 05_events.ipynb", "--out", "marks", cwd=tmp_path)
    assert graded.returncode == 0, graded.stderr
    with (tmp_path / "marks/grades.csv").open(encoding="utf-8-sig") as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["passed"] * 3


def test_a_wheel_that_was_not_uploaded_is_named(tmp_path):
    cell = "from inflight.hosted import first_cell; import sys; sys.modules['inflight'] = None\n"
    stopped = python("-c", f"{cell}first_cell.install_course('inflight_course-1.whl')", cwd=tmp_path)
    assert re.search(r"Stop: .*inflight_course-1\.whl", stopped.stderr.splitlines()[-1])
