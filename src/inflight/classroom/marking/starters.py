"""Telling which labs a notebook holds, and the code that they gave from the code that a student wrote."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from inflight.classroom.marking.syntax import defines, parse, statements, words
from inflight.course.model import Course, Lab, Task
from inflight.course.notebooks import Notebook

_NO_SIGN = r"(?m)^[ \t]*#.*|\.ask\(.*"  # comments, and questions, whose ids may be like an exercise's


def labs_in(course: Course, notebook: Notebook, file_name: str) -> tuple[list[Lab], list[Lab]]:
    """The labs that the notebook is a copy of, and the other labs whose exercises it checks.

    The content decides, as a notebook may be a renamed or emptied copy of another.
    """
    code = re.sub(_NO_SIGN, "", "\n".join(cell.source for cell in notebook.cells if cell.is_code))
    functions = set(re.findall(r"^def +(\w+)", code, re.MULTILINE))
    checked = [lab for lab in course.labs.values() if any(task.exercise in code for task in lab.tasks)]

    def signs(lab: Lab) -> list[int]:
        return [(task.function in functions) + 2 * (task.exercise in code) for task in lab.tasks]

    def evidence(lab: Lab) -> tuple[int, bool]:
        return sum(signs(lab)), notebook.metadata.lab == lab.name or lab.name.lower() in file_name.lower()

    # A lesson has the same file name as its lab, and may have the same function names.
    candidates = checked if notebook.metadata.lesson else course.labs.values()
    found = sorted((lab for lab in candidates if any(evidence(lab))), key=evidence, reverse=True)
    # A further lab needs most of its exercises: one pasted from last week must not replace last week's grade.
    held = found[:1] + [lab for lab in found[1:] if 2 * sum(map(bool, signs(lab))) > len(lab.tasks)]
    return held, [lab for lab in checked if lab not in held]


def unknown_exercises(course: Course, notebook: Notebook) -> list[str]:
    """Those that the notebook sets or checks. An id that is typed almost right is only a slip."""
    known, code = course.exercises, [cell for cell in notebook.cells if cell.is_code]
    checked = (
        id for cell in code for id in re.findall(r"""(?m)^inflight\.check\(["'](.{1,80}?)["']""", cell.source)
    )
    found = [id for id in checked if not difflib.get_close_matches(id, known, cutoff=0.9)]
    found += [cell.metadata.exercise[:80] for cell in code if cell.metadata.role == "check"]
    return [id for id in dict.fromkeys(found) if id not in known and not id.startswith("practice.")]


@lru_cache(maxsize=8)  # each student may have a course of their own
def _given(course: Course) -> set[str]:
    starters = (task.starter for lab in course.labs.values() for task in lab.tasks)
    return {ast.dump(statement) for source in starters for statement in statements(source)}


def is_starter(course: Course, source: str) -> bool:
    """Whether the source is only starter code, ignoring comments and layout."""
    found = statements(source)
    return bool(found) and all(ast.dump(statement) in _given(course) for statement in found)


def is_untouched(course: Course, lab: Lab, sources: Sequence[str]) -> bool:
    """Whether the lab's functions appear in its starters and plain checks alone. Other cells may differ."""
    # From the bottom up, as two labs may share a function's name: it belongs to the check that follows it.
    tasks = {task.function: task for task in lab.tasks}
    given = _given(course) | {
        ast.dump(s) for cell in lab.cells if cell.is_code for s in statements(cell.source)
    }
    has_starter = False
    for source in reversed(sources):
        if parse(source) is None and words(source) & tasks.keys():
            return False
        for statement in reversed(statements(source)):
            text = ast.unparse(statement)
            if (task := _plainly_checked(course, statement)) and task in lab.tasks:
                tasks[task.function] = task
            elif task:
                tasks.pop(task.function, None)
            elif ast.dump(statement) in given:
                has_starter |= any(defines(text, function) for function in tasks)
            elif not re.fullmatch(r"(\w+\.)?hint\(.*\)", text) and _may_answer(tasks.values(), text):
                return False
    return has_starter


def _may_answer(tasks: Iterable[Task], text: str) -> bool:
    named = words(text.replace("\\n", " "))
    if any(task.function in named or task.exercise in text for task in tasks):
        return True
    return bool(re.search(r"""\bcheck\((?!'[^']*',)""", text))  # a check whose id is not a literal


def _plainly_checked(course: Course, statement: ast.stmt) -> Task | None:
    """The task, if this is its check as a lab wrote it."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(attr="check"), [ast.Constant(exercise), ast.Name(function)])):
            for task in (task for lab in course.labs.values() for task in lab.tasks):
                if (task.exercise, task.function) == (exercise, function):
                    return task
    return None
