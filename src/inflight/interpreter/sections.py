"""What the code under a lock can learn from other threads, and leave for them. Only its source tells."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FrameType
from typing import NamedTuple

from inflight.interpreter.collector import collector_paused

_DECIDING = (ast.If, ast.IfExp, ast.While, ast.Match, ast.Assert, ast.Return, ast.Yield, ast.YieldFrom)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_MAKERS = frozenset({"cp", "cupy", "cupyx", "cuda", "np", "numpy", "time", "range", "float", "int"})
_FILLING = frozenset({"append", "appendleft", "add", "extend", "insert", "update", "setdefault"})
# These take a value out, or leave the section's work to another thread.
_OPEN_ENDED = frozenset({"pop", "popleft", "popitem", "submit", "map", "apply", "start", "put"})


class Sharing(NamedTuple):
    """Variables and attributes, by name."""

    loads: frozenset[str] = frozenset()
    stores: frozenset[str] = frozenset()
    looks: bool = False  # it tests, returns or takes out a value, which may be anyone's


def sharing_under_lock(frame: FrameType) -> Sharing:
    """For a frame that is taking a lock."""
    return _sharing(frame.f_code, frame.f_code.co_filename, frame.f_lineno)


@lru_cache(maxsize=64)
@collector_paused()  # a collection lets another thread in, and Python 3.11 cannot parse in two at once
def parsed(source: str) -> ast.Module:
    return ast.parse(source)


@lru_cache(maxsize=1024)
def _sharing(code: CodeType, filename: str, line: int) -> Sharing:
    try:
        tree = parsed("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return Sharing(looks=True)
    if (nodes := _section(tree, line)) is None:
        return Sharing(looks=True)
    nodes += _called(tree, nodes)
    filled = [node.func.value for node in nodes if _calls(node, _FILLING)]  # type: ignore[attr-defined]
    filled += [node.value for node in nodes if isinstance(node, ast.Subscript) and _is_store(node)]
    updated = {id(node.target) for node in nodes if isinstance(node, ast.AugAssign)}
    stored = [node for node in nodes if _is_store(node) and id(node) not in updated] + filled
    loaded = [node for node in nodes if not _is_store(node) and node not in filled]
    own = {name for name in code.co_varnames[code.co_argcount :] if name not in code.co_cellvars}
    return Sharing(_names(loaded), _names(stored) - own - _MAKERS, any(map(_looks, nodes)))


def _section(tree: ast.Module, line: int) -> list[ast.AST] | None:
    """None where it cannot be told: without source, or in the learner's own kind of lock."""
    around = [node for node in ast.walk(tree) if _spans(node, line)]  # outermost first
    for node in reversed(around):
        if isinstance(node, ast.With) and any(_spans(item.context_expr, line) for item in node.items):
            return [inner for statement in node.body for inner in ast.walk(statement)]
    scope = next((node for node in reversed(around) if isinstance(node, _SCOPES)), tree)
    later = [(at, node) for node in ast.walk(scope) if (at := getattr(node, "lineno", 0)) >= line]
    releases = [at for at, node in later if _calls(node, {"release"})]
    if not around or (not releases and getattr(scope, "name", "") in ("__enter__", "acquire")):
        return None
    return [node for at, node in later if line < at <= min(releases, default=at)]


def _called(tree: ast.Module, nodes: list[ast.AST]) -> Iterator[ast.AST]:
    """The bodies of the file's own functions that the nodes call. `nodes` may grow meanwhile."""
    functions = {node.name: node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    for node in nodes:
        if isinstance(node, ast.Call) and (function := functions.pop(name_of(node.func), None)):
            yield from (inner for statement in function.body for inner in ast.walk(statement))


def _spans(node: ast.AST, line: int) -> bool:
    return bool(getattr(node, "lineno", line + 1) <= line <= getattr(node, "end_lineno", 0))


def name_of(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _names(nodes: Iterable[ast.AST]) -> frozenset[str]:
    return frozenset(filter(None, map(name_of, nodes)))


def _is_store(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _calls(node: ast.AST, methods: Iterable[str]) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in methods


def _looks(node: ast.AST) -> bool:
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr):
        return _takes_out(node.value)
    if isinstance(node, ast.For):
        return _takes_out(node.iter)
    return isinstance(node, _DECIDING) or _calls(node, _OPEN_ENDED)


def _takes_out(value: ast.expr | None) -> bool:
    """False for a constant, and for what is computed or made anew."""
    if isinstance(value, ast.Tuple):
        return any(map(_takes_out, value.elts))
    while isinstance(value, ast.Call | ast.Attribute | ast.Subscript):
        value = value.func if isinstance(value, ast.Call) else value.value
    return isinstance(value, ast.Compare | ast.BoolOp | ast.ListComp) or (
        isinstance(value, ast.Name) and value.id not in _MAKERS
    )
