"""Every change that we make to Python or to a library is made here, so that it can be listed and undone."""

from __future__ import annotations

import ctypes
import functools
import gc
import os
import sys
from collections.abc import Callable, Iterable, MutableMapping
from contextlib import suppress
from types import ModuleType
from typing import Any

_IMMUTABLE_TYPE = 1 << 8
_applied: list[Patch] = []
_fork_hooks: dict[str, list[Callable[[], object]]] = {
    "before": [],
    "after_in_parent": [],
    "after_in_child": [],
}
_forget_lookups = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))


class Patch:
    """It lasts until `undo`, or until the end of its `with` block."""

    def __init__(self, label: str, undo: Callable[[], object]) -> None:
        self.label, self._undo = label, undo
        self.is_applied = True
        _applied.append(self)

    def undo(self) -> None:
        if self.is_applied:
            self.is_applied = False
            _applied.remove(self)
            self._undo()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.undo()


def applied() -> list[str]:
    return [patch.label for patch in _applied]


def undo_all() -> None:
    for patch in _applied[::-1]:
        patch.undo()


def replace(owner: Any, name: str, value: Any) -> Patch:
    original = getattr(owner, name)
    setattr(owner, name, value)

    def undo() -> None:
        if getattr(owner, name) is value:  # else someone has patched it after us, and theirs stays
            setattr(owner, name, original)

    return Patch(f"{getattr(owner, '__name__', type(owner).__name__)}.{name}", undo)


def set_on_class(owner: type, name: str, value: Any) -> Patch:
    """Works on a built-in type too, and on a name that the class inherits or lacks."""
    (namespace,) = gc.get_referents(vars(owner))  # the dict behind the read-only view
    before = {name: namespace[name]} if name in namespace else {}

    def change(entries: dict[str, Any]) -> None:
        if entries:
            namespace.update(entries)
        else:
            del namespace[name]
        _forget_lookups(owner)

    def undo() -> None:
        if namespace.get(name) is value:
            change(before)

    change({name: value})
    return Patch(f"{owner.__name__}.{name}", undo)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> Patch:
    """`wrapper` gets the original as its first argument. Once undone, a kept reference calls the original."""
    original, patch = getattr(owner, name), None

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs) if patch and patch.is_applied else original(*args, **kwargs)

    is_compiled = isinstance(owner, type) and owner.__flags__ & _IMMUTABLE_TYPE
    patch = (set_on_class if is_compiled else replace)(owner, name, wrapped)
    return patch


def replace_in_modules(original: Any, value: Any, is_wanted: Callable[[str, dict[str, Any]], bool]) -> Patch:
    """Replace `original` under every name in the wanted modules, so that import order does not matter."""

    def swap(old: Any, new: Any, namespaces: Iterable[dict[str, Any]]) -> None:
        for namespace in namespaces:
            namespace.update({name: new for name, found in list(namespace.items()) if found is old})

    swap(original, value, (names for module, names in _namespaces() if is_wanted(module, names)))
    label = f"{original.__module__}.{original.__name__}"
    return Patch(label, lambda: swap(value, original, (names for _, names in _namespaces())))


def set_item(label: str, mapping: MutableMapping[Any, Any], key: Any, value: Any) -> Patch:
    before = {key: mapping[key]} if key in mapping else {}
    mapping[key] = value

    def undo() -> None:
        mapping.pop(key, None)
        mapping.update(before)

    return Patch(label, undo)


def add_finder(finder: Any) -> Patch:
    """Put an import hook in front of the others."""
    return _insert(f"sys.meta_path: {type(finder).__name__}", sys.meta_path, finder)


def at_fork(when: str, hook: Callable[[], object]) -> Patch:
    """`when` is "before", "after_in_parent" or "after_in_child"."""
    return _insert(f"os.fork, {when}", _fork_hooks[when], hook)


def _insert(label: str, items: list[Any], item: Any) -> Patch:
    items.insert(0, item)

    def undo() -> None:
        with suppress(ValueError):
            items.remove(item)

    return Patch(label, undo)


def _namespaces() -> Iterable[tuple[str, dict[str, Any]]]:
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType):
            yield name, object.__getattribute__(module, "__dict__")  # vars() would load a lazy module


def _run_fork_hooks(when: str) -> None:
    for hook in _fork_hooks[when]:
        hook()


if hasattr(os, "register_at_fork"):  # its hooks cannot be taken off again, so ours are kept in lists
    os.register_at_fork(**{when: functools.partial(_run_fork_hooks, when) for when in _fork_hooks})
