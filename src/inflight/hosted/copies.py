"""Copies of the notebooks that each work alone, when uploaded to a host."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from inflight.course.model import Course, CourseNotebook
from inflight.course.wheel import wheel_of
from inflight.errors import InflightError
from inflight.hosted import pictures
from inflight.trace import disk
from inflight.views.words import count

_MARK = "inflight_hosted"
_ASK_FOR_A_T4 = {
    "accelerator": "GPU",
    "colab": {"gpuType": "T4"},
    "kaggle": {"accelerator": "nvidiaTeslaT4", "isGpuEnabled": True, "isInternetEnabled": True},
}
_PICTURE = re.compile(r"(?<=\]\()images/[^)]+")
_LINK_TO_A_NOTEBOOK = re.compile(r"\[([^\[\]]+)\]\([\w./]+\.ipynb(#[^)]*)?\)")
# As a cell runs them. Unless told, doctor would repeat the notebook's choice without its reason.
_COMMANDS = {
    "`python3 course.py cuda": "`!inflight cuda",
    "`python3 course.py doctor` in a terminal": "`!INFLIGHT_DEVICE=gpu inflight doctor` in a cell",
}


def write_copies(course: Course, folder: Path, source: str | None, lessons: Iterable[str]) -> str:
    """Returns what to tell the instructor."""
    names = {lesson.name for lesson in course.lessons_called(lessons)}
    notebooks = [notebook for notebook in course.notebooks if notebook.name in names]
    files = {}
    if source is None:
        source, wheel = wheel_of(course)
        files[source] = wheel
        disk.require_replaceable(folder / source, lambda old: old.startswith(b"PK"))
    source = _for_pip(source)
    for notebook in notebooks:
        disk.require_replaceable(folder / notebook.path, _is_unchanged_copy)
        files[notebook.path] = _copy(course, notebook, source)
    for name, content in files.items():
        disk.write(folder / name, content)
    how = "Their first cell installs" if "://" in source else "Beside each, students upload"
    return f"{folder}: {count(len(notebooks), 'notebook')} for Colab and Kaggle. {how} {source}"


def _for_pip(source: str) -> str:
    if re.match(r"(git\+)?https?://[^/]*@", source):
        raise InflightError(
            "--source has a user name or password, which every student would get. Leave it out for a wheel."
        )
    if re.search(r"(^|/)inflight_course-[^/]+\.whl($|[?#])", source):
        return source
    if re.match(r"(git\+)?(https?|file)://\S+$", source) and not source.endswith((".whl", ".zip", ".gz")):
        return f"git+{source.removeprefix('git+')}"
    raise InflightError(
        f"--source is {source!r}, but must be a git address such as https://HOST/course.git@TAG, or the "
        "address or path of a wheel that is still named inflight_course-VERSION-py3-none-any.whl."
    )


def _copy(course: Course, notebook: CourseNotebook, source: str) -> bytes:
    document = json.loads(course.content_of(notebook))
    for cell in document["cells"]:
        if cell["cell_type"] == "markdown":
            text = _standing_alone("".join(cell["source"]), course.folder / notebook.folder)
            cell["source"] = text.splitlines(keepends=True)
    installer = Path(__file__).with_name("first_cell.py").read_text(encoding="utf-8")
    code = f"{installer}\n\ninstall_course({source!r})".splitlines(keepends=True)
    first = {"cell_type": "code", "id": "install", "metadata": {}, "source": code}
    document["cells"].insert(0, first | {"execution_count": None, "outputs": []})
    document["metadata"] |= _ASK_FOR_A_T4 | {_MARK: {"format": 1, "cells": _digest(document)}}
    return f"{json.dumps(document, indent=1, ensure_ascii=False)}\n".encode()


def _standing_alone(text: str, folder: Path) -> str:
    for command, in_a_cell in _COMMANDS.items():
        text = text.replace(command, in_a_cell)
    text = _LINK_TO_A_NOTEBOOK.sub(r"\1", text)
    return _PICTURE.sub(lambda path: pictures.as_address(folder / path[0]), text)


def _digest(document: dict[str, Any]) -> str:
    return disk.digest(json.dumps(document["cells"], sort_keys=True).encode())


def _is_unchanged_copy(content: bytes) -> bool:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        document = json.loads(content)
        return document["metadata"][_MARK]["cells"] == _digest(document)
    return False
