"""Locks, conditions and semaphores. Who wins a lock is luck, so by itself that orders nothing.

A section, from acquire to release, is noted so that the analysis knows which operations exclude each other.
It follows an earlier section only if the program itself makes sure of that, or checks it.
"""

from __future__ import annotations

import _thread
import threading
from collections import defaultdict
from collections.abc import Iterator
from multiprocessing import synchronize
from typing import Any, NamedTuple

from inflight.interpreter.sections import Sharing, sharing_under_lock
from inflight.learner_code import is_learners, learner_frame, thread_key
from inflight.session.handoffs import knowledge
from inflight.session.handoffs.knowledge import Knowledge, Marks, Permits, Snapshot, numbers, waited
from inflight.session.handoffs.messages import Original
from inflight.session.handoffs.watching import Watch
from inflight.trace.clocks import tick_of

_ANY, _TOLD = "any release", "one by a thread that told others that it held the lock"


def watches_of_built_ins() -> Iterator[Watch]:
    """On the types themselves, so it does not matter when or how a lock was made."""
    for kind in (_thread.LockType, _thread.RLock):
        yield from _watches(kind)


def watches_of_classes() -> Iterator[Watch]:
    for kind in (threading.Semaphore, threading.Condition, synchronize.Lock, synchronize.RLock):
        yield from _watches(kind)
    yield Watch(threading.BoundedSemaphore, "release", _release, is_learners)
    yield Watch(threading.Condition, "wait", _wait, is_learners)
    yield Watch(threading.Condition, "wait_for", _wait, is_learners)


def _watches(kind: type) -> Iterator[Watch]:
    hooks = {"acquire": _acquire, "__enter__": _acquire, "release": _release, "__exit__": _exit}
    return (Watch(kind, name, hook, is_learners) for name, hook in hooks.items())


class _Section(NamedTuple):
    start: Snapshot
    permit: Snapshot | None
    sent: int  # the strand's count at the start
    stores: frozenset[str]
    followed: list[Snapshot]


class _Lock:
    def __init__(self) -> None:
        self.number = next(numbers)
        self.permits = Permits()
        self.capacity = 1  # how many threads can hold it at once
        self.sections: defaultdict[int, list[_Section]] = defaultdict(list)  # the open ones, by thread
        self.releases: defaultdict[str, Marks] = defaultdict(Marks)  # by the names that they stored

    def enter(self, known: Knowledge, permit: Snapshot | None, sharing: Sharing, since: float | None) -> None:
        names = self.releases.keys() & {_TOLD, *([_ANY] if sharing.looks else sharing.loads)}
        if self.capacity > 1:  # another holder may be inside still
            names = set()
        followed = [mark for name in names for mark in list(self.releases[name].values())]
        known.take([permit, *followed], since)
        section = _Section(known.mark(), permit, known.strand().sent, sharing.stores | names, followed)
        self.sections[thread_key()].append(section)

    def leave(self, known: Knowledge) -> Snapshot | None:
        """Close this thread's innermost section, and return its permit."""
        start, permit, sent, stores, followed = (held := self.sections[thread_key()]).pop()
        me = known.strand()
        excludes = self.capacity == 1 and not held and me.own_work > tick_of(start.work, me.number)
        end = known.mark((self.number, start.token) if excludes else None)
        for name in (_ANY, *stores, *([_TOLD] if me.sent != sent else [])):
            releases = self.releases[name]
            for mark in followed:  # `end` covers them
                if releases.get(mark.strand) is mark:
                    releases.pop(mark.strand, None)
            releases[me.number] = end
        return permit


def _lock_of(known: Knowledge, owner: Any) -> _Lock:
    lock = known.state(vars(owner)["_lock"] if isinstance(owner, threading.Condition) else owner, _Lock)
    if lock.permits.initial is None and isinstance(owner, threading.Semaphore):
        lock.capacity = owner._value
        lock.permits.start_at(owner._value)
    return lock


def _acquire(original: Original, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if known := knowledge.current:
        _lock_of(known, owner)  # reads a semaphore's count before it drops
    is_taken, since = waited(original, *args, **kwargs)
    if is_taken and (known := knowledge.current):
        try:
            lock, frame = _lock_of(known, owner), learner_frame()
            lock.enter(known, lock.permits.take(), sharing_under_lock(frame) if frame else Sharing(), since)
        except BaseException:  # such as Ctrl+C, after which no `with` would let go
            owner.release()
            raise
    return is_taken


def _release(original: Original, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        _give_back(owner, args[0] if args else kwargs.get("n", 1))
    finally:
        original(*args, **kwargs)


def _exit(original: Original, owner: Any, /, *error: Any) -> None:
    try:
        _give_back(owner, 1)
    finally:
        original(*error)


def _give_back(owner: Any, count: int) -> None:
    if not (known := knowledge.current):
        return
    lock = _lock_of(known, owner)
    for _ in range(count):
        if lock.sections[thread_key()]:
            lock.permits.give(lock.leave(known))
            continue
        # A release by a thread that does not hold it is a signal. So is one of an older hold.
        lock.permits.give(knowledge.send())
        if isinstance(owner, threading.Semaphore):
            lock.capacity += 1
        else:
            lock.sections.clear()


def _wait(original: Original, condition: threading.Condition, /, *args: Any, **kwargs: Any) -> Any:
    """It lets go of the lock, however often the thread holds it, and wakes to look at what has changed."""
    permits: list[Snapshot | None] = []
    if known := knowledge.current:
        lock = _lock_of(known, condition)
        permits = [lock.leave(known) for _ in range(len(lock.sections[thread_key()]))]
    answer, since = waited(original, *args, **kwargs)
    if known := knowledge.current:
        for permit in permits[::-1] or [None]:
            _lock_of(known, condition).enter(known, permit, Sharing(looks=True), since)
    return answer
