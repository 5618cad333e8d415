"""Three runs from one state: two as usual, to see what is steady, and one with the pair reversed."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple, cast

from inflight.analysis.findings.base import Cause
from inflight.learner_code import describe_error
from inflight.reruns import values
from inflight.reruns.reachable import Code, Reachable
from inflight.reruns.saved_state import StateBeforeCell, StateBeforeRerun
from inflight.reruns.side_effects import Unsafe, contained
from inflight.session import current
from inflight.session.backend import Rewindable
from inflight.session.recording import one_at_a_time
from inflight.trace.model import RACES, Finding, Op, Trace
from inflight.views.findings import analyse
from inflight.views.recording import Recording
from inflight.views.rerun import Effect, Rerun

Runner = Callable[[Callable[[Trace], None]], Any]  # delivers its trace, and returns its result

# Held while a cell runs, so that a button's thread cannot restore memory in the middle of it.
between_cells = threading.RLock()


class Rerunnable(NamedTuple):
    code: list[Code]
    namespace: dict[str, Any]
    run: Runner
    start: StateBeforeCell | None = None  # without it, the code runs from the present state

    @classmethod
    def calling(cls, function: Callable[..., Any], run: Runner) -> Rerunnable:
        return cls([function], getattr(function, "__globals__", vars(sys.modules["__main__"])), run)


class _Run(NamedTuple):
    trace: Trace | None
    printed: str
    error: str | None
    values: values.Values


def reverse(program: Rerunnable, trace: Trace, race: Finding) -> Rerun:
    if race.cause == Cause.STALE_GRAPH:
        return Rerun(Effect.NOT_REVERSED, "It is no matter of timing: every schedule uses that memory.")
    with between_cells, one_at_a_time:
        try:
            reachable = Reachable(program.code, program.namespace)
            present = StateBeforeRerun(reachable, trace)
            try:
                return _experiment(lambda: _run(program, reachable, present), trace, race)
            finally:
                present.restore()
        except Unsafe as unsafe:
            return Rerun(Effect.UNSAFE, str(unsafe))


def _experiment(run: Callable[[], _Run], original: Trace, race: Finding) -> Rerun:
    first, usual = run(), run()  # the first also compiles, and fills the pools
    if usual.error or usual.trace is None:
        return Rerun(Effect.NOT_REVERSED, f"Run again, it raises {usual.error}")
    if not (pair := _same_race(usual.trace, [original.ops[op] for op in race.ops[:2]])):
        return Rerun(Effect.NOT_REVERSED, "Run again, it does not have this race.")
    held, awaited = sorted(pair, key=_takes_effect)
    with cast(Rewindable, current.backend()).reversing(held, awaited, 2 * usual.trace.duration + 1):
        other = run()
    times = {op.stable_id: _takes_effect(op) for op in other.trace.ops} if other.trace else {}
    is_reversed = times.get(held.stable_id, 0) > times.get(awaited.stable_id, float("inf"))
    if other.trace is None or not (is_reversed or other.error):
        return Rerun(Effect.NOT_REVERSED, "The simulator cannot hold one of the two back for the other.")
    changes, is_steady = values.changes(first.values, usual.values, other.values)
    has_changed = changes or other.error or first.printed == usual.printed != other.printed
    is_steady &= first.printed == usual.printed
    return Rerun(
        Effect.CHANGED if has_changed else Effect.SAME if is_steady else Effect.UNSTEADY,
        usual=Recording(usual.trace),
        reversed=Recording(other.trace),
        printed=(usual.printed, other.printed + (other.error or "")),
        changes=changes,
        pair=(held, awaited),
    )


def _run(program: Rerunnable, reachable: Reachable, present: StateBeforeRerun) -> _Run:
    from IPython.utils.capture import capture_output

    present.restore()
    if program.start:
        program.start.restore()
    traces: list[Trace] = []
    result, error = None, None
    with capture_output() as output:
        try:
            with contained():
                result = program.run(traces.append)
        except (Exception, SystemExit) as raised:
            error = describe_error(raised)
    found = values.of({"result": result} | reachable.variables())
    return _Run(analyse(traces[-1]) if traces else None, output.stdout, error, found)


def _same_race(trace: Trace, ends: list[Op]) -> list[Op] | None:
    """The two ends of the race in `trace` that best matches `ends`. One within a callback becomes that."""

    def likeness(pair: list[Op]) -> tuple[int, int]:
        shared = list(map(_shared_calls, pair, ends))
        return min(shared), sum(shared)

    races = (one.ops[:2] for one in trace.findings if one.kind in RACES and len(one.ops) > 1)
    pairs = ([trace.ops[op] for op in either] for race in races for either in (race, race[::-1]))
    best = max(pairs, key=likeness, default=None)
    return list(map(trace.owner, best)) if best and likeness(best)[0] else None


def _shared_calls(one: Op, other: Op) -> int:
    """How many calls their stacks share, from the innermost. The outermost depend on who ran the code."""
    stacks = (op.source.stack if op.source else [None] for op in (one, other))
    return (one.kind is other.kind) * len(list(takewhile(bool, map(eq, *stacks))))


def _takes_effect(op: Op) -> float:
    """The simulator reads and writes for a piece of work when it ends."""
    return op.host_start if op.end is None else op.end
