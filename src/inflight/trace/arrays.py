"""Putting the learner's names for arrays on a trace's accesses and managed allocations."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from msgspec.structs import replace

from inflight.trace.model import WORK, Access, Gap, Op, Region, Residency, Unseen


@dataclass
class NamedArray:
    """`seen` and `dropped` count the operations before it was found, and before it was freed."""

    name: str
    low: int
    high: int
    seen: int
    dropped: int | None = None
    is_plain: bool = False  # a view that reports no access, though it may lie in pinned memory


def name_accesses(ops: list[Op], arrays: Sequence[NamedArray], allocated: Mapping[int, list[int]]) -> None:
    """Name accesses in place. `allocated` gives the op positions at which each address was allocated."""
    lives = []
    for array in arrays:
        # A result is written before a variable holds it, so its name reaches back to its allocation.
        starts = allocated.get(array.low, [])
        at = bisect_right(starts, array.seen)
        lives.append(
            (starts[at - 1] if at else array.seen, math.inf if array.dropped is None else array.dropped)
        )
    changes = {0, len(ops), *(count for life in lives for count in life if count < len(ops))}
    for start, end in pairwise(sorted(map(int, changes))):
        alive = [
            array for array, (born, dropped) in zip(arrays, lives, strict=True) if born <= start < dropped
        ]
        if alive:
            ops[start:end] = _with_names(ops[start:end], alive)


def _with_names(ops: list[Op], arrays: list[NamedArray]) -> list[Op]:
    named: dict[int, tuple[Access, ...]] = {}  # by id, as the launches of a loop share one tuple

    def with_name(access: Access) -> Access:
        low, high = access.region.extent
        for array in arrays:
            if array.low <= low < high <= array.high:
                return replace(access, array=array.name)
        return access

    for op in ops:
        if id(op.accesses) not in named:
            named[id(op.accesses)] = tuple(map(with_name, op.accesses))
    return [replace(op, accesses=named[id(op.accesses)]) if op.accesses else op for op in ops]


def plain_aliases(arrays: Sequence[NamedArray], ops: Sequence[Op]) -> Iterator[Unseen]:
    """The plain views in whose life the GPU uses their bytes. One of a finished result hides nothing."""
    views = [array for array in arrays if array.is_plain]
    work = (op for op in ops if op.kind in WORK and not op.unchecked) if views else ()
    users: defaultdict[Region, list[Op]] = defaultdict(list)
    for op in work:
        for access in op.accesses:
            users[access.region].append(op)
    extents = [(region.extent, found) for region, found in users.items()]
    for view in views:
        near = (op for (low, high), found in extents if low < view.high and view.low < high for op in found)
        end = math.inf if view.dropped is None else view.dropped
        if first := min((op for op in near if view.seen <= op.id < end), key=lambda op: op.id, default=None):
            yield Unseen(Gap.PLAIN_ALIAS.value, view.name, first.source and first.source.stack[0])


def name_residency(states: Sequence[Residency], arrays: Sequence[NamedArray]) -> tuple[Residency, ...]:
    """Name the snapshots after the arrays that outlived the recording."""
    names = {
        (array.low, array.high): array.name
        for array in reversed(arrays)
        if array.dropped is None and not array.is_plain
    }
    return tuple(
        state._replace(name=names.get((state.address, state.address + state.nbytes), "")) for state in states
    )
