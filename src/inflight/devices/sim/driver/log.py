"""Writing the simulated driver's calls into a trace."""

from __future__ import annotations

import sys
from collections import deque
from typing import Any

from inflight.devices.sim.driver.queues import Queue
from inflight.devices.sim.engine.simulation import Span, Touched
from inflight.interpreter.call_stacks import CallStacks
from inflight.interpreter.source import learner_source
from inflight.interpreter.stream_names import variables_holding
from inflight.interpreter.variables import MOST_NAMED
from inflight.learner_code import thread_key
from inflight.trace.journal import Journal
from inflight.trace.model import (
    MAX_OPS,
    Access,
    Device,
    Kind,
    PageEvent,
    Residency,
    Stage,
    StageKind,
    StreamKind,
    Trace,
    too_many_ops,
)
from inflight.trace.streams import SeenStream


def _narrowed(accesses: tuple[Access, ...], touched: Touched) -> tuple[Access, ...]:
    return tuple(
        part._replace(name=access.name, fresh=access.fresh)
        for access in accesses
        for part in _parts(access, touched.get(access.region, [access]))
    )


def _parts(access: Access, marked: list[Access]) -> list[Access]:
    """An exact access gives way only to marks that are exact too, and leave something out."""
    is_all = any(
        part.region.extent == access.region.extent and len(part.region.shape) == 1 for part in marked
    )
    return [access] if access.exact and (is_all or not all(part.exact for part in marked)) else marked


class Log:
    def __init__(self, device: Device, races: bool, began: float) -> None:
        self.journal = Journal(device, races)
        self._stacks = CallStacks(self.journal.ops.__len__, races)
        self._began = began
        self._spans: dict[int, Span] = {}
        self._later: deque[dict[str, Any]] = deque()
        self._with_news: set[int] = set()  # threads
        self._shows_memory = False
        self._known_until = began  # the latest successful wait: earlier work keeps its times after a fault

    def add(
        self,
        kind: Kind,
        name: str,
        start: float,
        end: float,
        *,
        queue: Queue | None = None,
        span: Span | None = None,
        **fields: Any,
    ) -> int:
        self._catch_up()
        self._with_news.add(thread_key())
        op = self.journal.add(
            kind=kind,
            name=name,
            host_start=start - self._began,
            host_end=end - self._began,
            thread=thread_key(),
            source=fields.pop("source", None) or self._stacks.source(sys._getframe(1)),
            stream=None if queue is None else self.journal.stream(queue, lambda: self._describe(queue)),
            **fields,
        )
        if span is not None:
            self._spans[op] = span
        return op

    def add_later(self, kind: Kind, name: str, start: float, end: float, **fields: Any) -> None:
        """Safe from any thread at any time. It enters the journal ahead of the next operation."""
        fields |= {"kind": kind, "name": name, "thread": thread_key(), "source": learner_source()}
        self._later.append(fields | {"host_start": start - self._began, "host_end": end - self._began})

    def _catch_up(self) -> None:
        while self._later:
            self.journal.add_fields(self._later.popleft())

    @property
    def position(self) -> int:
        return len(self.journal.ops) + len(self._later)

    def has_news(self) -> bool:
        has_news = thread_key() in self._with_news
        self._with_news.discard(thread_key())
        return has_news

    def extend(self, op: int, end: float) -> None:
        """The call went on blocking after it had queued its work."""
        self.journal.ops[op] = self.journal.ops[op]._replace(host_end=end - self._began)

    def add_stage(
        self, kind: StageKind, name: str, start: float, end: float, late: bool = False, subject: str = ""
    ) -> None:
        times = start - self._began, end - self._began
        source = self._stacks.source(sys._getframe(1))
        self.journal.add_stage(Stage(kind, name, *times, thread_key(), source, late, subject))

    def add_memory(self, time: float, nbytes: int, is_first: bool) -> None:
        """As on a GPU, memory is followed only from the creation of a context."""
        self._shows_memory |= is_first
        if self._shows_memory:
            self.journal.add_memory(time - self._began, nbytes)

    def add_page_event(self, event: PageEvent) -> None:
        if len(self.journal.page_events) >= MAX_OPS:
            raise too_many_ops()
        start, end = max(0.0, event.start - self._began), event.end - self._began
        self.journal.page_events.append(event._replace(start=start, end=end))

    def add_residency(self, state: Residency) -> None:
        self.journal.residency.append(state._replace(time=state.time - self._began))

    def waited_until(self, time: float) -> None:
        self._known_until = time

    def finish(self, host_end: float, fault: str | None) -> Trace:
        self._catch_up()
        ops, self.journal.fault = self.journal.ops, fault
        for op, span in self._spans.items():
            if fault and not 0 < span.end <= self._known_until:  # a GPU that faults loses its records
                continue
            ops[op] = ops[op]._replace(start=span.start - self._began, end=span.end - self._began)
            if span.touched:
                ops[op] = ops[op]._replace(accesses=_narrowed(ops[op].accesses, span.touched))
        self.journal.arrays = self._stacks.arrays.finish()
        return self._stacks.annotate(self.journal.finish(host_end - self._began))

    def _describe(self, queue: Queue) -> SeenStream:
        is_created = queue.kind in (StreamKind.BLOCKING, StreamKind.NON_BLOCKING)
        named = is_created and self.journal.stream_count < MOST_NAMED
        return SeenStream(
            queue.kind, queue.priority, variables_holding(queue.handle) if named else (), queue.gpu
        )
