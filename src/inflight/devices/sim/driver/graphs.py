"""Replaying what a stream captured."""

from __future__ import annotations

from collections import defaultdict
from typing import Any
from weakref import WeakKeyDictionary

from inflight.devices.sim.driver.capture import StreamCapture
from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.driver.queues import CudaEvent, Queue
from inflight.devices.sim.subset import refuse
from inflight.trace.model import Kind, StreamKind


class ExecutableGraph:
    def __init__(self, capture: StreamCapture) -> None:
        self._nodes = capture.nodes
        self._branches = {
            queue: Queue(0, StreamKind.GRAPH, gpu=queue.gpu)
            for queue in capture.behind
            if queue is not capture.origin
        }
        self._latest_launch = CudaEvent()  # a graph never overlaps with itself
        log = driver().host.log
        self._captured_at = WeakKeyDictionary({log: log.journal.captured()} if log else {})

    def launch(self, stream: int) -> None:
        cuda = driver()
        queue = cuda.queues[stream]
        if queue.capture:
            refuse("Capturing the launch of a graph")
        with cuda.call() as start:
            cost_us = cuda.profile.graph_launch_us + len(self._nodes) * cuda.profile.graph_node_us
            cuda.host.spend_on_call(Kind.REPLAY, cost_us)
            if self._nodes and not queue.unfinished():  # in an idle stream, the first node changes no engine
                queue.switches_engine(self._nodes[0].fields.get("transfer"))
            captured_at = self._captured_at.get(cuda.host.log, 0) if cuda.host.log else 0
            replay = cuda.host.note(Kind.REPLAY, "graph launch", start, captured_at=captured_at)
            events: defaultdict[CudaEvent, CudaEvent] = defaultdict(CudaEvent)
            own: dict[str, Any] = {"event": self._latest_launch, "implicit": True, "replay": replay}
            cuda.submit(queue, Kind.WAIT, "wait", cuda.engine.now, None, cuda.profile.graph_gap_us, **own)
            for node in self._nodes:
                fields: dict[str, Any] = node.fields | {"replay": replay, "source": node.source}
                if "event" in fields:
                    fields |= {"event": events[fields["event"]], "implicit": True}
                lane = self._branches.get(node.queue, queue)
                cuda.submit(lane, node.kind, node.name, cuda.engine.now, node.work, gap_us=0, **fields)
            cuda.submit(queue, Kind.RECORD, "record", cuda.engine.now, None, **own)
