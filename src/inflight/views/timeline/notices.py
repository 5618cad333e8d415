"""The findings' operations, and the badges and labels of races."""

from __future__ import annotations

from inflight.trace.model import RACES, Finding, FindingKind, Kind, Op, Source
from inflight.views import looks
from inflight.views.timeline.builder import Builder
from inflight.views.timeline.descriptions import as_call
from inflight.views.timeline.scene import Caption, FindingMarker
from inflight.views.wording import parting_call

_VERBS = {Kind.ALLOC: "allocates", Kind.FREE: "frees"}
_MOST_CAPTIONS = 6  # races whose ends are labelled before anything else


def add(builder: Builder) -> None:
    captions: list[Caption] = []
    for finding in builder.trace.findings:
        ops = [builder.trace.ops[op] for op in finding.ops]
        sources = [op.source for op in ops if op.source]
        calls = [op.source and parting_call(op.source, sources) for op in ops]
        items = [builder.item_of[builder.trace.owner(op).id] for op in ops]
        notice = FindingMarker(items, [as_call(call) if call else None for call in calls])
        if finding.kind in RACES:
            notice.look = looks.RACE if finding.kind == FindingKind.RACE else looks.POSSIBLE_RACE
            notice.badges = _badges(builder, finding, list(filter(None, calls[:2])))
            if len(captions) < 2 * _MOST_CAPTIONS:
                captions += (
                    _caption(builder, *end) for end in zip(ops[:2], notice.items, calls, strict=False)
                )
        builder.panel.notices.append(notice)
    builder.panel.captions[:0] = captions


def _badges(builder: Builder, race: Finding, calls: list[Source]) -> list[str]:
    word = "RACE" if race.kind == FindingKind.RACE else "possible race"
    lines = list(dict.fromkeys(builder.describer.line(call) for call in calls))
    if len(lines) == 2 and calls[0].file == calls[1].file:
        lines = [f"lines {calls[0].line}", lines[1].removeprefix("line ")]
    return [f"{word}: {' and '.join(lines)}", word] if lines else [word]


def _caption(builder: Builder, op: Op, item: int, call: Source | None) -> Caption:
    items = builder.items
    words = builder.describer.descriptions[items.description[item]]
    what = _VERBS.get(op.kind, words.what)
    texts = [what + words.where]
    if call and (call.file, call.line) != op.location:
        texts.insert(0, f"{what}, called from {builder.describer.line(call)}")
    is_bar = items.end[item] > items.start[item]
    look = looks.look_of(builder.trace.owner(op)) if is_bar else looks.RACE
    return Caption(
        items.lane[item], items.start[item], items.end[item], look, texts, is_bar and not builder.chain
    )
