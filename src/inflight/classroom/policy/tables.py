"""A TOML file whose every mistake is named with its line."""

from __future__ import annotations

import difflib
import tomllib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import msgspec

from inflight.errors import InflightError
from inflight.trace import disk

S = TypeVar("S", bound=msgspec.Struct)


class Tables:
    """A place in it is the keys that lead there."""

    def __init__(self, path: Path) -> None:
        self.path, self._text = path, disk.read_text(path)
        try:
            self._root = tomllib.loads(self._text)
        except tomllib.TOMLDecodeError as error:
            last = f"(at line {len(self._text.splitlines())})"
            raise InflightError(
                f"{path} is not TOML: {str(error).replace('(at end of document)', last)}."
            ) from None

    def keys(self, *place: str, among: Collection[str] | None = None) -> list[str]:
        keys = list(self._table(place))
        for key in keys:
            if among is not None and key not in among:
                near = difflib.get_close_matches(key, among, n=1, cutoff=0.5)
                advice = f"Did you mean {near[0]!r}?" if near else f"There are: {', '.join(among)}."
                self.fail(*place, key, why=f"There is no {key!r} here. {advice}")
        return keys

    def read(self, kind: type[S], *place: str) -> S:
        for key in self.keys(*place, among=kind.__struct_fields__):
            try:  # alone, so that the error is this key's
                msgspec.convert({key: self._table(place)[key]}, kind)
            except msgspec.ValidationError as error:
                self.fail(*place, key, why=f"The value of `{key}` will not do. {error}.")
        return msgspec.convert(self._table(place), kind)

    def fail(self, *place: str, why: str) -> NoReturn:
        raise InflightError(f"{self.where(*place)}: {why}")

    def where(self, *place: str) -> str:
        """tomllib keeps no positions, so find the shortest start of the file that has the place."""
        lines = self._text.split("\n")
        for number in range(1, len(lines) + 1):
            with suppress(tomllib.TOMLDecodeError, KeyError):
                found = tomllib.loads("\n".join(lines[:number]))
                for key in place:
                    found = found[key]
                break
        return f"{self.path}, line {number}"

    def _table(self, place: tuple[str, ...]) -> dict[str, Any]:
        found = self._root
        for depth, key in enumerate(place, 1):
            if not isinstance(found := found.get(key, {}), dict):
                self.fail(*place[:depth], why=f"`{key}` must be a table, under a heading in [brackets].")
        return found
