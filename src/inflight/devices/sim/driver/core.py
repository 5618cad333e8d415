"""The CUDA calls that every stand-in is built on."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from math import prod
from operator import gt
from typing import Any

import numpy as np
import simpy

from inflight.devices.sim.driver.capture import Captures
from inflight.devices.sim.driver.devices import Devices, requested_count
from inflight.devices.sim.driver.host import Host
from inflight.devices.sim.driver.lifecycle import Lifecycle
from inflight.devices.sim.driver.loading import Loader
from inflight.devices.sim.driver.memory import AddressSpace, Space
from inflight.devices.sim.driver.pager import Pager
from inflight.devices.sim.driver.queues import CudaEvent, Queue, Queues
from inflight.devices.sim.driver.reach import Tracker, reach_of
from inflight.devices.sim.engine.multiprocessors import Demand
from inflight.devices.sim.engine.paging.touches import Operand, front_to_back
from inflight.devices.sim.engine.simulation import Effect, Engine, Span, Stalls, Steps
from inflight.devices.sim.environment import INHERITED_PROFILE
from inflight.devices.sim.profile import Profile, load_profile
from inflight.devices.sim.status import CudaError, CudaStatus
from inflight.devices.sim.subset import refuse
from inflight.effects import declared
from inflight.effects.unchecked import HOST_VISIBLE
from inflight.trace.model import Access, Kind, Launch, Mode, Region, StreamKind

COMPUTE_CAPABILITY = (9, 0)  # the kernel language is the same in every profile
MOST_THREADS = 1024
MOST_SHARED_BYTES = 48 * 1024
_LARGEST_GRID, _LARGEST_BLOCK = (2**31 - 1, 65535, 65535), (1024, 1024, 64)
_Work = Callable[[Span], Steps] | None


@cache
def driver() -> Driver:
    """The process's one driver."""
    return Driver(load_profile(os.environ.get(INHERITED_PROFILE)), requested_count())


