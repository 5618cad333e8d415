"""The instructions that can access a watched array without calling its hooks, and what they access."""

from __future__ import annotations

import ast
import dis
import io
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import BuiltinFunctionType, BuiltinMethodType, CodeType, FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from inflight.effects.host.operands import Method, Part, is_a, resolve
from inflight.effects.host.reports import access_to
from inflight.effects.host.watched import WatchedArray
from inflight.effects.syntax import function_ast, parse
from inflight.trace.model import Access, Mode


class Store(NamedTuple):
    """`container[...] = value`"""

    container: ast.expr
    value: ast.expr


UnhookedUse = Store | ast.Call


class UnhookedCode(NamedTuple):
    at_offset: dict[int, UnhookedUse]
    lines: frozenset[int]


_Operand = tuple[ast.expr, Mode, bool]
_STORES = frozenset({"STORE_SUBSCR", "STORE_SLICE"})
_CALLS = frozenset({"CALL", "CALL_KW", "CALL_FUNCTION_EX"})
_HARMLESS = frozenset({"enumerate", "isinstance", "len", "print", "range", "zip"})
_NEVER_WATCHED = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare, ast.JoinedStr, ast.GeneratorExp)
_COPYING = (np.array, bytes, bytearray)
# What these return is not watched, so the call stands in for whatever is done with it.
_ALIASING = (np.asarray, np.ascontiguousarray, np.asfortranarray, np.frombuffer, memoryview)
# These work on the host alone, and take an array's bytes without NumPy's hooks.
_READING_PACKAGES = (
    *("base64", "binascii", "blake2", "bz2", "gzip", "hashlib", "lzma", "struct", "zlib"),
    *("h5py", "matplotlib", "pandas", "PIL", "scipy", "skimage", "sklearn"),
)
_OUT_POSITION = {"random": 2, "standard_normal": 2, "standard_exponential": 3, "standard_gamma": 3}


def find(code: CodeType) -> UnhookedCode:
    return _find(code, "".join(linecache.getlines(code.co_filename)))


@lru_cache(maxsize=256)
def _find(code: CodeType, source: str) -> UnhookedCode:
    nodes = _nodes(source)
    at_offset: dict[int, UnhookedUse] = {}
    lines: set[int] = set()
    nones = 0
    for instruction in dis.get_instructions(code) if nodes else ():
        name, where = instruction.opname, instruction.positions
        # Skip a `with` block's `__exit__(None, None, None)`, which has its header's position.
        if where and (name in _STORES or (name in _CALLS and nones < 3)):
            # Only ends are compared: the compiler moves the start of a method call on a later line.
            found = nodes.get((name in _CALLS, where.end_lineno, where.end_col_offset))
            if found:
                at_offset[instruction.offset] = found[0]
                lines.update(found[1])
        if name != "PRECALL":
            nones = nones + 1 if name == "LOAD_CONST" and instruction.argval is None else 0
    return UnhookedCode(at_offset, frozenset(lines))


@lru_cache(maxsize=64)
def _nodes(source: str) -> dict[tuple[bool, int | None, int | None], tuple[UnhookedUse, range]]:
    nodes: dict[tuple[bool, int | None, int | None], tuple[UnhookedUse, range]] = {}
    for node in ast.walk(parse(source) or ast.Pass()):
        if isinstance(node, ast.Call) and _may_take_array(node):
            nodes[True, node.end_lineno, node.end_col_offset] = node, _lines(node)
        elif isinstance(node, ast.Assign):
            for target, value in (pair for each in node.targets for pair in _stores(each, node.value)):
                nodes[False, target.end_lineno, target.end_col_offset] = (
                    Store(target.value, value),
                    _lines(node),
                )
    return nodes


def _lines(node: ast.expr | ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _may_take_array(call: ast.Call) -> bool:
    if isinstance(call.func, ast.Name) and call.func.id in _HARMLESS:
        return False
    return not all(isinstance(argument, _NEVER_WATCHED) for argument in _arguments(call))


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _stores(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.Subscript, ast.expr]]:
    if isinstance(target, ast.Subscript) and not isinstance(value, _NEVER_WATCHED):
        yield target, value
    elif isinstance(target, ast.Tuple | ast.List):
        for position, part in enumerate(target.elts):
            if isinstance(part, ast.Starred):
                return
            if isinstance(value, ast.Tuple | ast.List) and len(value.elts) == len(target.elts):
                yield from _stores(part, value.elts[position])
            else:
                yield from _stores(part, ast.Subscript(value, ast.Constant(position), ast.Load()))


