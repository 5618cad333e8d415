"""Lines between lanes: from each launch to its work, to work that waits, and between the ends of a race."""

from __future__ import annotations

from itertools import product

import numpy as np

from inflight.views import looks
from inflight.views.looks import Point
from inflight.views.still import font
from inflight.views.still.sheet import LEFT, RIGHT, Box, Label, Layer, Pen, Sheet
from inflight.views.still.timeline import stamps
from inflight.views.still.timeline.layout import Layout, clipped, in_view
from inflight.views.still.timeline.series import Bar
from inflight.views.timeline.scene import FindingMarker
from inflight.views.words import count

_FEW_LAUNCHES, _MAX_ARROWS, _MAX_RACES = 16, 48, 6
_SIZE = 11


def draw_launches(sheet: Sheet, layout: Layout, bars: list[Bar]) -> None:
    panel = layout.panel
    launched = [bar.items for bar in bars if panel.lanes[bar.lane].role == "stream"]
    for item in np.concatenate(launched) if 0 < sum(map(len, launched)) <= _FEW_LAUNCHES else ():
        if (op := panel.items.op[item]) >= 0 and (call := layout.box(op)).left >= LEFT:
            box = layout.box(item)
            if line := clipped((call.left + 0.5, call.bottom + 4), (box.left + 0.5, box.top)):
                sheet.line(stamps.pen_of(looks.QUEUED, Layer.QUEUE), *line)
                stamps.explain(sheet, looks.QUEUED)


def draw_arrows(sheet: Sheet, layout: Layout) -> None:
    items = layout.panel.items
    visible = [
        (arrows.look, source, target)
        for arrows in layout.panel.arrows
        for source, target in zip(arrows.sources, arrows.targets, strict=True)
        if layout.shows(items.end[source], items.end[source])
        or layout.shows(items.start[target], items.start[target])
    ]
    if len(visible) > _MAX_ARROWS:
        sheet.notes.append(
            f"Only the first {_MAX_ARROWS} of {len(visible):,} arrows are drawn. Zoom in for others."
        )
    for look, source, target in visible[:_MAX_ARROWS]:
        first, second = layout.box(source), layout.box(target)
        down = first.top < second.top
        tail = (first.right - 1, first.bottom if down else first.top)
        tip = (second.left + 1, second.top - 1 if down else second.bottom + 1)
        if first.top != second.top and (line := clipped(tail, tip)):
            stamps.arrow(sheet, look, *line, head=line[1] == tip)
            if line[0] == tail:
                sheet.stamp(Pen(Layer.RACE, look.edge), [looks.ring(2.2, 10)], *tail)
            sheet.inked.take_line(*line)
            stamps.explain(sheet, look)


def frame_races(sheet: Sheet, layout: Layout) -> list[tuple[FindingMarker, list[Point]]]:
    """Returns the races that it framed, each with places for its badge, the best first."""
    items, races = layout.panel.items, [notice for notice in layout.panel.notices if notice.look]
    visible = [
        race for race in races if any(layout.shows(items.start[one], items.end[one]) for one in race.items)
    ]
    if unmarked := len(races) - len(visible[:_MAX_RACES]):
        sheet.notes.append(
            f"Not marked here: {count(unmarked, 'race or possible race', 'races or possible races')}."
        )
    return [(race, _frame(sheet, layout, race)) for race in visible[:_MAX_RACES]]


def _frame(sheet: Sheet, layout: Layout, race: FindingMarker) -> list[Point]:
    assert race.look
    stamps.explain(sheet, race.look)
    pen, anchors = stamps.pen_of(race.look, Layer.RACE), []
    boxes = sorted(map(layout.box, race.items[:2]), key=lambda box: (box.top, box.left))
    for at, box in enumerate(boxes):
        if box.left <= RIGHT and box.right >= LEFT:
            boxes[at] = frame = in_view(box).grown(max(2.0, 7 - in_view(box).width / 2), 2.5)
            sheet.box(pen, frame)
            sheet.inked.take(frame.grown(1, 2.5))
            for x in (frame.left, frame.right):  # they cut through a neighbour, where its label might go
                sheet.reserved.take(Box(x - 1, box.top, x + 1, box.bottom))
            anchors += [(frame.right, frame.y), (frame.left, frame.y), (frame.x, frame.bottom + 11)]
    if len(boxes) == 2 and (line := clipped(*_nearest(*boxes))):
        (x0, y0), (x1, y1) = line
        sheet.line(pen, *line)
        for shift in (-2, 0, 2):  # the line is thick, and letters reach below their box
            sheet.reserved.take_line((x0, y0 + shift), (x1, y1 + shift))
        anchors[:0] = [
            (x0 + share * (x1 - x0), y0 + share * (y1 - y0)) for share in (0.5, 0.35, 0.65, 0.2, 0.8)
        ]
    return anchors


def _nearest(upper: Box, lower: Box) -> tuple[Point, Point]:
    if abs(upper.y - lower.y) < 1:
        return (upper.right, upper.y), (max(lower.left, upper.right), lower.y)
    x = (max(upper.left, lower.left) + min(upper.right, lower.right)) / 2
    above, below = (min(max(x, box.left + 6), box.right - 6) for box in (upper, lower))
    return (above, upper.bottom), (below, lower.top)


def draw_badge(sheet: Sheet, layout: Layout, race: FindingMarker, anchors: list[Point]) -> None:
    """Beside its race where that covers nothing, and else over the first lane, where no arrow runs."""
    fill, ink = (looks.VERMILION, looks.WHITE) if race.look == looks.RACE else (looks.WHITE, looks.VERMILION)
    above = [
        (x + shift, layout.lanes[0].top - 14) for x, _ in anchors[:1] for shift in (0, -150, 150, -300, 300)
    ]
    for places, text in product((anchors, above), race.badges):
        text = font.fit(text, 320, _SIZE, bold=True)
        width = font.width(text, _SIZE, bold=True) + 10
        for (x, y), gap in product(places, (4, -4, 11, -11, 30, -30)):
            left = x + gap if gap > 0 else x + gap - width
            if sheet.has_room(box := Box(left, y - 7.5, left + width, y + 7.5)):
                sheet.box(Pen(Layer.MARKER, fill, looks.VERMILION), box)
                sheet.write(Label(text, left + 6, y, _SIZE, ink, bold=True))
                sheet.reserved.take(box.grown(2, 2))
                return
