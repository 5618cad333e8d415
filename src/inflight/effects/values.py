"""What the kernel analysis knows about a variable, and about one touch of an argument."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce
from typing import Any, NamedTuple

from inflight.effects import indices
from inflight.effects.indices import FROM_DATA, FROM_PARAMETER, Form, Index, Sources
from inflight.trace.model import Mode

_MOST_AXES = 3  # so that a loop which indexes a view again and again settles


class Cover(Enum):
    """How much of an argument a view or an element reaches, over all threads."""

    UNINDEXED = auto()
    WHOLE = auto()
    FIRST = auto()  # `out[0]`, the usual way to hold one result
    PART = auto()
    UNKNOWN = auto()  # a use that the analysis does not understand

    def then(self, other: Cover) -> Cover:
        return other if self in (Cover.UNINDEXED, other) else Cover.PART


class View(NamedTuple):
    """An argument, or a part of it. An element stays a view until it is used: it may be a row or a record."""

    parameter: str
    ndim: int | None
    cover: Cover = Cover.UNINDEXED
    sources: Sources = frozenset()  # of the indices that led here
    narrowed: Sources = frozenset()  # by the tests around the place where it was taken
    certain: bool = True  # False: one field of it, or perhaps another argument instead
    axes: tuple[Sources, ...] = ()  # `sources` again, index by index

    @property
    def may_be_scalar_argument(self) -> bool:
        return self.cover is Cover.UNINDEXED and not self.ndim

    @property
    def is_unranked_argument(self) -> bool:
        return self.cover is Cover.UNINDEXED and self.ndim is None

    def reshaped(self) -> View:
        """Its first element may now be a row, or a wider type."""
        return self._replace(ndim=None, cover=Cover.WHOLE if self.cover is Cover.UNINDEXED else self.cover)

    def indexed(self, index: Index, narrowed: Sources, *, drops_axis: bool = True) -> View:
        first = Cover.FIRST if index == indices.constant(0) else Cover.PART
        cover = self.cover.then(Cover.WHOLE if index.form is Form.SWEEP else first)
        ndim = self.ndim - drops_axis if self.ndim else None
        sources, axes = self.sources | index.sources, (*self.axes, index.sources)[:_MOST_AXES]
        return self._replace(ndim=ndim, cover=cover, sources=sources, narrowed=narrowed, axes=axes)


class Touch(NamedTuple):
    view: View
    mode: Mode
    narrowed: Sources

    @property
    def cover(self) -> Cover:
        view = self.view
        if view.cover is Cover.UNKNOWN:
            return view.cover
        deciding = {FROM_PARAMETER} if view.cover is Cover.FIRST else {FROM_PARAMETER, FROM_DATA}
        if not view.certain or self.narrowed & (view.sources | deciding):
            return Cover.PART
        return Cover.WHOLE if view.cover is Cover.UNINDEXED else view.cover


@dataclass(frozen=True)
class Value:
    index: Index = indices.OTHER
    views: frozenset[View] = frozenset()
    items: tuple[Value, ...] | None = None  # of a tuple
    is_shape: bool = False  # then `index` is the array's size
    cuda: str | None = None  # a dotted name under `numba.cuda`; "" is the module
    known: Any = None  # a module or a callable from outside the kernel
    narrows: tuple[Sources, Sources] | None = None  # a test's effect where it fails, and where it holds

    def all_views(self) -> frozenset[View]:
        return self.views.union(*(item.all_views() for item in self.items or ()))


def of_views(views: Iterable[View]) -> Value:
    return Value(indices.DATA, frozenset(views))


def either(a: Value, b: Value) -> Value:
    """A variable that holds `a` on one path and `b` on another."""
    if a == b:
        return a
    if a.items is not None and b.items is not None and len(a.items) == len(b.items):
        return Value(items=tuple(map(either, a.items, b.items)))
    views = a.all_views() | b.all_views()
    left, right = _arrays(a), _arrays(b)
    if left and right and left != right:
        # Only one of the arguments is touched, and we cannot tell which.
        views = frozenset(view._replace(certain=False) for view in views)
    if a.items is not None or b.items is not None:  # the nesting is lost, and with it the ranks
        views = frozenset(view._replace(ndim=None) for view in views)
    return Value(indices.either(a.index, b.index), views)


def _arrays(value: Value) -> set[str]:
    return {view.parameter for view in value.all_views() if (view.cover, view.ndim) != (Cover.UNINDEXED, 0)}


def any_of(values: Sequence[Value]) -> Value:
    return reduce(either, values) if values else Value()


def merged(a: dict[str, Value], b: dict[str, Value]) -> dict[str, Value]:
    return {**a, **b, **{name: either(a[name], b[name]) for name in a.keys() & b.keys()}}
