"""Whether one launch of a Numba kernel gets to the end of an array that its source sweeps."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum
from math import prod
from typing import NamedTuple

from inflight.effects.indices import HALO, Bound, Limit, Sources, without_limits
from inflight.effects.values import Touch
from inflight.trace.model import Launch

Sizes = Mapping[str, int | tuple[int, ...]]  # each integer argument, and each array's shape

_POSITIONS = [f"{group}.{axis}" for group in ("blockIdx", "threadIdx") for axis in "xyz"]


class Extent(IntEnum):
    PART = 0
    LIKELY_ALL = 1  # but for an edge, or as far as a bound that cannot be worked out
    ALL = 2


class Axis(NamedTuple):
    """What ends the index along one axis."""

    positions: frozenset[str]  # the thread ids that alone move it. None of them, if a loop does too
    bounds: frozenset[Bound | None]
    chunks: frozenset[tuple[frozenset[str], Bound | None]] = frozenset()  # thread ids, and how far apart
    skips: int = 0  # elements at its start


Sweep = tuple[Axis, ...]


def sweep_of(touch: Touch) -> Sweep:
    return tuple(_axis(sources, touch.narrowed) for sources in touch.view.axes)


def _axis(sources: Sources, narrowed: Sources) -> Axis:
    own = without_limits(sources)
    limits = [one for one in sources | narrowed if isinstance(one, Limit) and one.sources & own]
    chunks = [limit for limit in limits if limit.is_spacing and limit.sources.issubset(_POSITIONS)]
    return Axis(
        own if own.issubset(_POSITIONS) else frozenset(),
        frozenset(one.bound if one.sources == own else None for one in limits if one not in chunks),
        frozenset((limit.sources, limit.bound) for limit in chunks),
        max((limit.skips for limit in limits), default=0),
    )


def counts_in(sweeps: Iterable[Sweep]) -> set[str]:
    """The parameters whose values or shapes `reach` asks for."""
    axes = [axis for sweep in sweeps for axis in sweep]
    bounds = [bound for axis in axes for bound in (*axis.bounds, *(size for _, size in axis.chunks))]
    return {bound[0] for bound in bounds if isinstance(bound, tuple)}


def reach(sweeps: Collection[Sweep], shape: tuple[int, ...], launch: Launch, sizes: Sizes) -> Extent:
    """Without a sweep, the kernel uses the first element alone."""
    if prod(shape) <= 1:
        return Extent.ALL
    widest = max(edges(sweeps, shape, launch, sizes), default=0) if sweeps else 1
    return Extent.PART if widest > HALO else Extent.LIKELY_ALL if widest else Extent.ALL


def edges(sweeps: Collection[Sweep], shape: tuple[int, ...], launch: Launch, sizes: Sizes) -> list[int]:
    """For each axis, how many elements at either end the fullest sweep may leave out."""
    threads = dict(zip(_POSITIONS, (*launch.grid, *launch.block), strict=True))

    def along(axis: Axis, length: int) -> int:
        ends = [_value(bound, sizes) for bound in axis.bounds]
        for names, size in axis.chunks or ([(axis.positions, 1)] if axis.positions else []):
            each = _value(size, sizes)
            ends.append(each and each * prod(threads[name] for name in names))
        return max(0, axis.skips, *(1 if end is None else length - end for end in ends))

    return min(([*map(along, sweep, shape)] for sweep in sweeps), key=lambda found: max(found, default=0))


def _value(bound: Bound | None, sizes: Sizes) -> int | None:
    if bound is None or isinstance(bound, int):
        return bound
    name, axis = bound
    if not isinstance(size := sizes.get(name), tuple):
        return size
    return prod(size) if axis is None else size[axis] if -len(size) <= axis < len(size) else None
