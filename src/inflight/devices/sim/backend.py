"""The session's backend for the simulator."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any

import numpy as np

from inflight.devices.sim import install, numpy_time
from inflight.devices.sim.cupy.streams import get_current_stream
from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.driver.log import Log
from inflight.devices.sim.driver.reversal import Reversal
from inflight.devices.sim.engine.multiprocessors import Demand
from inflight.devices.sim.environment import INHERITED_PROFILE
from inflight.devices.sim.numba import cleanup
from inflight.devices.sim.profile import load_profile, locate
from inflight.devices.sim.saved_state import SavedState
from inflight.devices.sim.status import CudaError
from inflight.errors import DeviceFaultError
from inflight.interpreter import instructions
from inflight.trace.model import Access, Device, Kind, Launch, Op, StageKind, Trace, deadline_of

_CLOCK_READING_MS = 0.001


class Simulator:
    def __init__(self, profile: str | os.PathLike[str] | None) -> None:
        profile = profile or os.environ.get(INHERITED_PROFILE)
        self.profile = load_profile(profile)
        install.install(str(locate(profile)))
        self.device = Device(self.profile.name, simulated=True)
        self.multiprocessors = self.profile.multiprocessors
        self._driver = driver()
        self._host = self._driver.host
        numpy_time.install()

    def begin(self, races: bool) -> None:
        cleanup.flush()
        self._driver.free_postponed()
        self._driver.drain()
        if status := self._driver.engine.sticky:
            raise DeviceFaultError(str(CudaError(status)))
        self._host.log = Log(self.device, races, self._host.clock())
        self._driver.pager.note_residency(set(self._driver.pager.table.allocations))

    @instructions.paused()
    def end(self) -> Trace:
        log, host_end = self._host.log, self._host.clock()
        assert log is not None
        try:
            self._driver.drain()
        finally:
            self._host.log = None
        status = self._driver.engine.sticky
        return log.finish(host_end, str(CudaError(status)) if status else None)

    @instructions.paused()
    def note(
        self,
        kind: Kind,
        name: str,
        start: float,
        end: float,
        *,
        accesses: tuple[Access, ...] = (),
        value: float | None = None,
        token: int | None = None,
        section: tuple[int, int | None] | None = None,
        idle: bool = False,
    ) -> None:
        if kind in (Kind.SIGNAL, Kind.RESUME):
            lock, since = section or (None, None)
            self._host.note_handover(kind, name, start, end, event=token, lock=lock, since=since)
            return
        op = self._host.note(kind, name, start, end, accesses=accesses, value=value, idle=idle)
        if kind is Kind.HOST_ACCESS and op is not None:
            self._host.let_pass(op)
        if kind is Kind.TIMER:  # or a loop that watches the clock would never end
            self._host.spend(_CLOCK_READING_MS)

    def has_news(self) -> bool:
        return bool(self._host.thread.callback or ((log := self._host.log) and log.has_news()))

    def is_started(self) -> bool:
        return self._driver.lifecycle.is_started

    def note_moment(self, kind: StageKind, name: str) -> None:
        if log := self._host.log:
            lifecycle = self._driver.lifecycle
            late = (
                bool(lifecycle.contexts) if deadline_of(name) is StageKind.CONTEXT else lifecycle.is_started
            )
            log.add_stage(kind, name, self.clock(), self.clock(), late)

    def abandon_captures(self) -> bool:
        captures = list(self._driver.captures.open)
        for capture in captures:
            self._driver.captures.abandon(capture)
        return bool(captures)

    def handed_out(self, address: int) -> None:
        if log := self._host.log:
            log.journal.handed_out(address)

    def position(self) -> int | None:
        return log.position if (log := self._host.log) else None

    def clock(self) -> float:
        return self._host.clock()

    def work(self, ms: float) -> None:
        self._host.spend(ms)

    def sleep(self, seconds: float) -> None:
        sleep(seconds)  # for real as well: another thread or process may be counting on it
        self._host.spend(seconds * 1e3)

    @instructions.paused()
    def spin(
        self, ms: float, handle: int | None, blocks: int, threads: int, shared_bytes: int, name: str
    ) -> None:
        self._driver.launch(
            get_current_stream().ptr if handle is None else handle,
            name,
            Launch((blocks, 1, 1), (threads, 1, 1), shared_bytes),
            lambda: Demand(ms),
            lambda: None,
            cost_us=self.profile.raw_launch_us,
        )

    def saved(self, most_bytes: int) -> SavedState:
        return SavedState(most_bytes)

    @contextmanager
    def reversing(self, held: Op, awaited: Op, limit_ms: float) -> Iterator[None]:
        self._host.reversal = Reversal(self._driver.engine.env, held.stable_id, awaited.stable_id, limit_ms)
        try:
            yield
        finally:
            self._host.reversal = None

    def values_of(self, array: Any) -> np.ndarray:
        try:
            return self._driver.memory.described(array.__cuda_array_interface__)
        except CudaError:  # a reset has freed it
            return np.empty(0)

    def between_cells(self) -> None:
        self._driver.drain()
