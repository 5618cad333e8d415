"""The names that Canvas and Moodle give to the files in a download."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from inflight.classroom.intake.entries import readable, stem
from inflight.classroom.model import Student
from inflight.course.model import Course

CANVAS, MOODLE = "canvas", "moodle"

Identity = tuple[str, str, str]

_MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_(?P<plugin>[a-z]+)(?:_(?P<file>.*))?")
_CANVAS_END = r"_(?:(?P<attachment>[1-9]\d*)_(?P<file>.+)|(?P<text>text|link)\.html)"
_ANONYMOUS = re.compile(rf"(?P<late>LATE_)?(?P<name>(?P<id>anon_[A-Za-z0-9]+)){_CANVAS_END}")
# The first two numbers are the ids, as the student chose what follows. Only a short number
# before two long ones belongs to the name, as in team_1_123_4567_lab.ipynb.
_CANVAS = re.compile(
    r"(?P<name>[^\sA-Z]*?(?:_\d\d?(?=_\d{3,}_\d{3,}_))?)(?P<late>_LATE|_late)?_(?P<id>[1-9]\d*)" + _CANVAS_END
)


class Owner(NamedTuple):
    name: str
    lms: str | None = None
    id: str | None = None
    is_late: bool = False
    is_text: bool = False  # typed or linked in the LMS, and no file

    @property
    def identity(self) -> Identity:
        return self.lms or "", self.id or "", self.name


def lms_owner(name: str) -> Owner | None:
    """Whose file or folder this is, if an LMS named it."""
    name = readable(name)
    if found := _MOODLE.fullmatch(name):
        is_text = found["plugin"] == "onlinetext"
        return Owner(found["name"].replace("_", " "), MOODLE, found["id"], is_text=is_text)
    if found := _ANONYMOUS.fullmatch(name) or _CANVAS.fullmatch(name):
        who = found["name"] or found["id"]
        return Owner(who, CANVAS, found["id"], bool(found["late"]), bool(found["text"]))
    return None


def uploaded_name(name: str) -> str:
    """A file's name without what an LMS puts before it, or the number that Canvas gives a second upload."""
    found = _MOODLE.fullmatch(name) or _ANONYMOUS.fullmatch(name) or _CANVAS.fullmatch(name)
    return re.sub(r"-\d+(?=\.\w+\Z)", "", found["file"]) if found and found["file"] else name


def lms_owners(course: Course, names: Iterable[str]) -> dict[str, Owner]:
    """The owners of one folder's names, less those that match Canvas's pattern only by chance."""
    owners = {name: owner for name in names if (owner := lms_owner(name))}
    files = {name: found for name in owners if (found := _CANVAS.fullmatch(readable(name)))}
    files = {name: found for name, found in files.items() if found["file"] and owners[name].lms == CANVAS}
    # A zip and the folder that it was unpacked to are one upload.
    uploads = {stem(name): found for name, found in files.items()}
    attachments = Counter((found["id"], found["attachment"]) for found in uploads.values())
    names_of, renamed = defaultdict(set), defaultdict(set)
    for name, found in files.items():
        names_of[found["id"]].add(found["name"])
        may_hold_work = stem(name) != name or "." not in found["file"]
        if may_hold_work and not is_named_as_a_lab(course, found["file"]):
            renamed[found["name"]].add(stem(found["file"]))
    has_one_name = len({found["name"] for found in files.values()}) == 1

    def is_chance(found: re.Match[str]) -> bool:
        if attachments[found["id"], found["attachment"]] > 1 or len(names_of[found["id"]]) > 1:
            return True
        # If all files share the name part, the students' real names may be what follows the numbers.
        others = len(renamed[found["name"]]) if has_one_name else 0
        return others > 1 or (others == 1 and int(found["attachment"]) < 100 <= int(found["id"]))

    return {name: owner for name, owner in owners.items() if not (name in files and is_chance(files[name]))}


def student_at(key: str, origin: str) -> Student:
    """The student whom a notice names, with the id that the name of their file gives."""
    for owner in filter(None, map(lms_owner, origin.split("/"))):
        if key == owner.name or key.startswith(f"{owner.name} ("):
            return Student(key, owner.name, owner.lms, owner.id)
    return Student(key, key)


def is_named_as_a_lab(course: Course, name: str) -> bool:
    """Whether the name is a lab's, with at most a copy's suffix such as "-1" or " (2)"."""
    labs = "|".join(map(re.escape, course.labs))
    return bool(re.fullmatch(rf"({labs}|labs?[ _-]?\d*)[-_ ()\d]*", stem(name), re.IGNORECASE))
