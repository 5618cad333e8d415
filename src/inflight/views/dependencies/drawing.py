"""The dependency graph as a Sheet: a row for each stream, and a column for each depth."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

from inflight.analysis.dependencies import Arrow, DependencyGraph, Flaw, Node
from inflight.analysis.edges import Reason
from inflight.trace.model import RACES, Kind, Trace
from inflight.views import looks
from inflight.views.dependencies import badges
from inflight.views.dependencies.routes import HEAD, ROW_GAP, routes
from inflight.views.looks import Look
from inflight.views.still import font, frame
from inflight.views.still.frame import TOP
from inflight.views.still.sheet import LEFT, RIGHT, WIDTH, Box, Label, Layer, Pen, Point, Sheet
from inflight.views.still.timeline.stamps import pen_of
from inflight.views.timeline.lanes import name_streams
from inflight.views.timeline.work import ARROWS
from inflight.views.wording import has_several_gpus
from inflight.views.words import count, lines_of

_HEIGHT = 40
_NARROWEST, _WIDEST = 62, 136
_GUTTERS = (42, 110)  # the least and the most room between columns
_PLAIN = Look("", looks.WHITE, edge=looks.INK)
_STYLES: dict[Any, tuple[str, Pen]] = {
    Reason.ORDER: ("next in its row", Pen(Layer.ARROW, None, "#8C96A0", 1.3)),
    **{reason: (look.name, pen_of(look, Layer.ARROW)) for reason, look in ARROWS.items()},
    Reason.HOST: ("the host waits in between", Pen(Layer.ARROW, None, looks.WAIT.fill, 1.6)),
    Flaw.MISSING: ("missing: a race", Pen(Layer.RACE, None, looks.VERMILION, 2.8, (6, 3))),
    Flaw.PERHAPS_MISSING: ("missing? A possible race", Pen(Layer.RACE, None, looks.VERMILION, 1.6, (4, 2.5))),
    Flaw.NEEDLESS: ("needless", Pen(Layer.RACE, None, badges.PURPLE, 2.6)),
}
_VERBS = {Kind.SYNC: "waits", Kind.ALLOC: "allocates", Kind.FREE: "frees"}


class _GraphRow(NamedTuple):
    name: str
    caption: str
    top: float

    def box(self, left: float, right: float) -> Box:
        return Box(left, self.top, right, self.top + _HEIGHT)


def compose(trace: Trace, graph: DependencyGraph, title: str | None) -> Sheet:
    lanes = _lanes(trace, graph)
    boxes, gutter = _boxes(graph, lanes)
    bottom = max((lane.top + _HEIGHT for lane in lanes.values()), default=TOP + _HEIGHT) + ROW_GAP / 2
    right = math.ceil(max([RIGHT, *(box.right for box in boxes)]))
    sheet = Sheet(bottom + frame.FOOTER_ROOM, right + WIDTH - RIGHT)
    frame.draw_heading(sheet, trace.device.label, title or "What waits for what")
    for lane in lanes.values():
        frame.draw_name(sheet, lane.name, lane.caption, lane.top + _HEIGHT / 2)
        sheet.box(Pen(Layer.TRACK, looks.TRACK), lane.box(LEFT - 6, right + 6).grown(0, 4))
    if not lanes:
        sheet.write(Label("no GPU work was recorded", LEFT, TOP + _HEIGHT / 2, 11, looks.MUTED))
    for node, name, box in zip(graph.nodes, names(graph), boxes, strict=True):
        _node(sheet, node, *name, box)
    courses = routes(graph.arrows, boxes, gutter)
    for arrow, course in zip(graph.arrows, courses, strict=True):
        _arrow(sheet, _style(arrow)[1], course)
    plain_first = sorted(graph.arrows, key=lambda arrow: (bool(arrow.flaw), arrow.reason is not Reason.ORDER))
    for meaning, pen in map(_style, plain_first):
        sheet.legend[meaning] = partial(_sample, sheet, pen)
    badges.draw(sheet, graph.arrows, courses)
    if any(node.stages > 1 for node in graph.nodes):
        sheet.notes.append("The number after + counts the further pieces of work in that box.")
    if any(finding.occurrences > 1 for finding in trace.findings if finding.kind in RACES):
        sheet.notes.append("An edge that is missing in several rounds of a loop is drawn once.")
    sheet.notes += cut_short(graph)
    frame.draw_footer(sheet, bottom - 4)
    return sheet


def cut_short(graph: DependencyGraph) -> list[str]:
    if not graph.left_out:
        return []
    rest = count(graph.left_out, "later operation")
    return [f"Only the first {len(graph.nodes)} boxes are shown. Left out, with their edges: {rest}."]


def names(graph: DependencyGraph) -> list[tuple[str, str]]:
    """Each node's name, and a suffix that is never cut: "#2" for a repeat, "+3" for further stages."""
    keys = [(node.ops[0].name, node.ops[0].location) for node in graph.nodes]
    found = []
    for at, (node, key) in enumerate(zip(graph.nodes, keys, strict=True)):
        turn = f" #{keys[: at + 1].count(key)}" if keys.count(key) > 1 else ""
        found.append((_first_name(node), turn + (f" +{node.stages - 1:,}" if node.stages > 1 else "")))
    return found


