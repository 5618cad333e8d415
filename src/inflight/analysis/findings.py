"""What is wrong with a trace: the lines, the cause and the smallest fix."""

from __future__ import annotations

from dataclasses import replace

from inflight.analysis.races import Race, find_races
from inflight.analysis.wording import actor, opening, place, quote, stream_name
from inflight.trace.model import Access, Finding, Mode, Op, Trace

RACE = "race"
POSSIBLE_RACE = "possible-race"

_VERBS = {Mode.READ: "reads", Mode.WRITE: "writes", Mode.UPDATE: "changes", Mode.ATOMIC: "atomically changes"}


def analyse(trace: Trace) -> Trace:
    """The trace with its findings filled in."""
    return replace(trace, findings=_race_findings(trace) if trace.races_checked else ())


def _race_findings(trace: Trace) -> tuple[Finding, ...]:
    """One finding for each pair of lines, however often a loop repeats it."""
    examples: dict[frozenset[object], Race] = {}
    repeats: dict[frozenset[object], set[int]] = {}
    for race in find_races(trace):
        lines: frozenset[object] = frozenset(op.source or op.name for op in (race.first, race.second))
        if lines not in examples or _rank(race) < _rank(examples[lines]):
            examples[lines] = race
        repeats.setdefault(lines, set()).add(race.second.id)
    return tuple(
        Finding(
            kind=RACE if race.certain else POSSIBLE_RACE,
            message=_explain(trace, race),
            lines=tuple(dict.fromkeys(op.source.line for op in (race.first, race.second) if op.source)),
            ops=(race.first.id, race.second.id),
            occurrences=len(repeats[lines]),
        )
        for lines, race in sorted(examples.items(), key=lambda item: _rank(item[1]))
    )


def _rank(race: Race) -> tuple[bool, int, int, int]:
    """Certain before possible, early before late, and `x += 1` as a write rather than a read."""
    reads = sum(access.mode is Mode.READ for access in (race.first_access, race.second_access))
    return not race.certain, race.second.id, race.first.id, reads


def _explain(trace: Trace, race: Race) -> str:
    first, second = race.first, race.second
    story = (
        f"{opening(first, second)}, {actor(trace, first)} {_does(race.first_access, 'an array')}. "
        f"{opening(second, first)}, {actor(trace, second)} {_VERBS[race.second_access.mode]} "
        f"the same {'memory' if race.certain else 'array'}. "
    )
    fix = _fix(trace, first, second)
    if race.certain:
        story += "Nothing orders the two, so the result depends on timing, even if it was right this time."
    else:
        story += "Nothing orders the two, and the trace cannot tell whether they touch the same elements."
        fix = f"if they work on different parts, pass each its own slice. Otherwise, {fix}"
    quotes = dict.fromkeys(quote(op, first, second) for op in (first, second) if op.source)
    return "\n".join([story, *(f"    {line}" for line in quotes), f"Fix: {fix}"])


def _does(access: Access, fallback: str) -> str:
    return f"{_VERBS[access.mode]} {f'its argument `{access.name}`' if access.name else fallback}"


def _fix(trace: Trace, first: Op, second: Op) -> str:
    earlier, later = (
        op.stream if op.parent is None else trace.ops[op.parent].stream for op in (first, second)
    )
    if earlier is None:
        return "make the second thread wait for the first, for instance with `join()`."
    if later is None:
        return f"call `synchronize()` on {stream_name(trace, earlier)} before {place(second, first)}."
    return (
        f"put both in one stream, or record an event in {stream_name(trace, earlier)} after "
        f"{place(first, second)} and make {stream_name(trace, later)} wait for it."
    )
