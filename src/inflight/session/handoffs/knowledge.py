"""What each thread has heard of the others' operations.

A hand-over enters the trace only if it carries news, so passing plain Python values adds nothing.
No lock is taken here, since a hand-over can happen under any lock, and in a destructor.
"""

from __future__ import annotations

import itertools
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

from inflight.interpreter.frames import blocked_in
from inflight.session.backend import Backend
from inflight.trace.clocks import Clock, advanced, tick_of, union
from inflight.trace.model import Handover, Kind

T = TypeVar("T")

numbers = itertools.count()


class Snapshot(NamedTuple):
    """All that a thread had done and heard at one moment."""

    recording: int
    strand: int
    token: int | None  # of the signal in the trace
    work: Clock


@dataclass
class Strand:
    """A thread, or one task in a pool's thread."""

    number: int = field(default_factory=numbers.__next__)
    work: Clock = field(default_factory=dict)  # ticks when a strand has added operations
    token: int | None = None  # of a signal that stands for all of `work`
    sent: int = 0  # hand-overs, other than through locks
    earlier: list[Snapshot] = field(default_factory=list)  # the ends of the thread's earlier tasks

    @property
    def own_work(self) -> int:
        return tick_of(self.work, self.number)

    def tick(self) -> None:
        self.work, self.token = advanced(self.work, self.number, self.own_work + 1), None


class Knowledge:
    """One recording's."""

    def __init__(self, backend: Backend) -> None:
        self.number, self._backend = next(numbers), backend
        self._thread = threading.local()
        self._states: dict[tuple[int, object], tuple[object, Any]] = {}
        self._thread.strand = first = Strand()
        first.tick()  # so that the recording's own thread comes first in the trace

    def strand(self) -> Strand:
        strand: Strand = vars(self._thread).get("strand") or vars(self._thread).setdefault("strand", Strand())
        if self._backend.has_news():
            strand.tick()
        return strand

    def state(self, owner: object, kind: type[T]) -> T:
        """What is kept about `owner` while it lives. It may be unhashable, and must not be kept alive."""
        found = self._states.get((id(owner), kind))
        return found[1] if found else self.keep(owner, kind())

    def keep(self, owner: object, value: T) -> T:
        key, states = (id(owner), type(value)), self._states
        entry = states.setdefault(key, (weakref.ref(owner, lambda _: states.pop(key, None)), value))
        return cast(T, entry[1])

    def mark(self, section: tuple[int, int | None] | None = None) -> Snapshot:
        """`section` is a lock that is being released, and the token of the mark at which it was taken."""
        me = self.strand()
        if me.work and (section or me.token is None):
            me.token, now = next(numbers), self._backend.clock()
            name = Handover.UNLOCK if section else Handover.SIGNAL
            self._backend.note(Kind.SIGNAL, name, now, now, token=me.token, section=section)
        return Snapshot(self.number, me.number, me.token, me.work)

    def take(self, marks: Iterable[Snapshot | None], since: float | None = None) -> None:
        me = self.strand()
        for mark in list(marks)[::-1]:  # the latest often covers the rest
            if mark and mark.recording == self.number and (work := union(me.work, mark.work)) is not me.work:
                me.work, me.token = work, mark.token if work is mark.work else None
                self._resume(Handover.RESUME, mark.token, since)
                since = None

    def begin_task(self, submitted: Snapshot | None) -> None:
        """Forget the worker's earlier tasks: another time, they may run in other threads."""
        old, work = self.strand(), submitted.work if submitted else {}
        if union(work, old.work) is not work:
            old.earlier.append(self.mark())
            self._thread.strand = Strand(earlier=old.earlier)
            self._resume(Handover.TASK, None, None)

    def _resume(self, name: Handover, token: int | None, since: float | None) -> None:
        now = self._backend.clock()
        self._backend.note(Kind.RESUME, name, now if since is None else min(since, now), now, token=token)

    def now(self) -> float:
        return self._backend.clock()


current: Knowledge | None = None


@contextmanager
def noting(backend: Backend) -> Iterator[None]:
    global current
    current = Knowledge(backend)
    try:
        yield
    finally:
        current = None


class Marks(dict[int, Snapshot]):
    """What a wait for something takes in: the latest mark of each strand, or of each of a map's tasks."""


class Permits:
    """A semaphore's count, or the room in a queue. Each permit brings the mark of whoever gave it."""

    def __init__(self) -> None:
        self.initial: int | None = None
        self._spare = 0
        self._given: deque[Snapshot | None] = deque()

    def start_at(self, count: int) -> None:
        if self.initial is None:
            self.initial = self._spare = count

    def give(self, mark: Snapshot | None) -> None:
        self._given.append(mark)

    def withdraw(self, mark: Snapshot | None) -> None:
        with suppress(ValueError, IndexError):
            self._given.remove(mark)

    def take(self, *, newest: bool = False) -> Snapshot | None:
        if self._spare > 0:
            self._spare -= 1
            return None
        try:
            return self._given.pop() if newest else self._given.popleft()
        except IndexError:
            return None


def send(owner: object | None = None) -> Snapshot | None:
    """Mark this moment, and leave the mark with `owner`."""
    if not (known := current):
        return None
    mark = known.mark()
    known.strand().sent += 1
    if owner is not None:
        known.state(owner, Marks)[mark.strand] = mark
    return mark


def take(marks: Iterable[Snapshot | None], since: float | None = None) -> None:
    if known := current:
        known.take(marks, since)


def receive(owner: object, since: float | None = None) -> None:
    take(state(owner, Marks).values(), since)


def state(owner: object, kind: type[T]) -> T:
    return known.state(owner, kind) if (known := current) else kind()


def waited(call: Callable[..., T], /, *args: Any, **kwargs: Any) -> tuple[T, float | None]:
    """The result of a call that may block, and when it began, if that was in this recording."""
    known = current
    since = known.now() if known else None
    return blocked_in(call, *args, **kwargs), since if known is current else None
