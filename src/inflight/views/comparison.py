"""Before and after: two timelines on one time axis."""

from __future__ import annotations

from collections.abc import Sequence

from inflight.analysis.index import TraceIndex
from inflight.errors import TraceError
from inflight.views import notebook, paging, startup_costs, timeline
from inflight.views.picture import CaptionedPicture
from inflight.views.recording import Recording
from inflight.views.timeline.scene import Scene
from inflight.views.verdicts import verdict
from inflight.views.window import whole
from inflight.views.words import count, duration, short


def compare(
    before: Recording, after: Recording, *, labels: Sequence[str] = ("before", "after")
) -> Comparison:
    """Two recordings, one above the other, on one time axis."""
    for place, recording in (("first", before), ("second", after)):
        if not isinstance(recording, Recording):
            raise TraceError(
                f"compare() takes two recordings, but its {place} argument is of type "
                f"{type(recording).__name__}. Get one from `%%timeline NAME`, "
                "`with inflight.record() as NAME:` or `inflight.load(path)`."
            )
        if recording._trace is None:
            raise TraceError(
                f"The {place} recording has not finished. Call compare() after its `with` block."
            )
    if not isinstance(labels, tuple | list) or [isinstance(label, str) for label in labels] != [True, True]:
        raise TraceError(f'`labels` is two names, such as ("before", "after"), not {short(repr(labels))}.')
    return Comparison(before, after, (short(labels[0], 40), short(labels[1], 40)))


class Comparison(CaptionedPicture):
    """As a cell's last line, it shows both timelines and says which was faster."""

    def __init__(self, before: Recording, after: Recording, labels: tuple[str, str]) -> None:
        self.before, self.after, self.labels = before, after, labels

    @property
    def ratio(self) -> float | None:
        """How many times as fast `after` was. None between simulated and measured, or after a fault."""
        if self._is_mixed() or self._has_fault() or min(self.before.duration, self.after.duration) <= 0:
            return None
        return self.before.duration / self.after.duration

    def _is_mixed(self) -> bool:
        return self.before.device.simulated != self.after.device.simulated

    def _has_fault(self) -> bool:
        return bool(self.before.fault or self.after.fault)

    def _sides(self) -> list[tuple[str, Recording]]:
        return list(zip(self.labels, (self.before, self.after), strict=True))

    def _drawing(self, *, explained: bool = False) -> Scene:
        starts, ends = zip(*(side.window or whole(side.trace) for _, side in self._sides()), strict=True)
        shown = [timeline.Shown(TraceIndex(side.trace), label, side._chain) for label, side in self._sides()]
        return timeline.compose(shown, (min(starts), max(ends)), explained=explained)

    def _more(self) -> str:
        return "".join(
            notebook.details(
                f"{label}: {count(len(side.findings), 'finding')}", [notebook.listed(side.trace, at)]
            )
            for at, (label, side) in enumerate(self._sides())
            if side.findings
        )

    def _caption(self) -> list[str]:
        costs = (f"{label}: {row}" for label, side in self._sides() for row in startup_costs.rows(side.trace))
        traffic = ((label, "; ".join(paging.rows(side.trace))) for label, side in self._sides())
        pages = (f"{label}: {rows}" for label, rows in traffic if rows)
        verdicts = (f"{label}: {verdict(side.trace)}" for label, side in self._sides())
        return [self._sentence(), *costs, *pages, *verdicts]

    def _sentence(self) -> str:
        first, second = (f"“{label}” took {duration(side.duration)}" for label, side in self._sides())
        one, other = (short(side.device.label, 100) for _, side in self._sides())
        totals = f"{first} and {second}, {one}" if one == other else f"{first}, {one}, and {second}, {other}"
        if self._is_mixed():
            return f"{totals}. Simulated and measured times cannot be compared, so there is no ratio."
        if self._has_fault():
            return f"{totals}. A fault cuts a run short, so there is no ratio."
        if self.ratio is None:
            return f"{totals}."
        factor = max(self.ratio, 1 / self.ratio)
        if factor < 1.005:
            return f"{totals}: the same time."
        times = f"{factor:,.0f}" if factor >= 100 else f"{factor:.3g}"
        change = f"is {times} times as fast" if self.ratio > 1 else f"takes {times} times as long"
        return f"{totals}: “{self.labels[1]}” {change}."
