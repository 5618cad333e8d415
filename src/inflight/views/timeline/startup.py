"""Start-up and loading, the forks and variables that must come before them, and the memory in use."""

from __future__ import annotations

from collections import defaultdict
from itertools import groupby, pairwise

from inflight.analysis.overlap import covered
from inflight.trace.model import Stage, StageKind
from inflight.views import looks, stages
from inflight.views.stages import LOADS, Stretch
from inflight.views.timeline.builder import Builder
from inflight.views.timeline.scene import Arrows, Caption, Description
from inflight.views.timeline.work import has_run
from inflight.views.words import duration, printable, short, size

_GAP = 14  # more headroom, since the host's labels hang into it
_ROOMY = 150  # a load this many pixels wide can carry its own name
_RUN_GAP = 5  # narrower loads this close together share a label
_MEMORY_HEIGHT = 36


def add_stages(builder: Builder) -> dict[Stage, int]:
    """Returns the last item of each stage."""
    trace = builder.trace
    cause = "loading" if stages.only_loads(trace) else "start-up"
    lane = builder.add_lane(cause, "on the host", gap=_GAP)
    stretches = stages.innermost(
        Stretch(stage.start, stage.end, stage) for stage in stages.timed_stages(trace)
    )
    stuck = {load: f": stuck until {short(work.name, 30)} ended" for load, work in stages.stalls(trace)}
    items: dict[Stage, int] = {}
    series: dict[tuple[StageKind, bool], list[int]] = defaultdict(list)
    for group in _grouped(builder, stretches):
        members = list(dict.fromkeys(stretch.owner for stretch in group))
        has_caption = len(members) > 1 or members[0] in stuck
        for start, end, stage in group:
            what = f"{short(stage.name, 45)}, {duration(stage.end - stage.start)}"
            items[stage] = builder.add_item(lane, start, end, builder.describer.describe(what, stage.source))
            series[stage.kind, has_caption].append(items[stage])
        if has_caption:
            longest = max(members, key=lambda stage: stage.end - stage.start)
            texts = _texts(members, stuck.get(longest, ""))
            is_solid = len({stage.kind for stage in members}) == 1
            look = looks.STAGES[longest.kind]
            builder.panel.captions.append(
                Caption(lane, group[0].start, group[-1].end, look, texts, is_solid, is_total=len(members) > 1)
            )
    for (kind, has_caption), found in series.items():
        builder.draw(looks.STAGES[kind].but(one="" if has_caption else "{what}", many="{what}"), found)
    held = Description(f"held up by {cause}")
    own = (stretch for stretch in stages.own_time(trace) if isinstance(stretch.owner, Stage))
    spans = [builder.add_item(builder.threads[owner.thread], start, end, held) for start, end, owner in own]
    builder.draw(looks.HELD_UP.but(name=f"host {held.what}"), spans)
    _add_instants(builder)
    return items


def add_stalls(builder: Builder, items: dict[Stage, int]) -> None:
    """An arrow from the work that a load waited for to the end of that load."""
    arrows = Arrows(looks.STUCK, [], [])
    for load, work in stages.stalls(builder.trace):
        if has_run(work) and work.parent is None and load in items:
            lane, description = builder.items.lane[items[load]], builder.items.description[items[load]]
            arrows.sources.append(builder.item_of[work.id])
            arrows.targets.append(builder.add_item(lane, load.end, load.end, description))
    builder.panel.arrows.append(arrows)


def _grouped(builder: Builder, stretches: list[Stretch[Stage]]) -> list[list[Stretch[Stage]]]:
    """Loads that are too close to name apart come together."""
    groups: list[list[Stretch[Stage]]] = []
    is_open = False
    for stretch in stretches:
        is_small = stretch.owner.kind in LOADS and builder.pixels(stretch.end - stretch.start) < _ROOMY
        if is_small and is_open and builder.pixels(stretch.start - groups[-1][-1].end) < _RUN_GAP:
            groups[-1].append(stretch)
        else:
            groups.append([stretch])
        is_open = is_small
    return groups


def _texts(members: list[Stage], stuck: str) -> list[str]:
    total = duration(covered((stage.start, stage.end) for stage in members))
    is_one = len({stage.name for stage in members}) == 1 and len(members) <= len(LOADS)
    what = short(members[0].name, 30) if is_one else f"load {stages.count_loads(members)}"
    return [printable(text) for text in dict.fromkeys([f"{what}, {total}{stuck}", f"{what}, {total}", what])]


def _add_instants(builder: Builder) -> None:
    instants = sorted(
        (one for one in builder.trace.stages if one.kind in stages.INSTANTS), key=lambda one: one.kind
    )
    for kind, group in groupby(instants, key=lambda stage: stage.kind):
        lane = builder.add_lane(f"{kind}s", "", height=14)
        marks = defaultdict(list)
        for stage in group:
            words = builder.describer.describe(stage.name, stage.source)
            marks[looks.INSTANTS[kind, stage.late]].append(
                builder.add_item(lane, stage.start, stage.start, words)
            )
        for look, items in marks.items():
            builder.draw(look, items, 0.5)


def add_memory(builder: Builder, peak: int) -> None:
    """`peak` bytes fill the lane's height."""
    uses = sorted(builder.trace.memory, key=lambda use: use.time)
    if not any(use.nbytes for use in uses):
        return
    lane = builder.add_lane("GPU memory", "in use", height=_MEMORY_HEIGHT, gap=_GAP)
    ends = [*(use.time for use in uses[1:]), max(builder.trace.duration, uses[-1].time)]
    steps = list(zip(uses, ends, strict=True))
    items = [builder.add_item(lane, use.time, end, Description(size(use.nbytes))) for use, end in steps]
    (curve,) = builder.draw(looks.MEMORY, items)
    curve.levels, curve.legend = [use.nbytes / peak for use in uses], []
    _, leap = max(pairwise([uses[0], *uses]), key=lambda pair: pair[1].nbytes - pair[0].nbytes)
    named: dict[str, float] = {}  # the time of each text
    for use in (max(uses, key=lambda use: use.nbytes), uses[-1], leap):
        text = size(use.nbytes)
        if text not in named or builder.pixels(abs(use.time - named[text])) > _ROOMY:
            named[text] = use.time
            builder.panel.captions.append(Caption(lane, use.time, use.time, looks.MEMORY, [text]))
