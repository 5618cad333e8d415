"""A kernel that is ready to launch: running it, and estimating what a launch costs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from inflight.devices.sim.engine.kernel_time import Prices, Work
from inflight.devices.sim.engine.simulation import Touched
from inflight.devices.sim.kernels import coalescing
from inflight.devices.sim.kernels.arguments import packed, signature_of, unpacked
from inflight.devices.sim.kernels.counting import CountingCode
from inflight.devices.sim.kernels.footprints import Footprints, MarkingCode
from inflight.devices.sim.kernels.monitor import Dim3
from inflight.devices.sim.kernels.sampling import Count, divergence, sample, scaled_up
from inflight.devices.sim.kernels.site import Site
from inflight.devices.sim.kernels.threads import ThreadCode
from inflight.devices.sim.kernels.tracking import TouchLog, TrackingCode
from inflight.effects.library_calls import leaves
from inflight.errors import KernelError
from inflight.trace.model import Region

_ESTIMATE_TICKS = 40_000  # the rounds of loops that an estimate aims to run in all
_FIRST_SAMPLE, _LARGER_SAMPLES = 8, (1024, 256, 64)
_FREE = Prices()

Code = TypeVar("Code", bound=ThreadCode)
FrontEnd = Callable[[ThreadCode, tuple[Any, ...]], None]  # writes one thread's code, given its arguments


class TypedKernel:
    """A kernel for one signature. Source errors are raised at once, but LLVM runs only when needed."""

    def __init__(self, site: Site, front_end: FrontEnd, signature: tuple[Any, ...], most_ticks: int) -> None:
        """An estimate gives up on a thread after `most_ticks` rounds of its loops."""
        self.name, self._site, self._front_end, self._most_ticks = site.kernel, site, front_end, most_ticks
        self._signature, self._has_barriers = signature, False
        self._running = self._written(ThreadCode)
        self.shared_bytes, self.sleeps = self._running.shared.nbytes, self._running.sleeps

    def _written(self, kind: type[Code]) -> Code:
        while True:
            code = kind(self._site, self._has_barriers)
            arguments = tuple(unpacked(code, each) for each in self._signature)
            with code.each_thread():
                self._front_end(code, arguments)
            self._has_barriers |= code.needs_barriers
            if not code.is_draft:
                return code

    @cached_property
    def _counting(self) -> CountingCode:
        return self._written(CountingCode)

    @cached_property
    def _tracking(self) -> TrackingCode:
        return self._written(TrackingCode)

    @cached_property
    def _marking(self) -> MarkingCode:
        return self._written(MarkingCode)

    def run(
        self,
        grid: Dim3,
        block: Dim3,
        args: tuple[Any, ...],
        dynamic_bytes: int = 0,
        log: TouchLog | None = None,
        open_regions: Sequence[Region] = (),
    ) -> Touched | None:
        """Run every thread. After a fault, the stores that came before it remain.

        Returns what it has touched of the `open_regions`.
        """
        arguments = self._packed(args)
        if log:
            self._tracking.launch(grid, block, dynamic_bytes, packed(log.arguments) + arguments)
        elif open_regions:
            footprints = Footprints(open_regions)
            self._marking.launch(grid, block, dynamic_bytes, packed(footprints.arguments) + arguments)
            return footprints.touched()
        else:
            self._running.launch(grid, block, dynamic_bytes, arguments)
        return None

    def estimate(
        self, grid: Dim3, block: Dim3, args: tuple[Any, ...], dynamic_bytes: int = 0, prices: Prices = _FREE
    ) -> Work:
        """Count the work of a sample of threads on memory as it is now, and scale it up."""
        if 0 in grid or 0 in block:
            return Work(0.0, 0.0, 0.0)
        launch = self._most_ticks, grid, block, dynamic_bytes, self._packed(args)
        chosen = sample(grid, block, _FIRST_SAMPLE)
        counts = self._counting.count(chosen.threads, *launch)
        ticks = counts[Count.TICKS].sum() / len(chosen.threads)
        size = next((size for size in _LARGER_SAMPLES if size * ticks <= _ESTIMATE_TICKS), _FIRST_SAMPLE)
        if len((larger := sample(grid, block, size)).threads) > len(chosen.threads):
            chosen, counts = larger, self._counting.count(larger.threads, *launch)
        work = scaled_up(chosen, counts, prices)
        slowdown = divergence(chosen, counts, block, lambda threads: self._counting.count(threads, *launch))
        work = work._replace(operations=work.operations * slowdown)
        if work.accesses < coalescing.FEWEST_ACCESSES:
            return work
        typical = chosen.threads[np.argmax(chosen.weights * counts[Count.ACCESSES])]
        log = self._counting.addresses(coalescing.neighbours(block, tuple(typical[3:])), *launch[1:])
        return coalescing.with_pattern(work, log, [one for one in leaves(args) if np.ndim(one)])

    def _packed(self, args: tuple[Any, ...]) -> bytes:
        # The machine code trusts its arguments, and would misread memory given other types.
        if signature_of(args) != self._signature:
            raise KernelError(f"Kernel `{self.name}` was compiled for other types of argument.")
        return packed(args)
