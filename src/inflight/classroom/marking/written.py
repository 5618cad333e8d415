"""Finding a student's answers in words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, takewhile

from inflight.classroom.model import Mark, MarkStatus
from inflight.course.model import Lab, WrittenTask
from inflight.course.notebooks import Cell

_MOST_CHARACTERS = 20_000

Wordings = Mapping[str, Sequence[str]]  # by the id of their cell


def written_marks(lab: Lab, cells: Sequence[Cell], handed_out: Wordings) -> list[Mark]:
    """A student's copy may be older than the lab, so no text that was ever `handed_out` is an answer."""
    given = {**handed_out, **{cell.id: [cell.source, *handed_out.get(cell.id, ())] for cell in lab.cells}}
    marks = []
    for task in lab.written:
        text = _answer(lab, task, cells, given)
        if len(text) > _MOST_CHARACTERS:
            text = f"{text[:_MOST_CHARACTERS]}\n[The rest is in the notebook.]"
        status = MarkStatus.WRITTEN if text else MarkStatus.NOT_STARTED
        marks.append(Mark(task.exercise, status, message=text, points=task.points))
    return marks


def _answer(lab: Lab, task: WrittenTask, cells: Sequence[Cell], given: Wordings) -> str:
    """All that was added between the question and the lab's next cell: not everyone types in the blank."""

    def is_blank(cell: Cell) -> bool:
        return cell.metadata.exercise == task.exercise

    def is_copy(cell: Cell, original: Cell) -> bool:
        return cell.id == original.id or cell.source in given[original.id]

    def is_own(cell: Cell) -> bool:
        others = (each for each in lab.cells if each is not task.blank)
        return is_blank(cell) or not any(is_copy(cell, each) for each in others)

    starts = [at for at, cell in enumerate(cells) if is_copy(cell, task.prompt)]
    starts += [at for at, cell in enumerate(cells) if is_blank(cell)]
    if not starts:
        return ""
    first = cells[starts[0]]
    own = [first, *takewhile(is_own, cells[starts[0] + 1 :])]
    own += [cell for cell in cells if is_blank(cell) and cell not in own]
    return "\n\n".join(filter(None, (_added(cell.source, chain(*given.values())) for cell in own)))


def _added(source: str, given: Iterable[str]) -> str:
    """What stands before or after the given text. Within an answer, the same words are the student's."""
    for text in sorted(map(str.strip, given), key=len, reverse=True):
        source = source.strip().removeprefix(text).removesuffix(text)
    return source.strip()
