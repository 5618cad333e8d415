"""Streams and events as the driver keeps them, and what new work in a stream must wait for."""

from __future__ import annotations

import itertools
from collections import deque
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

import simpy

from inflight.devices.sim.driver.devices import Devices
from inflight.devices.sim.status import CudaError, CudaStatus
from inflight.interpreter.stream_names import forget_stream
from inflight.learner_code import thread_key
from inflight.trace.model import Direction, StreamKind, Transfer

LEGACY, PER_THREAD = 1, 2
_INLINE_BYTES = 4096  # so short an upload travels with the kernels' commands


@dataclass(eq=False)
class Queue:
    handle: int
    kind: StreamKind
    priority: int = 0
    gpu: int = 0
    capture: Any = None  # the capture that it takes part in
    latest_engine: Direction | None = None  # the copy engine of its latest work, or None for a kernel
    pending: deque[simpy.Event] = field(default_factory=deque)

    def unfinished(self) -> deque[simpy.Event]:
        while self.pending and self.pending[0].triggered:
            self.pending.popleft()
        return self.pending

    def switches_engine(self, transfer: Transfer | None) -> bool:
        """Record the engine of new work. True if it differs from that of the stream's unfinished work."""
        before, self.latest_engine = self.latest_engine, _engine_of(transfer)
        return before is not self.latest_engine and bool(self.unfinished())


def _engine_of(transfer: Transfer | None) -> Direction | None:
    if transfer is None or transfer.direction is Direction.ON_DEVICE:
        return None
    is_inline = transfer.direction is Direction.UPLOAD and transfer.nbytes <= _INLINE_BYTES
    return None if is_inline else transfer.direction


@dataclass(eq=False)
class CudaEvent:
    """The value of `record` is the time at which the stream got there."""

    timing: bool = True
    gpu: int | None = None  # the only one that can record it
    record: simpy.Event | None = None
    queue: Queue | None = None  # that of `record`
    captured: Any = None  # if its latest record was captured: the capture, and the nodes that it covers

    @property
    def handle(self) -> int:
        _events[id(self)] = self
        return id(self)

    def destroy(self) -> None:
        _events.pop(id(self), None)


_events: WeakValueDictionary[int, CudaEvent] = WeakValueDictionary()


def event_at(handle: int) -> CudaEvent:
    if handle not in _events:
        raise CudaError(CudaStatus.cudaErrorInvalidResourceHandle, "no such event")
    return _events[handle]


class Queues:
    def __init__(self, devices: Devices) -> None:
        self._devices = devices
        self._legacy = [Queue(LEGACY, StreamKind.LEGACY, gpu=gpu) for gpu in range(devices.count)]
        self._created: dict[int, Queue] = {}
        self._per_thread: dict[tuple[int, int], Queue] = {}
        self._busy: dict[Queue, None] = {}
        self._new_handles = itertools.count(0x1000, 0x10)
        self._destroyed: list[int] = []

    def create(self, kind: StreamKind, priority: int) -> int:
        """As an H200's driver does, it reuses a handle even while the old stream's work still runs."""
        handle = self._destroyed.pop() if self._destroyed else next(self._new_handles)
        self._created[handle] = Queue(handle, kind, priority, self._devices.current)
        return handle

    def destroy(self, handle: int) -> None:
        if self._created.pop(handle, None):
            forget_stream(handle)
            self._destroyed.append(handle)

    def destroy_all(self) -> None:
        self._created.clear()

    def __contains__(self, handle: int) -> bool:
        return handle in (0, LEGACY, PER_THREAD) or handle in self._created

    def __getitem__(self, handle: int) -> Queue:
        gpu = self._devices.current
        if handle in (0, LEGACY):
            return self._legacy[gpu]
        if handle == PER_THREAD:
            return self._per_thread.setdefault(
                (thread_key(), gpu), Queue(handle, StreamKind.PER_THREAD, gpu=gpu)
            )
        if not isinstance(handle, int):
            raise TypeError(f"an integer is required, not {type(handle).__name__}: pass `stream.ptr`")
        if handle not in self._created:
            raise CudaError(
                CudaStatus.cudaErrorInvalidResourceHandle,
                "no such stream. A CuPy stream is destroyed with its last reference, so keep one",
            )
        return self._created[handle]

    def tails(self, covered_by: Queue | None = None) -> list[simpy.Event]:
        """The last unfinished work of each stream that a wait for `covered_by`, or the device, covers."""
        if covered_by is None:
            queues = [q for q in self._still_busy() if q.gpu == self._devices.current]
        elif covered_by.kind is StreamKind.LEGACY:
            queues = [
                q
                for q in self._still_busy()
                if q is covered_by or (q.kind.is_blocking and q.gpu == covered_by.gpu)
            ]
        else:
            queues = [covered_by]
        return [queue.pending[-1] for queue in queues if queue.unfinished()]

    def all_tails(self) -> list[simpy.Event]:
        return [queue.pending[-1] for queue in self._still_busy()]

    def _still_busy(self) -> dict[Queue, None]:
        self._busy = {queue: None for queue in self._busy if queue.unfinished()}
        return self._busy

    def append(self, queue: Queue, done: simpy.Event, transfer: Transfer | None = None) -> list[simpy.Event]:
        """Put work at the end of a stream, and return what it must wait for."""
        if transfer and transfer.gpus and queue.kind is StreamKind.LEGACY:  # a barrier on each of its GPUs
            gpus = sorted({queue.gpu, *transfer.gpus})
            return [tail for gpu in gpus for tail in self.append(self._legacy[gpu], done)]
        before = self.tails(queue)
        if queue.kind.is_blocking and (pending := self._legacy[queue.gpu].unfinished()):
            before.append(pending[-1])
        queue.pending.append(done)
        self._busy[queue] = None
        return before
