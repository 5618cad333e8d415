"""Why this answer has a race or lacks an overlap, and what to change in it."""

from __future__ import annotations

from inflight.analysis.findings.base import Cause, Fix
from inflight.analysis.findings.race import Race, diagnose_race, rank
from inflight.analysis.races import Conflict
from inflight.checks.exercise import Exercise, Remedy
from inflight.checks.facts import Facts
from inflight.trace.model import WORK, Access, Kind, Mode, Op, StreamKind
from inflight.views.findings import cause_sentence
from inflight.views.wording import place, stream_name


def first_race(facts: Facts) -> Race | None:
    """The one race to report. Races within the answer's own code come first."""

    def order(conflict: Conflict) -> tuple[object, ...]:
        return not (facts.source_of(conflict.first) and facts.source_of(conflict.second)), *rank(conflict)

    conflict = min(facts.index.conflicts, key=order, default=None)
    return None if conflict is None else diagnose_race(facts.trace, conflict)


def race_story(facts: Facts, race: Race) -> str:
    name = facts.array_of(race.first_access) or facts.array_of(race.second_access) or race.first_access.array
    one = _deed(facts, race.first, race.first_access, f"`{name}`" if name else "an array", "before")
    other = _deed(facts, race.second, race.second_access, "the same memory", "after")
    verdict = "There may be a race." if race.cause is Cause.UNKNOWN_ELEMENTS else "There is a race."
    return f"{verdict} {one[0].upper()}{one[1:]}, and {other}. {cause_sentence(facts.trace, race)}"


def race_remedy(facts: Facts, race: Race, exercise: Exercise) -> tuple[Remedy, str]:
    """How to fix the race. Where there are several ways, one that the exercise allows."""
    earlier, later = facts.stream_of(race.first), facts.stream_of(race.second)
    first, second = facts.describe(race.first), facts.describe(race.second)
    if race.ordering is Fix.JOIN_THREAD:
        return Remedy.JOIN_THREAD, f"let {second} wait for the thread of {first}, for instance with `join()`."
    source = stream_name(facts.trace, earlier)
    if race.ordering is Fix.WAIT_IN_CAPTURE:
        return Remedy.STREAM_WAITS, (
            f"in the capture, make the stream of {second} wait for an event that is recorded after {first}."
        )
    if race.fix is Fix.RECORD_STREAM and None not in (earlier, later):
        # A trace does not say in which stream a tensor was made.
        return Remedy.KEEP_ALIVE, (
            f"if the tensor of {first} was made in another stream, tell the allocator that {source} uses it, "
            f"before you drop it. If not, make {stream_name(facts.trace, later)} wait for {source} before "
            f"{second}."
        )
    before = f"before {second}" if facts.source_of(race.second) else "before you return"
    if race.second.kind is Kind.HOST_ACCESS and race.second.source and not facts.call_of(race.second):
        before = f"before {place(race.second)}"
    is_within = facts.source_of(race.first) and facts.source_of(race.second)
    after = f" after {first}" if is_within else " after all its work"
    remedy = next((one for one in exercise.remedies if _applies(one, facts, race)), Remedy.HOST_WAITS)

    if remedy is Remedy.ONE_STREAM and race.fix is not Fix.KEEP_ALIVE:
        return remedy, _one_stream(facts, race, exercise)
    if remedy is Remedy.CALLBACK:
        return remedy, f"the host may not wait, so queue {second} as a callback in {source}{after}."
    if remedy is Remedy.STREAM_WAITS and later is not None:
        wait = f"make {stream_name(facts.trace, later)} wait for an event that is recorded in {source}{after}"
    elif is_within and _has_more_work(facts, race):
        wait = f"make the host wait for an event that is recorded in {source}{after}"
    else:
        wait = f"make the host wait for {source}"
        if _other_streams_race_too(facts, race):
            wait += ", and for the other streams whose results it needs"
    if race.fix is not Fix.KEEP_ALIVE:
        return remedy, f"{before}, {wait}."
    if facts.source_of(race.second):
        return Remedy.KEEP_ALIVE, f"keep a reference to the array of {first}. Before you drop it, {wait}."
    return remedy, f"your variables are dropped when you return. Before that, {wait}."


