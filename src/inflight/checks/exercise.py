"""What an exercise is."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from inflight.errors import InflightError
from inflight.learner_code import count_as_library

CHECKS_SUFFIX = "_checks"  # of an assignment's module
Judge = Callable[..., None]  # takes a `Trial`, and then the items of one case


class Remedy(StrEnum):
    """A way to mend a race."""

    ONE_STREAM = "one-stream"
    STREAM_WAITS = "stream-waits"
    HOST_WAITS = "host-waits"
    CALLBACK = "callback"
    # These are the only ways for their kinds of race, so no exercise has to allow them.
    KEEP_ALIVE = "keep-alive"
    JOIN_THREAD = "join-thread"
    OWN_MEMORY = "own-memory"


@dataclass(frozen=True)
class Fresh:
    """Run each trial in a new process: on this simulated profile, or else on the notebook's device.

    One that is an item of a case holds for that trial alone.
    """

    sim: str | None = None
    simulated_gpus: int = 1


@dataclass(frozen=True)
class Exercise:
    id: str
    parameters: tuple[str, ...]  # what the answer is called with
    changes: tuple[str, ...]  # those of them that it may change
    cases: tuple[tuple[Any, ...], ...]  # one trial for each; the first is the one shown after a pass
    judge: Judge
    why_right: str  # only what the judge has verified, as right answers differ
    hints: tuple[str, ...]  # from a nudge to nearly the answer
    remedies: tuple[Remedy, ...]  # those that the task allows and the lessons have taught, best first
    fresh: Fresh | None
    # These two never reach a student's process, except as the items of the one trial that is running.
    private_cases: tuple[tuple[Any, ...], ...] = ()
    hidden: Mapping[str, Judge] = field(default_factory=dict)  # by name; each follows `judge`

    @property
    def all_cases(self) -> tuple[tuple[Any, ...], ...]:
        return self.cases + self.private_cases


EXERCISES: dict[str, Exercise] = {}


def exercise(
    id: str,
    *,
    parameters: str,
    cases: list[Any],
    why_right: str,
    hints: tuple[str, ...],
    changes: str = "",
    remedies: tuple[Remedy, ...] = (Remedy.HOST_WAITS,),
    fresh: Fresh | None = None,
) -> Callable[[Judge], Judge]:
    """Register the function as the judge of an exercise. docs/assignments.md explains the arguments."""
    if not cases or not hints or isinstance(hints, str):
        raise InflightError(f"The exercise {id} needs at least one case, and a tuple of at least one hint.")

    def register(judge: Judge) -> Judge:
        # So that messages name the student's lines, and not those of an assignment's checks.
        if judge.__module__.endswith(CHECKS_SUFFIX):
            count_as_library(judge.__code__.co_filename)
        names, changed = (tuple(text.replace(",", " ").split()) for text in (parameters, changes))
        EXERCISES[id] = Exercise(
            id, names, changed, _as_tuples(cases), judge, why_right, hints, remedies, fresh
        )
        return judge

    return register


def hidden(id: str, *, cases: Sequence[Any] = ()) -> Callable[[Judge], Judge]:
    """Add cases to an exercise, and the function's demands to each of its trials."""
    if id not in EXERCISES:
        raise InflightError(f"There is no exercise {id!r} to hide a check for.")
    try:
        added = _as_tuples([tuple(json.loads(json.dumps(case))) for case in _as_tuples(cases)])
    except TypeError:
        raise InflightError(f"The hidden cases of {id} must be numbers, text, lists or dicts.") from None

    def register(demands: Judge) -> Judge:
        old = EXERCISES[id]
        new = tuple(case for case in added if case not in old.private_cases)
        more = {**old.hidden, demands.__name__: demands}
        EXERCISES[id] = replace(old, private_cases=old.private_cases + new, hidden=more)
        return demands

    return register


def _as_tuples(cases: Sequence[Any]) -> tuple[tuple[Any, ...], ...]:
    return tuple(case if isinstance(case, tuple) else (case,) for case in cases)
