"""An ndarray that reports the host's reads and writes of its memory."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from inflight.effects.host import numpy_calls, reports
from inflight.effects.host.indexing import FlatIterator, selected
from inflight.effects.host.pinned import pinned_state
from inflight.trace.model import Mode, Region


def plain(thing: Any) -> Any:
    """A watched array's base-class view, which reports nothing. Anything else is returned as it is."""
    return np.ndarray.view(thing, np.ndarray) if isinstance(thing, WatchedArray) else thing


def _watched_in(thing: Any) -> Iterator[np.ndarray]:
    if isinstance(thing, WatchedArray):
        yield thing
    elif isinstance(thing, FlatIterator):
        yield thing.base
    elif _may_hold_arrays(thing):
        for item in thing:
            yield from _watched_in(item)


def _may_hold_arrays(thing: Any) -> bool:
    # A long list of numbers is not worth a walk in Python.
    return type(thing) in (list, tuple) and not (len(thing) > 64 and np.isscalar(thing[0]))


def _unwrapped(thing: Any) -> Any:
    if isinstance(thing, FlatIterator):
        return plain(thing.base).flat
    return type(thing)(map(_unwrapped, thing)) if _may_hold_arrays(thing) else plain(thing)


def _rewrapped(result: Any, given: list[np.ndarray]) -> Any:
    """Results inside watched memory stay watched; an array that was passed in comes back itself."""
    if type(result) in (list, tuple) and result and isinstance(result[0], np.ndarray):
        return type(result)(_rewrapped(item, given) for item in result)
    if type(result) is not np.ndarray or result.base is None:
        return result
    region = Region.of(result)
    if pinned_state(region.address) != "watched":
        return result
    for array in given:
        if Region.of(array) == region and (array.dtype, array.flags) == (result.dtype, result.flags):
            return array
    return result.view(type(given[0]) if given else WatchedArray)


def _announce(all_effects: Iterable[numpy_calls.Effect]) -> None:
    """Report each region once, however many arguments name it."""
    if not reports.is_heard():
        return
    found: dict[tuple[Region, bool], tuple[np.ndarray, Mode]] = {}
    for argument, mode, exact in all_effects:
        for array in _watched_in(argument):
            key = Region.of(array), exact
            found[key] = array, (mode if key not in found or found[key][1] is mode else Mode.UPDATE)
    for (_, exact), (array, mode) in found.items():
        reports.report(array, mode, exact)


def _use(all_effects: Iterable[numpy_calls.Effect]) -> None:
    _announce(effects := list(all_effects))
    if reports.on_use:
        arrays = _watched_in([argument for argument, _, exact in effects if exact])
        reports.on_use(max((array.nbytes for array in arrays), default=0))


def _run(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result = function(*map(_unwrapped, args), **{name: _unwrapped(value) for name, value in kwargs.items()})
    if type(result) is np.ndarray and result.base is None:
        return result
    return _rewrapped(result, list(_watched_in([kwargs.get("out"), args])))


def _run_view(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result = _run(function, args, kwargs)
    if not reports.is_heard() or next(_watched_in(result), None) is not None:
        return result
    # NumPy made a copy. Redo it after the report, which may let pending work write to this memory.
    _announce([([args, list(kwargs.values())], Mode.READ, True)])
    return _run(function, args, kwargs)


class WatchedType(type):
    """Through this, the simulator notices when NumPy copies from such an array."""


class WatchedArray(np.ndarray, metaclass=WatchedType):
    """Pinned host memory. It behaves as any NumPy array does, and traces show where the host touches it."""

    def __getitem__(self, key: Any) -> Any:
        if type(key) is slice or (type(key) is int and self.ndim > 1):
            reports.thread.last_index_read = False
            return super().__getitem__(key)
        selection = selected(self, key)
        if selection is None:
            _announce([(key, Mode.READ, True), (self, Mode.READ, False)])
            reports.thread.last_index_read = True
            return plain(self)[_unwrapped(key)]
        view, is_element = selection
        if is_element:
            reports.report(view, Mode.READ)
        reports.thread.last_index_read = is_element
        return super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if reports.is_heard():
            selection = selected(self, key)
            target = self if selection is None else selection[0]
            # `a[i:j] += 1` ends by assigning the view to itself, which moves nothing.
            if not (selection and isinstance(value, WatchedArray) and Region.of(value) == Region.of(target)):
                _announce([([key, value], Mode.READ, True)])
                reports.report(target, Mode.WRITE, exact=selection is not None)
        plain(self)[_unwrapped(key)] = _unwrapped(value)
        if reports.on_use and (selection := selected(self, key)):
            reports.on_use(selection[0].nbytes)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        _use(numpy_calls.of_ufunc(method, inputs, kwargs))
        return _run(getattr(ufunc, method), inputs, kwargs)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if not all(issubclass(kind, np.ndarray) for kind in types):
            return NotImplemented
        # Dispatching again would come back here for an array inside an unusual container.
        implementation = getattr(func, "_implementation", func)
        if func.__name__ in numpy_calls.VIEW_FUNCTIONS:
            return _run_view(implementation, args, kwargs)
        _use(numpy_calls.of_call(func, args, kwargs))
        return _run(implementation, args, kwargs)

    def __index__(self) -> int:
        if self.ndim == 0:  # much of Python tries this on any object, and moves on if it fails
            reports.report(self, Mode.READ)
        return operator.index(plain(self))

    def item(self, *position: Any) -> Any:
        array = plain(self)
        if reports.is_heard():
            array.item(*position)  # NumPy's own error for a bad position
            key = position[0] if len(position) == 1 else position
            if not isinstance(key, tuple):
                key = np.unravel_index(key % self.size, self.shape)
            reports.report(array[(*key, ...)], Mode.READ)
        return array.item(*position)


def _method(name: str) -> Callable[..., Any]:
    original = getattr(np.ndarray, name)

    def method(*args: Any, **kwargs: Any) -> Any:
        if name in numpy_calls.VIEW_METHODS:
            return _run_view(original, args, kwargs)
        _use(numpy_calls.of_call(original, args, kwargs))
        return _run(original, args, kwargs)

    method.__name__, method.__doc__ = name, original.__doc__
    return method


def _assignable(name: str, getter: Callable[[WatchedArray], Any]) -> property:
    return property(getter, lambda array, value: operator.setitem(getattr(array, name), ..., value))


for _name in numpy_calls.TOUCHING_METHODS | numpy_calls.VIEW_METHODS:
    setattr(WatchedArray, _name, _method(_name))
for _name in ("real", "imag"):
    setattr(WatchedArray, _name, _assignable(_name, getattr(np.ndarray, _name).__get__))
WatchedArray.flat = _assignable("flat", FlatIterator)  # type: ignore[assignment, method-assign]
