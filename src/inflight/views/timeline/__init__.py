"""From a trace to the Scene of its timeline."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from inflight.analysis.edges import Edge
from inflight.analysis.index import TraceIndex
from inflight.interpreter.collector import collector_paused
from inflight.trace.model import Trace
from inflight.views import stages
from inflight.views.allocations import ManagedArray
from inflight.views.timeline import host, lanes, notices, pages, reasons, startup, work
from inflight.views.timeline.builder import Builder
from inflight.views.timeline.scene import Scene
from inflight.views.window import Window

_MAP_HEIGHTS = (200, 120, 90, 64)  # by how many there are


class Shown(NamedTuple):
    source: TraceIndex
    title: str | None = None
    chain: Collection[int] = ()  # the operations to emphasise


@collector_paused()
def compose(shown: Sequence[Shown], window: Window, *, explained: bool = False) -> Scene:
    """Timelines from the top down, on one axis. `explained` adds what a reader can ask of an operation."""
    built, peak = [], _peak(one.source.trace for one in shown)
    for one in shown:
        links = work.links(one.source.trace)
        built.append(_build(Builder(one.source, one.title, window, one.chain), links, peak))
        if explained:
            built[-1].panel.reasons = reasons.of(one.source, links)
    notes = [pages.HOW_TO_READ] if any(builder.panel.maps for builder in built) else []
    for builder in built:
        whose = "" if len(built) == 1 else "Lower timeline: " if builder is built[-1] else "Upper timeline: "
        notes += (whose + note for note in builder.notes)
    return Scene([builder.panel for builder in built], window, notes)


@collector_paused()
def sketch(trace: Trace, title: str | None, window: Window) -> Scene:
    """Without its arrows, which take long to find in a large trace."""
    return Scene([_build(Builder(TraceIndex(trace), title, window), [], _peak([trace])).panel], window, [])


def compose_map(trace: Trace, title: str, window: Window, arrays: list[ManagedArray], cursor: float) -> Scene:
    """The GPU's work, and under it a tall lane for each of the managed arrays."""
    builder = Builder(TraceIndex(trace), title, window)
    streams = lanes.choose_streams(builder, ())
    lanes.add_threads(builder, len(streams))
    lanes.add_streams(builder, streams)
    work.add_bars(builder)
    host.add(builder, has_stages=False)
    pages.add_host_faults(builder)
    for array in arrays:
        pages.add_map(builder, array, _MAP_HEIGHTS[min(len(arrays), len(_MAP_HEIGHTS)) - 1], gap=0)
    return Scene([builder.panel], window, [pages.HOW_TO_READ], cursor)


def _peak(traces: Iterable[Trace]) -> int:
    return max((use.nbytes for trace in traces for use in trace.memory), default=0)


def _build(builder: Builder, links: list[Edge], peak: int) -> Builder:
    trace, (start, end) = builder.trace, builder.window
    has_stages = stages.worth_showing(trace, min(trace.duration, end - start))
    streams = lanes.choose_streams(builder, [op for link in links for op in link[:2]])
    lanes.add_threads(builder, len(streams))
    stage_items = startup.add_stages(builder) if has_stages else {}
    lanes.add_streams(builder, streams)
    work.add_bars(builder)
    work.add_moments(builder)
    work.add_fault(builder)
    work.add_arrows(builder, links)
    host.add(builder, has_stages)
    startup.add_stalls(builder, stage_items)
    startup.add_memory(builder, peak)
    pages.add(builder)
    notices.add(builder)
    return builder
