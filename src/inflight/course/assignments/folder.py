"""An assignment's folder: its solution, its checks and its secret."""

from __future__ import annotations

import hmac
import importlib.util
import keyword
import re
import secrets
import sys
import traceback
from functools import cached_property
from pathlib import Path

import nbformat

from inflight.checks.exercise import CHECKS_SUFFIX, Exercise
from inflight.course.assignments.roles import with_roles
from inflight.course.model import Course, Lab
from inflight.course.notebooks import parse_notebook
from inflight.course.problems.setting import Problem, Topic
from inflight.course.student_copy import as_bytes, student_copy
from inflight.errors import InflightError
from inflight.trace import disk

HIDDEN, SEED, ISSUED, RIGHT_MUTANTS = "hidden.py", "seed.txt", "issued.json", "right_mutants.txt"
_EXAMPLE = Path(__file__).with_name("example")
_PERSONAL = "personal-"  # starts the tag of a cell that stands for a generated problem


def start_assignment(course: Course, folder: Path) -> None:
    name = folder.resolve().name
    _require_name(course, name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InflightError(f"{folder} exists already. Name a new folder, or an empty one.")
    for path in _EXAMPLE.glob("[!._]*.*"):
        text = path.read_text(encoding="utf-8").replace("my_lab", name)
        disk.write(folder / path.name.replace("my_lab", name), text.encode())
    disk.write(folder / SEED, f"{secrets.token_hex(16)}\n".encode())


class Assignment:
    """Making one runs its checks' files, which registers its exercises."""

    def __init__(self, course: Course, folder: Path) -> None:
        self.folder = folder = folder.resolve()
        found = list(folder.glob(f"[!.]*{CHECKS_SUFFIX}.py"))
        if len(found) != 1:
            raise InflightError(
                f"{folder} needs one file named NAME{CHECKS_SUFFIX}.py, and has {len(found)}."
            )
        self.checks = found[0]
        self.name = self.checks.stem.removesuffix(CHECKS_SUFFIX)
        self.notebook = folder / f"{self.name}.ipynb"
        _require_name(course, self.name)
        _run(self.checks, self.checks.stem)
        if (folder / HIDDEN).exists():
            _run(folder / HIDDEN, f"{self.name}_hidden")
        self._require_known(course.with_labs((), self.personal_exercises("")))

    @property
    def files(self) -> list[Path]:
        """All that grading it takes."""
        optional = (self.folder / name for name in (HIDDEN, SEED, ISSUED))
        return [self.notebook, self.checks, *filter(Path.exists, optional)]

    @property
    def public_modules(self) -> dict[str, str]:
        """The sources that a student's notebook imports, by name."""
        return {self.checks.stem: disk.read_text(self.checks)}

    @property
    def seed_digest(self) -> str:
        return hmac.digest(self._secret, b"", "sha256").hex()[:16]

    def problems(self, student: str) -> dict[int, Problem]:
        """By the place of their cells. "" is nobody: their problems stand for everyone's."""
        problems: dict[int, Problem] = {}
        for at, cell in enumerate(self._document.cells):
            for tag in (tag for tag in cell.metadata.get("tags", ()) if tag.startswith(_PERSONAL)):
                if (topic := tag.removeprefix(_PERSONAL)) not in list(Topic):
                    tags = " and ".join(_PERSONAL + each for each in Topic)
                    raise InflightError(
                        f"Cell {at + 1} of {self.notebook} has the tag {tag}. There are {tags}."
                    )
                if (id := f"{self.name}.{topic}") in (problem.id for problem in problems.values()):
                    raise InflightError(f"Cell {at + 1} of {self.notebook} is the second with the tag {tag}.")
                seed = int.from_bytes(hmac.digest(self._secret, f"{id}\n{student}".encode(), "sha256"))
                problems[at] = Problem.drawn(id, Topic(topic), seed)
        return problems

    def personal_exercises(self, student: str) -> list[Exercise]:
        return [problem.exercise for problem in self.problems(student).values()]

    def solution(self, student: str) -> nbformat.NotebookNode:
        problems, cells = self.problems(student), list[nbformat.NotebookNode]()
        for at, cell in enumerate(self._document.cells):
            number = 1 + sum(each.source.startswith("## ") for each in cells if each.cell_type == "markdown")
            cells += problems[at].cells(number) if at in problems else [cell]
        marks = {"format": 1, "lab": self.name} | ({"student": student} if student else {})
        metadata = {**self._document.metadata, "inflight": marks}
        return nbformat.v4.new_notebook(cells=with_roles(cells, self.name, self.notebook), metadata=metadata)

    def lab(self, student: str) -> Lab:
        return Lab(self.name, parse_notebook(as_bytes(student_copy(self.solution(student)))).cells)

    def added_to(self, course: Course, student: str = "") -> Course:
        return course.with_labs([self.lab(student)], self.personal_exercises(student))

    @cached_property
    def _document(self) -> nbformat.NotebookNode:
        try:
            document = nbformat.reads(disk.read_text(self.notebook), as_version=4)
        except (ValueError, AttributeError, nbformat.ValidationError) as error:
            raise InflightError(f"Cannot read the notebook {self.notebook}: {error}") from None
        for at, cell in enumerate(document.cells):
            cell.setdefault("id", f"cell-{at}")
        return document

    @cached_property
    def _secret(self) -> bytes:
        if not (secret := disk.read_text(self.folder / SEED).strip()):
            raise InflightError(f"{self.folder / SEED} is empty. It must hold the secret seed.")
        return secret.encode()

    def _require_known(self, course: Course) -> None:
        if not (lab := self.lab("")).tasks:
            raise InflightError(f"{self.notebook} has no cell with `inflight.check(id, function)`.")
        if not re.search(rf"(?m)^(import|from) {self.checks.stem}\b", "\n".join(lab.preamble)):
            raise InflightError(f"{self.notebook} needs `import {self.checks.stem}` in its set-up cell.")
        for id in (task.exercise for task in lab.tasks):
            if not id.startswith(f"{self.name}."):
                raise InflightError(f"{self.notebook} checks {id}. Its ids must start with '{self.name}.'")
            if id not in course.exercises:
                raise InflightError(f"{self.notebook} checks {id}, which {self.checks.name} does not define.")


def _require_name(course: Course, name: str) -> None:
    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
        raise InflightError(
            f"{name!r} cannot name an assignment, as Python imports it. Use letters, digits and _, as in "
            "homework_1."
        )
    if name in course.labs:
        raise InflightError(f"There are two labs named {name}.")


def _run(path: Path, module: str) -> None:
    spec = importlib.util.spec_from_file_location(module, path)
    assert spec
    sys.modules[module] = loaded = importlib.util.module_from_spec(spec)
    source = disk.read_text(path)
    try:
        exec(compile(source, path, "exec"), vars(loaded))  # bytecode would miss an edit in the same second
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise InflightError(f"{path}, line {line}: {type(error).__name__}: {error}") from None