def _style(arrow: Arrow) -> tuple[str, Pen]:
    name, pen = _STYLES[arrow.flaw or arrow.reason]
    if arrow.flaw is Flaw.NEEDLESS:
        name = f"{name} {'wait for an event' if arrow.reason is Reason.EVENT else arrow.reason}"
    return name, pen


def _first_name(node: Node) -> str:
    op = node.ops[0]
    if op.kind is Kind.HOST_ACCESS:
        return "reads" if op.only_reads else "writes"
    return _VERBS.get(op.kind, op.name)


def _lanes(trace: Trace, graph: DependencyGraph) -> dict[int | None, _GraphRow]:
    lanes = {}
    several = has_several_gpus(trace)
    rows = {node.stream for node in graph.nodes}
    ordered = sorted(rows, key=lambda row: (-1, -1) if row is None else (trace.streams[row].gpu, row))
    for at, row in enumerate(ordered):
        if row is None:
            names = "host", "your Python code"
        else:
            names = name_streams([trace.streams[row]], with_gpu=several)
        top = TOP + ROW_GAP / 2 + at * (_HEIGHT + ROW_GAP)
        lanes[row] = _GraphRow(*names, top)
    return lanes


def _boxes(graph: DependencyGraph, lanes: dict[int | None, _GraphRow]) -> tuple[list[Box], float]:
    """The nodes' boxes, and the gap between columns."""
    widths = [float(_NARROWEST)] * (1 + max((node.depth for node in graph.nodes), default=0))
    for node, name in zip(graph.nodes, names(graph), strict=True):
        needed = max(font.width("".join(name)[:60], 11, bold=True), font.width(lines_of(node.ops)[:60], 10))
        widths[node.depth] = max(widths[node.depth], min(math.ceil(needed) + 12, _WIDEST))
    gutter = min(max((RIGHT - LEFT - sum(widths)) // max(len(widths) - 1, 1), _GUTTERS[0]), _GUTTERS[1])
    lefts = [LEFT + sum(widths[:depth]) + depth * gutter for depth in range(len(widths))]
    spans = [(left, left + width) for left, width in zip(lefts, widths, strict=True)]
    return [lanes[node.stream].box(*spans[node.depth]) for node in graph.nodes], gutter


def _node(sheet: Sheet, node: Node, name: str, ending: str, box: Box) -> None:
    op = node.ops[0]
    if op.kind in (Kind.HOST_ACCESS, Kind.ALLOC, Kind.FREE):
        look = _PLAIN
    else:
        look = looks.WAIT if op.kind in (Kind.SYNC, Kind.QUERY) else looks.look_of(op)
    sheet.box(Pen(Layer.BAR, look.fill, look.edge), box)
    room, lines = box.width - 8, lines_of(node.ops)
    name = font.fit(name, room - font.width(ending, 11, bold=True), 11, bold=True) + ending
    sheet.write(Label(name, 0, box.y - 7 if lines else box.y, 11, look.ink, bold=True).aligned(box.x, 0.5))
    if lines:
        sheet.write(Label(font.fit(lines, room, 10), 0, box.y + 8, 10, look.ink).aligned(box.x, 0.5))
    sheet.reserved.take(box.grown(2, 2))


def _arrow(sheet: Sheet, pen: Pen, course: list[Point]) -> None:
    """The head always points right, since every route ends horizontally."""
    x, y = course[-1]
    half = 2.2 + pen.width
    back = x - min(HEAD, 2 * half)
    sheet.line(pen, *course[:-1], (back, y))
    sheet.polygon(Pen(Layer.MARKER, pen.edge), [(x, y), (back, y - half), (back, y + half)])


def _sample(sheet: Sheet, pen: Pen, box: Box) -> None:
    _arrow(sheet, pen, [(box.left - 4, box.y), (box.right + 2, box.y)])
