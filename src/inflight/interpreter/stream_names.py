"""Finding the learner's variables that hold a stream."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from inflight.interpreter.variables import Scope, all_scopes, expressions, scope_used_by
from inflight.learner_code import learner_frames

_STREAM_CLASSES = frozenset({"Stream", "ExternalStream"})

_given: dict[str, Any] = {}  # a weak reference to a stream of PyTorch 2.11 crashes Python
_known: dict[int, list[str]] = {}
_in_lists: dict[int, list[str]] = {}  # found on the way, so that a list of streams is searched once


def stream_handle(stream: Any) -> int:
    """The driver's handle behind any library's stream."""
    return int(
        next(getattr(stream, name) for name in ("ptr", "cuda_stream", "handle") if hasattr(stream, name))
    )


def name_stream(name: str, stream: Any) -> None:
    """Give a name to a stream that may not be in any of the learner's variables yet."""
    _given[name] = stream


@contextmanager
def naming_streams() -> Iterator[None]:
    """The names that are given within it last until its end."""
    try:
        yield
    finally:
        _given.clear()


@contextmanager
def names_read_ahead() -> Iterator[None]:
    """Search the learner's globals now. A notebook has many, and a search in mid-recording would show."""
    _known.update(_streams_in([next(all_scopes())]))
    try:
        yield
    finally:
        _known.clear()
        _in_lists.clear()


def forget_stream(handle: int) -> None:
    """It is being destroyed, and the driver may give its handle to the next one."""
    _known.pop(handle, None)
    _in_lists.pop(handle, None)


def variables_holding(handle: int) -> list[str]:
    """The learner's expressions for a stream, best first."""
    given = [name for name, stream in list(_given.items()) if stream_handle(stream) == handle]
    if given:
        return given
    if not (found := _known.get(handle) or _in_lists.pop(handle, None)):
        near = _streams_in(map(scope_used_by, reversed([*learner_frames()])))
        found = near.pop(handle, [])
        _in_lists.update({other: names for other, names in near.items() if names[0].endswith("]")})
    return [name for name in found if name not in _given]


def _streams_in(scopes: Iterable[Scope]) -> dict[int, list[str]]:
    found: dict[int, dict[str, None]] = {}
    for expression, stream in expressions(scopes, lambda kind: kind.__name__ in _STREAM_CLASSES):
        if hasattr(stream, "__cuda_stream__"):
            found.setdefault(stream_handle(stream), {})[expression] = None
    return {handle: list(names) for handle, names in found.items()}
