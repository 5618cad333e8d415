"""A panel under construction: its lanes, its items, and what is said of each."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from inflight.analysis.index import TraceIndex
from inflight.trace.model import Kind, Op, Trace
from inflight.views import looks
from inflight.views.looks import Look, Shape
from inflight.views.timeline.descriptions import Describer
from inflight.views.timeline.moments import moments
from inflight.views.timeline.scene import Description, Lane, Panel, SceneItems, Series
from inflight.views.window import Window
from inflight.views.words import duration, printable, short


class Builder:
    def __init__(
        self, index: TraceIndex, title: str | None, window: Window, chain: Collection[int] = ()
    ) -> None:
        """With a `chain` of ids, all other bars fade."""
        self.trace = trace = index.trace
        self.index, self.window, self.chain = index, window, frozenset(chain)
        self.describer = Describer(trace)
        self.calls = [op for op in trace.ops if op.parent is None]
        self.moments = moments(self.calls)
        self.notes: list[str] = []
        self.threads: dict[int, int] = {}  # the lane of each
        self.streams: dict[int | None, int] = {}
        self.bar_height, self.headroom = 24, 20
        self.item_of = list(range(len(trace.ops)))  # what stands for each operation: its work, or its call
        self.items = SceneItems(
            [op.host_start for op in trace.ops],
            [op.host_start if op.kind is Kind.HOST_ACCESS else op.host_end for op in trace.ops],
            [0] * len(trace.ops),
            self.describer.of_ops(),
            list(range(len(trace.ops))),
        )
        self.panel = Panel(
            printable(short(_with_cell(str(title or ""), trace), 200)),
            f"{duration(trace.duration)} in all",
            printable(short(trace.device.label, 100)),
            trace.duration,
            len(trace.ops),
            self.items,
            descriptions=self.describer.descriptions,
        )

    def add_lane(
        self, name: str, caption: str, *, height: float = 0, gap: float = 0, role: str = "", heading: str = ""
    ) -> int:
        lane = Lane(
            printable(short(name)), caption, height or self.bar_height, self.headroom + gap, role, heading
        )
        self.panel.lanes.append(lane)
        return len(self.panel.lanes) - 1

    def add_item(self, lane: int, start: float, end: float, description: Description | int) -> int:
        self.items.start.append(start)
        self.items.end.append(end)
        self.items.lane.append(lane)
        is_new = isinstance(description, Description)
        self.items.description.append(self.describer.number(description) if is_new else description)  # type: ignore[arg-type]
        self.items.op.append(-1)
        return len(self.items.op) - 1

    def place(self, ops: Sequence[Op], lanes: Iterable[int], starts: list[float], ends: list[float]) -> None:
        """Give each operation an item in the lane where it took effect."""
        items = self.items
        for item, op in enumerate(ops, len(items.op)):
            self.item_of[op.id] = item
        items.start += starts
        items.end += ends
        items.lane += lanes
        items.description += [items.description[op.id] for op in ops]
        items.op += [op.id for op in ops]

    def draw(
        self,
        look: Look,
        items: Iterable[int],
        top: float = 0,
        bottom: float = 1,
        shift: float = 0,
        also: Sequence[Look] = (),
    ) -> list[Series]:
        """`top` and `bottom` are shares of a lane's height; `shift` is pixels. `also` joins the legend."""
        by_lane: dict[int, list[int]] = {}
        for item in sorted(items, key=self.items.start.__getitem__):
            by_lane.setdefault(self.items.lane[item], []).append(item)
        is_faded = bool(self.chain) and look.form is Shape.BAR and looks.CRITICAL not in also
        legend = [look, *also]
        if looks.CRITICAL in also:
            look = look.but(edge=looks.CRITICAL.edge, width=looks.CRITICAL.width)
        if looks.UNCHECKED in also:
            look = look.but(hatched=True)
        added = []
        for lane, members in by_lane.items():
            height = self.panel.lanes[lane].height
            added.append(Series(look, lane, top * height + shift, bottom * height, members, legend, is_faded))
        self.panel.series += added
        return added

    def shows(self, start: float, end: float) -> bool:
        return start <= self.window[1] and end >= self.window[0]

    def pixels(self, ms: float) -> float:
        """About how wide that time is drawn at first."""
        return 750 * ms / (self.window[1] - self.window[0])


def _with_cell(title: str, trace: Trace) -> str:
    """A picture may be shown far from the cell that its bare line numbers mean."""
    home = trace.home_file or ""
    if not (home.startswith("cell ") and any(op.source and op.source.file == home for op in trace.ops)):
        return title
    return f"{title} ({home})" if title else home.capitalize()
