"""The residency map: where each managed allocation's pages were, against time."""

from __future__ import annotations

from copy import copy
from numbers import Real
from typing import Any

from inflight.errors import TraceError
from inflight.trace.model import Trace
from inflight.views import page_states, paging, timeline
from inflight.views.allocations import allocations, most_active
from inflight.views.picture import CaptionedPicture
from inflight.views.summary import ReportSection
from inflight.views.timeline.scene import Scene
from inflight.views.window import Window, whole
from inflight.views.wording import has_several_gpus, state_name
from inflight.views.words import count, duration, exact_size, short

_MAX_ALLOCATIONS = 6


class ResidencyMap(CaptionedPicture):
    """As a cell's last line, it shows addresses against time, with a slider for the cursor at `time`."""

    def __init__(self, trace: Trace, title: str | None = None, window: Window | None = None) -> None:
        found = allocations(trace)
        # One that was only allocated still teaches that its pages are nowhere yet.
        self._all = [one for one in found if one.used] or [one for one in found if one.times[0] > 0]
        if not self._all:
            raise TraceError(_why_not(trace))
        self._trace = trace
        self._shown = most_active(self._all, _MAX_ALLOCATIONS)
        self._several = has_several_gpus(trace)
        start, end = self._window = window or whole(trace)
        self._span = max(start, 0.0), min(end, max(trace.duration, 0.0))  # where the cursor can go
        self.title = title
        self.time = self._span[1]

    def at(self, ms: float) -> ResidencyMap:
        """The same map, with its cursor at `ms`."""
        start, end = self._span
        time: Any = ms
        if isinstance(ms, bool) or not isinstance(time, Real) or not start <= ms <= end:
            raise TraceError(
                f"at() takes a time in milliseconds from {start:g} to {end:g}, not {short(repr(ms))}."
            )
        moved = copy(self)
        moved.time = float(ms)
        return moved

    @property
    def shares(self) -> dict[str, dict[str, float]]:
        """For each allocation by name, the share of it in each place at `time`."""
        return {
            one.name: {
                state_name(cell, self._several): share
                for cell, share in page_states.shares(one.cells_at(self.time)).items()
            }
            for one in self._all
        }

    def _drawing(self, *, explained: bool = False) -> Scene:
        title = self.title or "Where the pages are"
        return timeline.compose_map(self._trace, title, self._window, self._shown, self.time)

    def _caption(self) -> list[str]:
        lines = [f"Managed memory at {duration(self.time)}, {short(self._trace.device.label, 100)}."]
        for one in self._shown:
            state = page_states.in_words(one, self.time, self._several)
            lines.append(f"`{short(one.name)}` ({exact_size(one.nbytes)}): {state}")
        if rest := len(self._all) - len(self._shown):
            lines.append(f"Left out: {count(rest, 'allocation')} in which less moved.")
        return lines

    def _details(self) -> ReportSection:
        return ReportSection("In the whole recording", paging.rows(self._trace))


def _why_not(trace: Trace) -> str:
    if trace.pages_unseen:
        return f"There is no residency map, because the pages were not seen: {paging.unseen(trace)}."
    if trace.page_events and not trace.residency:
        return (
            "There is no residency map: this recording has page traffic, which its timeline shows, "
            "but no managed allocation. Mapped pinned memory never leaves the host."
        )
    return (
        "There is no residency map: this recording uses no managed memory. "
        "Make an array with `cuda.managed_array`, and use it inside the recording."
    )
