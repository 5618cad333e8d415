"""How any layer says that part of the program was not seen: `unseen.note(Gap.THREAD_FAILED, name)`.

Work whose accesses are unknown says so itself, in `Op.unchecked`.
"""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from inflight.interpreter.source import learner_source, source_at
from inflight.learner_code import is_learners, public_class_name
from inflight.trace.model import Gap, Source, Unseen

_noted: list[Unseen] | None = None


def note(gap: Gap, subject: str = "", source: Source | None = None) -> None:
    """Make the recording's verdict incomplete, if there is one. `source` defaults to the learner's line."""
    if (noted := _noted) is not None:
        source = source or learner_source()
        noted.append(Unseen(gap.value, subject, source and source.stack[0]))


def note_error(gap: Gap, error: BaseException) -> Unseen | None:
    """Like `note`, at the learner's line that raised. `sys.exit(0)` is no error."""
    if _noted is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return None
    frames = traceback.walk_tb(error.__traceback__)
    lines = [source_at(frame.f_code, line) for frame, line in frames if is_learners(frame)]
    _noted.append(noted := Unseen(gap.value, public_class_name(error), lines[-1] if lines else None))
    return noted


def withdraw(gap: Unseen) -> None:
    """For an error that the program has dealt with after all."""
    with suppress(ValueError):
        (_noted or []).remove(gap)


def so_far() -> tuple[Unseen, ...]:
    return tuple(dict.fromkeys(_noted or ()))


def forget() -> None:
    """For a fork: what was noted before it is the parent's."""
    if _noted is not None:
        _noted.clear()


@contextmanager
def collecting() -> Iterator[None]:
    global _noted
    _noted = []
    try:
        yield
    finally:
        _noted = None
