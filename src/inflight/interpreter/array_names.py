"""Finding the learner's name for each array, and following for how long the array lives."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from inflight.interpreter.variables import Scope, all_scopes, expressions
from inflight.trace.arrays import NamedArray
from inflight.trace.model import PinnedArray, Region

_PLAIN = (np.ndarray, memoryview)
_given: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


def name_array(name: str, array: Any) -> None:
    """Give a name to an array that may not be in any of the learner's variables."""
    _given[name] = array


class ArrayFinder:
    """The arrays of one recording. `position` counts what has been recorded so far."""

    def __init__(self, position: Callable[[], int]) -> None:
        self.found: list[NamedArray] = []
        self._on_host: list[NamedArray] = []
        self._older = 0  # how many of those the recording began with
        self._position = position
        self._alive: dict[int, weakref.ref[Any]] = {}  # by id

    def begin(self) -> None:
        self._search_everywhere()
        self._older = len(self._on_host)

    def _search_everywhere(self) -> None:
        self.search([dict(_given), *all_scopes()])

    def search(self, scopes: Iterable[Scope]) -> None:
        """An array keeps the first name that is found for it."""
        for scope in scopes:
            for name, array in expressions([scope], _is_array_or_plain):
                if id(array) not in self._alive:
                    self._add(name, array)

    def finish(self) -> list[NamedArray]:
        self._search_everywhere()
        self._alive.clear()
        return self.found

    def pinned(self) -> tuple[PinnedArray, ...]:
        """The host arrays that came or went. One that only lay about says nothing of the recorded code."""
        return tuple(
            PinnedArray(array.name, array.low, array.high - array.low)
            for at, array in enumerate(self._on_host)
            if at >= self._older or array.dropped is not None
        )

    def _add(self, name: str, array: Any) -> None:
        is_plain = type(array) in _PLAIN
        if (region := _region_of_view(array) if is_plain else region_of(array)) is None:
            return
        key, (low, high) = id(array), region.extent
        named = NamedArray(name, low, high, self._position(), is_plain=is_plain)

        def note_drop(_: object) -> None:
            named.dropped = self._position()
            self._alive.pop(key, None)

        self._alive[key] = weakref.ref(array, note_drop)
        if is_plain:
            self.found.append(named)
        elif high - low == array.nbytes > 0:  # a view with gaps must not lend its name to the bytes between
            self.found.append(named)
            if isinstance(array, np.ndarray):
                self._on_host.append(named)


@lru_cache(maxsize=1024)  # it is asked in mid-recording, of every variable near a line
def _is_array_or_plain(kind: type) -> bool:
    return kind in _PLAIN or _is_array(kind)


def _is_array(kind: type) -> bool:
    """A trace has no accesses to plain NumPy arrays. Pinned and managed ones are of our own classes."""
    if issubclass(kind, np.ndarray):
        return str(kind.__module__).startswith("inflight.")
    is_named_one = kind.__name__ in ("ndarray", "DeviceNDArray", "Tensor", "Parameter")
    return is_named_one and hasattr(kind, "__cuda_array_interface__")


def _region_of_view(view: Any) -> Region | None:
    with suppress(ValueError, TypeError, NotImplementedError):  # it was released, or NumPy lacks its format
        if (array := np.asarray(view)).base is not None:
            return Region.of(array)
    return None


def region_of(array: Any) -> Region | None:
    """The bytes of any library's array that a kernel can use, found without a CUDA call."""
    if not _is_array(type(array)):
        return None
    if isinstance(array, np.ndarray):
        return Region.of(array)
    if hasattr(type(array), "data_ptr"):
        return region_of_tensor(array)
    is_cupys = type(array).__name__ == "ndarray"  # its interface would query the driver
    address = array.data.ptr if is_cupys else array.__cuda_array_interface__["data"][0]
    return Region(address, array.dtype.itemsize, array.shape, array.strides)


def region_of_tensor(tensor: Any) -> Region | None:
    size = tensor.element_size()
    try:
        return Region(
            tensor.data_ptr(), size, tuple(tensor.shape), tuple([size * n for n in tensor.stride()])
        )
    except RuntimeError:  # a sparse one has no strides
        return None


def region_behind(argument: Any, sizes: Mapping[int, int] = {}) -> Region | None:
    """What a kernel can reach through an argument.

    An address reaches to the end of the learner's array, unless `sizes` has it.
    """
    if not isinstance(argument, int):
        return region_of(argument)
    if argument in sizes:
        return Region(argument, 1, (sizes[argument],), (1,))
    regions = (region_of(array) for _, array in expressions(all_scopes(), _is_array))
    around = [region for region in regions if region and region.extent[0] <= argument < region.extent[1]]
    if not around:
        return None
    end, size = max((region.extent[1], region.itemsize) for region in around)
    return Region(argument, size, ((end - argument) // size,), (size,))
