"""Restoring one notebook of a workspace to the course's version."""

from __future__ import annotations

import os
from itertools import count
from pathlib import Path

from inflight.course import editions, verdicts
from inflight.course.model import LABS, LESSONS, Course, CourseNotebook
from inflight.course.workspace import BACKUPS, NoWorkspace, Workspace, find_workspace
from inflight.errors import InflightError
from inflight.trace import disk


def notebook_named(course: Course, given: str, is_lesson: bool) -> CourseNotebook:
    """A lesson and its lab have one file name, so a path decides between them too."""
    path = Path(given.strip())
    is_lesson |= (path.absolute() if path.is_file() else path).parent.name == LESSONS
    without_a_lab = (lesson for name, lesson in course.lessons.items() if name not in course.labs)
    if is_lesson or any(lesson.is_called(given) for lesson in without_a_lab):
        return course.lesson(given)
    return course.lab(given)


def workspace_of(course: Course, given: str, folder: Path | None) -> Workspace:
    """A path names its own workspace. "labs/03_streams.ipynb" may also be a place in the usual one."""
    path = Path(os.path.expanduser(given.strip()))
    file = Path(os.path.abspath(path))
    own = Workspace(course, file.parent.parent)
    is_bare = path.parent.as_posix() in (".", LESSONS, LABS)
    is_original = os.path.isfile(file) and file.parent.name in (LESSONS, LABS) and not own.exists
    if is_bare and (folder or is_original or not os.path.isfile(file)):
        return find_workspace(course, folder)
    if not (own.exists and any(file == own.folder / notebook.path for notebook in course.notebooks)):
        raise NoWorkspace(f"{path} is not a lab or a lesson in a workspace, so nothing was reset.")
    if folder and not os.path.samefile(find_workspace(course, folder).folder, own.folder):
        raise InflightError(f"{path} is not in {folder}. Name the file or the folder, and not both.")
    return own


def restore(workspace: Workspace, notebook: CourseNotebook) -> str:
    """Returns what was done, in words."""
    target, original = workspace.folder / notebook.path, workspace.course.content_of(notebook)
    with disk.trying_to("back up, and so will not reset,", target):
        theirs = target.read_bytes() if os.path.exists(target) else None
        backup = None if theirs is None or theirs == original else _back_up(workspace, notebook, theirs)
    workspace.copy_images()
    if theirs != original:
        disk.write(target, original)
    editions.note_copies(workspace.folder, [notebook])
    for task in notebook.tasks:
        verdicts.forget(workspace.folder, task.exercise)
    if backup is None:
        return f"{target} is as new. There was nothing to back up."
    return (
        f"{target} is as new. Your version is in {backup}.\n"
        "If it is open in JupyterLab, choose File > Reload Notebook from Disk."
    )


def _back_up(workspace: Workspace, notebook: CourseNotebook, content: bytes) -> Path:
    folder = workspace.folder / BACKUPS
    folder.mkdir(exist_ok=True)
    paths = (folder / f"{notebook.kind}_{notebook.name}.{number}.ipynb" for number in count(1))
    return next(path for path in paths if _create(path, content))


def _create(path: Path, content: bytes) -> bool:
    """False if the name is taken, even by another reset at this moment."""
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        path.unlink()  # half a backup would pass for a whole one
        raise
    return True
