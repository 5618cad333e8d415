"""Which arguments a kernel in CUDA C reads and writes. It goes by the text, so that any C++ will do."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from numbers import Integral, Number
from typing import Any, NamedTuple

import numpy as np

from inflight.trace.model import Access, Mode, Region

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
# Memory that no argument names: a variable of the module, unless it is a table of constants.
_MODULE_VARIABLE = re.compile(
    r"__(?:device|managed)__\s(?![^;({]*\bconst\b)[^;({=]*?(\w+)\s*(?:\[[^;={]*)?[;=]"
    r"|__constant__\s[^;({=]*?(\w+)\s*(?:\[[^;={]*)?;"
)
_REFERENCE = re.compile(r"[(,;{]\s*(?!const\b|return\b)\w+\s*&\s*\w+\s*=|__device__[^({;]*\([^)]*&")
_POSITION = re.compile(r"\b(?:threadIdx|blockIdx)\.[xyz]")
_CHANGE = re.compile(r"(?:\s*\.\w+)*\s*(?:(=)(?!=)|\+\+|--|(?:[-+*/%&|^]|<<|>>)=)")


class _Pointer(NamedTuple):
    name: str
    mode: Mode | None
    exact: bool
    bound: str | None = None  # the parameter below which its one index stays


def accesses_of(
    code: str, kernel: str, args: Sequence[Any], region_of: Callable[[Any], Region | None]
) -> tuple[Access, ...] | None:
    """None if it may touch other memory. `region_of` gives the bytes behind an array or an address."""
    names, pointers = _pointers(code, re.sub(r"<.*|.*::", "", kernel.partition("<")[0]))
    if pointers is None or len(pointers) != len(args):
        return None
    accesses = []
    for pointer, value in zip(pointers, args, strict=True):
        if pointer is None and isinstance(value, Number | np.bool_):
            continue
        if pointer is None or (region := region_of(value)) is None:
            return None
        count = args[names.index(pointer.bound)] if pointer.bound else None
        if isinstance(count, Integral) and region.itemsize > 1 and region.strides == (region.itemsize,):
            region = region._replace(shape=(min(max(int(count), 0), region.shape[0]),))
        low, high = region.extent
        if pointer.mode and high > low:  # a pointer knows nothing of strides
            is_dense = high - low == region.itemsize * np.prod(region.shape)
            bytes_ = (
                region
                if is_dense
                else Region(low, region.itemsize, ((high - low) // region.itemsize,), (region.itemsize,))
            )
            accesses.append(Access(bytes_, pointer.mode, pointer.name, pointer.exact and bool(is_dense)))
    return tuple(accesses)


def _closing(text: str, start: int) -> int:
    """The position of the bracket that closes the one at `start`."""
    depth, pair = 0, text[start] + {"(": ")", "[": "]", "{": "}"}[text[start]]
    for bracket in re.compile(f"[{re.escape(pair)}]").finditer(text, start):
        if not (depth := depth + (1 if bracket[0] == pair[0] else -1)):
            return bracket.start()
    return len(text)


@lru_cache(maxsize=8)
def _outline(code: str) -> tuple[str, dict[str, list[int]]]:
    """The text without comments, and where the parameters of each kernel begin."""
    text, starts = _COMMENT_OR_STRING.sub(" ", code), dict[str, list[int]]()
    for found in re.finditer(
        r"__global__[\w\s]*?(?:__launch_bounds__\s*\([^)]*\)[\w\s]*?)?\b(?!__)(\w+)\s*\(", text
    ):
        starts.setdefault(found[1], []).append(found.end() - 1)
    return text, starts


@lru_cache(maxsize=1024)
def _pointers(code: str, kernel: str) -> tuple[list[str], list[_Pointer | None] | None]:
    """The parameters' names, and their uses. None stands in the place of each that is a number."""
    text, starts = _outline(code)
    if len(starts.get(kernel, ())) != 1 or any(
        len(re.findall(rf"\b{found[1] or found[2]}\b", text)) > 1 for found in _MODULE_VARIABLE.finditer(text)
    ):
        return [], None
    end = _closing(text, start := starts[kernel][0])
    if (opening := text.find("{", end)) < 0:
        return [], None
    listed = [one for one in text[start + 1 : end].split(",") if one.strip() not in ("", "void")]
    names = [re.findall(r"\w+", one.partition("[")[0])[-1] for one in listed]
    numbers = [name for name, one in zip(names, listed, strict=True) if not re.search(r"[*\[]", one)]
    source = text[opening : _closing(text, opening)]
    casts_a_number = any(re.search(rf"\*\s*(?:\)|>\s*\()[\s(]*{name}\b", source) for name in numbers)
    if casts_a_number or any(len(re.findall(r"[*\[]", one)) > 1 for one in listed):
        return [], None
    body, macros = _KernelBody(source, numbers), " ".join(re.findall(r"#\s*define(?:\\\n|.)*", text))
    # A macro or a reference can hide a store.
    has_references = bool(_REFERENCE.search(text))
    return names, [
        None
        if name in numbers
        else body.pointer(name, one, has_references or bool(re.search(rf"\b{name}\b", macros)))
        for name, one in zip(names, listed, strict=True)
    ]


