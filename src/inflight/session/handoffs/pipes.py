"""Hand-overs through pipes and pairs of sockets. A read follows the writes whose data it takes."""

from __future__ import annotations

import os
import socket
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import connection
from typing import Any, NamedTuple

from inflight.interpreter import patches
from inflight.learner_code import is_learners
from inflight.session.handoffs.knowledge import Snapshot, send, state, take, waited
from inflight.session.handoffs.messages import Original
from inflight.session.handoffs.watching import Watch


@dataclass(eq=False)
class _Written:
    mark: Snapshot | None
    unread: int  # bytes, or one message of a `multiprocessing.Pipe`


class _PipeContents(deque[_Written]):
    pass


class _Direction:
    """Each recording keeps its own contents for it."""


class _End(NamedTuple):
    inode: int  # tells it from a later file with the same number
    incoming: _Direction
    outgoing: _Direction


_ends: dict[int, _End] = {}


def watch_functions() -> None:
    for module, name in ((os, "pipe"), (socket, "socketpair"), (connection, "Pipe")):
        patches.wrap(module, name, _pair)


def watches() -> Iterator[Watch]:
    for name, hook in (("send", _write), ("send_bytes", _write), ("poll", _poll)):
        yield Watch(connection._ConnectionBase, name, hook, is_learners)
    for name in ("recv", "recv_bytes", "recv_bytes_into"):
        yield Watch(connection._ConnectionBase, name, _read, is_learners)


def patches_of_built_ins() -> Iterator[patches.Patch]:
    for name, hook in (("send", _write), ("sendall", _write), ("recv", _read), ("recv_into", _read)):
        yield Watch(socket.socket, name, hook, is_learners).apply()
    yield patches.wrap(os, "write", _on_descriptor(_write))
    yield patches.wrap(os, "read", _on_descriptor(_read))


def _on_descriptor(hook: Original) -> Original:
    def call(original: Original, descriptor: int, what: Any, /) -> Any:
        if is_learners(sys._getframe(2)):
            return hook(lambda what: original(descriptor, what), descriptor, what)
        return original(descriptor, what)

    return call


def _number(end: Any) -> int:
    return int(end.fileno() if hasattr(end, "fileno") else end)


def _inode(end: Any) -> int:
    with suppress(OSError):  # on Windows, only `os.pipe` gives files
        return os.fstat(_number(end)).st_ino
    return 0


def _pair(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    (one, other), there, back = original(*args, **kwargs), _Direction(), _Direction()
    _ends[_number(one)] = _End(_inode(one), back, there)
    _ends[_number(other)] = _End(_inode(other), there, back)
    return one, other


def _known(end: Any) -> _End | None:
    known = _ends.get(_number(end))
    return known if known and known.inode == _inode(end) else None


def _incoming(end: Any) -> _PipeContents:
    return state(known.incoming, _PipeContents) if (known := _known(end)) else _PipeContents()


def _write(original: Original, end: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The mark must be there before the other thread can wake."""
    if not (known := _known(end)):
        return original(*args, **kwargs)
    is_message = isinstance(end, connection._ConnectionBase)
    size = 1 if is_message or not args else memoryview(args[0]).nbytes
    state(known.outgoing, _PipeContents).append(written := _Written(send(), size))
    sent = 0
    try:
        result = waited(original, *args, **kwargs)[0]
        sent = size if result is None else result
    finally:
        written.unread -= size - sent
    return result


def _read(original: Original, end: Any, /, *args: Any, **kwargs: Any) -> Any:
    result, since = waited(original, *args, **kwargs)
    is_message = isinstance(end, connection._ConnectionBase)
    size = 1 if is_message else result if isinstance(result, int) else len(result)
    contents, marks = _incoming(end), []
    with suppress(IndexError):  # the rest came from another process, or from before the recording
        while size:
            oldest = contents[0]
            taken = min(size, max(oldest.unread, 0))
            marks += [oldest.mark] * bool(taken)
            size, oldest.unread = size - taken, oldest.unread - taken
            if oldest.unread <= 0:
                contents.popleft()
    take(marks, since)
    return result


def _poll(original: Original, end: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_ready, since = waited(original, *args, **kwargs)
    if is_ready:
        with suppress(IndexError):
            take([_incoming(end)[0].mark], since)
    return is_ready
