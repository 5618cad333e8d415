"""Running a kernel early and undoing it: page faults decide its duration, but its stores land at its end."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.engine.paging.touches import Operand, Touches
from inflight.errors import KernelError
from inflight.interpreter import interrupts
from inflight.trace.model import Launch, Region

_MOST_KEPT_BYTES = 4 << 20  # to keep more of a rehearsal's stores would save little, and take memory


@dataclass
class KernelRun:
    kernel: Any
    launch: Launch
    values: tuple[Any, ...]
    written: list[np.ndarray]
    unsure: list[Region]  # of these it may touch only a part
    _stores: dict[int, list[np.ndarray]] = field(default_factory=dict)  # by the engine's epoch

    def rehearse(self, operands: Sequence[Operand]) -> Touches:
        """Run it, note what it touches of the operands, and undo its stores."""
        from inflight.devices.sim.kernels.tracking import TouchLog

        engine, (grid, block, dynamic_bytes) = driver().engine, self.launch
        shared_bytes = dynamic_bytes + self.kernel.shared_bytes
        resident = engine.cards[0].multiprocessors.most_resident(int(np.prod(block)), shared_bytes)
        log = TouchLog([operand.region.extent for operand in operands], resident)
        before = [array.copy() for array in self.written]
        try:
            # The real run will raise and print.
            with suppress(KernelError), redirect_stdout(io.StringIO()) as printed, interrupts.let_through():
                self.kernel.run(grid, block, self.values, dynamic_bytes, log)
                if not printed.tell() and sum(array.nbytes for array in before) <= _MOST_KEPT_BYTES:
                    self._stores = {engine.epoch: [array.copy() for array in self.written]}
        finally:
            self._store(before)
        return log.touches(self.kernel.name)

    def perform(self) -> object:
        """Run the kernel, or just replay the rehearsal's stores if memory cannot have changed since."""
        stores, self._stores = self._stores.get(driver().engine.epoch), {}
        if stores is None:
            grid, block, dynamic_bytes = self.launch
            open_regions = driver().open_regions(self.unsure)
            return self.kernel.run(grid, block, self.values, dynamic_bytes, None, open_regions)
        self._store(stores)
        return None

    def _store(self, contents: list[np.ndarray]) -> None:
        for array, content in zip(self.written, contents, strict=True):
            array[...] = content
