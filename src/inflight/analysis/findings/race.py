"""`race` and `possible-race`."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from itertools import pairwise, takewhile

from msgspec import structs

from inflight.analysis.findings.base import IGNORE, Cause, Diagnosis, Fix, call_path
from inflight.analysis.index import TraceIndex
from inflight.analysis.managed import lies_in, managed_ranges
from inflight.analysis.order import completes_in_call
from inflight.analysis.races import Conflict
from inflight.trace.model import PYTORCH, WORK_AREA, Access, FindingKind, Kind, Mode, Op, Trace

_LOOK_BACK = 2000  # operations searched for a wait that was meant to prevent the race


class Race(Diagnosis, frozen=True):
    blamed = None
    first: Op
    first_access: Access
    second: Op
    second_access: Access
    ordering: Fix  # the wait that would order the two. `fix` differs where something smaller is wrong
    wait: Op | None = None  # one that was meant to prevent it
    record: Op | None = None  # the one to which that wait is bound
    covering: Op | None = None  # the record that it should have been bound to
    third: Op | None = None  # later work in `first`'s stream, with which `second` races too
    further: tuple[Race, ...] = ()  # those that the same fix mends

    @property
    def ops(self) -> tuple[Op, ...]:
        return tuple({op.id: op for pair in self.pairs for op in pair}.values())

    @property
    def pairs(self) -> tuple[tuple[Op, Op], ...]:
        own = pairwise(filter(None, (self.first, self.second, self.third)))
        return (*own, *((one.first, one.second) for one in self.further))

    @property
    def arrays(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (self.first_access.array, self.second_access.array))))


def find(index: TraceIndex) -> list[Race]:
    """One for each pair of calls, however often a loop repeats it."""
    examples: dict[frozenset[object], Conflict] = {}
    repeats: defaultdict[frozenset[object], set[int]] = defaultdict(set)
    for conflict in index.conflicts:
        calls = frozenset((call_path(conflict.first), call_path(conflict.second)))
        if calls not in examples or rank(conflict) < rank(examples[calls]):
            examples[calls] = conflict
        repeats[calls].add(conflict.second.id)
    races = [
        structs.replace(diagnose_race(index.trace, conflict), occurrences=len(repeats[calls]))
        for calls, conflict in sorted(examples.items(), key=lambda item: rank(item[1]))
    ]
    races = [_between_threads(index, race) for race in races]
    return _with_followers_joined(_with_stray_calls_joined(races), index)


def _between_threads(index: TraceIndex, race: Race) -> Race:
    """Where the first thread did wait for its work, it is the threads that lack an order."""
    first, second = race.first, race.second
    is_plain = race.kind is FindingKind.RACE and not race.second_access.fresh
    if not is_plain or first.thread == second.thread or (first.parent, second.parent) != (None, None):
        return race
    own = (op for op in index.ops[first.id + 1 : first.id + _LOOK_BACK] if op.thread == first.thread)
    calls = (op for op in takewhile(lambda op: op.kind is not Kind.SIGNAL, own) if op.parent is None)
    waits = (op for op in calls if op.kind in (Kind.SYNC, Kind.QUERY))
    is_over = first.stream is None or completes_in_call(first)
    if not is_over and not any(index.order.before(first, wait) for wait in waits):
        return race
    fix = Fix.JOIN_THREAD if first.stream is None else Fix.HAND_OVER
    if index.trace.polls:
        return structs.replace(race, kind=FindingKind.POSSIBLE_RACE, cause=Cause.POLLED_FLAG, fix=fix)
    return structs.replace(race, cause=Cause.NO_HANDOVER, fix=fix)


def _with_stray_calls_joined(races: list[Race]) -> list[Race]:
    """A call in the wrong stream races with the work before it and after it. That is one slip."""
    involving: defaultdict[int, list[int]] = defaultdict(list)
    for at, race in enumerate(races):
        for op in race.ops:
            involving[op.id].append(at)
    joined: dict[int, Race] = dict(enumerate(races))
    for stray in (race.second for race in races):
        own = [races[at] for at in involving[stray.id]]
        is_plain = all((one.cause, one.fix) == (Cause.NO_WAIT, Fix.ONE_STREAM_OR_EVENT) for one in own)
        if not is_plain or any(joined.get(at) is not races[at] for at in involving[stray.id]):
            continue
        rivals = [one.first if one.second is stray else one.second for one in own]
        after = next((one for one in own if one.first is stray), None)
        places = {(op.stream, op.thread) for op in rivals}
        if after and own[0].second is stray and places == {(after.second.stream, stray.thread)}:
            first, *others = involving[stray.id]
            further = tuple(one for one in map(joined.pop, others) if one is not after)
            joined[first] = structs.replace(
                own[0], third=after.second, further=further, cause=Cause.STRAY_CALL, fix=Fix.MOVE_THE_CALL
            )
    return list(joined.values())


def _with_followers_joined(races: list[Race], index: TraceIndex) -> list[Race]:
    """A wait that is missing before one use is missing before the later ones too."""
    leaders: list[Race] = []
    places: dict[object, int] = {}
    for race in races:
        key = race.first.id, race.kind, race.cause, race.fix, index.order.stamps[race.second.id].lane
        # A comment that silences one line must not hide the others.
        is_silenced = any(IGNORE.search(call.text) for source in race.sources for call in source.stack)
        stands_alone = race.third or race.second_access.fresh or is_silenced
        if stands_alone or (at := places.setdefault(key, len(leaders))) == len(leaders):
            leaders.append(race)
        else:
            leaders[at] = structs.replace(leaders[at], further=(*leaders[at].further, race))
    return leaders


def rank(conflict: Conflict) -> tuple[bool, int, int, bool, int]:
    """Certain before possible, early before late, and `x += 1` as a write rather than a read.

    Of an access's rivals the latest comes first: a wait for it covers the earlier ones in its stream. If two
    operations also race on an array that both mean, keeping a dropped one alive would not mend that.
    """
    reads = sum(access.mode is Mode.READ for access in (conflict.first_access, conflict.second_access))
    return not conflict.certain, conflict.second.id, -conflict.first.id, conflict.second_access.fresh, reads


def diagnose_race(trace: Trace, conflict: Conflict) -> Race:
    first, first_access, second, second_access, certain = conflict
    kind, ordering = (
        FindingKind.RACE if certain else FindingKind.POSSIBLE_RACE,
        _ordering(trace, first, second),
    )
    race = partial(Race, first, first_access, second, second_access, ordering, kind=kind, fix=ordering)
    earlier, later = trace.stream_of(first), trace.stream_of(second)
    if first_access.name == second_access.name == WORK_AREA and not second_access.fresh:
        return race(cause=Cause.SHARED_PLAN, fix=Fix.OWN_PLAN)
    if second_access.fresh and first.library == PYTORCH:
        return race(cause=Cause.TENSOR_REUSE, fix=Fix.RECORD_STREAM)
    if second_access.fresh:
        is_pinned = later is None or (second.is_download and second_access.mode is Mode.WRITE)
        if is_pinned:
            return race(cause=Cause.PINNED_POOL_REUSE, fix=Fix.KEEP_ALIVE)
        is_heir = _inherits_the_handle(trace, first, second, second_access)
        return race(cause=Cause.POOL_REUSE, fix=Fix.KEEP_STREAM if is_heir else Fix.KEEP_ALIVE)
    if not certain:
        return race(cause=Cause.UNKNOWN_ELEMENTS)
    if earlier is None:
        return race(cause=Cause.NO_WAIT)
    if wait := _wait_for_another_gpu(trace, first, second, trace.streams[earlier].gpu):
        return race(wait, cause=Cause.WRONG_GPU, fix=Fix.WAIT_FOR_GPU)
    if wait := _last_wait_for_an_event(trace, second):
        records = [op for op in trace.ops[: wait.id] if op.kind is Kind.RECORD and op.event == wait.event]
        if not records:
            return race(wait, cause=Cause.NEVER_RECORDED, fix=Fix.RECORD_THEN_WAIT)
        covering = _unawaited_record(trace, first, wait)
        if records[-1].stream == earlier and not covering:
            return race(wait, records[-1], cause=Cause.RECORDED_TOO_EARLY, fix=Fix.RECORD_THEN_WAIT)
        if any(record.stream == earlier and record.id > first.id for record in records):
            return race(wait, records[-1], cause=Cause.RECORDED_AGAIN, fix=Fix.OWN_EVENT)
        if covering:
            return race(wait, records[-1], covering, cause=Cause.WRONG_EVENT, fix=Fix.WAIT_FOR_RECORD)
    if later is None and lies_in(second_access.region, managed_ranges(trace)):
        return race(cause=Cause.MANAGED_MEMORY)
    in_defaults = trace.is_default(earlier) and trace.is_default(later)
    return race(cause=Cause.TWO_DEFAULT_STREAMS if in_defaults else Cause.NO_WAIT)


def _inherits_the_handle(trace: Trace, first: Op, second: Op, reuse: Access) -> bool:
    """Whether a block of `first`'s own stream has gone to a stream that begins after that one ends."""
    old, new = trace.stream_of(first), trace.stream_of(second)
    if old is None or new is None or trace.is_default(old) or trace.is_default(new):
        return False
    if trace.streams[old].has_variable:  # so it was not dropped
        return False
    olds, news = ([op for op in trace.ops if op.stream == stream] for stream in (old, new))
    starts = [access.region.address for op in olds for access in op.accesses if access.fresh]
    return reuse.region.address in starts and olds[-1].id < news[0].id


