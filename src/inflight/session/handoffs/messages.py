"""Hand-overs through queues, events and barriers."""

from __future__ import annotations

import multiprocessing.queues
import multiprocessing.synchronize
import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from inflight.learner_code import is_learners
from inflight.session.handoffs.knowledge import Marks, Permits, receive, send, state, take, waited
from inflight.session.handoffs.watching import Watch, is_followed, module_of

Original = Callable[..., Any]

_PICKLING = (multiprocessing.queues.Queue, multiprocessing.queues.SimpleQueue)


def watches() -> Iterator[Watch]:
    for kind in (queue.Queue, queue.SimpleQueue, *_PICKLING):
        yield Watch(kind, "put", _put, _is_outside_pools)
        yield Watch(kind, "get", _get, _is_outside_pools)
    yield Watch(queue.SimpleQueue, "put_nowait", _put, _is_outside_pools)
    yield Watch(queue.SimpleQueue, "get_nowait", _get, _is_outside_pools)
    for kind in (queue.Queue, multiprocessing.queues.JoinableQueue):
        yield Watch(kind, "task_done", sending)
        yield Watch(kind, "join", receiving)
    yield Watch(multiprocessing.queues.JoinableQueue, "put", _put)
    for event in (threading.Event, multiprocessing.synchronize.Event):
        yield Watch(event, "set", sending, is_learners)
        yield Watch(event, "wait", receiving, is_learners)
        yield Watch(event, "is_set", receiving, is_learners)
    # These two run under the barrier's own lock, which keeps its rounds apart.
    yield Watch(threading.Barrier, "_wait", _wait_at_barrier)
    yield Watch(threading.Barrier, "_release", _open_barrier)


def _is_outside_pools(frame: FrameType) -> bool:
    return is_followed(frame) and module_of(frame) not in (
        "concurrent.futures.thread",
        "multiprocessing.pool",
    )


def sending(original: Original, owner: object, /, *args: Any, **kwargs: Any) -> Any:
    send(owner)
    return original(*args, **kwargs)


def receiving(original: Original, owner: object, /, *args: Any, **kwargs: Any) -> Any:
    """For a wait or a question that says False if it has failed."""
    answer, since = waited(original, *args, **kwargs)
    if answer is not False:
        receive(owner, since)
    return answer


class _Contents:
    def __init__(self) -> None:
        self.items: defaultdict[int, Permits] = defaultdict(Permits)  # by id
        self.room = Permits()


def _contents(channel: Any) -> _Contents:
    contents = state(channel, _Contents)
    if contents.room.initial is None and _is_bounded(channel):
        contents.room.start_at(channel.maxsize - channel._qsize())
    return contents


def _is_bounded(channel: Any) -> bool:
    return isinstance(channel, queue.Queue) and channel.maxsize > 0


def _key(channel: Any, item: object) -> int:
    return 0 if isinstance(channel, _PICKLING) else id(item)


@contextmanager
def _offering(permits: Permits) -> Iterator[None]:
    """The mark must be there before the other thread can wake."""
    permits.give(mark := send())
    try:
        yield
    except BaseException:
        permits.withdraw(mark)
        raise


def _put(original: Original, channel: Any, /, *args: Any, **kwargs: Any) -> None:
    item, contents = args[0] if args else kwargs.get("item"), _contents(channel)
    with _offering(contents.items[_key(channel, item)]):
        _, since = waited(original, *args, **kwargs)
    if _is_bounded(channel):  # a put follows the get that made room for it
        take([_contents(channel).room.take()], since)


def _get(original: Original, channel: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _is_bounded(channel):
        with _offering(_contents(channel).room):
            item, since = waited(original, *args, **kwargs)
    else:
        item, since = waited(original, *args, **kwargs)
    if marks := _contents(channel).items.get(_key(channel, item)):
        take([marks.take(newest=isinstance(channel, queue.LifoQueue))], since)
    return item


def _wait_at_barrier(original: Original, barrier: threading.Barrier, /, timeout: float | None) -> None:
    send(barrier)
    receive(barrier, waited(original, timeout)[1])


def _open_barrier(original: Original, barrier: threading.Barrier, /) -> None:
    """The last thread to arrive runs the barrier's action, and then speaks for all."""
    receive(barrier)
    original()
    state(barrier, Marks).clear()
    send(barrier)
