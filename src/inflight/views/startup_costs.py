"""What start-up cost, in a line or two. Time within a nested stage is counted once, for that stage."""

from __future__ import annotations

from collections import defaultdict

from inflight.analysis.overlap import covered
from inflight.trace.model import Kind, StageKind, Trace
from inflight.views import stages
from inflight.views.words import count, duration, lines_of, short, size

_MAX_STALLS = 3
_COSTS: dict[StageKind | Kind, str] = {
    StageKind.IMPORT: "imports",
    StageKind.DRIVER: "driver",
    StageKind.CONTEXT: "context",
    Kind.COMPILE: "compiling",
    StageKind.MODULE: "loading",
    StageKind.FUNCTION: "loading",
    StageKind.RESET: "reset",
}


def heading(trace: Trace) -> str:
    return "Loading" if stages.only_loads(trace) else "Start-up"


def rows(trace: Trace) -> list[str]:
    """The lines of the start-up summary. Empty unless the picture has a lane for the stages."""
    if not stages.worth_showing(trace, trace.duration):
        return []
    return [row for row in (" · ".join([*_costs(trace), *_memory(trace)]), *_stalls(trace)) if row]


def _costs(trace: Trace) -> list[str]:
    spans: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for start, end, owner in stages.own_time(trace):
        spans[_COSTS[owner.kind]].append((start, end))
    names = {"loading": f"loading {stages.count_loads(trace.stages)}"}
    return [
        f"{names.get(cost, cost)} {duration(covered(spans[cost]))}"
        for cost in dict.fromkeys(_COSTS.values())
        if cost in spans
    ]


def _memory(trace: Trace) -> list[str]:
    if not any(use.nbytes for use in trace.memory):
        return []
    peak = size(max(use.nbytes for use in trace.memory))
    last = size(max(reversed(trace.memory), key=lambda use: use.time).nbytes)
    return [f"GPU memory {last}" if last == peak else f"GPU memory {peak} at most, {last} at the end"]


def _stalls(trace: Trace) -> list[str]:
    found = stages.stalls(trace)
    told = [
        f"`{short(load.name)}`{_in_brackets(lines_of([load]))} took {duration(load.end - load.start)}: "
        f"it was stuck until `{short(behind.name)}`{_in_brackets(lines_of([behind]))} ended"
        for load, behind in found[:_MAX_STALLS]
    ]
    rest = len(found) - len(told)
    return [*told, f"and {count(rest, 'more load')} like that"] if rest else told


def _in_brackets(text: str) -> str:
    return text and f" ({text})"
