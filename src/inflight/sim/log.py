"""Writing the simulated driver's calls into a trace."""

from __future__ import annotations

from typing import Any

from inflight.sim.engine import Span
from inflight.sim.queues import Queue
from inflight.trace.journal import Journal
from inflight.trace.model import Device, Kind, StreamKind, Trace
from inflight.trace.source import learner_source, thread_key
from inflight.trace.streams import MOST_NAMED, SeenStream, variables_holding


class Log:
    def __init__(self, device: Device, races: bool, began: float) -> None:
        self.journal = Journal(device, races)
        self._began = began
        self._spans: dict[int, Span] = {}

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
        op = self.journal.add(
            kind=kind,
            name=name,
            host_start=start - self._began,
            host_end=end - self._began,
            thread=thread_key(),
            source=fields.pop("source", None) or learner_source(),
            stream=None if queue is None else self.journal.stream(queue, lambda: self._describe(queue)),
            **fields,
        )
        if span is not None:
            self._spans[op] = span
        return op

    def extend(self, op: int, end: float) -> None:
        """The call went on blocking after it had queued its work."""
        self.journal.ops[op] = self.journal.ops[op]._replace(host_end=end - self._began)

    def finish(self, host_end: float) -> Trace:
        ops = self.journal.ops
        for op, span in self._spans.items():
            ops[op] = ops[op]._replace(start=span.start - self._began, end=span.end - self._began)
        return self.journal.finish(host_end - self._began)

    def _describe(self, queue: Queue) -> SeenStream:
        is_created = queue.kind in (StreamKind.BLOCKING, StreamKind.NON_BLOCKING)
        named = is_created and self.journal.stream_count < MOST_NAMED
        return SeenStream(queue.kind, queue.priority, variables_holding(queue.handle) if named else ())
