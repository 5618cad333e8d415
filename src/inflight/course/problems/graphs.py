"""Drawing a task graph, and the program that runs it with exactly the waits that it needs."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random
from typing import NamedTuple, TypeVar

from inflight.course.exercises.task_graphs import Needs

# Every graph has these, so every right answer takes the same number of waits.
STEPS, EDGES, STREAMS = 10, 13, 3
CALLERS_STREAM = "stream"
_STEP_NAMES = (
    "align blend blur clamp count crop decode denoise dither encode erode filter fit fold gather label mask "
    "merge mix pack pad rank reduce resize rotate sample scale scan score sharpen smooth sort tint warp"
)
_STREAM_NAMES = ("east", "west", "north", "south", "upper", "lower", "near", "far", "inner", "outer")


class StepGraph(NamedTuple):
    needs: Needs  # in an order in which the steps can run
    stream_of: dict[str, str]


@dataclass(frozen=True)
class Run:
    stream: str
    step: str


@dataclass(frozen=True)
class RecordEvent:
    stream: str
    step: str  # after which the event is named


@dataclass(frozen=True)
class WaitEvent:
    stream: str
    step: str


Plan = list[Run | RecordEvent | WaitEvent]
T = TypeVar("T")


def draw_graph(random: Random) -> StepGraph:
    """It has one first step and one last, and no edge that follows from the others."""
    while True:
        names = _pick(random, _STEP_NAMES.split(), STEPS)
        streams = [CALLERS_STREAM, *_pick(random, list(_STREAM_NAMES), STREAMS - 1)]
        places = [CALLERS_STREAM, *(one_of(random, streams) for _ in names[2:]), CALLERS_STREAM]
        needs: Needs = {}
        ancestors: dict[str, set[str]] = {}
        last: dict[str, str] = {}
        for name, stream in zip(names, places, strict=True):
            wanted = {last[stream]} if stream in last else set()
            if name == names[-1]:
                wanted |= set(last.values())
            elif needs and (not wanted or random.random() < 0.5):
                wanted.add(one_of(random, list(needs)))
            implied = set().union(*(ancestors[other] for other in wanted))
            needs[name] = [other for other in names if other in wanted - implied]
            ancestors[name], last[stream] = wanted | implied, name
        graph = StepGraph(needs, dict(zip(names, places, strict=True)))
        waits = sum(isinstance(line, WaitEvent) for line in plan_of(graph))
        is_alike = sum(map(len, needs.values())) == EDGES and waits == EDGES - STEPS + STREAMS
        if is_alike and all(places.count(stream) > 1 for stream in streams):
            return graph


def plan_of(graph: StepGraph) -> Plan:
    needs, stream_of = graph
    plan: Plan = []
    for step, stream in stream_of.items():
        plan += [WaitEvent(stream, other) for other in needs[step] if stream_of[other] != stream]
        plan.append(Run(stream, step))
        if any(step in needs[other] and stream_of[other] != stream for other in needs):
            plan.append(RecordEvent(stream, step))
    return plan


def with_a_race(graph: StepGraph, random: Random) -> Plan:
    """One wait no longer orders its two steps. Nothing else can, as no edge follows from the others."""
    plan = plan_of(graph)
    at = one_of(random, [at for at, line in enumerate(plan) if isinstance(line, WaitEvent)])
    wait = plan[at]
    record = plan.index(RecordEvent(graph.stream_of[wait.step], wait.step))
    run = next(later for later in range(at, len(plan)) if isinstance(plan[later], Run))
    match one_of(random, ["no wait", "early record", "late wait", "wrong stream"]):
        case "no wait":
            del plan[at]
        case "early record":
            plan.insert(record - 1, plan.pop(record))
        case "late wait":
            plan.insert(run, plan.pop(at))
        case "wrong stream":
            plan[at] = WaitEvent(graph.stream_of[wait.step], wait.step)
    return plan


def in_one_stream(graph: StepGraph) -> Plan:
    return [Run(CALLERS_STREAM, step) for step in graph.needs]


def as_code(function: str, plan: Plan) -> str:
    made = dict.fromkeys(line.stream for line in plan if line.stream != CALLERS_STREAM)
    lines = [f"{stream} = cp.cuda.Stream(non_blocking=True)" for stream in made]
    for before, line in zip([None, *plan], plan, strict=False):
        match line:
            case Run(stream, step):
                is_open = isinstance(before, Run) and before.stream == stream
                lines += [f"with {stream}:"] * (not is_open) + [f'    steps["{step}"]()']
            case RecordEvent(stream, step):
                lines.append(f"{step}_done = {stream}.record()")
            case WaitEvent(stream, step):
                lines.append(f"{stream}.wait_event({step}_done)")
    return "\n    ".join([f"def {function}(steps, {CALLERS_STREAM}):", *lines])


def one_of(random: Random, items: list[T]) -> T:
    """Python promises the same sequence in later versions only for `random()` itself."""
    return items[int(random.random() * len(items))]


def _pick(random: Random, items: list[str], count: int) -> list[str]:
    return sorted(items, key=lambda _: random.random())[:count]
