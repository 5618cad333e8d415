"""A still picture as shapes and labels, in displayed pixels from the top left corner."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from inflight.views.looks import Point
from inflight.views.still import font

WIDTH = 900
LEFT, RIGHT = 132, 880  # the time axis
SHARPNESS = 2  # PNG pixels to a displayed pixel


class Layer(IntEnum):
    GRID = auto()
    TRACK = auto()
    QUEUE = auto()
    PALE = auto()
    BAR = auto()
    HATCH = auto()
    TICK = auto()
    ARROW = auto()
    BACKING = auto()
    RACE = auto()
    MARKER = auto()
    DETAIL = auto()


class Pen(NamedTuple):
    layer: Layer
    fill: str | None = None
    edge: str | None = None
    width: float = 1.0
    dashes: tuple[float, ...] = ()


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    def grown(self, x: float, y: float) -> Box:
        return Box(self.left - x, self.top - y, self.right + x, self.bottom + y)


class Label(NamedTuple):
    """One line of text, starting at `left` and centred on `y`."""

    text: str
    left: float
    y: float
    size: float
    colour: str
    bold: bool = False
    anchor: float = 0.0  # the point that stays put if the text comes out narrower than measured

    @property
    def box(self) -> Box:
        right = self.left + font.width(self.text, self.size, self.bold)
        return Box(self.left, self.y - self.size / 2, right, self.y + self.size / 2)

    def aligned(self, x: float, share: float) -> Label:
        """With its start (0), middle (0.5) or end (1) at `x`."""
        return self._replace(left=x - share * self.box.width, anchor=share)


class Room:
    """Which pixels are occupied."""

    def __init__(self, height: float, width: int) -> None:
        self._taken = np.zeros((math.ceil(height), width), bool)

    def take(self, box: Box) -> None:
        self._under(box)[:] = True

    def take_line(self, start: Point, end: Point) -> None:
        x, y = np.linspace(start, end, int(math.dist(start, end)) + 2).astype(int).T
        self._taken[y.clip(0, len(self._taken) - 1), x.clip(0, self._taken.shape[1] - 1)] = True

    def is_free(self, box: Box) -> bool:
        return not self._under(box).any()

    def _under(self, box: Box) -> np.ndarray:
        left, top = max(0, int(box.left)), max(0, int(box.top))
        return self._taken[top : math.ceil(box.bottom), left : math.ceil(box.right)]


class Sheet:
    def __init__(self, height: float, width: int = WIDTH) -> None:
        self.height = height
        self.width = width
        self.shapes: dict[Pen, list[Sequence[Point]]] = defaultdict(list)
        self.images: list[tuple[Box, np.ndarray]] = []  # rows of RGB bytes, painted with the bars
        self.labels: list[Label] = []
        self.legend: dict[str, Callable[[Box], None]] = {}  # each entry draws its own sample
        self.notes: list[str] = []
        self.reserved = Room(height, width)  # no label may cover this
        self.inked = Room(height, width)  # only a bar's own label may cover this

    def line(self, pen: Pen, *points: Point) -> None:
        self.shapes[pen].append(points)

    def polygon(self, pen: Pen, points: Iterable[Point]) -> None:
        outline = list(points)
        self.shapes[pen].append([*outline, outline[0]])

    def box(self, pen: Pen, box: Box) -> None:
        # Edges on the half pixel are crisp at the doubled resolution of the PNG.
        left, top, right, bottom = [round(2 * edge) / 2 for edge in box]
        self.shapes[pen].append([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)])

    def stamp(self, pen: Pen, outlines: Iterable[Iterable[Point]], x: float, y: float) -> None:
        for outline in outlines:
            self.polygon(pen, ((x + dx, y + dy) for dx, dy in outline))

    def write(self, label: Label, backing: str | None = None) -> None:
        self.labels.append(label)
        self.reserved.take(label.box.grown(3, 0))
        if backing:
            self.box(Pen(Layer.BACKING, backing), label.box.grown(2, 1))

    def has_room(self, box: Box) -> bool:
        """Whether the box lies over the time axis, clear of everything drawn so far."""
        inside = box.left >= LEFT - 4 and box.right <= self.width - 4
        return inside and self.reserved.is_free(box) and self.inked.is_free(box)
