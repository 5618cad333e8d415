"""A site is whole at every moment, and other people's files are safe from it."""

import errno
import json

import pytest
from support.refusals import file_refused, refused
from support.web_pages import Page, broken_links, png, ran, shown

from inflight.errors import UnknownNameError
from inflight.site.folder import RECORD
from inflight.trace import disk


def draw(course, shade):
    course.add("notebooks/00_first", "# 00 · First", ran(shown({"image/png": png(shade)})))


def test_lessons_rendered_apart_join_up(course):
    course.build("0")
    assert set(course.files()) == {RECORD, "index.html", "notebooks/00_first.html"}
    assert broken_links(course.site) == []
    course.build("notebooks/01_second.ipynb", "01")
    assert course.ran == ["00_first", "01_second"]
    in_steps = course.files()
    course.site = course.site.with_name("at-once")
    course.build()
    assert course.files() == in_steps


def test_the_record_keeps_the_released_format(course):
    course.build("0")
    record = json.loads(course.files()[RECORD])
    assert (record["format"], record["devices"]) == (1, {"notebooks/00_first.html": ["Toy", True]})
    assert all(isinstance(hashes, list) for hashes in record["files"].values())


def test_links_to_a_deleted_page_are_taken_back(course):
    course.build()
    (course.site / "notebooks/01_second.html").unlink()
    course.build("0")
    assert broken_links(course.site) == []
    assert "Not rendered yet" in course.page("index")


@pytest.mark.parametrize("name", ["7", "", "first"])
def test_an_unknown_lesson_is_refused(course, name):
    with refused(UnknownNameError, given=name, known=["00_first", "01_second"]):
        course.build("0", name)
    assert not course.site.exists()


def test_an_interruption_keeps_what_was_finished(course):
    course.stops_at = "01_second"
    with pytest.raises(KeyboardInterrupt):
        course.build()
    assert Page(course.page("index")).values("a", "href") == ["notebooks/00_first.html"]
    assert broken_links(course.site) == []


@pytest.mark.parametrize("writes", range(3, 10))
def test_dying_between_any_two_writes_leaves_a_site_that_can_be_renewed(course, monkeypatch, writes):
    draw(course, 1)
    course.build()
    draw(course, 2)
    write, allowed = disk.write, iter(range(writes))

    def dying(path, content):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(disk, "write", dying)
        course.build()
    assert broken_links(course.site) == []
    course.build()
    assert len(list(course.site.rglob("*.png"))) == 1


def test_only_its_own_old_pictures_are_deleted(course):
    draw(course, 1)
    course.build()
    (edited,) = course.site.rglob("*.png")
    edited.write_bytes(b"mine now")
    edited.with_name("added.png").write_bytes(b"mine")
    for shade in (2, 3):
        draw(course, shade)
        course.build()
    pictures = [path.read_bytes() for path in course.site.rglob("*.png")]
    assert len(pictures) == 3 and {b"mine now", b"mine"} < set(pictures)


@pytest.mark.parametrize(
    ("built", "name", "code"),
    [
        ([], "notes.txt", errno.ENOTEMPTY),
        (["0"], "labs/01_second.html", errno.EEXIST),
        (["0"], "notebooks/00_first.html", errno.EEXIST),
        (["0"], RECORD, errno.EILSEQ),
    ],
)
def test_a_file_in_the_way_is_refused_before_anything_runs(course, built, name, code):
    if built:
        course.build(*built)
    disk.write(course.site / name, b"mine")
    before, course.ran = course.files(), []
    with file_refused(code, course.site / name if built else course.site):
        course.build()
    assert (course.files(), course.ran) == (before, [])


def test_an_edited_page_is_left_alone_while_others_are_rendered(course):
    course.build("0")
    edited = course.page("notebooks/00_first") + "<p>mine</p>"
    (course.site / "notebooks/00_first.html").write_text(edited, encoding="utf-8")
    course.build("1")
    assert course.page("notebooks/00_first") == edited


def test_it_does_not_write_through_a_link(course):
    course.build("0")
    (course.site / "labs").symlink_to(course.folder / "labs")
    with file_refused(errno.ELOOP, course.site / "labs"):
        course.build()
    assert not list(course.folder.rglob("*.html"))


def test_a_file_is_no_folder(course):
    course.site.write_text("mine")
    with file_refused(errno.ENOTDIR, course.site):
        course.build()
    assert course.site.read_text() == "mine"
