"""Writing the students' copies of an assignment, once it is proved."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from nbformat import NotebookNode
from rich.console import Console
from rich.progress import track

from inflight.classroom.assignments.issued import Issued, read_students
from inflight.classroom.assignments.proving import Prover
from inflight.classroom.reports.file_names import distinct_stems
from inflight.course.assignments.folder import HIDDEN, Assignment
from inflight.course.model import Course
from inflight.course.student_copy import as_bytes, student_copy
from inflight.trace import disk
from inflight.views.words import count

HANDOUT, NBGRADER = "handout", "nbgrader"


def build(course: Course, folder: Path, students: Path | None) -> Iterator[str]:
    """Yields lines for the terminal. Nothing is written unless every proof holds."""
    assignment = Assignment(course, folder)
    issued = Issued.of(assignment)
    if students:
        issued = issued.joined_by(read_students(course, students))
    ids = [student.id for student in issued.students]
    with tempfile.TemporaryDirectory(prefix="inflight-") as scratch, ExitStack() as cleanup:
        prover = Prover(course, assignment, Path(scratch), cleanup)
        for id, caught, excused in prover.prove_own_exercises():
            mutants = f"{caught} of {count(caught + excused, 'mutant')} fail"
            yield f"{id}: the solution passes, the starter fails, and {mutants}."
        if problems := assignment.problems(""):
            for id in track(["", *ids], "Proving", console=Console(stderr=True), transient=True):
                prover.prove_problems_of(id)
            names = " and ".join(problem.id for problem in problems.values())
            yield f"{names}: in every copy, the solution passes and the starter fails."
    copies = {folder / NBGRADER: _for_nbgrader(assignment)}
    for id, stem in zip(ids, distinct_stems(ids), strict=True) if ids else [("", "")]:
        copies[folder / HANDOUT / stem] = student_copy(assignment.solution(id))
    for place in copies:
        disk.require_replaceable(place / assignment.notebook.name, _is_unrun)
    issued.save(assignment)
    for place, notebook in copies.items():
        disk.write(place / assignment.notebook.name, as_bytes(notebook))
        disk.write(place / assignment.checks.name, assignment.checks.read_bytes())
    whose = "a folder for each student" if ids else "the same for everyone"
    yield f"Hand out {folder / HANDOUT}: {whose}. All else in {folder} is private."
    if problems and not ids:
        yield "For problems that differ from student to student, add --students FILE."


def _is_unrun(content: bytes) -> bool:
    """One that has been run may hold someone's work."""
    return not re.search(rb'"execution_count": *\d', content)


def _for_nbgrader(assignment: Assignment) -> NotebookNode:
    """nbgrader strips what stands between its marks on release, and puts it back to grade."""
    notebook = student_copy(assignment.solution(""))
    for cell in (cell for cell in notebook.cells if "inflight.problem(" in cell.source):
        flags = {"grade": False, "locked": True, "solution": False, "task": False}
        cell.metadata.nbgrader = {"grade_id": cell.id, "schema_version": 3, **flags}
    if (path := assignment.folder / HIDDEN).exists():
        # In hex, so that no line of the file can be taken for a mark, nor its names spoil the student's.
        code = f"exec(bytes.fromhex({disk.read_text(path).encode().hex()!r}), {{}})"
        block = f"### BEGIN HIDDEN TESTS\n{code}\n### END HIDDEN TESTS\n"
        for cell in notebook.cells:
            if cell.metadata.get("inflight", {}).get("role") == "check":
                cell.source = block + cell.source
    return notebook
