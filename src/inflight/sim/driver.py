"""The CUDA calls that every stand-in is built on."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any

import numpy as np
import simpy

from inflight.access import unchecked
from inflight.access.host import follow_escapes, pinned_state
from inflight.sim.engine import Effect, Engine, Span, Steps
from inflight.sim.host import Host
from inflight.sim.install import INHERITED_PROFILE
from inflight.sim.memory import Memory, Space
from inflight.sim.multiprocessors import Demand
from inflight.sim.profile import Profile, load_profile
from inflight.sim.queues import Marker, Queue, Queues
from inflight.sim.status import CudaError, Status
from inflight.trace.model import Access, Direction, Kind, Launch, Mode, Region, StreamKind, Transfer

MOST_THREADS = 1024
MOST_SHARED_BYTES = 48 * 1024
_LARGEST_GRID, _LARGEST_BLOCK = (2**31 - 1, 65535, 65535), (1024, 1024, 64)


@cache
def driver() -> Driver:
    """The process's one driver."""
    return Driver(load_profile(os.environ.get(INHERITED_PROFILE)))


class Driver:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.engine = Engine(profile)
        self.host = Host(self.engine)
        self.queues = Queues()
        self.memory = Memory(profile.memory_mib << 20)

    def enqueue(
        self,
        queue: Queue,
        kind: Kind,
        name: str,
        cost_us: float,
        work: Callable[[Span], Steps] | None = None,
        after: simpy.Event | None = None,
        **fields: Any,
    ) -> tuple[simpy.Event, int | None]:
        """Put work or a marker in a stream. Returns its completion, and its id in the trace."""
        with self.host.turn() as start:
            if len(queue.unfinished()) >= self.profile.queue_depth:
                self.engine.finish([queue.pending[0]])
            self.host.spend_us(cost_us)
            span, done = Span(), self.engine.env.event()
            op = self.host.note(kind, name, start, queue=queue, span=span if work else None, **fields)
            before = self.queues.append(queue, done)
            self.engine.schedule(done, [*before, after] if after else before, work(span) if work else None)
            return done, op

    def create_stream(self, non_blocking: bool = False, priority: int = 0) -> int:
        with self.host.turn():
            self.host.spend_us(self.profile.create_stream_us)
            kind = StreamKind.NON_BLOCKING if non_blocking else StreamKind.BLOCKING
            return self.queues.create(kind, min(0, max(self.profile.highest_priority, priority)))

    def launch(
        self,
        stream: int,
        name: str,
        launch: Launch,
        demand: Callable[[], Demand],
        effect: Effect,
        *,
        cost_us: float,
        accesses: tuple[Access, ...] = (),
        unchecked: str | None = None,
    ) -> None:
        """`cost_us` is the whole call's: the library's part, then the driver's."""
        queue, driver_us = self.queues[stream], min(cost_us, self.profile.driver_launch_us)
        if problem := self._launch_problem(launch):
            raise CudaError(Status.cudaErrorInvalidValue, f"CUDA_ERROR_INVALID_VALUE for {name}: {problem}")
        self.host.spend_us(cost_us - driver_us)
        self.enqueue(
            queue,
            Kind.KERNEL,
            name,
            driver_us,
            lambda span: self.engine.kernel(span, queue.priority, launch, demand, effect),
            launch=launch,
            accesses=accesses,
            unchecked=unchecked,
        )

    def _launch_problem(self, launch: Launch) -> str | None:
        threads = prod(launch.block)
        if threads > MOST_THREADS or np.greater(launch.block, _LARGEST_BLOCK).any():
            return f"a block has at most {MOST_THREADS} threads, within {_LARGEST_BLOCK}, not {launch.block}"
        if any(size > most for size, most in zip(launch.grid, _LARGEST_GRID, strict=True)):
            return f"a grid is at most {_LARGEST_GRID}, not {launch.grid}"
        if launch.shared_bytes > MOST_SHARED_BYTES:
            return f"a block's shared memory is at most {MOST_SHARED_BYTES} bytes, not {launch.shared_bytes}"
        if not self.engine.multiprocessors.fits(threads, launch.shared_bytes):
            return "one block does not fit on a multiprocessor of this profile"
        return None

    def copy(
        self,
        stream: int,
        target: int,
        source: int,
        nbytes: int,
        *,
        synchronous: bool = False,
        staged: np.ndarray | None = None,
        keep_alive: object = None,
    ) -> None:
        """`staged` is a library's own pinned buffer at `source`, which the driver does not know."""
        if not nbytes:
            return
        queue = self.queues[stream]
        spaces = (
            self.memory.space_of(target),
            self.memory.space_of(source) if staged is None else Space.PINNED,
        )
        to_host, from_host = (space is not Space.DEVICE for space in spaces)
        direction = Direction.between(from_host, to_host)
        pageable = Space.PAGEABLE in spaces and direction is not Direction.ON_HOST
        into = self.memory.view(target, nbytes)
        data = self.memory.view(source, nbytes) if staged is None else staged
        inline = pageable and direction is Direction.UPLOAD and nbytes <= self.profile.pageable_inline_bytes
        if inline:
            data = data.copy()
        ends = [(target, Mode.WRITE, to_host), (source, Mode.READ, from_host)]
        transfer = Transfer(direction, nbytes, pageable, synchronous)
        if inline and not synchronous:
            blocks = False
        else:
            blocks = pageable or direction is Direction.ON_HOST or (synchronous and (to_host or from_host))

        def effect(_until_now: object = keep_alive) -> None:
            np.copyto(into, data)

        self._transfer(queue, Kind.COPY, transfer, ends, effect, blocks)

    def memset(self, stream: int, target: int, value: int, nbytes: int, *, synchronous: bool = False) -> None:
        space = self.memory.space_of(target)
        if nbytes and space is Space.PAGEABLE:
            raise CudaError(Status.cudaErrorInvalidValue, "memset needs device or pinned memory")
        if nbytes:
            into, on_host = self.memory.view(target, nbytes), space is Space.PINNED
            transfer = Transfer(
                Direction.ON_HOST if on_host else Direction.ON_DEVICE, nbytes, False, synchronous
            )
            ends = [(target, Mode.WRITE, on_host)]
            blocks = synchronous and on_host
            self._transfer(
                self.queues[stream], Kind.MEMSET, transfer, ends, lambda: into.fill(value & 0xFF), blocks
            )

    def _transfer(
        self,
        queue: Queue,
        kind: Kind,
        transfer: Transfer,
        ends: list[tuple[int, Mode, bool]],
        effect: Effect,
        blocks: bool,
    ) -> None:
        states = [pinned_state(address) if on_host else "device" for address, _, on_host in ends]
        if "watched" in states:
            follow_escapes()
        with self.host.turn():
            done, op = self.enqueue(
                queue,
                kind,
                "memset" if kind is Kind.MEMSET else transfer.direction.label,
                self.profile.copy_call_us,
                lambda span: self.engine.transfer(span, transfer, effect),
                transfer=transfer,
                # As on the GPU, pageable memory and staging buffers are left out.
                accesses=tuple(
                    Access(Region(address, transfer.nbytes), mode)
                    for (address, mode, _), state in zip(ends, states, strict=True)
                    if state
                ),
                unchecked=unchecked.UNWATCHED_PINNED if "unwatched" in states else None,
            )
            if blocks:
                self.host.block([done])
                if self.host.log and op is not None:
                    self.host.log.extend(op, self.engine.now)
                self.engine.raise_fault()

    def record(self, marker: Marker, stream: int, *, implicit: bool = False) -> None:
        queue, cost = self.queues[stream], self.profile.record_us
        marker.record, _ = self.enqueue(queue, Kind.RECORD, "record", cost, event=marker, implicit=implicit)

    def wait_event(self, stream: int, marker: Marker, *, implicit: bool = False) -> None:
        queue, cost = self.queues[stream], self.profile.wait_event_us
        self.enqueue(queue, Kind.WAIT, "wait", cost, after=marker.record, event=marker, implicit=implicit)

    def synchronize(self, subject: int | Marker | None = None) -> None:
        """Wait for a stream, an event, or the whole device."""
        with self.host.turn() as start:
            events, fields = self._awaited(subject)
            self.host.spend_us(self.profile.sync_us)
            self.host.block(events)
            self.host.note(Kind.SYNC, "sync", start, **fields)
            if subject is None:
                self.queues.recycle_handles()
            self.engine.raise_fault()

    def query(self, subject: int | Marker) -> bool:
        with self.host.turn() as start:
            events, fields = self._awaited(subject)
            ready = self.host.poll(events)
            self.host.note(Kind.QUERY, "query", start, ready=ready, **fields)
            self.engine.raise_fault()
            return ready

    def _awaited(self, subject: int | Marker | None) -> tuple[list[simpy.Event], dict[str, Any]]:
        if isinstance(subject, Marker):
            return [subject.record] if subject.record else [], {"event": subject}
        queue = None if subject is None else self.queues[subject]
        return self.queues.tails(queue), {"queue": queue}

    def elapsed(self, since: Marker, until: Marker) -> float:
        with self.host.turn() as start:
            self.host.spend_us(self.profile.record_us)
            if not (since.record and until.record and since.timing and until.timing):
                raise CudaError(
                    Status.cudaErrorInvalidResourceHandle, "both events must be recorded, with timing on"
                )
            if not (since.record.triggered and until.record.triggered):
                raise CudaError(Status.cudaErrorNotReady, "the stream has not reached both events yet")
            ms = float(np.float32(until.record.value - since.record.value))  # type: ignore[operator]
            self.host.note(Kind.TIMER, "elapsed time", start, value=ms, since=since, event=until)
            return ms

    def allocate(self, nbytes: int, space: Space = Space.DEVICE, stream: int | None = None) -> int:
        """With a stream, the allocation is stream-ordered."""
        with self.host.turn() as start:
            address = self.memory.allocate(nbytes, space)
            accesses = (Access(Region(address, nbytes), Mode.WRITE),)
            if stream is None:
                self.host.spend(self._allocation_ms(nbytes, space))
                self.host.note(Kind.ALLOC, "allocate", start, accesses=accesses)
            else:
                self.enqueue(
                    self.queues[stream], Kind.ALLOC, "allocate", self.profile.record_us, accesses=accesses
                )
            return address

    def free(self, address: int, space: Space = Space.DEVICE, stream: int | None = None) -> None:
        with self.host.turn() as start:
            nbytes = self.memory.release(address, space)
            if stream is None:
                self.host.block(self.queues.tails())
                self.host.spend(self._allocation_ms(nbytes, space))
                self.host.note(Kind.FREE, "free", start)
            else:
                self.enqueue(self.queues[stream], Kind.FREE, "free", self.profile.record_us)

    def _allocation_ms(self, nbytes: int, space: Space) -> float:
        pinning_ms = nbytes / self.profile.pinning_gbs / 1e6 if space is Space.PINNED else 0
        return self.profile.malloc_us / 1e3 + pinning_ms

    def drain(self) -> None:
        """Let all work finish. This is no call of the learner's, so the trace does not show it."""
        with self.host.turn():
            self.engine.finish(self.queues.tails())
            self.queues.recycle_handles()
            self.engine.raise_fault()
