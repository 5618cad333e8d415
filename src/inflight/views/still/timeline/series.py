"""Bands, bars, curves and marks. However many there are, the shapes are bounded by the picture's width."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from inflight.views import looks
from inflight.views.looks import Look, Shape
from inflight.views.still.sheet import LEFT, RIGHT, WIDTH, Box, Layer, Pen, Sheet
from inflight.views.still.timeline import runs, stamps
from inflight.views.still.timeline.layout import Layout
from inflight.views.still.timeline.runs import MIN_WIDTH
from inflight.views.timeline.scene import Series

_CELL = 24  # a run of short bars shows how busy it was, averaged over about this many pixels
_SPARSE = 60
_APART = 10.5  # the width of a mark, with its outline


class Bar(NamedTuple):
    """One item, or a run of them that are too close to draw apart."""

    look: Look
    lane: int
    box: Box
    items: np.ndarray
    is_solid: bool


def draw(sheet: Sheet, layout: Layout) -> list[Bar]:
    bars: list[Bar] = []
    floors: dict[tuple[int, float], np.ndarray] = defaultdict(lambda: np.zeros(WIDTH))
    for series in layout.panel.series:
        if not (visible := layout.visible(series)).any():
            continue
        items, lane = np.array(series.items)[visible], layout.lanes[series.lane]
        left, right = (layout.x(times[items]).clip(LEFT, RIGHT) for times in (layout.starts, layout.ends))
        row = lane._replace(top=lane.top + series.top, bottom=lane.top + series.bottom)
        if series.look.form is Shape.MARK:
            _marks(sheet, series, left[layout.starts[items] >= layout.window[0]], row.top)
        elif series.look.form is Shape.LEVEL:
            _curve(
                sheet,
                series.look,
                left,
                right[-1],
                row.bottom - np.array(series.levels)[visible] * row.height,
                row,
            )
        elif series.look.form is Shape.BAND:
            bars += _bands(sheet, series, items, left, right, row)
        else:
            bars += _bars(sheet, series, items, left, right, row, floors[series.lane, series.top])
    return bars


def _marks(sheet: Sheet, series: Series, xs: np.ndarray, y: float) -> None:
    """Marks that would run into each other are drawn once."""
    is_tick, last = series.look == looks.CALL, 0.0
    for x in np.unique(np.round(2 * xs) / 2).tolist():
        if x - last >= (2 if is_tick else _APART):
            stamps.mark(sheet, series.look, last := x, y)
            stamps.explain(sheet, *series.legend)
            if not is_tick:
                sheet.reserved.take(Box(x, y, x, y).grown(5, 6))


def _curve(sheet: Sheet, look: Look, left: np.ndarray, end: float, ys: np.ndarray, row: Box) -> None:
    """Of the steps in one pixel, the highest and the last are kept."""
    xs, firsts = np.unique(left.round(), return_index=True)
    steps = zip(
        xs, [*xs[1:], end], np.minimum.reduceat(ys, firsts), ys[np.r_[firsts[1:], len(ys)] - 1], strict=True
    )
    points = [point for x, right, peak, last in steps for point in ((x, peak), (x, last), (right, last))]
    sheet.polygon(Pen(Layer.PALE, look.pale), [(xs[0], row.bottom), *points, (end, row.bottom)])
    sheet.line(Pen(Layer.BAR, edge=look.fill, width=1.4), *points)


def _bands(
    sheet: Sheet, series: Series, items: np.ndarray, left: np.ndarray, right: np.ndarray, row: Box
) -> list[Bar]:
    look, bars = series.look, []
    layer = Layer.TRACK if look == looks.RUNNING else Layer.QUEUE if look.edge else Layer.PALE
    for start, end in zip(*runs.union(left, right, 4 if look.edge else 0.5), strict=True):
        if end - start >= 3:
            sheet.box(stamps.pen_of(look, layer), box := row._replace(left=start, right=end))
            bars.append(Bar(look, series.lane, box, items[:1], True))
            if box.width > 20 or look.edge:
                stamps.explain(sheet, *series.legend)
    return bars


def _bars(
    sheet: Sheet,
    series: Series,
    items: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    row: Box,
    floor: np.ndarray,
) -> list[Bar]:
    look = stamps.faded(series.look) if series.faded else series.look
    firsts = runs.run_starts(left, right)
    # Widening each of many short bars would make an idle stream look busy.
    least = MIN_WIDTH if len(firsts) <= _SPARSE else 1
    stamps.explain(sheet, *series.legend)
    bars = []
    spans = left[firsts].tolist(), np.maximum.reduceat(right, firsts).tolist()
    wide, sliver = stamps.pen_of(look, Layer.BAR), stamps.pen_of(look, Layer.HATCH)
    for (first, stop), start, end in zip(pairwise([*firsts.tolist(), len(items)]), *spans, strict=True):
        # A sliver of white keeps back-to-back bars apart.
        box = Box(start, row.top, max(end - (1 if end - start > 5 else 0.75), start + least), row.bottom)
        is_solid = stop - first == 1 or box.width < 4 * MIN_WIDTH
        if is_solid := is_solid or not _crowd(sheet, look, box, left[first:stop], right[first:stop], floor):
            # A sliver lies on top, or the wide bar that follows would hide it.
            sheet.box(wide if box.width > MIN_WIDTH else sliver, box)
        if look.hatched:
            stamps.hatch(sheet, box, look.ink if is_solid else looks.INK)
        sheet.inked.take(box)
        bars.append(Bar(look, series.lane, box, items[first:stop], is_solid))
    return bars


def _crowd(
    sheet: Sheet, look: Look, box: Box, left: np.ndarray, right: np.ndarray, floor: np.ndarray
) -> bool:
    """Fill a run in proportion to how busy it was, so that idle time shows. False if there is none."""
    borders = np.linspace(box.left, box.right, max(1, round(box.width / _CELL)) + 1)
    shares = runs.busy_share(left, right, borders[:-1], borders[1:])
    if shares.min() > 0.9:
        return False
    sheet.box(Pen(Layer.PALE, look.pale), box)
    stamps.explain(sheet, looks.CROWDED)
    for (start, end), share in zip(pairwise(borders), shares, strict=True):
        # Runs of different kinds that share a stretch of the lane stack up.
        under = floor[int(start) : int(end)]
        base = min(float(np.median(under)), box.height - 1.5)
        under[:] = top = min(base + max(1.5, share * box.height), box.height)
        sheet.box(Pen(Layer.BAR, look.fill), Box(start, box.bottom - top, end, box.bottom - base))
    return True
