"""A look as shapes: on a bar, as a mark, as an arrow, and as a sample in the legend."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from inflight.views import looks
from inflight.views.looks import Look, Point, Shape
from inflight.views.still.sheet import Box, Layer, Pen, Sheet

_HATCH_STEP = 6
_HEAD = 6.5


def pen_of(look: Look, layer: Layer) -> Pen:
    return Pen(layer, look.fill, look.edge, look.width, look.dashes)


def faded(look: Look) -> Look:
    return look.but(fill=look.pale, ink=looks.MUTED, edge=None)


def hatch(sheet: Sheet, box: Box, colour: str) -> None:
    if box.width < _HATCH_STEP:  # too thin to carry stripes, so they stick out
        box, colour = box.grown(3, 0), looks.MUTED
    for foot in np.arange(box.left - box.height, box.right, _HATCH_STEP):
        start, end = max(foot, box.left), min(foot + box.height, box.right)
        sheet.line(
            Pen(Layer.HATCH, edge=colour), (start, box.bottom - start + foot), (end, box.bottom - end + foot)
        )


def symbol(sheet: Sheet, look: Look, x: float, y: float) -> None:
    sheet.stamp(Pen(Layer.MARKER, look.ink), look.symbol, x, y)


def mark(sheet: Sheet, look: Look, x: float, y: float) -> None:
    sheet.stamp(pen_of(look, Layer.TICK if look == looks.CALL else Layer.MARKER), look.symbol, x, y)
    sheet.stamp(Pen(Layer.DETAIL, look.ink), look.detail, x, y)


def arrow(sheet: Sheet, look: Look, tail: Point, tip: Point, head: bool = True) -> None:
    if head and (length := math.dist(tail, tip)):
        dx, dy = (tip[0] - tail[0]) * _HEAD / length, (tip[1] - tail[1]) * _HEAD / length
        x, y = tip[0] - dx, tip[1] - dy
        sheet.polygon(Pen(Layer.DETAIL, look.edge), [tip, (x - dy / 2, y + dx / 2), (x + dy / 2, y - dx / 2)])
        sheet.inked.take(Box(x, y, x, y).grown(3, 3))
        tip = (x, y)
    sheet.line(pen_of(look, Layer.ARROW), tail, tip)


def explain(sheet: Sheet, *shown: Look) -> None:
    for look in shown:
        sheet.legend.setdefault(look.name, partial(_sample, sheet, look))


def _sample(sheet: Sheet, look: Look, box: Box) -> None:
    if look.form is Shape.MARK:
        mark(sheet, look, box.x, box.y)
    elif look == looks.QUEUED:
        sheet.line(pen_of(look, Layer.QUEUE), (box.left, box.top), (box.right, box.bottom))
    elif look.form is Shape.LINE:
        arrow(sheet, look, (box.left - 2, box.y), (box.right + 1, box.y))
    elif look == looks.CROWDED:
        sheet.box(Pen(Layer.PALE, look.pale), box)
        sheet.box(Pen(Layer.BAR, look.fill), box._replace(top=box.bottom - 4))
    else:
        sheet.box(pen_of(look, Layer.BAR), box)
        symbol(sheet, look, box.x, box.y)
        if look.hatched:
            hatch(sheet, box, look.ink)
