"""Which arguments a Numba CUDA kernel reads and writes, from its source alone."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, cast
from weakref import WeakKeyDictionary

from inflight.effects import indices
from inflight.effects.reach import Sweep, sweep_of
from inflight.effects.statements import Body
from inflight.effects.syntax import function_ast
from inflight.effects.values import Cover, Touch, Value, View
from inflight.trace.model import Mode

__all__ = ["Use", "function_ast", "kernel_uses"]


@dataclass(frozen=True)
class Use:
    mode: Mode | None  # None: no element is touched
    exact: bool  # False: perhaps only a part, chosen by offsets or data
    sweeps: frozenset[Sweep] = field(default=frozenset(), compare=False)  # a launch may cut these short


_Ranks = frozenset[tuple[str, int]] | None
_cache: WeakKeyDictionary[Callable[..., Any], dict[_Ranks, dict[str, Use]]] = WeakKeyDictionary()


def kernel_uses(py_func: Callable[..., Any], ndims: Mapping[str, int] | None = None) -> dict[str, Use]:
    """One entry for each parameter, in order. `ndims` gives the rank of every array among them."""
    known = _cache.setdefault(py_func, {})
    ranks = None if ndims is None else frozenset(ndims.items())
    if ranks not in known:
        known[ranks] = _analyse(py_func, ndims)
    return dict(known[ranks])


def _analyse(py_func: Callable[..., Any], ndims: Mapping[str, int] | None) -> dict[str, Use]:
    parameters = inspect.signature(py_func, follow_wrapped=False).parameters
    definition = function_ast(py_func)
    if definition is None:
        return dict.fromkeys(parameters, Use(Mode.UPDATE, False))
    arguments = {
        name: Value(
            indices.PARAMETER._replace(bound=(name, None)),
            frozenset({View(name, None if ndims is None else ndims.get(name, 0))}),
        )
        for name in parameters
    }
    body = Body(cast(FunctionType, py_func), arguments)
    body.run(definition)
    return {name: _use([t for t in body.touches if t.view.parameter == name]) for name in parameters}


def _use(touches: list[Touch]) -> Use:
    # `n += 1` touches no memory, unless another use shows `n` to be an array.
    if all(touch.view.is_unranked_argument for touch in touches):
        return Use(None, True)
    modes = {touch.mode for touch in touches}
    mode = modes.pop() if len(modes) == 1 else Mode.UPDATE
    if any(touch.cover is Cover.UNKNOWN for touch in touches):
        return Use(mode, False)
    # Reading all of an array does not make a write to a part of it exact.
    whole = [t for t in touches if t.cover is Cover.WHOLE and (mode is Mode.READ or t.mode is not Mode.READ)]
    is_first = all(touch.cover is Cover.FIRST for touch in touches)
    return Use(mode, bool(whole) or is_first, frozenset(map(sweep_of, whole)))
