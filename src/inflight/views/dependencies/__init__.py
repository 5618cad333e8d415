"""The dependency graph: what waits for what, with no time axis."""

from __future__ import annotations

from collections import Counter

from inflight.analysis.dependencies import Arrow, Flaw, dependencies
from inflight.analysis.edges import Reason
from inflight.trace.model import Trace
from inflight.views.dependencies import drawing
from inflight.views.picture import CaptionedPicture
from inflight.views.still.sheet import Sheet
from inflight.views.summary import ReportSection
from inflight.views.verdicts import verdict
from inflight.views.wording import stream_name
from inflight.views.words import count, lines_of, short

_NOUNS = {
    Flaw.MISSING: "missing edge",
    Flaw.PERHAPS_MISSING: "possibly missing edge",
    Flaw.NEEDLESS: "needless edge",
}


class Dependencies(CaptionedPicture):
    """As a cell's last line, it shows a box for each run of work and an arrow for each ordering."""

    def __init__(self, trace: Trace, title: str | None = None) -> None:
        self._trace = trace
        self._graph = dependencies(trace)
        self._names = drawing.names(self._graph)
        self.title = title

    def _drawing(self, *, explained: bool = False) -> Sheet:
        return drawing.compose(self._trace, self._graph, self.title)

    def _caption(self) -> list[str]:
        flawed = [arrow for arrow in self._graph.arrows if arrow.flaw]
        tally = Counter(arrow.flaw for arrow in flawed)
        found = ", ".join(count(tally[flaw], noun) for flaw, noun in _NOUNS.items() if tally[flaw])
        heading = f"Dependencies, {short(self._trace.device.label, 100)}"
        return [
            f"{heading}: {found}." if found else f"{heading}.",
            *(f"{str(arrow.flaw).capitalize()} edge: {self._ends(arrow)}" for arrow in flawed),
            *drawing.cut_short(self._graph),
            verdict(self._trace),
        ]

    def _details(self) -> ReportSection:
        sound = (arrow for arrow in self._graph.arrows if not arrow.flaw)
        rows = [
            f"{self._ends(arrow)}: {'in order' if arrow.reason is Reason.ORDER else arrow.reason}"
            for arrow in sound
        ]
        return ReportSection("The other edges" if len(rows) < len(self._graph.arrows) else "The edges", rows)

    def _ends(self, arrow: Arrow) -> str:
        return f"{self._name(arrow.source)} → {self._name(arrow.target)}"

    def _name(self, place: int) -> str:
        node = self._graph.nodes[place]
        row = stream_name(self._trace, node.stream)
        where = ", ".join(filter(None, (short(row), short(lines_of(node.ops)))))
        name, ending = self._names[place]
        return f"{short(name)}{ending} ({where})"
