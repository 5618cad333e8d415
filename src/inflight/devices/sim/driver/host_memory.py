"""Simulated memory is this computer's, and is taken only when it is written. Too much would get us killed."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from inflight.errors import NotSimulatedError
from inflight.trace.model import Access, Mode

_LARGE = 16 << 20  # smaller writes are not counted
_SHARE = 0.8  # the rest is for Python, and for NumPy's temporaries


def too_large(nbytes: int) -> NotSimulatedError:
    return NotSimulatedError(
        f"The simulator keeps the GPU's arrays in this computer's memory, which has no room for "
        f"{nbytes / 2**30:,.1f} GiB of them. Use smaller arrays, or a real GPU."
    )


def capacity() -> float:
    room = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    with suppress(OSError, ValueError):  # a container's limit
        room = min(room, int(Path("/sys/fs/cgroup/memory.max").read_bytes()))
    return _SHARE * room


class WrittenBytes:
    def __init__(self) -> None:
        self._ranges: dict[int, int] = {}  # disjoint, from the first byte to the one after the last

    def add(self, accesses: Iterable[Access]) -> None:
        for low, high in (access.region.extent for access in accesses if access.mode is not Mode.READ):
            if high - low >= _LARGE and not any(a <= low and high <= b for a, b in self._ranges.items()):
                touching = {a: b for a, b in self._ranges.items() if a <= high and low <= b}
                ranges = {a: b for a, b in self._ranges.items() if a not in touching}
                ranges[min([low, *touching])] = max([high, *touching.values()])
                if (total := sum(b - a for a, b in ranges.items())) > capacity():
                    raise too_large(total)
                self._ranges = ranges

    def forget(self, address: int, nbytes: int) -> None:
        self._ranges = {a: b for a, b in self._ranges.items() if not address <= a < address + nbytes}
