"""The host's lanes: its own work, its waits, its calls, and the time that tracing added."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from inflight.trace.model import WORK, Kind, Op
from inflight.views import looks, stages
from inflight.views.looks import Look
from inflight.views.summary import wait_reason
from inflight.views.timeline.builder import Builder
from inflight.views.timeline.scene import Description
from inflight.views.timeline.work import draw_bars
from inflight.views.words import duration

_CALLS = WORK | {Kind.RECORD, Kind.WAIT, Kind.QUERY, Kind.ALLOC, Kind.FREE, Kind.REPLAY, Kind.ADVISE}
_NOTABLE_OVERHEAD = 0.05
_MARKED = (Kind.HOST_ACCESS, Kind.TIMER, Kind.ADVISE)


def add(builder: Builder, has_stages: bool) -> None:
    draw_bars(builder, _own_work(builder, has_stages))
    waiting = _add_waits(builder)
    calls = [op.id for op in builder.calls if op.kind in _CALLS and not op.implicit and op.replay is None]
    builder.draw(looks.IN_CALL, (op for op in calls if op not in waiting), 0.75)
    builder.draw(looks.CALL, calls, 1, shift=-1)
    _add_overhead(builder)
    marks: dict[tuple[Look, float], list[int]] = defaultdict(list)
    for op in builder.calls:
        if op.kind in _MARKED:
            touch = looks.READ if op.only_reads else looks.WRITE, 0.5
            marks[{Kind.TIMER: (looks.TIMER, 0), Kind.ADVISE: (looks.ADVICE, 0)}.get(op.kind, touch)].append(
                op.id
            )
    for (look, top), items in marks.items():
        builder.draw(look, items, top)


def _own_work(builder: Builder, has_stages: bool) -> Iterator[tuple[Look, Op, int]]:
    """A compilation is drawn without the stages in it, which the start-up lane shows."""
    parts: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for start, end, owner in stages.own_time(builder.trace) if has_stages else ():
        if isinstance(owner, Op):
            found = parts[owner.id]
            if found and builder.pixels(start - found[-1][1]) < 1:
                start = found.pop()[0]
            found.append((start, end))
    for op in builder.calls:
        if op.kind in (Kind.CPU, Kind.COMPILE):
            spans = [span for span in parts.get(op.id, ()) if builder.pixels(span[1] - span[0]) >= 1]
            lane, description = builder.items.lane[op.id], builder.items.description[op.id]
            for item in [builder.add_item(lane, *span, description) for span in spans] or [op.id]:
                builder.items.op[item] = op.id
                yield looks.look_of(op), op, item


def _add_waits(builder: Builder) -> set[int]:
    """Returns the calls that waited. Their descriptions now say what for."""
    found = builder.index.waits
    known: dict[object, int] = {}
    for op, reason in found:
        key = builder.items.description[op.id], reason, op.stream, op.event is None, op.gpu
        if key not in known:
            fact = "the host waits " + wait_reason(builder.trace, op, reason).replace("`", "")
            known[key] = builder.describer.number(builder.describer.describe(op.name, op.source, fact))
        builder.items.description[op.id] = known[key]
    builder.draw(looks.WAIT, (wait.op.id for wait in found))
    return {wait.op.id for wait in found}


def _add_overhead(builder: Builder) -> None:
    start, end = builder.window
    spans = [(op, op.host_start - op.overhead, op.host_start) for op in builder.calls if op.overhead > 0]
    notable = [span for span in spans if builder.pixels(span[0].overhead) >= 3]
    added = sum(max(0, min(last, end) - max(first, start)) for _, first, last in spans)
    if (share := added / (end - start)) > _NOTABLE_OVERHEAD:
        notable = spans
        builder.notes.append(
            f"Tracing added {duration(added)} on the host ({share:.0%} of the axis). "
            "That time is not your code's."
        )
    words = builder.describer.number(Description("added by tracing", facts=("this time is not your code's",)))
    items = [builder.add_item(builder.items.lane[op.id], first, last, words) for op, first, last in notable]
    builder.draw(looks.OVERHEAD, items, 0.1, 0.45)
