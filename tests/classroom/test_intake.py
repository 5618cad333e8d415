"""Every layout gives the right students, and nothing is left out in silence."""

import errno
import io
import stat
import tracemalloc
import zipfile

import pytest
from support.refusals import file_refused, refused
from support.submissions import COURSE

from inflight.classroom.intake import unpacking
from inflight.classroom.intake.entries import Entry
from inflight.classroom.intake.lms_names import Owner, lms_owner
from inflight.classroom.intake.uploads import collect
from inflight.errors import InflightError


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


@pytest.fixture
def read(tmp_path):
    """Each student's key with what they uploaded, and each notice's kind and student."""

    def read(source, out=tmp_path / "out"):
        if isinstance(source, bytes):
            source = write(tmp_path, {"class.zip": source}) / "class.zip"
        uploads, notices = collect(COURSE, source, tmp_path / "scratch", out)
        assert set((tmp_path / "scratch").glob("*")) == {upload.path for upload in uploads}
        return [(u.student.key, u.path.read_text()) for u in uploads], sorted(n[:2] for n in notices)

    return read


@pytest.fixture(params=["folder", "zip", "wrapped zip"])
def read_packed(request, read, tmp_path):
    def read_packed(files):
        if request.param == "folder":
            return read(write(tmp_path / "class", files))
        prefix = "class/" * (request.param == "wrapped zip")
        return read(zipped({prefix + name: data for name, data in files.items()} | {"__MACOSX/._a": ""}))

    return read_packed


def test_a_plain_class(read_packed):
    uploads, notices = read_packed(
        {
            "one/week/3/lab.IPYNB": "a",
            "one/notes.txt": "",
            "one/._lab.ipynb": "",
            "one/.ipynb_checkpoints/lab-checkpoint.ipynb": "",
            "one/.venv/lib/demo.ipynb": "",
            "two.ipynb.json": "b",
            "three/work.zip": zipped({"x/lab.ipynb.txt": "c", "more.zip": zipped({"lab.ipynb": ""})}),
            "four/lab.pdf": "",
            "five/.ipynb_checkpoints/lab-checkpoint.ipynb": "",
            "readme.md": "",
        }
    )
    assert uploads == [("one", "a"), ("three", "c"), ("two", "b")]
    assert notices == [
        ("no-notebook", "five"),
        ("no-notebook", "four"),
        ("not-read", "one"),
        ("skipped", ""),
        ("skipped", "three"),
    ]


def test_canvas(read_packed):
    uploads, notices = read_packed(
        {
            "onestudent_101_9001_03_streams-1.ipynb": "a",
            "onestudent_101_9002_plot.png": "",
            "onestudent_LATE_102_9003_labs.zip": zipped({"03_streams.ipynb": "b"}),
            "twostudent_103_link.html": "",
        }
    )
    assert uploads == [("onestudent (101)", "a"), ("onestudent (102)", "b")]
    assert notices == [
        ("no-notebook", "twostudent"),
        ("not-read", "onestudent (101)"),
        ("skipped", "twostudent"),
    ]


def test_moodle(read_packed):
    uploads, notices = read_packed(
        {
            "Student One_11_assignsubmission_file_/lab.ipynb": "a",
            "Student One_11_assignsubmission_onlinetext_/onlinetext.html": "",
            "Student Two_12_assignsubmission_file/lab.ipynb": "b",
            "Student Thre\u0301e_13_assignsubmission_file_lab.ipynb": "c",
        }
    )
    assert uploads == [("Student One", "a"), ("Student Thr\xe9e", "c"), ("Student Two", "b")]
    assert notices == [("skipped", "Student One")]


def test_one_learners_repository(read_packed):
    names = [
        "labs/a.ipynb",
        "notebooks/a.ipynb",
        "solutions/a.ipynb",
        "work/labs/a.ipynb",
        "work/notebooks/a.ipynb",
    ]
    uploads, notices = read_packed({name: name for name in names} | {"README.md": "", "src/a.py": ""})
    assert uploads == [("class", "labs/a.ipynb"), ("class", "work/labs/a.ipynb")]
    assert notices == [("not-read", "class"), ("skipped", "class")]


