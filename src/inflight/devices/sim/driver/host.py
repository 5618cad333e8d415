"""The host's side of the simulation: its clock, its turn at the engine, and its entries in the trace."""

from __future__ import annotations

import _thread
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import simpy

from inflight.devices.sim.driver.log import Log
from inflight.devices.sim.driver.reversal import Reversal
from inflight.devices.sim.engine.simulation import Engine
from inflight.devices.sim.status import CudaError, CudaStatus
from inflight.interpreter import instructions, interrupts
from inflight.trace.model import Kind, StageKind

# A copy of so many bytes empties the CPU's nearest caches, as if so many kinds of call had been made.
_EVICTING_BYTES, _COLD_KINDS = 1 << 20, 20


@dataclass
class RunningCallback:
    log: Log | None  # the trace that it was queued in
    op: int | None
    elapsed: float = 0.0


class _HostThread(threading.local):
    callback: RunningCallback | None = None
    has_turn = False


class _OwnLock(_thread.RLock):  # type: ignore[misc, name-defined, unused-ignore]
    """It keeps these methods when a recording puts slower ones on Python's locks."""

    __enter__, __exit__ = _thread.RLock.__enter__, _thread.RLock.__exit__


class Host:
    """All host threads share one virtual clock. A thread's "turn" is its hold on the engine's lock."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.log: Log | None = None
        self.reversal: Reversal | None = None
        self.thread = _HostThread()
        self._lock = _OwnLock()
        self._fruitless_polls = 0
        self._owed_ms = 0.0  # host time that the engine has not caught up with
        self._kinds: list[object] = []  # of the calls that queued work, the latest first
        self._calling_us = 0.0  # the libraries' time since the last of those

    def turn(self) -> AbstractContextManager[float]:
        """Brackets a CUDA call, and yields the time at which it began."""
        if self.thread.callback is not None:
            raise CudaError(CudaStatus.cudaErrorNotPermitted, "a stream callback must not make CUDA calls")
        return nullcontext(self.engine.now) if self.thread.has_turn else self._new_turn()

    @contextmanager
    def _new_turn(self) -> Iterator[float]:
        with self._lock, interrupts.held_back(), instructions.paused():
            self.engine.epoch += 1
            self.thread.has_turn = True
            try:
                if self._owed_ms:
                    owed, self._owed_ms = self._owed_ms, 0.0
                    self.engine.advance(owed)
                yield self.engine.now
            finally:
                self.thread.has_turn = False

    def turn_unless_in_callback(self) -> AbstractContextManager[object]:
        """A callback runs within the turn of the thread that drives the engine."""
        return nullcontext() if self.thread.callback else self.turn()

    @property
    def may_call(self) -> bool:
        """False where the garbage collector has interrupted a call, or in a callback."""
        return not self.thread.has_turn and self.thread.callback is None

    def clock(self) -> float:
        callback = self.thread.callback
        return self.engine.now + (callback.elapsed if callback else self._owed_ms)

    def spend(self, ms: float) -> None:
        if callback := self.thread.callback:
            callback.elapsed += ms
            return
        with self.turn():
            if ms > 0.005:
                self._fruitless_polls = 0
            self.engine.advance(ms)

    def spend_us(self, us: float) -> None:
        self._calling_us += us
        self.spend(us / 1e3)

    def owe_us(self, us: float) -> None:
        """Charge a library's own host time. The engine catches up with it at the next CUDA call."""
        self._calling_us += us
        self._owe(us / 1e3)

    def owe_copy_us(self, us: float, nbytes: int) -> None:
        """Charge the CPU's time for going through memory."""
        self._owe(us / 1e3)
        if nbytes >= _EVICTING_BYTES:
            del self._kinds[1:]

    def _owe(self, ms: float) -> None:
        if self.may_call:
            self._owed_ms += ms
        else:
            self.spend(ms)

    def spend_on_call(self, kind: object, us: float) -> None:
        """Each other kind of call since the last like it has pushed some of its code from the caches."""
        kinds, calling_us, self._calling_us = self._kinds, self._calling_us + us, 0.0
        others = kinds.index(kind) if kind in kinds else _COLD_KINDS
        if others:
            kinds[:] = [kind, *(other for other in kinds[: _COLD_KINDS - 1] if other != kind)]
        self.spend((us + calling_us * others * self.engine.profile.mixed_call_share) / 1e3)

    def block(self, events: Iterable[simpy.Event]) -> None:
        if self.engine.finish(events):
            self.engine.advance(self.engine.profile.wake_up_us / 1e3)

    def poll(self, events: list[simpy.Event]) -> bool:
        """Query the events. Repeated failures advance the clock ever further, up to the next event."""
        engine, cost = self.engine, self.engine.profile.query_us / 1e3
        stride = min(cost * 1.25 ** min(self._fruitless_polls, 200), engine.env.peek() - engine.now)
        engine.advance(cost if all(event.triggered for event in events) else max(cost, stride))
        ready = all(event.triggered for event in events)
        self._fruitless_polls = 0 if ready else self._fruitless_polls + 1
        return ready

    @contextmanager
    def stage(self, kind: StageKind, name: str, subject: str = "") -> Iterator[None]:
        start = self.clock()
        yield
        if log := self.log:
            log.add_stage(kind, name, start, self.clock(), subject=subject)

    def let_pass(self, access: int) -> None:
        """Make the host late for an access, if the work that it races with is to come first."""
        if self.reversal and self.log and not self.thread.callback:
            ops = self.log.journal.ops
            if awaited := self.reversal.before_access(ops[access].stable_id):
                with self.turn():
                    self.block(awaited)
                self.log.extend(access, self.clock())
                ops[access] = ops[access]._replace(host_start=ops[access].host_end)

    def note_memory(self, nbytes: int, *, is_first: bool = False) -> None:
        if log := self.log:
            log.add_memory(self.clock(), nbytes, is_first)

    def after_wait(self) -> None:
        """Raise the error of any work that has run by now, and otherwise log the successful wait."""
        self.engine.raise_error()
        if self.engine.sticky:
            raise CudaError(self.engine.sticky)
        if log := self.log:
            log.waited_until(self.clock())

    def note_handover(self, kind: Kind, name: str, start: float, end: float, **fields: Any) -> None:
        """Takes no turn: the thread may hold a lock for which a running callback waits."""
        callback = self.thread.callback
        if (log := self.log) and (callback is None or callback.log is log):
            log.add_later(kind, name, start, end, parent=callback and callback.op, **fields)

    def note(
        self, kind: Kind, name: str, start: float, end: float | None = None, **fields: Any
    ) -> int | None:
        end = self.clock() if end is None else end
        # A callback takes no lock: the thread that drives the engine holds it, and waits for the callback.
        if callback := self.thread.callback:
            if self.log is None or callback.log is not self.log:
                return None
            return self.log.add(kind, name, start, end, parent=callback.op, **fields)
        with self._lock:
            return log.add(kind, name, start, end, **fields) if (log := self.log) else None
