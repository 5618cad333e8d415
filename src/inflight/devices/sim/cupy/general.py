"""One path for any call that NumPy or SciPy can compute. Its row of effects says how it is scheduled.

The results must be allocated at once, but computed late. So a rehearsal on samples gives their shapes.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from inflight.devices.sim.cupy import costs, kernels, transfers
from inflight.devices.sim.cupy.array import ndarray
from inflight.devices.sim.driver.arrays import layout
from inflight.devices.sim.library_kernels import Cost
from inflight.devices.sim.subset import refuse
from inflight.effects.library_calls import LibraryCall, leaves

Arguments = Mapping[Any, Any]  # by name, or by position
Function = Callable[[Arguments], Any]

_MOST_REHEARSALS = 4096
_NEEDS_VALUES = (
    object()
)  # it rejects every sample: it checks the values, as CuPy then does, or the call is wrong
_rehearsed: dict[str, Any] = {}


class _Result(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    order: str
    is_argument: bool  # or a view of one


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply it to the leaves of lists, tuples and dicts."""
    if isinstance(value, dict):
        return {key: mapped(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple) and not isinstance(value, _Result):
        items = [mapped(function, item) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    return function(value)


def with_views(arguments: Any) -> Any:
    return mapped(lambda value: value._view if isinstance(value, ndarray) else value, arguments)


def _arrays_in(value: Any) -> list[np.ndarray]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, np.ndarray)]


def run(
    call: LibraryCall,
    function: Function,
    arguments: Arguments,
    identity: object = None,
    cost: Cost | None = None,
) -> Any:
    """`function` takes the arguments with NumPy arrays. `identity` tells apart those that share a row."""
    views = with_views(arguments)
    given = [array for array in leaves(arguments) if isinstance(array, ndarray)]
    written = _arrays_in([views.get(name) for name in (*call.writes, *call.updates)])
    if call.waits_with(views):
        return _after_a_wait(call, function, views, given, written)
    key = repr((call.name, identity, mapped(_outline, views)))
    if key not in _rehearsed:
        if len(_rehearsed) == _MOST_REHEARSALS:
            _rehearsed.clear()
        _rehearsed[key] = _rehearse(function, views, written)
    results = _rehearsed[key]
    sizes = {math.prod(leaf.shape) for leaf in _results_in(results)}
    if results is _NEEDS_VALUES or (sizes == {0} and given and all(one.size for one in given)):
        return _after_a_wait(call, function, views, given, written)
    kinds = {leaf.is_argument for leaf in _results_in(results)}
    if kinds == {True} and not written:
        found = function(views)
        if all(_owner(array, given) is not None for array in _arrays_in(found)):
            return mapped(lambda view: _shared(view, given), found)
    return _launch(call, lambda: function(views), views, results, given, written, cost)


def _outline(value: Any) -> Any:
    return (value.shape, value.dtype.str, value.flags.num & 3) if isinstance(value, np.ndarray) else value


def _results_in(results: Any) -> list[_Result]:
    found: list[Any] = []
    mapped(found.append, results)
    return [leaf for leaf in found if isinstance(leaf, _Result)]


def _described(value: Any, arguments: list[np.ndarray], *kept: type) -> Any:
    """Where NumPy gives a number, CuPy gives an array without axes."""
    if not isinstance(value, np.ndarray | np.generic | int | float | complex) or type(value) in kept:
        return value
    array = np.asarray(value)
    is_argument = any(array is one or np.may_share_memory(array, one) for one in arguments)
    return _Result(array.shape, array.dtype, layout(array), is_argument)


def _samples(views: Arguments, written: list[np.ndarray]) -> Iterator[Any]:
    """Ones, then regular matrices, then zeros. The real values may not be there yet."""

    def regular(view: np.ndarray) -> Any:
        return np.eye(*view.shape[-2:]) if view.ndim > 1 else np.arange(view.size).reshape(view.shape)

    def sample(view: Any, make: Callable[[np.ndarray], Any]) -> Any:
        if not isinstance(view, np.ndarray):
            return view
        array = np.broadcast_to(np.array(make(view)).astype(view.dtype), view.shape)
        return array.copy() if any(view is one for one in written) else array

    for make in (lambda _: 1, regular, lambda _: 0):
        yield mapped(lambda view, make=make: sample(view, make), views)  # type: ignore[misc]


def _rehearse(function: Function, views: Arguments, written: list[np.ndarray]) -> Any:
    for sample in _samples(views, written):
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                values = function(sample)
        except (ValueError, IndexError, ArithmeticError):
            if not _arrays_in(views):
                raise
        else:
            return mapped(lambda value, sample=sample: _described(value, _arrays_in(sample)), values)  # type: ignore[misc]
    return _NEEDS_VALUES


def _after_a_wait(
    call: LibraryCall, function: Function, views: Arguments, given: list[ndarray], written: list[np.ndarray]
) -> Any:
    """Compute it in the stream, and fetch a number, as CuPy fetches a count or a status."""
    values: list[Any] = []
    status = ndarray((), np.int32)
    kernels.launch("scan", lambda: values.append(function(views)), _arrays_in(views), status._view)
    kernels.require_no_capture(call)
    transfers.download(status._view)
    results = mapped(lambda value: _described(value, _arrays_in(views), int), values[0])
    return _launch(call, lambda: values[0], views, results, given, written)


def _owner(view: np.ndarray, given: list[ndarray]) -> ndarray | None:
    sharing = (one for one in given if not view.size or np.may_share_memory(view, one._view))
    return next(sharing, None)


def _shared(view: Any, given: list[ndarray]) -> Any:
    if not isinstance(view, np.ndarray) or (owner := _owner(view, given)) is None:
        return view
    with suppress(ValueError):  # CuPy has no read-only views
        view.flags.writeable = True
    return owner if view is owner._view else owner._sharing(view)


def _launch(
    call: LibraryCall,
    compute: Callable[[], Any],
    views: Arguments,
    results: Any,
    given: list[ndarray],
    written: list[np.ndarray],
    cost: Cost | None = None,
) -> Any:
    outs = iter([array for array in given if any(array._view is view for view in written)])

    def allocated(result: Any) -> Any:
        if not isinstance(result, _Result):
            return result
        if result.is_argument and (out := next(outs, None)) is not None:
            return out
        return ndarray(result.shape, result.dtype, order=result.order)

    arrays = mapped(allocated, results)
    targets = leaves(with_views(arrays))

    def effect() -> None:
        try:
            values = leaves(compute())
        except np.linalg.LinAlgError:  # CuPy does not fetch the solver's status
            values = [math.nan] * len(targets)
        for target, value in zip(targets, values, strict=True):
            if isinstance(target, np.ndarray):
                if value is not math.nan and np.shape(value) != target.shape:
                    refuse(f"{call.name}, with a result whose shape depends on the values,")
                np.copyto(target, value, casting="unsafe")

    made = _arrays_in(targets)
    kernels.launch_call(call, effect, views, made, cost or costs.rough(call, _arrays_in(views), made))
    return arrays


def fetching(function: Function, arguments: Arguments) -> Any:
    """For a call that CuPy too leaves to NumPy, between a download and an upload."""
    values = function(mapped(lambda value: value.get() if isinstance(value, ndarray) else value, arguments))
    return mapped(lambda v: transfers.upload_new(v, None, None) if isinstance(v, np.ndarray) else v, values)