@pytest.mark.parametrize(
    "start", ["one/", "one_101_9001_", "One_7_assignsubmission_file_", "One_7_assignsubmission_file/"]
)
def test_python_files_go_with_the_notebooks_of_their_folder_and_student(tmp_path, start):
    starts = (start.replace("9001", str(number)) for number in range(9001, 9004))
    files = {f"{next(starts)}{name}": name for name in ("03_streams.ipynb", "mine.py", "nul.py")}
    write(tmp_path / "class", files | {"two/03_streams.ipynb": "", "two/old/mine.py": ""})
    uploads, _ = collect(COURSE, tmp_path / "class", tmp_path / "scratch", tmp_path / "out")
    assert [[(name, path.read_text()) for name, path in each.modules] for each in uploads] == [
        [("mine", "mine.py")],
        [],
    ]


def test_a_class_beside_labs_is_questioned(read_packed):
    assert read_packed({"labs/a.ipynb": "", "one/a.ipynb": ""})[1] == [("layout", "class")]


@pytest.mark.parametrize(
    ("files", "students"),
    [
        (["one/03_streams.ipynb", "one/05_events-1.ipynb"], ["one", "one"]),
        (["one/renamed.ipynb"], ["one"]),
        (["all/one.ipynb", "all/two.ipynb"], ["one", "two"]),
        (["all/one.ipynb", "all/two/lab.ipynb"], ["one", "two"]),
        (["all/one_1_2_lab.ipynb"], ["one"]),
        (
            ["a/one_1_2_x.ipynb", "a/two_3_4_x.ipynb", "b/six_5_6_x.ipynb", "b/ten_7_8_x.ipynb"],
            ["one", "six", "ten", "two"],
        ),
        (["one_2024_10_15/a.ipynb", "two_2024_10_15/a.ipynb"], ["one_2024_10_15", "two_2024_10_15"]),
        (["cs_179_2024_fall/one/a.ipynb", "cs_179_2024_fall/two/a.ipynb"], ["one", "two"]),
        (["lab3/one.ipynb", "lab3/two.ipynb", "Lab 4/one.ipynb"], ["one", "one", "two"]),
        (["Section A/one/a.ipynb", "Section A/two/a.ipynb", "Section B/six/a.ipynb"], ["one", "six", "two"]),
        (["one_101_9001_03_streams.ipynb", "one_101_9002_scratch.ipynb"], ["one", "one"]),
        (["\xe9/a.ipynb", "e\u0301/a.ipynb", "\xe9 (2)/a.ipynb"], ["\xe9", "\xe9 (2)", "\xe9 (3)"]),
        (["all\\one\\a.ipynb", "all\\two\\a.ipynb"], ["one", "two"]),
        (["../../one/a.ipynb", "/two/a.ipynb"], ["one", "two"]),
    ],
)
def test_who_the_students_of_a_zip_are(read, files, students):
    assert [key for key, _ in read(zipped(dict.fromkeys(files, "")))[0]] == students


@pytest.mark.parametrize(
    "names",
    [
        ["cs_179_3_alice", "cs_179_3_bob"],
        ["cs_179_1_alice", "cs_179_2_bob", "cs_179_2_carol"],
        ["hw_3_20240001_alice", "hw_3_20240002_bob"],
        ["cs_179_3_alice"],
        ["alice_2024_10_15", "bob_2024_10_16"],
        ["alice_179_3_03_streams", "bob_179_3_03_streams"],
    ],
)
def test_loose_files_that_look_like_canvass_are_one_student_each(read_packed, names):
    files = {f"{name}.ipynb": name for name in names}
    uploads, _ = read_packed(files | {"zed.ipynb": "zed"})
    assert uploads == [(name, name) for name in [*names, "zed"]]


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("one_LATE_123_4567_lab1-2.ipynb", Owner("one", "canvas", "123", is_late=True)),
        ("one_123_4567_10_unified_memory.ipynb", Owner("one", "canvas", "123")),
        ("one_123_4567_888_999_x.ipynb", Owner("one", "canvas", "123")),
        ("team_1_123_4567_lab.ipynb", Owner("team_1", "canvas", "123")),
        ("学生_123_text.html", Owner("学生", "canvas", "123", is_text=True)),
        ("LATE_anon_aB3x9_4567_lab.ipynb", Owner("anon_aB3x9", "canvas", "anon_aB3x9", is_late=True)),
        ("Default group_assignsubmission_file", Owner("Default group", "moodle")),
        ("student_1_03_streams.ipynb", None),
    ],
)
def test_lms_names(name, owner):
    assert lms_owner(name) == owner


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_in_a_zip_that_states_no_encoding(read, encoding):
    name = "Thr\xe9e".encode(encoding)
    content = zipped({"X" * len(name) + ".ipynb": "a"}).replace(b"X" * len(name), name)
    assert read(content)[0] == [("Thr\xe9e", "a")]


