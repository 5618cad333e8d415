"""What came of running racing code again, with the pair reversed."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from inflight.analysis.index import TraceIndex
from inflight.trace.model import Kind, Op
from inflight.views import notebook, timeline
from inflight.views.output import Output, Showable
from inflight.views.recording import Recording
from inflight.views.wording import line_name
from inflight.views.words import count, short

_LABELS = ("The usual schedule", "Another legal schedule")
_MOST_CHANGES, _MOST_PRINTED = 6, 2000


class Effect(StrEnum):
    CHANGED = "changed"
    SAME = "same"
    UNSTEADY = "unsteady"
    NOT_REVERSED = "not-reversed"
    UNSAFE = "unsafe"


_HEADLINES = {
    Effect.CHANGED: "The same code gives another result under another legal schedule.",
    Effect.SAME: (
        "With the pair reversed, the printed output and the variables stay the same. It is still a race: "
        "other inputs may show it, or the two may overlap on a GPU."
    ),
    Effect.UNSTEADY: (
        "This code gives other values on every run, so no change can be put down to the schedule. "
        "Give its random numbers a seed."
    ),
    Effect.NOT_REVERSED: "The pair could not be reversed.",
    Effect.UNSAFE: "It is not safe to run this again, so nothing was changed.",
}


class Change(NamedTuple):
    """A variable whose values differ, with the first that does. A large array has only its name."""

    name: str
    at: tuple[int, ...] | None = None
    usual: complex = 0
    reversed: complex = 0
    differing: int = 1
    size: int = 1


@dataclass(repr=False)
class Rerun(Showable):
    """As a cell's last line, it shows both outputs and both timelines."""

    effect: Effect
    reason: str = ""  # why there are no runs
    usual: Recording | None = None
    reversed: Recording | None = None
    printed: tuple[str, str] = ("", "")
    changes: list[Change] = field(default_factory=list)
    pair: tuple[Op, Op] | None = None  # the one that was held back, and the one that it waited for

    def __repr__(self) -> str:
        return f"<Rerun: {self.effect}>"

    def __str__(self) -> str:
        return self._output().text

    def _output(self) -> Output:
        headline = f"{_HEADLINES[self.effect]} {self.reason}".strip()
        if not (self.usual and self.reversed and self.pair):
            return Output(headline, notebook.remark(headline))
        held, awaited = map(_named, self.pair)
        how = (
            f"Here {held} is held back until after {awaited}. Nothing in the code forbids that. "
            "This is a schedule that CUDA permits, on the simulator, and not a measurement."
        )
        sides = [(label, self._results(side)) for side, label in enumerate(_LABELS)]
        shown = [
            timeline.Shown(TraceIndex(run.trace), label)
            for run, label in zip((self.usual, self.reversed), _LABELS, strict=True)
        ]
        return Output(
            "\n".join([headline, how, *(f"{label}:\n{text}" for label, text in sides if text)]),
            notebook.captioned([headline, how]) + notebook.side_by_side(sides),
            timeline.compose(shown, (0, max(self.usual.duration, self.reversed.duration)), explained=True),
            f"{headline} {how}",
        )

    def _results(self, side: int) -> str:
        printed = self.printed[side].rstrip()
        lines = [printed[:_MOST_PRINTED] + "…" * (len(printed) > _MOST_PRINTED)]
        for change in self.changes[:_MOST_CHANGES]:
            if change.at is None:
                lines.append(f"{change.name} {('as usual', 'differs')[side]}")
                continue
            index = f"[{', '.join(map(str, change.at))}]" if change.at else ""
            share = f"  ({change.differing:,} of {change.size:,} values differ)" * (side and change.size > 1)
            lines.append(f"{change.name}{index} = {(change.usual, change.reversed)[side]:.7g}{share}")
        if side and (rest := len(self.changes) - _MOST_CHANGES) > 0:
            lines.append(f"and {count(rest, 'more variable')}")
        return "\n".join(filter(None, lines))


def _named(op: Op) -> str:
    what = f"the host's {op.name}" if op.kind is Kind.HOST_ACCESS else f"`{short(op.name)}`"
    return f"{what} ({line_name(op.source, [''])})" if op.source else what
