"""Loops in which a thread waits for a plain value to change. No hook sees such a hand-over."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterator
from types import CodeType

from inflight.interpreter.sections import name_of, parsed
from inflight.interpreter.source import source_at
from inflight.trace.model import Source

# Methods that are followed as hand-overs, and clocks.
_SEEN = {"acquire", "done", "is_alive", "is_set", "poll", "wait"}
_SEEN |= {"clock", "monotonic", "perf_counter", "time"}


def polls_beside(code: CodeType) -> Iterator[Source]:
    """Those in the same file or cell."""
    try:
        tree = parsed("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return
    for loop in ast.walk(tree):
        if isinstance(loop, ast.While) and all(map(_is_idle, loop.body)):
            tests = [node.test for node in ast.walk(loop) if isinstance(node, ast.While | ast.If)]
            if any(map(_reads_a_flag, tests)):
                yield source_at(code, loop.lineno)


def _is_idle(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Call(func=callee) | ast.Await(value=ast.Call(func=callee))):
            return name_of(callee) == "sleep"
        case ast.If(body=[*_, ast.Break() | ast.Return() | ast.Raise()], orelse=otherwise):
            return all(map(_is_idle, otherwise))
    return isinstance(statement, ast.Pass | ast.Continue)


def _reads_a_flag(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp):
        return any(map(_reads_a_flag, test.values))
    callees = (node.func for node in ast.walk(test) if isinstance(node, ast.Call))
    called = {callee.attr for callee in callees if isinstance(callee, ast.Attribute)}
    return not isinstance(test, ast.Constant) and called.isdisjoint(_SEEN)
