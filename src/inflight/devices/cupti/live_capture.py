"""What the hooks in CuPy and Numba add to the capture that is under way, if one is."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter_ns
from typing import Any

from inflight.devices.cupti import stream_captures
from inflight.devices.cupti.apis import Role, api_named
from inflight.devices.cupti.listener import Listener, note_watched
from inflight.devices.cupti.raw import Call
from inflight.effects.host.observing import watch
from inflight.effects.host.tracer import call_traced
from inflight.learner_code import thread_key
from inflight.trace.model import Access, Kind

listener: Listener | None = None


def note(kind: Kind, name: str, start: int, end: int) -> Call | None:
    """Add a host operation to the capture, if there is one."""
    active = listener  # another thread may end the recording meanwhile
    if active is None:
        return None
    call = active.new_call(kind, start, sys._getframe(1))
    call.name, call.start, call.end, call.parent = name, start, end, active.state.parent
    active.keep(call)
    return call


@contextmanager
def compiling(name: str) -> Iterator[None]:
    start = perf_counter_ns()
    try:
        yield
    finally:
        note(Kind.COMPILE, name, start, perf_counter_ns())


def position() -> int:
    return len(active.capture.calls) if (active := listener) else 0


def has_news() -> bool:
    """See `Backend.has_news`. It reads the calls, since a repeated launch runs no Python."""
    if (active := listener) is None:
        return False
    thread, start = thread_key(), active.news_read
    calls = active.capture.calls[start:]
    active.with_news.update([call.thread for call in calls if call.api not in (Kind.SIGNAL, Kind.RESUME)])
    active.news_read = start + len(calls)
    found = thread in active.with_news
    active.with_news.discard(thread)
    return found or active.state.parent is not None


def calls_since(start: int, role: Role, thread: int | None = None) -> Iterator[tuple[int, Call]]:
    """One thread's calls of one role from a `position()` on, with their indices."""
    calls = active.capture.calls if (active := listener) else []
    for index in range(start, len(calls)):
        call = calls[index]
        if call.thread == (thread or thread_key()) and (api := api_named(call.api)) and api.role is role:
            yield index, call


def wants_accesses() -> bool:
    return (active := listener) is not None and (active.capture.races or bool(stream_captures.capturing))


def opaque_launches(start: int) -> list[Call]:
    """This thread's launches from a `position()` on, whose accesses nothing has told yet."""
    if (active := listener) is None:
        return []
    capture, thread = active.capture, thread_key()
    return [
        call
        for call in capture.calls[start:]
        if call.thread == thread and call.signature is not None and not call.status
        if call.accesses is None and capture.signatures[call.signature].unchecked
    ]


def attach(launch: Call, accesses: tuple[Access, ...]) -> None:
    launch.accesses = accesses
    note_watched(launch, (access.region.address for access in accesses))


def handed_out(address: int) -> None:
    if active := listener:
        active.capture.handouts.append((len(active.capture.calls), address))


def held(low: int, high: int, stream: int) -> None:
    """See `Journal.held`. The garbage collector may call this at any moment."""
    if active := listener:
        active.capture.held.append((position(), low, high, active.known_stream(stream)))


def queue_callback(
    original: Callable[..., Any], stream: Any, callback: Callable[..., Any], arg: Any = None
) -> Any:
    """Wrap a stream callback: CUPTI cannot time it before version 13.2, and never sees its accesses."""
    active, start = listener, position()
    if active is None:
        return original(stream, callback, arg)
    issuer = thread_key()

    def timed(*args: Any) -> None:
        # The driver call is in the capture by now, although `original` may not have returned yet.
        index, call = next(calls_since(start, Role.CALLBACK, issuer), (None, None))
        if call is None:
            callback(*args)
            return
        call.name = getattr(callback, "__name__", "callback")
        active.state.parent, began = index, perf_counter_ns()
        try:
            call_traced(callback, *args)
        finally:
            active.state.parent, call.ran = None, (began, perf_counter_ns())

    return original(stream, timed, arg)


def watch_result(allocate: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return watch(allocate(*args, **kwargs))
