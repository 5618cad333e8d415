"""Timing the host and the device, in microseconds. Each figure is a median, after a warm-up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import median

import cupy as cp

from inflight.session import current, timed

Work = Callable[[], object]

_SHORTEST_GATE_MS, _LONGEST_GATE_MS = 0.3, 50.0


class Stopwatch:
    """The work goes to `stream`, which is idle at the start of every run."""

    def __init__(self, runs: int = 3, passes: int = 15) -> None:
        self.stream = cp.cuda.Stream(non_blocking=True)
        self.start, self._stop = cp.cuda.Event(), cp.cuda.Event()
        self._clock = current.backend().clock  # inflight.clock() costs as much as the cheapest calls
        self._runs, self.passes = runs, passes

    def host_us(self, call: Work, batch: int = 1) -> float:
        """How long one call keeps the host. A batch hides the clock's own cost."""

        def run() -> float:
            began = self._clock()
            for _ in range(batch):
                call()
            return (self._clock() - began) / batch

        return self._median_us(run)

    def steps_us(self, steps: Sequence[tuple[Work, Work]]) -> float:
        """How long the first call of each pair keeps the host, in all. The second is not timed."""

        def run() -> float:
            total = 0.0
            for timed_call, between in steps:
                began = self._clock()
                timed_call()
                total += self._clock() - began
                between()
            return total

        return self._median_us(run)

    def device_us(self, work: Work) -> float:
        """How long the device takes. A spin holds it back until the host has queued everything."""
        gate_ms = _SHORTEST_GATE_MS

        def run() -> float:
            nonlocal gate_ms
            timed.spin(gate_ms, self.stream)
            began = self._clock()
            self._between_events(work)
            gate_ms = min(_SHORTEST_GATE_MS + 2 * (self._clock() - began), _LONGEST_GATE_MS)
            return self._elapsed_ms()

        return self._median_us(run)

    def events_us(self, work: Work) -> float:
        """From an event before the work to one after it, with nothing held back."""

        def run() -> float:
            self._between_events(work)
            return self._elapsed_ms()

        return self._median_us(run)

    def _between_events(self, work: Work) -> None:
        self.start.record(self.stream)
        work()
        self._stop.record(self.stream)

    def _elapsed_ms(self) -> float:
        self._stop.synchronize()
        return float(cp.cuda.get_elapsed_time(self.start, self._stop))

    def _median_us(self, run: Callable[[], float]) -> float:
        times = []
        for _ in range(1 + self._runs):
            self.stream.synchronize()
            times.append(run())
        self.stream.synchronize()
        return median(times[1:]) * 1e3
