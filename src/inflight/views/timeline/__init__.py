"""The timeline picture."""

from __future__ import annotations

from io import BytesIO
from typing import TYPE_CHECKING

from inflight.trace.model import Trace
from inflight.views.window import Window, checked, whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH = 900


def figure(trace: Trace, title: str | None = None, window: Window | None = None) -> Figure:
    from matplotlib.figure import Figure

    drawn = Figure(figsize=(9, 2.5))
    axes = drawn.add_subplot(xlim=whole(trace) if window is None else checked(window, trace))
    axes.set_title(f"{title or ''} {trace.device.label}", parse_math=False)
    for op in trace.ops[:500]:
        axes.broken_barh([(op.host_start, op.host_end - op.host_start)], (1, 0.8), color="grey")
        if op.stream is not None and op.start is not None and op.end is not None:
            axes.broken_barh([(op.start, op.end - op.start)], (-op.stream, 0.8))
    return drawn


def picture(trace: Trace, title: str | None = None, window: Window | None = None, kind: str = "png") -> bytes:
    buffer = BytesIO()
    figure(trace, title, window).savefig(buffer, format=kind)
    return buffer.getvalue()