def test_one_notebook(read, tmp_path):
    assert read(write(tmp_path, {"one.ipynb": "a"}) / "one.ipynb") == ([("one", "a")], [])


def test_the_output_folder_is_no_student(read, tmp_path):
    folder = write(tmp_path / "class", {"one/a.ipynb": "a", "runs/1/b.ipynb": ""})
    assert read(folder, folder / "runs" / "1") == ([("one", "a")], [])
    with refused(InflightError, f"--out {folder / 'grades'}"):
        read(folder, folder)


def test_a_download_is_not_one_students_zip(read, tmp_path):
    files = {"one_1_2_a.ipynb": "a", "two_3_4_a.ipynb": "b"}
    uploads, notices = read(write(tmp_path / "class", files | {"all.zip": zipped(files)}))
    assert uploads == [("one", "a"), ("two", "b")]
    assert ("skipped", "all") in notices


def test_links_are_not_followed(read, tmp_path):
    folder = write(tmp_path, {"class/one/a.ipynb": "a", "private/b.ipynb": "b"}) / "class"
    (folder / "one" / "b.ipynb").symlink_to(tmp_path / "private" / "b.ipynb")
    (folder / "two").symlink_to(tmp_path / "private")
    assert read(folder) == ([("one", "a")], [("skipped", ""), ("unreadable", "one")])


@pytest.mark.parametrize("damage", ["checksum", "encrypted", "understated", "link", "bzip2", "large", "zip"])
def test_a_bad_entry_costs_only_itself(read, monkeypatch, damage):
    monkeypatch.setattr(unpacking, "NOTEBOOK_BYTES", 1000)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        bad = zipfile.ZipInfo("one/bad.zip" if damage == "zip" else "one/bad.ipynb")
        method = zipfile.ZIP_BZIP2 if damage == "bzip2" else zipfile.ZIP_DEFLATED
        archive.writestr(bad, "x" * (2000 if damage in ("large", "understated") else 10), method)
        bad.CRC ^= damage == "checksum"
        bad.flag_bits |= damage == "encrypted"
        bad.file_size = 10 if damage == "understated" else bad.file_size
        bad.external_attr = stat.S_IFLNK << 16 if damage == "link" else 0
        archive.writestr("one/good.ipynb", "a")
        archive.writestr("two/good.ipynb", "b")
    kind = "too-large" if damage == "large" else "unreadable"
    assert read(content.getvalue()) == ([("one", "a"), ("two", "b")], [(kind, "one")])


def test_the_real_bytes_count(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "NOTEBOOK_BYTES", 10)
    with refused(unpacking.Refused, "10 B", kind="too-large"):
        unpacking.Unpacker(tmp_path).copy(Entry(("a.ipynb",), "", lambda: io.BytesIO(bytes(11)), 1), "one")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("limit", "value"), [("STUDENT_FILES", 1), ("STUDENT_BYTES", 1), ("ZIP_ENTRIES", 1), ("ZIP_BYTES", 9)]
)
def test_one_students_excess_costs_nobody_else(read, monkeypatch, limit, value):
    monkeypatch.setattr(unpacking, limit, value)
    files = {"one/a.ipynb": "a", "one/b.zip": zipped({"c.ipynb": "c", "d.ipynb": "d"}), "two/a.ipynb": "b"}
    assert read(zipped(files)) == ([("one", "a"), ("two", "b")], [("too-large", "one")])


@pytest.mark.parametrize("limit", ["CLASS_BYTES", "CLASS_ENTRIES"])
def test_too_large_a_class_is_refused_whole(read, monkeypatch, limit):
    monkeypatch.setattr(unpacking, limit, 1)
    with pytest.raises(unpacking.ClassTooLarge):
        read(zipped({"one.ipynb": "a", "two.ipynb": "b"}))


def test_no_file_is_held_in_memory(tmp_path):
    write(tmp_path, {"class.zip": zipped({"one.ipynb": bytes(8 << 20)})})
    tracemalloc.start()
    collect(COURSE, tmp_path / "class.zip", tmp_path / "scratch", tmp_path / "out")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 << 20


def test_a_bad_path(read, tmp_path):
    write(tmp_path, {"a.txt": "text", "a.zip": zipped({"one.ipynb": ""})[:-30]})
    for name, code in ("none", errno.ENOENT), ("a.txt", errno.EINVAL):
        with file_refused(code, tmp_path / name):
            read(tmp_path / name)
    with pytest.raises(InflightError, match=r"a\.zip") as caught:
        read(tmp_path / "a.zip")
    assert caught.value.__cause__.kind == "unreadable"
