"""Naming the items: inside a bar where the text fits, and else once for all alike, on a stem."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from itertools import product

import numpy as np

from inflight.views import looks
from inflight.views.looks import Look, Shape
from inflight.views.still import font
from inflight.views.still.sheet import LEFT, RIGHT, Box, Label, Layer, Pen, Sheet
from inflight.views.still.timeline import stamps
from inflight.views.still.timeline.layout import Layout, in_view
from inflight.views.still.timeline.series import Bar
from inflight.views.timeline.scene import Caption, Description

MAX_LABELS = 44  # more would be slow to draw and to read

_SIZE, _LONGEST = 11, 380
_PAD, _SYMBOL, _SLIVER = 4, 12, 24
_TRIES = 8  # items of one family that a label is tried on
_FEW = 12  # up to this many items, a line is named in every lane
_IN_A_LANE = {Shape.LEVEL: 1, Shape.BAR: 8, Shape.MARK: 4}  # the most labels on stems


@dataclass
class _Family:
    """The items of a lane whose labels read the same."""

    look: Look
    lane: int
    words: Description
    items: np.ndarray


class Labeller:
    def __init__(self, sheet: Sheet, layout: Layout) -> None:
        self.sheet, self.layout = sheet, layout
        self._descriptions = np.array(layout.panel.items.description, int)
        self._limit = len(sheet.labels) + MAX_LABELS
        self._named: set[tuple[int, str]] = set()  # lanes and texts
        self._written_on: list[Box] = []

    def name_captions(self, captions: list[Caption]) -> None:
        for caption in captions:
            box = self.layout.span(caption.lane, caption.start, caption.end)
            is_cut = box.left < LEFT - 0.5 or box.right > RIGHT + 3
            # A total is true only of a stretch that is wholly in the picture.
            if (
                not self.layout.shows(caption.start, caption.end)
                or (is_cut and caption.is_total)
                or self._is_full
            ):
                continue
            box = in_view(box)
            if any(
                (caption.is_solid and self._inside(caption.look, box, text))
                or self._on_stem(caption.look, [box], text)
                for text in caption.texts
            ):
                self._named.update((caption.lane, text) for text in caption.texts)

    def name_items(self, bars: list[Bar]) -> None:
        families = self._families()
        sizes = {(family.lane, _text(family.look, family.words)): len(family.items) for family in families}
        roomy = (bar for bar in bars if bar.is_solid and bar.box.width >= 9)  # enough for a symbol
        solid = sorted(roomy, key=lambda bar: -bar.box.width)
        rest = [bar for bar in solid if not self._name_bar(bar, sizes, brief=False)]
        is_few = sum(len(family.items) for family in families if family.look.form is Shape.BAR) <= _FEW
        on_stems: Counter[int] = Counter()
        for family in families[: 3 * MAX_LABELS]:
            one, lanes = _text(family.look, family.words), self.layout.panel.lanes
            alike = [at for at, lane in enumerate(lanes) if lane.role == lanes[family.lane].role == "stream"]
            is_named = any((lane, one) in self._named for lane in (family.lane, *(() if is_few else alike)))
            if is_named or self._is_full or on_stems[family.lane] >= _IN_A_LANE.get(family.look.form, 0):
                continue
            boxes = [
                in_view(self.layout.box(item)) for item in family.items[:: len(family.items) // _TRIES + 1]
            ]
            if self._on_stem(family.look, boxes, _text(family.look, family.words, len(family.items))):
                self._named.add((family.lane, one))
                on_stems[family.lane] += 1
        for bar in rest:
            middle = Box(bar.box.x, bar.box.y, bar.box.x, bar.box.y).grown(4, 4)
            if self._name_bar(bar, sizes, brief=True) or bar.look.form is not Shape.BAR:
                continue
            if self._is_blank(bar.box) and self.sheet.reserved.is_free(middle):
                stamps.symbol(self.sheet, bar.look, middle.x, middle.y)

    @property
    def _is_full(self) -> bool:
        return len(self.sheet.labels) >= self._limit

    def _families(self) -> list[_Family]:
        """The most telling first."""
        found: dict[tuple[int, str], _Family] = {}
        for series in (series for series in self.layout.panel.series if series.look.one):
            items = np.array(series.items)[self.layout.visible(series)]
            by_words = items[np.argsort(self._descriptions[items], kind="stable")]
            for alike in (
                np.split(by_words, np.flatnonzero(np.diff(self._descriptions[by_words])) + 1)
                if len(items)
                else ()
            ):
                words = self.layout.panel.descriptions[self._descriptions[alike[0]]]
                family = _Family(series.look, series.lane, words, alike[:0])
                family = found.setdefault((series.lane, _text(series.look, words)), family)
                family.items = np.sort(np.r_[family.items, alike])

        def weight(family: _Family) -> tuple[bool, float]:
            is_notable = family.look == looks.WAIT or family.look.hatched or family.look.form is Shape.MARK
            return is_notable, float(
                (self.layout.ends[family.items] - self.layout.starts[family.items]).sum()
            )

        return sorted(found.values(), key=weight, reverse=True)

    def _name_bar(self, bar: Bar, sizes: dict[tuple[int, str], int], brief: bool) -> bool:
        if not bar.look.one or bar.box.width < 24 or self._is_full or not self._is_blank(bar.box):
            return False
        words, *others = (
            self.layout.panel.descriptions[at] for at in np.unique(self._descriptions[bar.items])
        )
        one = _text(bar.look, words)
        if any(_text(bar.look, other) != one for other in others):
            return False
        # A count stands only where it is that of all alike, and so agrees with the report.
        number = len(bar.items) if len(bar.items) == sizes[bar.lane, one] else 1
        if not self._inside(
            bar.look, bar.box, _text(bar.look, Description(words.what) if brief else words, number)
        ):
            return False
        self._named.add((bar.lane, one))
        return True

    def _is_blank(self, box: Box) -> bool:
        return not any(
            box.left < one.x < box.right and box.top < one.y < box.bottom for one in self._written_on
        )

    def _inside(self, look: Look, box: Box, text: str) -> bool:
        label = Label(font.fit(text, _LONGEST, _SIZE), 0, box.y, _SIZE, look.ink, bold=look == looks.WAIT)
        for symbol, share in product((_SYMBOL, 0) if look.symbol else (0,), (0.5, 0.1, 0.9)):
            spare = box.width - 2 * _PAD - symbol - label.box.width
            label = label._replace(left=box.left + _PAD + share * spare + symbol)
            whole = label.box._replace(left=label.left - symbol)
            is_clear = self.sheet.has_room if look.form is Shape.BAND else self.sheet.reserved.is_free
            if spare >= 0 and box.height >= _SIZE and is_clear(whole):
                self.sheet.write(label)
                self.sheet.box(
                    Pen(Layer.BACKING, look.fill), whole.grown(2, min(1.5, (box.height - _SIZE) / 2))
                )
                self._written_on.append(whole)
                self.sheet.reserved.take(whole)
                if symbol:
                    stamps.symbol(self.sheet, look, whole.left + 4, box.y)
                return True
        return False

    def _on_stem(self, look: Look, boxes: list[Box], text: str) -> bool:
        """Above one of the boxes, or else beside or below it. A lone sliver is best named from beside."""
        sheet = self.sheet
        label = Label(font.fit(text, _LONGEST, _SIZE), 0, 0, _SIZE, looks.INK, bold=look == looks.WAIT)
        is_sliver = look.form is Shape.BAR and len(boxes) == 1 and boxes[0].width < _SLIVER
        lifts = (
            (-9, -13)
            if look.form is Shape.LEVEL
            else (0, -9, -13, 11, 15)
            if is_sliver
            else (-9, -13, 0, 11, 15)
        )
        for lift, box, share in product(lifts, boxes, (0, 1)):
            inset, sign = min(box.width / 2, 12), 1 - 2 * share
            stem = box.right - inset if share else box.left + inset
            y = (box.top if lift < 0 else box.bottom) + lift if lift else box.y
            x = stem + 5 * sign if lift else (box.left if share else box.right) + 9 * sign
            placed, elbow = label._replace(y=y).aligned(x, share), Box(stem - 1, y - 1, stem + 1, y + 1)
            # Beside a box, nothing may lie between the two.
            if not sheet.has_room(placed.box.grown(0 if lift else 7, 0)) or (
                lift and not sheet.reserved.is_free(elbow)
            ):
                continue
            sheet.write(placed, looks.WHITE)
            if lift:
                sheet.inked.take(elbow.grown(1, 0))
                foot = box.top if lift < 0 and look.form is not Shape.LEVEL else box.bottom
                sheet.line(
                    Pen(Layer.RACE, edge=look.edge or look.fill), (stem, foot), (stem, y), ((stem + x) / 2, y)
                )
            return True
        return False


def _text(look: Look, words: Description, count: int = 1) -> str:
    return (look.one if count == 1 else look.many).format(
        what=words.what, where=words.where, count=f"{count:,}"
    )
