"""The virtual clock and the hardware behind it. Time passes only when the host makes a call."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np
import simpy

from inflight.devices.sim.engine.card import Card
from inflight.devices.sim.engine.copy_time import transfer_ms
from inflight.devices.sim.engine.multiprocessors import Demand
from inflight.devices.sim.engine.pacing import Paced
from inflight.devices.sim.profile import Profile
from inflight.devices.sim.status import CudaStatus
from inflight.errors import OutOfBoundsError
from inflight.interpreter import interrupts
from inflight.trace.model import Access, Direction, Launch, Region, Transfer

Steps = Generator[simpy.Event, Any, None]
Effect = Callable[[], object]
# The copy engines that one stretch of a copy's way holds, each with its GPU.
Leg = list[tuple[int, Direction]]
Stalls = Callable[[], Steps]


class Touched(dict[Region, list[Access]]):
    """What a kernel really touched of some of its arguments. Its effect may return this."""


@dataclass
class Span:
    """When a piece of work ran."""

    start: float = 0.0
    end: float = 0.0
    touched: Touched | None = None


class Engine:
    def __init__(self, profile: Profile, gpus: int) -> None:
        self.profile = profile
        self.env = simpy.Environment()
        self.cards = [Card(self.env, profile) for _ in range(gpus)]
        self._callback_thread = simpy.Resource(self.env)
        self._error: BaseException | None = None
        self.sticky: CudaStatus | None = None  # the sticky error, after a kernel's fault
        self.epoch = 0  # rises whenever work, a callback or the host may have written to memory
        self._copies: list[Paced] = []
        self._polling: dict[simpy.Event, Callable[[], bool]] = {}

    @property
    def now(self) -> float:
        return float(self.env.now)

    def advance(self, ms: float) -> None:
        if ms > 0:
            elapsed = self.env.timeout(ms)
            while not elapsed.processed:
                self.env.step()

    def finish(self, events: Iterable[simpy.Event]) -> bool:
        """Run until all the events have happened. True if that took any time."""
        before = self.now
        for event in list(events):
            while not event.triggered:
                self.env.step()
        return self.now > before

    def raise_error(self) -> None:
        """Raise the error, if any, that the simulator caught in past work and a GPU would not report."""
        error, self._error = self._error, None
        if error is not None:
            raise error

    def schedule(
        self,
        done: simpy.Event,
        after: list[simpy.Event],
        steps: Steps | None,
        *,
        gap_us: float,
        signal: simpy.Event | None,
        signal_us: float,
    ) -> None:
        """Run `steps`, `gap_us` after the events `after`. An event's record or wait has no steps.

        `signal` is an event of another stream, which takes `signal_us` to be noticed.
        """

        def process() -> Steps:
            try:
                earliest = self.now + (self.profile.start_latency_us / 1e3 if steps else 0)
                for event in after:  # noqa: UP028 (SimPy sends values in, which a list cannot take)
                    yield event
                if signal:
                    earliest = (yield signal) + signal_us / 1e3
                pause = max(earliest - self.now, gap_us / 1e3)
                if (steps or pause) and not self.sticky:
                    yield self.env.timeout(pause)
                    yield from steps or ()
            except KeyboardInterrupt:
                interrupts.pass_on()
            except Exception as error:
                self._error = self._error or error
            done.succeed(self.now)

        self.env.process(process())

    def kernel(
        self,
        span: Span,
        gpu: int,
        priority: int,
        launch: Launch,
        demand: Callable[[], Demand],
        effect: Effect,
        polls: bool = False,
        stalls: Stalls | None = None,
    ) -> Steps:
        began = span.start = span.end = self.now

        def started() -> None:
            nonlocal began
            began = self.now
            if not has_stalled:
                span.start = self.now

        if stalls:
            yield from stalls()
        has_stalled = self.now > span.start
        blocks, threads = int(prod(launch.grid)), int(prod(launch.block))
        needs, answered = demand(), self.env.event()
        if polls:  # other work may write what it waits for
            needs = needs._replace(cut_short=answered)
            self._polling[answered] = lambda: demand().least_ms < needs.least_ms / 2
        multiprocessors = self.cards[gpu].multiprocessors
        yield multiprocessors.run(priority, blocks, threads, launch.shared_bytes, needs, started)
        self._polling.pop(answered, None)
        straggling_ms = 0 if answered.triggered else max(began + needs.slowest_ms - self.now, 0)
        yield self.env.timeout(straggling_ms + needs.finish_ms + self.profile.shortest_work_us / 1e3)
        try:
            self._complete(span, effect)
        except OutOfBoundsError as error:
            if not error.is_fatal:
                raise
            yield self.env.timeout(self.profile.fault_ms)
            self.sticky = CudaStatus.cudaErrorIllegalAddress

    def transfer(
        self, span: Span, transfer: Transfer, effect: Effect, legs: list[Leg], is_memset: bool
    ) -> Steps:
        for index, leg in enumerate(legs):
            with ExitStack() as turns:
                for gpu, way in leg:
                    yield turns.enter_context(self.cards[gpu].copy_engines[way].request())
                if not index:
                    span.start = self.now
                copy = Paced(self.env, partial(self._leg_ms, leg, transfer, is_memset))
                self._adjust_copies()
                self._copies.append(copy)
                yield copy.done
            self._copies.remove(copy)
            self._adjust_copies()
        self._complete(span, effect)

    def _leg_ms(self, leg: Leg, transfer: Transfer, is_memset: bool) -> float:
        is_duplex = any(self.cards[gpu].is_duplex for gpu, _ in leg)
        return self.profile.shortest_work_us / 1e3 + transfer_ms(self.profile, transfer, is_duplex, is_memset)

    def _adjust_copies(self) -> None:
        for copy in self._copies:
            copy.adjust()

    def callback(self, span: Span, run: Callable[[], float]) -> Steps:
        """`run` calls the learner's function and returns the virtual time that it took."""
        with self._callback_thread.request() as turn:
            yield turn
            yield self.env.timeout(self.profile.callback_latency_us / 1e3)
            span.start = span.end = self.now
            self.epoch += 1
            yield self.env.timeout(run() + self.profile.shortest_work_us / 1e3)
            span.end = self.now

    def _complete(self, span: Span, effect: Effect) -> None:
        span.end = self.now
        # A GPU gives no floating-point warnings. Ctrl+C must be able to stop a long kernel.
        try:
            with (
                np.errstate(all="ignore"),
                warnings.catch_warnings(action="ignore"),
                interrupts.let_through(),
            ):
                outcome = effect()
                span.touched = outcome if isinstance(outcome, Touched) else None
        finally:
            self.epoch += 1
        for answered in [event for event, is_answered in self._polling.items() if is_answered()]:
            del self._polling[answered]
            answered.succeed()
