"""The variables that some code names, and the objects that it can reach from them."""

from __future__ import annotations

import dis
import inspect
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from numbers import Number
from types import CellType, CodeType, FunctionType, MethodType, NoneType, SimpleNamespace
from typing import Any

import numpy as np

Code = CodeType | Callable[..., Any]
PLAIN = (Number, str, bytes, NoneType, np.generic)
_COLLECTIONS = (list, tuple, set, frozenset, deque)


def is_flat(value: Any) -> bool:
    """A collection that holds only numbers and text."""
    members = (
        value.values() if isinstance(value, dict) else value if isinstance(value, _COLLECTIONS) else [value]
    )
    return all(issubclass(kind, PLAIN) for kind in set(map(type, members)))


class Reachable:
    """`objects` has each with the name of the variable by which it was reached."""

    def __init__(self, code: list[Code], namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.names: dict[str, None] = {}
        self.objects: list[tuple[str, Any]] = []
        self._assigned: set[str] = set()  # before they are read, so their present values do not matter
        pending = deque(("", one) for one in code)
        seen: dict[int, object] = {}
        while pending:
            name, value = pending.popleft()
            if isinstance(value, CodeType):
                pending += ((one, namespace[one]) for one in self._read_by(value) if one in namespace)
            elif id(value) not in seen and not isinstance(value, PLAIN):
                seen[id(value)] = value
                self.objects.append((name, value))
                pending += ((name, part) for part in self._parts(value))

    def variables(self) -> dict[str, Any]:
        return {name: self.namespace[name] for name in self.names if name in self.namespace}

    def is_own(self, value: Any) -> bool:
        """Whether it is a plain bag of attributes, or of a class that the learner wrote."""
        return type(value) is SimpleNamespace or type(value).__module__ == self.namespace.get("__name__")

    def _read_by(self, code: CodeType) -> Iterator[str]:
        for instruction in dis.get_instructions(code):
            if instruction.opname in ("LOAD_NAME", "LOAD_GLOBAL", "STORE_NAME", "STORE_GLOBAL"):
                name = instruction.argval
                if instruction.opname == "STORE_NAME" and name not in self.names:
                    self._assigned.add(name)
                self.names[name] = None
                if name not in self._assigned:
                    yield name
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from self._read_by(constant)

    def _parts(self, value: Any) -> Iterable[Any]:
        if isinstance(value, (dict, *_COLLECTIONS)):
            return () if is_flat(value) else list(value.values() if isinstance(value, dict) else value)
        if isinstance(value, FunctionType) and value.__globals__ is self.namespace:
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *(value.__closure__ or ())]
        if isinstance(value, FunctionType):
            return [getattr(value, "__wrapped__", None)]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if inspect.isbuiltin(value):
            return [value.__self__]
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, type):
            is_learners = value.__module__ == self.namespace.get("__name__")
            return [one for name, one in vars(value).items() if is_learners and not _is_internal(name, one)]
        if isinstance(value, CellType):
            with suppress(ValueError):  # it is empty
                return [value.cell_contents]
        return [getattr(value, "__dict__", None), type(value)] if self.is_own(value) else ()


def _is_internal(name: str, value: Any) -> bool:
    return name.startswith("_") and not isinstance(value, FunctionType)
