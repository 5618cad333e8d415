"""A kernel's code for a run that marks the elements that it touches, where its source leaves that open."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from inflight.devices.sim.engine.simulation import Touched
from inflight.devices.sim.kernels import maths
from inflight.devices.sim.kernels.arguments import ArrayType, unpacked
from inflight.devices.sim.kernels.site import Site
from inflight.devices.sim.kernels.threads import ThreadCode
from inflight.devices.sim.kernels.values import LONG, Array, MemorySpace
from inflight.trace.model import Access, Mode, Region

_READ, _WRITTEN, _ATOMIC = 1, 2, 4
_MODES = {_READ: Mode.READ, _WRITTEN: Mode.WRITE, _ATOMIC: Mode.ATOMIC}
_MOST_PIECES = 32  # of one array and mode. More would slow the analysis down
_BYTE = np.dtype("u1")


class Footprints:
    def __init__(self, regions: Iterable[Region]) -> None:
        self._marks = {
            region: np.zeros(-(-(region.extent[1] - region.extent[0]) // region.itemsize) + 16, _BYTE)
            for region in regions
        }
        rows = [
            (*region.extent, marks.ctypes.data, region.itemsize.bit_length() - 1)
            for region, marks in self._marks.items()
        ]
        self.arguments = (np.array(rows, np.int64).reshape(-1, 4),)

    def touched(self) -> Touched:
        return Touched({region: list(_accesses(region, marks)) for region, marks in self._marks.items()})


def _accesses(region: Region, marks: np.ndarray) -> Iterator[Access]:
    """Runs of equal length at equal distances make one access, as the rows of a tile do."""
    edges = np.flatnonzero(np.r_[marks[0] != 0, marks[1:] != marks[:-1]])  # far quicker on bools
    values, low, size = marks[edges[:-1]], region.extent[0], region.itemsize
    for value in np.unique(values[values > 0]):
        mode = _MODES.get(value, Mode.UPDATE)
        starts, lengths = edges[:-1][values == value], np.diff(edges)[values == value]
        steps = np.diff(starts, append=starts[-1])
        is_first = np.r_[True, lengths[1:] != lengths[:-1]]
        is_first[2:] |= steps[1:-1] != steps[:-2]
        if len(firsts := np.flatnonzero(is_first)) > _MOST_PIECES:
            span = int(starts[-1] + lengths[-1] - starts[0])
            yield Access(Region(low + int(starts[0]) * size, size, (span,), (size,)), mode, exact=False)
            continue
        for at, count in zip(firsts, np.diff(firsts, append=len(starts)), strict=True):
            shape, strides = (int(count), int(lengths[at])), (int(steps[at]) * size, size)
            skipped = int(count == 1)
            yield Access(Region(low + int(starts[at]) * size, size, shape[skipped:], strides[skipped:]), mode)


class MarkingCode(ThreadCode):
    def __init__(self, site: Site, has_barriers: bool) -> None:
        super().__init__(site, has_barriers)
        self._table = unpacked(self, ArrayType(LONG, 2))

    def _access(self, element: Array, *, reads: bool, writes: bool) -> None:
        if element.space is not MemorySpace.GLOBAL:
            return
        bit = _ATOMIC if reads and writes else _READ if reads else _WRITTEN
        with self.loop(self._table.shape[0]) as row:
            low, high, marks, shift = (
                self.at(self._table.address + row * 32 + 8 * at).get() for at in range(4)
            )
            with self.when((element.address >= low) & (element.address < high)):
                first = marks + (element.address - low).apply(">>", shift)
                with self.loop(
                    maths.larger(self.constant(element.dtype.itemsize).apply(">>", shift), 1)
                ) as part:
                    mark = self.at(first + part, _BYTE)
                    mark.set(mark.get() | bit)
