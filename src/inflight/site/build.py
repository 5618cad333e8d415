"""Rendering the course one lesson at a time, so that the site is whole after each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from inflight.course import extras
from inflight.course.model import Course, Lesson
from inflight.errors import InflightError
from inflight.site import links, pages, running
from inflight.site.folder import SiteFolder
from inflight.site.outputs import Outputs, pictures_folder
from inflight.site.pages import page_of
from inflight.views.words import count


def build(course: Course, target: Path, lessons: Sequence[str] = ()) -> str:
    """No `lessons` means all. Returns what was written, and what was left out."""
    names = {lesson.name for lesson in course.lessons_called(lessons)}
    lacks = {name: why for name in sorted(names) if (why := extras.lack(course.lessons[name].extra))}
    left_out = [f"Left out {name}, which is optional and {why}" for name, why in lacks.items()]
    names -= lacks.keys()
    if left_out and not names:
        raise InflightError("\n".join(left_out))
    wanted = [lesson for name, lesson in course.lessons.items() if name in names]
    folder = SiteFolder(target)
    folder.require_free([pages.INDEX, *(page_of(each) for each in course.notebooks if each.name in names)])
    _join_up(folder, course)  # which also finds a folder that cannot be written, before anything runs
    with Progress(console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=sum(cell.is_code for lesson in wanted for cell in lesson.cells))
        for lesson in wanted:
            bar.update(task, description=lesson.name)
            for warning in _add(course, lesson, folder, lambda: bar.advance(task)):
                bar.console.out(f"{warning} (left out of the page)", highlight=False)
        bar.update(task, description="Rendered")
    devices = dict.fromkeys(folder.devices[page_of(lesson)].label for lesson in wanted)
    written = f"{count(len(wanted), 'lesson')} and {count(len(names & course.labs.keys()), 'lab')}"
    return "\n".join([f"{target / pages.INDEX}: {written}, {', '.join(devices)}.", *left_out])


def _add(course: Course, lesson: Lesson, folder: SiteFolder, after_cell: Callable[[], object]) -> list[str]:
    """Returns the warnings that the lesson gave."""
    run, outputs = running.run(lesson, after_cell), Outputs(lesson.name)
    lab = course.labs.get(lesson.name)
    made = {page_of(lab): pages.notebook(course, lab)} if lab else {}
    made[page_of(lesson)] = pages.notebook(course, lesson, run, outputs)
    present = folder.pages() | set(made)
    files = {page: _connected(html, page, present) for page, html in made.items()}
    try:
        folder.write(outputs.pictures | files, {page_of(lesson): run.device})
        folder.prune(pictures_folder(lesson.name), keep=outputs.pictures)
    finally:
        _join_up(folder, course)
    return outputs.left_out


def _join_up(folder: SiteFolder, course: Course) -> None:
    """Bring the index, and each page's links, in line with the pages that are there."""
    present = folder.pages() | {pages.INDEX}
    devices = {page: device for page, device in folder.devices.items() if page in present}
    files = {pages.INDEX: _connected(pages.index(course, devices), pages.INDEX, present)}
    for page in sorted(present - {pages.INDEX}):
        if (old := folder.own(page)) and (new := _connected(old.decode(), page, present)) != old:
            files[page] = new
    folder.write(files)


def _connected(html: str, page: str, present: set[str]) -> bytes:
    return links.connect(html, page, present).encode(errors="replace")