def why_in_turn(facts: Facts, first: Op, second: Op) -> tuple[str, tuple[Op, ...]]:
    """What orders the two, and the operation to blame for it, if there is one."""
    order, trace = facts.index.stalled_order, facts.trace
    if first.parent is not None or second.parent is not None:
        return "A callback takes its turn in its stream, and holds back the work behind it.", ()
    if first.stream is None:
        return "The host finishes the former before it even launches the latter. Launch first.", ()
    links = [
        op
        for op in trace.ops[first.id + 1 : second.id]
        if order.before(first, op) and order.before(op, second)
    ]
    waits = {op.id for op in facts.host_waits}
    for op in (first, *links):
        if op.id in waits and (op.kind is not Kind.QUERY or op.ready):
            return f"The host waits for the former on {place(op)}, before it gets to the latter.", (op,)
    if first.stream == second.stream:
        name = stream_name(trace, first.stream)
        return f"Both are in {name}, and a stream runs its work in order.", ()
    for op in reversed(links):
        if op.kind is Kind.WAIT and op.stream is not None and not op.implicit:
            name = stream_name(trace, op.stream)
            return f"The wait on {place(op)} puts {name} behind the former, and the latter with it.", (op,)
    for op in (second, first, *sorted(links, key=lambda op: op.kind not in WORK)):
        if trace.is_default(op.stream):
            return (
                f"The cause is {facts.describe(op)}, in the default stream: work there waits for every "
                "blocking stream, and holds them all back.",
                (op,),
            )
    return "An event makes the latter wait for the former.", ()


def _deed(facts: Facts, op: Op, access: Access, what: str, when: str) -> str:
    verb = "reads" if access.mode is Mode.READ else "writes"
    stream = facts.stream_of(op)
    where = "" if stream is None else f" in {stream_name(facts.trace, stream)}"
    who = (
        facts.describe(op)
        if facts.source_of(op) or facts.call_of(op)
        else f"{when} your function, the caller"
    )
    return f"{who} {verb} {what}{where}"


def _applies(remedy: Remedy, facts: Facts, race: Race) -> bool:
    earlier, later = facts.stream_of(race.first), facts.stream_of(race.second)
    if remedy is Remedy.CALLBACK:
        return later is None and facts.call_of(race.second) is not None
    if remedy is Remedy.HOST_WAITS:
        return True
    if earlier is None or later is None:
        return False
    if remedy is Remedy.ONE_STREAM and _feeds_several_streams(facts, race):
        return False
    return remedy is Remedy.STREAM_WAITS or facts.trace.streams[earlier].gpu == facts.trace.streams[later].gpu


def _has_more_work(facts: Facts, race: Race) -> bool:
    """Whether the first operation's stream has later work that a stream wait would cover needlessly."""
    call = facts.call_of(race.first)
    return any(
        race.first.id < op.id < race.second.id
        and op.stream == race.first.stream
        and op.kind is not Kind.PREFETCH  # it brings the pages to whoever waits
        and (call is None or facts.call_of(op) is not call)
        for op in facts.work
    )


def _same_line(facts: Facts, *pair: Op) -> bool:
    return len({source and source.stack[0] for source in map(facts.source_of, pair)}) == 1


def _other_streams_race_too(facts: Facts, race: Race) -> bool:
    return any(
        _same_line(facts, other.second, race.second)
        and facts.stream_of(other.first) not in (None, facts.stream_of(race.first))
        for other in facts.index.conflicts
    )


def _feeds_several_streams(facts: Facts, race: Race) -> bool:
    """Whether the first operation races with work in several streams, so one stream is no fix."""
    return any(
        other.first.id == race.first.id
        and facts.stream_of(other.second) not in (None, facts.stream_of(race.second))
        and _same_line(facts, other.second, race.second)
        for other in facts.index.conflicts
    )


def _one_stream(facts: Facts, race: Race, exercise: Exercise) -> str:
    """Advice to use one stream: the caller's, the task's, any but the default, or else the busier."""

    def claim(op: Op) -> tuple[bool, bool, bool, int]:
        stream = facts.trace.streams[facts.stream_of(op) or 0]
        return (
            not facts.source_of(op),
            stream.name in exercise.parameters,
            stream.kind is not StreamKind.LEGACY,
            sum(other.stream == op.stream for other in facts.work),
        )

    kept, moved = sorted((race.first, race.second), key=claim, reverse=True)
    return f"queue {facts.describe(moved)} in {stream_name(facts.trace, facts.stream_of(kept))} too."
