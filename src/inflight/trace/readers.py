"""Readers that turn JSON values into typed ones, or say what is wrong and where."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from inspect import signature
from typing import Any

MAX_INT = 2**64
_REMEMBERED = 4096

Reader = Callable[[Any], Any]


class Damage(Exception):
    """What is wrong with a value. Each enclosing reader adds its step to `where`."""

    def __init__(self, problem: str, where: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.where = where

    def __str__(self) -> str:
        return f"{self.where.lstrip('.')} {self.problem}"


def _expected(wanted: str, value: Any) -> Damage:
    names = {dict: "an object", list: "a list", type(None): "null"}
    found = names.get(type(value)) or ascii(value)
    return Damage(f"should be {wanted}, not {found if len(found) <= 40 else found[:37] + '...'}")


def exactly(kind: type, wanted: str) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not kind:
            raise _expected(wanted, value)
        return value

    return read


def whole(least: int, wanted: str) -> Reader:
    def read(value: Any) -> int:
        if type(value) is float and value.is_integer() and abs(value) < 2**53:
            value = int(value)  # some tools write 7 as 7.0
        if type(value) is not int or value < least:
            raise _expected(wanted, value)
        if value >= MAX_INT:
            raise Damage("is too large")
        return value

    return read


def number(limit: float, wanted: str) -> Reader:
    def read(value: Any) -> float:
        if type(value) not in (float, int) or not -limit <= value <= limit:
            raise _expected(wanted, value)
        return float(value)

    return read


def one_of(choices: type[StrEnum]) -> Reader:
    members = {member.value: member for member in choices}

    def read(value: Any) -> StrEnum:
        if type(value) is not str or value not in members:
            raise _expected(f"one of {', '.join(members)}", value)
        return members[value]

    return read


def list_of(reader: Reader) -> Reader:
    def read(value: Any) -> tuple[Any, ...]:
        if type(value) is not list:
            raise _expected("a list", value)
        items = []
        try:
            for item in value:
                items.append(reader(item))
        except Damage as damage:
            damage.where = f"[{len(items)}]{damage.where}"
            raise
        return tuple(items)

    return read


def record(make: Any, **readers: Reader) -> Reader:
    """Unknown keys are skipped, and null stands for a key that is left out."""
    required = [key for key, field in signature(make).parameters.items() if field.default is field.empty]

    def read(value: Any) -> Any:
        if type(value) is not dict:
            raise _expected("an object", value)
        found = {}
        try:
            for key, item in value.items():
                if item is not None and key in readers:
                    found[key] = readers[key](item)
        except Damage as damage:
            damage.where = f".{key}{damage.where}"
            raise
        for key in required:
            if key not in found:
                raise Damage("is missing", f".{key}")
        return make(**found)

    return read


def remembered(reader: Reader) -> Reader:
    """For the parts that loops repeat. Reading each once halves a long trace's time and memory."""
    known: dict[str, Any] = {}

    def read(value: Any) -> Any:
        key = repr(value)
        found = known.get(key)
        if found is None:
            if len(known) >= _REMEMBERED:
                known.clear()
            found = known[key] = reader(value)
        return found

    return read