class Driver:
    def __init__(self, profile: Profile, gpus: int = 1) -> None:
        self.profile = profile
        self.devices = Devices(gpus)
        self.engine = Engine(profile, gpus)
        self.host = Host(self.engine)
        self.queues = Queues(self.devices)
        self.captures = Captures()
        self.memory = AddressSpace(profile.memory_mib << 20, self.devices)
        self.pager = Pager(self.host, self.memory, gpus)
        self.lifecycle = Lifecycle(self.host, self.memory, self.devices)
        self.loader = Loader(self.host, self.lifecycle, self.memory, self.queues)
        self._postponed_frees: deque[tuple[int, Space]] = deque()

    def call(self) -> AbstractContextManager[float]:
        """Brackets a call that needs a context, and yields the time at which it began."""
        self.lifecycle.require_context()
        return self.host.turn()

    def enqueue(
        self,
        queue: Queue,
        kind: Kind,
        name: str,
        cost_us: float,
        work: _Work = None,
        load: Callable[[], None] | None = None,
        kind_of_call: object = None,
        **fields: Any,
    ) -> tuple[simpy.Event | None, int | None]:
        """A call that queues work or an event. Returns its completion and its id, unless it is captured."""
        with self.call() as start:
            if work:
                self.memory.written.add(fields.get("accesses", ()))
            if load:
                load()
            if len(queue.unfinished()) >= self.profile.queue_depth:
                self.engine.finish([queue.pending[0]])
            if work:
                self.host.spend_on_call(kind_of_call, cost_us)
            else:
                self.host.spend_us(cost_us)
            if self.captures.take(queue, kind, name, work, fields):
                return None, None
            if work and self.captures.open:
                fields["uncaptured"] = True
            return self.submit(queue, kind, name, start, work, **fields)

    def submit(
        self,
        queue: Queue,
        kind: Kind,
        name: str,
        start: float,
        work: _Work,
        gap_us: float | None = None,
        **fields: Any,
    ) -> tuple[simpy.Event, int | None]:
        span, done = Span(), self.engine.env.event()
        op = self.host.note(kind, name, start, queue=queue, span=span if work else None, **fields)
        if gap_us is None:
            gap_us = self.profile.work_gap_us if work else 0
        if work and queue.switches_engine(fields.get("transfer")):
            gap_us += self.profile.engine_switch_us
        before, signal = self.queues.append(queue, done, fields.get("transfer")), None
        if kind is Kind.RECORD:
            fields["event"].record, fields["event"].queue = done, queue
        elif kind is Kind.WAIT and fields["event"].queue is not queue:
            signal = fields["event"].record
        if self.host.reversal and self.host.log and op is not None:
            before += self.host.reversal.before_work(self.host.log.journal.ops[op].stable_id, done)
        # A graph's branches need no signal from one stream's hardware to another's.
        signal_us = self.profile.work_gap_us / 2 if "replay" in fields else self.profile.event_latency_us
        steps = work(span) if work else None
        self.engine.schedule(done, before, steps, gap_us=gap_us, signal=signal, signal_us=signal_us)
        return done, op

    def create_event(self, timing: bool = True) -> CudaEvent:
        self.lifecycle.require_context()
        self.host.owe_us(self.profile.create_event_us)
        return CudaEvent(timing, self.devices.current)

    def create_stream(self, non_blocking: bool = False, priority: int = 0) -> int:
        with self.call():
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
        kind_of_call: object = "raw kernel",
        accesses: tuple[Access, ...] = (),
        unchecked: str | None = None,
        load: Callable[[], None] | None = None,
        polls: bool = False,
        operands: Sequence[Operand] = (),
        tracker: Tracker | None = None,
        is_rough: bool = False,
        library: str = "",
    ) -> None:
        """`cost_us` is the library's part and then the driver's. The driver calls `load` first.

        `operands` are for a kernel whose accesses are unknown, and say what memory it needs at hand.
        """
        operands = operands or [Operand(access.region, access.mode is not Mode.READ) for access in accesses]
        if (stated := declared.thread.accesses) is not None:
            accesses, unchecked = stated, None
        self.lifecycle.require_context()
        queue, driver_us = self.queues[stream], min(cost_us, self.profile.driver_launch_us)
        self.check_launch(name, launch)
        if queue.gpu != self.devices.current:
            detail = (
                f"{name} is launched with GPU {self.devices.current} current, in a stream of GPU {queue.gpu}"
            )
            raise CudaError(CudaStatus.cudaErrorInvalidResourceHandle, detail)
        stalls, is_unwatched = self.stalls_of(name, queue.gpu, operands, tracker)
        if any(self.memory.is_lost(access.region.address) for access in accesses):
            raise CudaError(
                CudaStatus.cudaErrorInvalidResourceHandle, f"a reset has freed an array of {name}"
            )
        self.host.spend_us(cost_us - driver_us)
        done, op = self.enqueue(
            queue,
            Kind.KERNEL,
            name,
            driver_us,
            lambda span: self.engine.kernel(
                span, queue.gpu, queue.priority, launch, demand, effect, polls, stalls
            ),
            load,
            kind_of_call,
            launch=launch,
            rough=is_rough,
            library=library,
            accesses=accesses,
            unchecked=unchecked or (HOST_VISIBLE if is_unwatched else None),
        )
        if self.lifecycle.blocks_launches and done:
            self.block_in_call(done, op)

    def open_regions(self, unsure: Iterable[Region]) -> list[Region]:
        """Those in which a running kernel should mark what it touches."""
        is_wanted = self.host.log is not None and self.host.log.journal.races
        return list(unsure) if is_wanted else []

    def stalls_of(
        self, name: str, gpu: int, operands: Sequence[Operand], tracker: Tracker | None = None
    ) -> tuple[Stalls | None, bool]:
        """The stalls of work on memory outside its GPU, and whether the host can use any unwatched."""
        distant, owners, is_unwatched = reach_of(name, gpu, operands, self.memory, self.devices)
        if not distant:
            return None, False
        wave = self.profile.multiprocessors * self.profile.threads_per_multiprocessor
        find = tracker or (lambda operands: front_to_back(operands, wave))
        return lambda: self.pager.kernel(gpu, owners, lambda: find(distant)), is_unwatched

    def block_in_call(self, done: simpy.Event, op: int | None) -> None:
        """The call that queued this work returns only when it is done."""
        with self.host.turn():
            self.host.block([done])
            if self.host.log and op is not None:
                self.host.log.extend(op, self.engine.now)
            self.host.after_wait()

    def check_launch(self, name: str, launch: Launch) -> None:
        if problem := self._launch_problem(launch):
            raise CudaError(
                CudaStatus.cudaErrorInvalidValue, f"CUDA_ERROR_INVALID_VALUE for {name}: {problem}"
            )

    def _launch_problem(self, launch: Launch) -> str | None:
        threads = prod(launch.block)
        if min(*launch.grid, *launch.block) < 1:
            return "a grid and a block have at least one of everything"
        if threads > MOST_THREADS or any(map(gt, launch.block, _LARGEST_BLOCK)):
            return f"a block has at most {MOST_THREADS} threads, within {_LARGEST_BLOCK}, not {launch.block}"
        if any(map(gt, launch.grid, _LARGEST_GRID)):
            return f"a grid is at most {_LARGEST_GRID}, not {launch.grid}"
        if launch.shared_bytes > MOST_SHARED_BYTES:
            return f"a block's shared memory is at most {MOST_SHARED_BYTES} bytes, not {launch.shared_bytes}"
        if not self.engine.cards[0].multiprocessors.most_resident(threads, launch.shared_bytes):
            return "one block does not fit on a multiprocessor of this profile"
        return None

    def record(self, event: CudaEvent, stream: int, *, implicit: bool = False) -> None:
        cost = self.profile.record_us
        if event.gpu not in (None, gpu := self.queues[stream].gpu):
            detail = f"an event of GPU {event.gpu} cannot be recorded in a stream of GPU {gpu}"
            raise CudaError(CudaStatus.cudaErrorInvalidResourceHandle, detail)
        self.enqueue(self.queues[stream], Kind.RECORD, "record", cost, event=event, implicit=implicit)

    def wait_event(self, stream: int, event: CudaEvent, *, implicit: bool = False) -> None:
        cost = self.profile.wait_event_us
        self.enqueue(self.queues[stream], Kind.WAIT, "wait", cost, event=event, implicit=implicit)

    def synchronize(self, subject: int | CudaEvent | None = None) -> None:
        """Wait for a stream, an event, or the whole device."""
        with self.call() as start:
            events, fields = self._awaited(subject)
            self.host.spend_us(self.profile.sync_us)
            self.host.block(events)
            self.lifecycle.require_context()  # a wait that fails proves nothing, so the trace leaves it out
            self.host.note(Kind.SYNC, "sync", start, **fields)
            self.host.after_wait()

    def query(self, subject: int | CudaEvent) -> bool:
        with self.call() as start:
            events, fields = self._awaited(subject)
            ready = self.host.poll(events)
            self.lifecycle.require_context()
            self.host.note(Kind.QUERY, "query", start, ready=ready, **fields)
            self.engine.raise_error()
            return ready

    def _awaited(self, subject: int | CudaEvent | None) -> tuple[list[simpy.Event], dict[str, Any]]:
        self.captures.guard_wait(self.queues[subject] if isinstance(subject, int) else subject)
        if isinstance(subject, CudaEvent):
            return [subject.record] if subject.record else [], {"event": subject}
        queue = None if subject is None else self.queues[subject]
        return self.queues.tails(queue), {"queue": queue} if queue else {"gpu": self.devices.current}

    def elapsed(self, since: CudaEvent, until: CudaEvent) -> float:
        with self.call() as start:
            self.host.spend_us(self.profile.record_us)
            self.captures.guard_wait(since)
            self.captures.guard_wait(until)
            if not (since.record and until.record and since.timing and until.timing):
                raise CudaError(
                    CudaStatus.cudaErrorInvalidResourceHandle, "both events must be recorded, with timing on"
                )
            if since.gpu != until.gpu:
                raise CudaError(
                    CudaStatus.cudaErrorInvalidResourceHandle, "the events belong to different GPUs"
                )
            if not (since.record.triggered and until.record.triggered):
                self.host.note(Kind.TIMER, "elapsed time", start, ready=False, since=since, event=until)
                raise CudaError(CudaStatus.cudaErrorNotReady, "the stream has not reached both events yet")
            ms = float(np.float32(until.record.value - since.record.value))  # type: ignore[operator]
            self.host.note(Kind.TIMER, "elapsed time", start, value=ms, since=since, event=until)
            return ms

    def allocate(self, nbytes: int, space: Space = Space.DEVICE, stream: int | None = None) -> int:
        """With a stream, the allocation is stream-ordered."""
        with self.call() as start:
            if stream is None:
                self.captures.guard_allocation()
            address = self.memory.allocate(nbytes, space)
            accesses = (Access(Region(address, nbytes), Mode.WRITE),)
            if space is Space.MANAGED:
                self.pager.add(address, max(nbytes, 1))
            if stream is None:
                self.host.spend(self._allocation_ms(nbytes, space))
                self.host.note(Kind.ALLOC, "allocate", start, accesses=accesses)
            else:
                self.enqueue(
                    self.queues[stream], Kind.ALLOC, "allocate", self.profile.record_us, accesses=accesses
                )
            self.host.note_memory(self.memory.used)
            return address

    def free(self, address: int, space: Space = Space.DEVICE, stream: int | None = None) -> None:
        with self.call() as start:
            if stream is None:
                self.captures.guard_allocation()
            if space is Space.DEVICE and self.memory.space_of(address) is Space.MANAGED:
                space = Space.MANAGED  # one call frees both kinds
            if space is Space.MANAGED:  # queued work still needs its pages
                self.host.block(self.queues.all_tails())
            nbytes = self.memory.release(address, space)
            if space is Space.MANAGED:
                self.pager.remove(address)
            if stream is None:
                self.host.block(self.queues.tails())
                self.host.spend(self._allocation_ms(nbytes, space))
                self.host.note(Kind.FREE, "free", start, gpu=self.devices.current)
            else:
                accesses = (Access(Region(address, nbytes), Mode.WRITE),)
                self.enqueue(
                    self.queues[stream], Kind.FREE, "free", self.profile.record_us, accesses=accesses
                )
            self.host.note_memory(self.memory.used)

    def free_quietly(self, address: int, space: Space, stream: int | None = None) -> None:
        """Free from a finalizer, which may run after a kernel's fault, a fork or a reset."""
        if not self.memory.is_lost(address):
            with self.devices.chosen(self.memory.place_of(address)[1]):
                if self.lifecycle.is_usable:
                    self.free(address, space, stream)

    def free_dropped(self, address: int, space: Space) -> None:
        """Free now, or after the CUDA call that the garbage collector has interrupted."""
        self._postponed_frees.append((address, space))
        self.free_postponed()

    def free_postponed(self) -> None:
        while self._postponed_frees and self.host.may_call:
            self.free_quietly(*self._postponed_frees.popleft())

    def reset(self) -> None:
        self.lifecycle.require_driver()
        if self.devices.count > 1:
            refuse("Resetting one of several GPUs")
        with self.host.turn():
            if self.lifecycle.has_context:
                self.engine.finish(self.queues.tails())
                self.queues.destroy_all()
                for address in list(self.pager.table.allocations):
                    self.pager.remove(address)
                self.lifecycle.destroy_context()

    def _allocation_ms(self, nbytes: int, space: Space) -> float:
        pinning_ms = nbytes / self.profile.pinning_gbs / 1e6 if space is Space.PINNED else 0
        return self.profile.malloc_us / 1e3 + pinning_ms

    def drain(self) -> None:
        """Let all work finish. This is no call of the learner's, so the trace does not show it."""
        with self.host.turn():
            self.engine.finish(self.queues.all_tails())
            self.engine.raise_error()
