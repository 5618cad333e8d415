"""The overlap and the critical path, as objects that print as sentences."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from itertools import groupby

from inflight.analysis.critical_path import HOST, START_UP, CriticalPath, critical_path
from inflight.analysis.index import TraceIndex
from inflight.analysis.overlap import Overlap, overlap
from inflight.trace.model import Trace
from inflight.views.verdicts import fault_sentence, lost_work
from inflight.views.wording import line_name
from inflight.views.words import NO_MATH, WRAPPED, count, duration, printable, short

_MAX_STEPS = 8


def overlap_of(index: TraceIndex) -> Overlap:
    return _ReadableOverlap(**vars(overlap(index.trace, index.pieces)), obstacle=_obstacle(index.trace))


def critical_path_of(index: TraceIndex) -> CriticalPath:
    trace = index.trace
    return _ReadablePath(**vars(critical_path(index)), obstacle=_obstacle(trace), home=trace.home_file)


def _obstacle(trace: Trace) -> str:
    """Why the figures, which leave out work without times, would mislead."""
    return fault_sentence(trace) if lost_work(trace) else ""


class _Sentences:
    def _repr_html_(self) -> str:
        """A notebook would break the plain text in the middle of a word."""
        return f'<div class="{NO_MATH}" style="{WRAPPED}">{escape(repr(self))}</div>'


@dataclass(frozen=True, repr=False)
class _ReadableOverlap(Overlap, _Sentences):
    obstacle: str

    def __repr__(self) -> str:
        if self.obstacle:
            return printable(f"{self.obstacle} So the overlap is unknown.")
        if self.stage is None:
            return "No work was recorded, so nothing could overlap."
        pauses = f"not counting {duration(self.start_up)} of start-up, " if self.start_up else ""
        return (
            f"The work took {duration(self.achieved)} from first start to last end, {pauses}"
            f"and its pieces add up to {duration(self.serial)}. The busiest stage ({self.stage}) "
            f"sets a bound of {duration(self.bound)}, so the efficiency is {self.efficiency:.0%}."
        )


@dataclass(frozen=True, repr=False)
class _ReadablePath(CriticalPath, _Sentences):
    obstacle: str
    home: str | None  # the file that a bare line number means

    def __repr__(self) -> str:
        if self.obstacle:
            return printable(f"{self.obstacle} So the critical path is unknown.")
        steady = {stage: ms for stage, ms in self.shares.items() if stage != START_UP}
        total = sum(steady.values())
        if not self.ops or not total:
            return "No work was recorded, so there is no critical path."
        shares = ", ".join(
            f"{'the host' if stage == HOST else stage} {duration(ms)} ({ms / total:.0%})"
            for stage, ms in sorted(steady.items(), key=lambda item: -item[1])
            if ms >= 0.005 * total
        )
        what = (
            f"{duration(total)} after start-up" if START_UP in self.shares else f"total of {duration(total)}"
        )
        return printable(
            f"{count(len(self.ops), 'operation')} decided the {what}: {shares}.\n" + " → ".join(self._steps())
        )

    def _steps(self) -> list[str]:
        steps = []
        for (name, _), group in groupby(self.ops, key=lambda op: (op.name, op.location)):
            ops = list(group)
            times = f"{len(ops):,} \N{MULTIPLICATION SIGN} " if len(ops) > 1 else ""
            where = f" ({line_name(source, [self.home or source.file])})" if (source := ops[0].source) else ""
            steps.append(times + short(name, 30) + where)
        if len(steps) > _MAX_STEPS:
            steps[_MAX_STEPS - 4 : -3] = ["…"]
        return steps
