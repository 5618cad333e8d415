"""A new notebook of generated problems, as often as a learner asks."""

from __future__ import annotations

import secrets
from itertools import count, filterfalse
from pathlib import Path

from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from inflight.course.problems.setting import Problem, Topic
from inflight.course.student_copy import as_bytes, student_copy
from inflight.errors import UnknownNameError
from inflight.trace import disk

_PROBLEMS = 3
_SET_UP = "import inflight\n\ninflight.setup()"
_KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


def write_practice(name: str, folder: Path) -> Path:
    if name.lower() not in list(Topic):
        raise UnknownNameError("topic", name, list(Topic))
    topic = Topic(name.lower())
    path = next(filterfalse(Path.exists, (folder / f"{topic}_{number}.ipynb" for number in count(1))))
    opening = f"# Practice · {topic.title()}\n\nThese problems build on lesson 06. They count for nothing."
    cells = [new_markdown_cell(opening, id="top"), new_code_cell(_SET_UP, id="setup")]
    for number in range(1, _PROBLEMS + 1):
        problem = Problem.drawn(f"practice.{topic}-{number}", topic, secrets.randbits(64))
        fold = f"<details><summary>An answer</summary>\n\n```python\n{problem.solution}\n```\n\n</details>"
        cells += [*problem.cells(number), new_markdown_cell(fold, id=f"problem-{number}-fold")]
    disk.write(path, as_bytes(student_copy(new_notebook(cells=cells, metadata={"kernelspec": _KERNEL}))))
    return path
