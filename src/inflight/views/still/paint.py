"""A Sheet in matplotlib. The user's style and settings are neither used nor changed."""

from __future__ import annotations

from collections.abc import Sequence
from io import BytesIO
from itertools import chain
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from inflight.views import looks
from inflight.views.looks import Point
from inflight.views.still import font
from inflight.views.still.sheet import SHARPNESS, Box, Label, Layer, Pen, Sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CREATOR = "In Flight"
_PIXELS_PER_INCH = 96
_POINTS = 72 / _PIXELS_PER_INCH  # in a pixel
_BASELINE = 0.35  # below the middle of a line of text, as a share of its size
_TEXT_LAYER = max(Layer) + 1
_PLAIN: dict[str, Any] = {"clip_on": False, "path_effects": [], "sketch_params": None, "antialiased": True}


def figure(sheet: Sheet) -> Figure:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.transforms import Affine2D

    drawn = Figure(
        figsize=(sheet.width / _PIXELS_PER_INCH, sheet.height / _PIXELS_PER_INCH),
        dpi=_PIXELS_PER_INCH * SHARPNESS,
        facecolor=looks.WHITE,
        frameon=True,
        linewidth=0,
        layout=cast(Any, "none"),
    )
    FigureCanvasAgg(drawn)
    # No Axes: making one, with its ticks, would take a third of the time.
    pixels = Affine2D().scale(1 / sheet.width, -1 / sheet.height).translate(0, 1) + drawn.transFigure
    artists = [_patch(pen, shapes) for pen, shapes in sheet.shapes.items() if shapes]
    artists += map(_text, sheet.labels)
    for artist in artists:
        artist.set_transform(pixels)
        drawn.add_artist(artist)
    for box, colours in sheet.images:
        drawn.add_artist(_image(box, colours, pixels))
    return drawn


def render(sheet: Sheet, kind: str) -> bytes:
    drawn = figure(sheet)
    buffer = BytesIO()
    options: dict[str, Any] = {"metadata": {"Creator": _CREATOR}}
    if kind == "png":
        options = {"metadata": {"Software": _CREATOR}, "pil_kwargs": {"compress_level": 3}}
    drawn.savefig(
        buffer,
        format=kind,
        dpi=drawn.dpi,
        facecolor=looks.WHITE,
        transparent=False,
        bbox_inches=drawn.bbox_inches,
        **options,
    )
    vars(drawn.canvas).pop("renderer", None)  # or its pixels would wait in reference cycles for a collection
    return buffer.getvalue()


def is_rendered(content: bytes) -> bool:
    """Whether `render` made this file."""
    marks = f"tEXtSoftware\0{_CREATOR}", f"<dc:title>{_CREATOR}</dc:title>", f"/Creator ({_CREATOR})"
    return any(mark.encode() in content for mark in marks)


def _patch(pen: Pen, shapes: list[Sequence[Point]]) -> Any:
    """All the shapes of one pen as a single path."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    codes = []
    for shape in shapes:
        closed = len(shape) > 2 and shape[0] == shape[-1]
        codes += [Path.MOVETO, *[Path.LINETO] * (len(shape) - 2), Path.CLOSEPOLY if closed else Path.LINETO]
    return PathPatch(
        Path(np.fromiter(chain.from_iterable(chain(*shapes)), float).reshape(-1, 2), np.array(codes)),
        facecolor=pen.fill or "none",
        edgecolor=pen.edge or "none",
        linewidth=pen.width * _POINTS if pen.edge else 0,
        linestyle=(0, tuple(dash / pen.width for dash in pen.dashes)) if pen.dashes else "solid",
        zorder=pen.layer,
        snap=False,
        **_PLAIN,
    )


def _image(box: Box, colours: np.ndarray, pixels: Any) -> Any:
    from matplotlib.image import BboxImage
    from matplotlib.transforms import Bbox, TransformedBbox

    place = TransformedBbox(Bbox.from_extents(*box), pixels)
    image = BboxImage(place, interpolation="nearest", origin="upper", zorder=Layer.BAR, clip_on=False)
    image.set_data(colours)
    return image


def _text(label: Label) -> Any:
    from matplotlib.text import Text

    return Text(
        label.left + label.anchor * label.box.width,
        label.y + _BASELINE * label.size,
        label.text,
        color=label.colour,
        horizontalalignment=("left", "center", "right")[round(2 * label.anchor)],
        fontproperties=font.properties(label.text, label.bold, label.size * _POINTS),
        parse_math=False,
        usetex=False,
        zorder=_TEXT_LAYER,
        **_PLAIN,
    )