class _KernelBody:
    """An index that is 0 in the first thread is taken to sweep the array, unless a parameter picks a part."""

    def __init__(self, source: str, numbers: list[str]) -> None:
        self._source, self._numbers = source, numbers
        self._from_zero: set[str] = set()
        self._varying: set[str] = set()
        assignments = re.findall(r"(?<![\w.])(\w+)\s*=(?!=)([^;,]*)", source)
        for name, value in assignments:
            if all(self._is_zero_at_first(other) for target, other in assignments if target == name):
                self._from_zero.add(name)
            if _POSITION.search(value) or self._names(value) & (self._varying | self._from_zero):
                self._varying.add(name)
        self._picks_a_part = any(self._cuts_the_start(*clause, set(numbers)) for clause in self._clauses())

    @staticmethod
    def _names(text: str) -> set[str]:
        return set(re.findall(r"(?<![\w.])[A-Za-z_]\w*", text))

    def _is_zero_at_first(self, index: str) -> bool:
        plain = re.sub(r"\((?:int|long|unsigned|size_t|\s)+\)", "", _POSITION.sub("0", index))
        numeric = re.sub(r"[A-Za-z_][\w.]*", lambda name: "0" if name[0] in self._from_zero else "7", plain)
        with suppress(SyntaxError, ArithmeticError):
            is_arithmetic = re.fullmatch(r"[\d\s+\-*/%()]+", numeric) and not re.search(
                r"\*\*|[\d)]\s*\(", numeric
            )
            return bool(is_arithmetic) and eval(" ".join(numeric.split())) == 0
        return False

    def _clauses(self) -> Iterator[tuple[str, bool]]:
        """Each comparison of an `if`, and whether the thread leaves when it holds."""
        for found in re.finditer(r"\bif\s*\(", self._source):
            end = _closing(self._source, found.end() - 1)
            leaves = bool(re.match(r"[\s{]*(?:return|continue|break)\b", self._source[end + 1 :]))
            yield from ((clause, leaves) for clause in re.split(r"&&|\|\|", self._source[found.end() : end]))

    def _cuts_the_start(self, clause: str, leaves: bool, numbers: set[str]) -> bool:
        def varies(text: str) -> bool:
            return bool(_POSITION.search(text) or self._names(text) & (self._varying | self._from_zero))

        if "[" in clause or not (varies(clause) and self._names(clause) & numbers):
            return False
        below, _, above = clause.partition(">" if leaves else "<")
        return not above or not varies(below) or varies(above)

    def pointer(self, name: str, declaration: str, may_hide_stores: bool) -> _Pointer:
        is_const = bool(re.search(r"\bconst\b", re.split(r"[*\[]", declaration)[0]))
        touches = list(self._touches(name))
        if may_hide_stores or any(mode is None for mode, _ in touches):
            return _Pointer(name, Mode.READ if is_const else Mode.UPDATE, False)
        modes = {mode for mode, _ in touches}
        mode = next(iter(modes), None) if len(modes) < 2 else Mode.UPDATE
        # Reading all of an array does not make a write to a part of it exact.
        telling = [index for each, index in touches if mode is Mode.READ or each is not Mode.READ]
        is_exact = any(map(self._is_zero_at_first, telling)) and not self._picks_a_part
        indices = {index.strip() for _, index in touches}
        bounds = re.findall(
            rf"\b{re.escape(min(indices, default=''))}\s*(?:<|>=)\s*(\w+)\s*[);&|]", self._source
        )
        is_counted = len(indices) == 1 == len(set(bounds)) and bounds[0] in self._numbers
        has_vectors = re.search(r"[a-z][1-4]\s*\*", declaration)
        return _Pointer(name, mode, is_exact, bounds[0] if is_counted and not has_vectors else None)

    def _touches(self, name: str) -> Iterator[tuple[Mode | None, str]]:
        """Each use with its index. The mode is None where the pointer goes somewhere else."""
        source = re.sub(rf"\*\s*{name}\b(?!\s*\[)", f" {name}[0]", self._source)
        source = re.sub(rf"(atomic\w+\s*\()\s*{name}\b\s*(?:\+([^,]*))?,", rf"\1&{name}[0+\2+0],", source)
        for found in re.finditer(rf"(?<![\w.]){name}\b\s*(\[)?", source):
            if not found[1]:
                yield None, ""
                continue
            end, before = _closing(source, found.end() - 1), source[: found.start()].rstrip()
            index, change = source[found.end() : end], _CHANGE.match(source, end + 1)
            if taker := re.search(r"(\w*)\s*[(,=)]\s*&$", before[-40:]):
                yield (
                    Mode.ATOMIC
                    if taker[1].startswith("atomic")
                    else Mode.READ
                    if taker[1] == "__ldg"
                    else None,
                    index,
                )
            elif change or before.endswith(("++", "--")):
                yield Mode.WRITE if change and change[1] else Mode.UPDATE, index
            else:
                yield Mode.READ, index
