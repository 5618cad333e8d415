"""The timeline: laid out as a Scene of shapes and labels, then painted by matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inflight.trace.model import Trace
from inflight.views.timeline import bars, frame, labels, links, marks, paint, races
from inflight.views.timeline.lanes import Layout
from inflight.views.timeline.scene import WIDTH, Scene
from inflight.views.window import Window, checked, whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["WIDTH", "compose", "figure", "picture"]


def compose(trace: Trace, title: str | None = None, window: Window | None = None) -> Scene:
    layout = Layout(trace, whole(trace) if window is None else checked(window, trace))
    scene = Scene(layout.bottom + frame.FOOTER_ROOM)
    # Whatever is drawn first keeps its room, and labels take what is left.
    frame.draw_backdrop(scene, layout, title)
    drawn = bars.draw(scene, layout)
    marks.draw(scene, layout, drawn)
    links.draw(scene, layout, drawn)
    races.draw(scene, layout)
    labels.draw(scene, layout, drawn)
    frame.draw_footer(scene, layout)
    return scene


def figure(trace: Trace, title: str | None = None, window: Window | None = None) -> Figure:
    return paint.figure(compose(trace, title, window))


def picture(trace: Trace, title: str | None = None, window: Window | None = None, kind: str = "png") -> bytes:
    """`kind` is "png", "svg" or "pdf"."""
    return paint.render(compose(trace, title, window), kind)
