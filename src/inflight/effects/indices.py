"""What a kernel's integers range over, and so whether an index reaches a whole axis."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

HALO = 8  # a constant up to this is a stencil's reach; a larger one picks a part of the array
FROM_DATA = "data"
FROM_PARAMETER = "parameter"
_FROM_REMAINDER = "remainder"

Bound = int | tuple[str, int | None]  # a constant; or a parameter: its value, its size or one axis's length


class Limit(NamedTuple):
    """A bounds check, or the end of a loop. Only a launch's arguments tell whether it leaves anything out."""

    sources: frozenset[str]  # of the index that it holds back
    bound: Bound | None  # None for a lower one, and for one that is computed
    is_spacing: bool = False  # then the index is multiplied by `bound`, as when each thread has a chunk
    skips: int = 0  # how many elements a lower one leaves out


Sources = frozenset[str | Limit]


class Form(Enum):
    CONSTANT = auto()
    LAUNCH = auto()  # blockDim, gridsize and their products
    SIZE = auto()  # an array's length
    PARAMETER = auto()  # a scalar argument: a length as a bound, an offset as a summand
    SWEEP = auto()  # takes every value from about 0 up
    SPACED = auto()  # a sweep with gaps, which adding another sweep fills
    OTHER = auto()


class Index(NamedTuple):
    form: Form
    sources: Sources = frozenset()  # the thread ids, loops, data and parameters that it depends on
    value: int = 0  # of a constant
    bound: Bound | None = None  # what it is, if no more than that
    chunk: tuple[Index, Bound | None] | None = None  # the start of the chunk that it ends, and any cap

    @property
    def is_small(self) -> bool:
        return self.form is Form.CONSTANT and abs(self.value) <= HALO


OTHER = Index(Form.OTHER)
SIZE = Index(Form.SIZE)
LAUNCH = Index(Form.LAUNCH)
DATA = Index(Form.OTHER, frozenset({FROM_DATA}))
PARAMETER = Index(Form.PARAMETER, frozenset({FROM_PARAMETER}))

_LENGTHS = (Form.PARAMETER, Form.SIZE, Form.LAUNCH)
_UNIFORM = (*_LENGTHS, Form.CONSTANT)
_MOVING = (Form.SWEEP, Form.SPACED)
_FOLDED: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}


def constant(value: int) -> Index:
    return Index(Form.CONSTANT, value=value, bound=value)


def sweep(*sources: str) -> Index:
    return Index(Form.SWEEP, frozenset(sources))


def without_limits(sources: Sources) -> frozenset[str]:
    return frozenset(source for source in sources if isinstance(source, str))


def _limit(index: Index, bound: Bound | None, skips: int = 0) -> Sources:
    return frozenset({Limit(without_limits(index.sources), bound, skips=skips)})


def mixed(indices: Sequence[Index], form: Form = Form.OTHER) -> Index:
    return Index(form, frozenset().union(*(index.sources for index in indices)))


def either(a: Index, b: Index) -> Index:
    """A variable that holds `a` on one path and `b` on another."""
    if a == b:
        return a
    if a.form is b.form and a.form is not Form.CONSTANT:
        return mixed((a, b), a.form)
    return clamped((a, b), Form.SIZE) if Form.SWEEP in (a.form, b.form) else mixed((a, b))


def clamped(indices: Sequence[Index], *bounds: Form) -> Index:
    """The least or greatest of `indices`. Small constants and `bounds` only keep it inside the array."""
    for end, cap in (indices, indices[::-1]) if bounds and len(indices) == 2 else ():
        if end.chunk and end.chunk[1] is None and cap.bound is not None:
            return mixed(indices)._replace(chunk=(end.chunk[0], cap.bound))
    forms = {index.form for index in indices if not index.is_small}
    free = forms - set(bounds)
    if len(free) == 1 and free <= set(_MOVING):
        return mixed(indices, free.pop())
    if not free and not any(index.is_small for index in indices):
        return mixed(indices, next(form for form in _UNIFORM if form in forms))
    return mixed(indices)


