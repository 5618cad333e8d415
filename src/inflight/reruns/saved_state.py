"""Putting a program's state back: to where a cell began, and to where the learner left it."""

from __future__ import annotations

import random
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import partial
from pathlib import PurePath
from types import CellType, ModuleType
from typing import Any, cast

import numpy as np

from inflight.reruns.reachable import Reachable, is_flat
from inflight.reruns.side_effects import Unsafe
from inflight.session import current
from inflight.session.backend import Rewindable
from inflight.trace.model import StageKind, Trace
from inflight.views.words import size

Undo = Callable[[], object]

_AT_EACH_START, _AT_A_RERUN = 32 << 20, 2 << 30  # the most bytes that are copied
_STATELESS = (
    tuple,
    frozenset,
    range,
    slice,
    np.dtype,
    PurePath,
    Enum,
    ModuleType,
    property,
    staticmethod,
    classmethod,
)
_HARMLESS_MODULES = ("inflight.", "threading.", "_thread.", "concurrent.futures.", "re.", "datetime.")


class StateBeforeCell:
    """The state before a cell. It keeps no array of a pool alive, as that would change what the cell does."""

    def __init__(self, reachable: Reachable) -> None:
        self._namespace = reachable.namespace
        self._bindings: dict[str, Callable[[], Any]] = {}
        for name, value in reachable.variables().items():
            if is_flat(value) or (isinstance(value, np.ndarray) and value.flags.owndata):
                self._bindings[name] = partial(lambda kept: kept, value)
            else:
                with suppress(TypeError):
                    self._bindings[name] = weakref.ref(value)
        self._undos, room = _of_libraries(_AT_EACH_START)[0], _AT_EACH_START
        for _, value in reachable.objects:
            room -= _owner(value).nbytes if isinstance(value, np.ndarray) else 0
            fits = room >= 0 if isinstance(value, np.ndarray) else is_flat(value)
            if (fits or isinstance(value, np.random.Generator)) and (undo := _undo(value)):
                self._undos.append(undo)

    def restore(self) -> None:
        for name, binding in self._bindings.items():
            if (value := binding()) is not None or isinstance(binding, partial):
                self._namespace[name] = value
        for undo in self._undos:
            undo()


class StateBeforeRerun:
    """All that running the code could change. Raises `Unsafe` if some of that could not be put back."""

    def __init__(self, reachable: Reachable, trace: Trace) -> None:
        if any(stage.kind is StageKind.RESET for stage in trace.stages):
            raise Unsafe("It resets the device.")
        self._undos: list[Undo] = [partial(_rebind, reachable, reachable.variables())]
        for name, value in reachable.objects:
            if undo := _undo(value):
                self._undos.append(undo)
            elif not _needs_no_undo(value, reachable):
                kind = type(value).__name__
                raise Unsafe(
                    f"It uses {f'`{name}`, with' if name else ''} a `{kind}`, which could not be put back."
                )
        libraries, is_whole = _of_libraries(_AT_A_RERUN)
        if not is_whole:
            raise Unsafe(f"The simulated GPU holds over {size(_AT_A_RERUN)}, which is too much to put back.")
        self._undos += libraries

    def restore(self) -> None:
        for undo in self._undos:
            undo()


def _of_libraries(most_bytes: int) -> tuple[list[Undo], bool]:
    device = cast(Rewindable, current.backend()).saved(most_bytes)
    seeds = partial(random.setstate, random.getstate()), partial(np.random.set_state, np.random.get_state())
    return [device.restore, *seeds], device.is_whole


def _rebind(reachable: Reachable, saved: dict[str, Any]) -> None:
    for name in reachable.names.keys() - saved.keys():
        reachable.namespace.pop(name, None)
    reachable.namespace.update(saved)


def _owner(array: np.ndarray) -> np.ndarray:
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array


def _undo(value: Any) -> Undo | None:
    """What gives a mutable object its present contents again."""
    if isinstance(value, np.ndarray):  # the device saves pinned and managed arrays, which own no data
        owner = np.asarray(_owner(value))
        is_own = _owner(value).flags.owndata and owner.flags.writeable
        return partial(np.copyto, owner, owner.copy()) if is_own else None
    if isinstance(value, list | bytearray | deque):
        return partial(_refill, value, value.extend, list(value))
    if isinstance(value, dict | set):
        return partial(_refill, value, value.update, value.copy())
    if isinstance(value, np.random.Generator):
        return partial(setattr, value.bit_generator, "state", value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return partial(value.set_state, value.get_state())
    if isinstance(value, random.Random):
        return partial(value.setstate, value.getstate())
    if isinstance(value, CellType):
        with suppress(ValueError):
            return partial(setattr, value, "cell_contents", value.cell_contents)
    return None


def _refill(container: Any, add: Callable[[Any], object], contents: Any) -> None:
    container.clear()
    add(contents)


def _needs_no_undo(value: Any, reachable: Reachable) -> bool:
    if isinstance(value, np.ndarray):
        return not isinstance(value, np.memmap) or not value.flags.writeable
    return (
        isinstance(value, (CellType, *_STATELESS))
        or (reachable.is_own(value) and hasattr(value, "__dict__"))
        or callable(value)
        or f"{type(value).__module__}.".startswith(_HARMLESS_MODULES)
    )
