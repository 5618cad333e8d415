"""Numbering a recording's streams, and naming them after the learner's variables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from inflight.trace.model import Stream, StreamKind
from inflight.trace.source import learner_frame, local_variables

_STREAM_CLASSES = frozenset({"Stream", "ExternalStream"})
MOST_NAMED = 64  # a picture has no room for more names, and each costs a search

_given: WeakValueDictionary[str, Any] = WeakValueDictionary()


class SeenStream(NamedTuple):
    """A stream as it looked at its first use."""

    kind: StreamKind
    priority: int = 0
    variables: Sequence[str] = ()


def stream_handle(stream: Any) -> int:
    """The driver's handle behind a CuPy or Numba stream."""
    return int(stream.ptr if hasattr(stream, "ptr") else stream.handle)


def call_stream(name: str, stream: Any) -> None:
    """Name a stream that no variable of the learner's may hold yet."""
    _given[name] = stream


def variables_holding(handle: int) -> list[str]:
    """The learner's expressions for a stream, best first: `streams[2]` says more than a loop's `s`."""
    items = [name for name, stream in list(_given.items()) if stream_handle(stream) == handle]
    names: list[str] = []
    for scope in _scopes():
        for name, value in scope.items():
            if type(value).__name__ in _STREAM_CLASSES:
                if _is_stream(value, handle) and not name.startswith("_"):
                    names.append(name)
            elif type(value) in (list, tuple, dict) and len(value) <= MOST_NAMED and name[0].isalpha():
                pairs = value.items() if isinstance(value, dict) else enumerate(value)
                items += (f"{name}[{key!r}]" for key, item in pairs if _is_stream(item, handle))
    return list(dict.fromkeys(items + names))


def _is_stream(value: Any, handle: int) -> bool:
    return (
        type(value).__name__ in _STREAM_CLASSES
        and hasattr(value, "__cuda_stream__")
        and stream_handle(value) == handle
    )


def _scopes() -> Iterator[dict[str, Any]]:
    frame = learner_frame()
    if frame is not None:
        yield frame.f_globals.copy()
    while frame is not None:
        if frame.f_code.co_name != "<module>":
            yield local_variables(frame)
        frame = frame.f_back and learner_frame(frame.f_back)


def name_streams(seen: Sequence[SeenStream]) -> tuple[Stream, ...]:
    uses = Counter(variable for stream in seen for variable in stream.variables)
    per_thread = sum(stream.kind is StreamKind.PER_THREAD for stream in seen)
    named: list[Stream] = []
    created = branches = 0
    for index, stream in enumerate(seen):
        if stream.kind is StreamKind.LEGACY:
            name = "default stream"
        elif stream.kind is StreamKind.PER_THREAD:
            name = "per-thread stream" if per_thread == 1 else f"per-thread stream {index}"
        elif stream.kind is StreamKind.GRAPH:
            branches += 1
            name = f"graph branch {branches}"
        else:
            created += 1
            unique = (variable for variable in stream.variables if uses[variable] == 1)
            name = next(unique, f"stream {created}")
        named.append(Stream(index, stream.kind, name, stream.priority))
    return tuple(named)