def arithmetic(op: ast.operator, a: Index, b: Index) -> Index:
    if a.form is b.form is Form.CONSTANT and type(op) in _FOLDED:
        return constant(_FOLDED[type(op)](a.value, b.value))
    form = Form.OTHER
    if isinstance(op, ast.Add):
        form = _sum(a, b) or _sum(b, a) or form
        spacings = [one.bound for one in a.sources if isinstance(one, Limit) and one.is_spacing]
        if a.form is Form.SPACED and b.bound is not None and spacings == [b.bound]:
            return mixed((a, b), form)._replace(chunk=(a, None))
    elif isinstance(op, ast.Sub):
        mirrored = a.form is Form.SIZE and b.form is Form.SWEEP
        form = Form.SWEEP if mirrored else _sum(a, b) or form
    elif isinstance(op, ast.Mult):
        form = _product(a, b) or _product(b, a) or form
        moving, factor = (a, b) if a.form in _MOVING else (b, a)
        if form is Form.SPACED and factor.form is not Form.LAUNCH and factor != constant(1):
            bound = factor.bound if moving.form is Form.SWEEP else None
            return Index(form, a.sources | b.sources | {Limit(without_limits(moving.sources), bound, True)})
    elif isinstance(op, ast.FloorDiv | ast.Mod) and a.form is Form.SWEEP and b.form in _LENGTHS:
        # A flat index taken apart, or wrapped around.
        return mixed((a, b, sweep(_FROM_REMAINDER) if isinstance(op, ast.Mod) else b), Form.SWEEP)
    return mixed((a, b), form)


def _sum(a: Index, b: Index) -> Form | None:
    if b.is_small or (a.form in _MOVING and b.form is Form.LAUNCH):
        return a.form
    if a.form in _MOVING and b.form in _MOVING and not (a.sources & b.sources) - {FROM_PARAMETER}:
        return Form.SWEEP if Form.SWEEP in (a.form, b.form) else Form.SPACED
    return None


def _product(a: Index, b: Index) -> Form | None:
    if b == constant(1):
        return a.form
    if a.form in _MOVING and b.form in _UNIFORM:
        return Form.SPACED
    if a.form in _LENGTHS and b.form in _LENGTHS:
        return min(a.form, b.form, key=_LENGTHS.index)
    return None


def counter(start: Index, step: Index, loop: str) -> Index:
    """A variable that goes from `start` in steps of `step`."""
    form = Form.OTHER
    upward = step == constant(1) and (start.is_small or start.form in _MOVING)
    if upward or (step == constant(-1) and start.form is Form.SIZE):
        form = Form.SWEEP
    elif start.form in _MOVING and step.form in (Form.LAUNCH, Form.CONSTANT) and not step.is_small:
        form = start.form
    elif start.is_small and step.form in _UNIFORM:
        form = Form.SPACED
    return mixed((start, step, sweep(loop)), form)


def loop_variable(start: Index, stop: Index, step: Index, loop: str) -> Index:
    own_chunk = start.form is Form.SPACED and FROM_DATA not in stop.sources
    if own_chunk or stop.form in _UNIFORM:
        index = counter(start, step, loop)
        if stop.chunk and stop.chunk[0] is start:
            cap = stop.chunk[1]
            return index if cap is None else index._replace(sources=index.sources | _limit(index, cap))
        end = stop.bound if start.form in _MOVING or start == constant(0) else None
        return index._replace(sources=index.sources | _limit(index, end, start.value))
    return mixed((start, stop, step, sweep(loop)))


def narrowed_by(*indices: Index) -> Sources:
    """The sources whose range a test on `indices` cuts down."""
    sources = mixed(indices).sources
    # In `lo <= i` the parameter picks threads; alone, it decides whether the code runs at all.
    return sources - {FROM_PARAMETER} or sources


def comparison(a: Index, op: ast.cmpop, b: Index, holds: bool) -> Sources:
    """The sources that are restricted where `a op b` equals `holds`. A bounds check gives a limit."""
    if _FROM_REMAINDER in a.sources | b.sources:  # a test on a remainder picks interleaved elements
        return narrowed_by(a, b)
    if isinstance(op, ast.Eq | ast.NotEq):
        skips_one = isinstance(op, ast.NotEq) == holds
        if skips_one and Form.SWEEP in (a.form, b.form) and (a.form in _UNIFORM or b.form in _UNIFORM):
            return _limit(a if a.form is Form.SWEEP else b, None)
    elif isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
        low, high = (a, b) if isinstance(op, ast.Lt | ast.LtE) == holds else (b, a)
        if low.form is Form.SWEEP and high.form in _UNIFORM and not high.is_small:
            return _limit(low, high.bound)
        if high.form is Form.SWEEP and low.is_small:
            return _limit(high, None, low.value + (isinstance(op, ast.Lt | ast.Gt) == holds))
    return narrowed_by(a, b)