def accesses(use: UnhookedUse, frame: FrameType) -> list[Access]:
    """What the instruction is about to do to watched memory."""
    operands = _of_store(use, frame) if isinstance(use, Store) else _of_call(use, frame)
    found = (
        access_to(array, mode, exact and whole)
        for node, mode, exact in operands
        for array, whole in _arrays_at(node, frame)
    )
    return list(dict.fromkeys(access for access in found if access))


def _try(node: ast.expr, frame: FrameType) -> Any:
    try:
        return resolve(node, frame)
    except Exception:
        return None


def _arrays_at(node: ast.expr, frame: FrameType) -> Iterator[tuple[np.ndarray, bool]]:
    if isinstance(node, ast.List | ast.Tuple):  # one unresolved item must not hide the others
        for item in node.elts:
            yield from _arrays_at(item, frame)
    else:
        yield from _arrays_in(_try(node.value if isinstance(node, ast.Starred) else node, frame))


def _arrays_in(thing: Any, depth: int = 3) -> Iterator[tuple[np.ndarray, bool]]:
    if is_a(thing, WatchedArray):
        yield thing, True
    elif type(thing) is Part and is_a(thing.array, WatchedArray):
        yield thing.array, False
    elif depth and type(thing) in (list, tuple) and thing and is_a(thing[0], np.ndarray, Part, list, tuple):
        for item in thing:
            yield from _arrays_in(item, depth - 1)


def _of_store(store: Store, frame: FrameType) -> list[_Operand]:
    container = _try(store.container, frame)
    if type(container) is Part:
        container = container.array
    if is_a(container, np.ndarray):
        copies = not is_a(container, WatchedArray) and not container.dtype.hasobject
    else:
        copies = is_a(container, memoryview)
    return [(store.value, Mode.READ, True)] if copies else []


@lru_cache(maxsize=64)
def _stored_into(function: FunctionType) -> set[str]:
    """The variables that it changes in place, as in `x[i] = 1`, `x += 1` and `x.fill(1)`."""
    found = set()
    for node in ast.walk(function_ast(function, or_lambda=True) or ast.Pass()):
        match node:
            case (
                ast.Subscript(value=owner, ctx=ast.Store())
                | ast.AugAssign(target=owner)
                | ast.Attribute(value=owner, attr="fill")
            ):
                found.add(ast.unparse(owner).partition("[")[0])
    return found


def _package_of(callee: Any) -> str:
    named = type(callee.owner) if type(callee) is Method else callee
    is_plain = type(named) in (FunctionType, BuiltinFunctionType, type)
    return (named.__module__ or "").lstrip("_").partition(".")[0] if is_plain else ""


def _of_call(call: ast.Call, frame: FrameType) -> list[_Operand]:
    callee = _try(call.func, frame)
    if callee is None:
        return []
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    first = call.args[:1] or [keywords[name] for name in ("object", "a", "x", "buffer") if name in keywords]
    if any(callee is known for known in _COPYING):
        copies = "copy" not in keywords or _try(keywords["copy"], frame) is True
        return [(node, Mode.READ, copies) for node in first]
    if any(callee is known for known in _ALIASING):
        return [(node, Mode.READ, False) for node in first]
    if type(callee).__name__ == "CPUDispatcher":
        names, written = callee.py_func.__code__.co_varnames, _stored_into(callee.py_func)
        given = [*zip(names, call.args, strict=False), *keywords.items()]
        return [(node, Mode.UPDATE if name in written else Mode.READ, False) for name, node in given]
    if _package_of(callee) in _READING_PACKAGES:
        return [(node, Mode.READ, False) for node in _arguments(call)]
    if type(callee) in (BuiltinMethodType, MethodType):
        callee = Method(callee.__self__, callee.__name__)
    if type(callee) is not Method:
        return []
    owner, name = callee
    if is_a(owner, np.random.Generator, np.random.RandomState):
        if name == "shuffle":
            return [(node, Mode.WRITE, True) for node in first]
        position = _OUT_POSITION.get(name, len(call.args))
        out = [keywords["out"]] if "out" in keywords else call.args[position : position + 1]
        return [(node, Mode.WRITE, True) for node in out]
    if name in ("write", "readinto", "readinto1") and is_a(owner, io.IOBase):
        return [(node, Mode.READ if name == "write" else Mode.WRITE, True) for node in first]
    if name == "dot" and type(owner) is np.ndarray:
        return [(node, Mode.READ, True) for node in first]
    return []