def _ordering(trace: Trace, first: Op, second: Op) -> Fix:
    earlier, later = trace.stream_of(first), trace.stream_of(second)
    if earlier is None:
        return Fix.JOIN_THREAD
    if later is None:
        return Fix.HOST_WAITS
    if second.is_download and second.transfer and second.transfer.pageable:
        return Fix.WAIT_BEFORE_FETCH
    if first.replay is not None and first.replay == second.replay:
        return Fix.WAIT_IN_CAPTURE
    on_one_gpu = trace.streams[earlier].gpu == trace.streams[later].gpu
    return Fix.ONE_STREAM_OR_EVENT if on_one_gpu else Fix.WAIT_FOR_EVENT


def _wait_for_another_gpu(trace: Trace, first: Op, second: Op, gpu: int) -> Op | None:
    """A wait between the two operations that covers a GPU other than `gpu`, or its default stream."""
    for op in reversed(trace.ops[max(first.id, second.id - _LOOK_BACK) : second.id]):
        if (op.kind, op.event, op.thread) != (Kind.SYNC, None, second.thread) or trace.gpu_of(op) == gpu:
            continue
        if op.stream is None or (trace.is_default(op.stream) and not op.is_hidden_wait):
            return op
    return None


def _unawaited_record(trace: Trace, first: Op, wait: Op) -> Op | None:
    """The learner's own record after `first`, in its stream, that has not been recorded over by the wait."""
    between = trace.ops[max(first.id, wait.id - _LOOK_BACK) : wait.id]
    latest = {op.event: op for op in between if op.kind is Kind.RECORD and not op.implicit}
    return next((op for op in latest.values() if op.stream == trace.stream_of(first)), None)


def _last_wait_for_an_event(trace: Trace, second: Op) -> Op | None:
    stream = trace.stream_of(second)
    kind = Kind.SYNC if stream is None else Kind.WAIT
    recent = reversed(trace.ops[max(0, second.id - _LOOK_BACK) : second.id])
    own = (op for op in recent if (op.kind, op.stream) == (kind, stream) and not op.implicit)
    return next((op for op in own if op.event is not None), None)
