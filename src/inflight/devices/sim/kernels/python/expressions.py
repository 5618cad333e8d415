"""Writes the code of Python's expressions. Only known calls are allowed, so every store is checked."""

from __future__ import annotations

import ast
import inspect
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from types import ModuleType
from typing import Any

import numpy as np

from inflight.devices.sim.engine.kernel_time import DIVISION, LONG_DIVISION, POWER
from inflight.devices.sim.kernels.python import arrays, cuda, library, operators
from inflight.devices.sim.kernels.python.intrinsics import Intrinsic
from inflight.devices.sim.kernels.python.operators import SYMBOLS, present, truth
from inflight.devices.sim.kernels.python.source import FunctionSource
from inflight.devices.sim.kernels.python.variables import (
    Items,
    Join,
    Maybe,
    TypeConflict,
    Value,
    Variables,
    describe,
)
from inflight.devices.sim.kernels.threads import ThreadCode
from inflight.devices.sim.kernels.values import BOOL, Array, Scalar, tuple_like
from inflight.errors import KernelError

RESULT = "<result>"  # the variable that carries an expression's or a function's value to a join
_FOLDED: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}


def _cost(op: ast.operator, operand: Value) -> int:
    """An operator's cost. The compiler makes some cheaper with a literal."""
    slow: dict[type, int] = {
        ast.Div: DIVISION,
        ast.FloorDiv: LONG_DIVISION,
        ast.Mod: LONG_DIVISION,
        ast.Pow: POWER,
    }
    number = operand.literal if isinstance(operand, Scalar) else None
    match op, number:
        case ast.Div(), int() | float() if abs(math.frexp(number)[0]) == 0.5:
            return 1  # only a power of two has an exact reciprocal
        case ast.FloorDiv() | ast.Mod(), int():
            return LONG_DIVISION // 8
        case ast.Pow(), int() | float() if float(number).is_integer():
            return 1
    return slow.get(type(op), 1)


class UnassignedError(KernelError):
    """A variable has no value yet. In a loop, a later line may give it one for the next round."""


class PythonExpressions(ABC):
    def __init__(self, code: ThreadCode, source: FunctionSource, variables: Variables) -> None:
        self.code, self.source, self.variables = code, source, variables

    @abstractmethod
    def inline(self, node: ast.Call, function: Any, arguments: Variables) -> Value:
        """A call of a device function."""

    @contextmanager
    def at(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        outer, self.code.site = self.code.site, self.source.site._replace(line=node.lineno)
        try:
            yield
        finally:
            self.code.site = outer

    def value(self, node: ast.expr) -> Value:
        with self.at(node):
            value = self._value(node)
            if isinstance(value, TypeConflict):
                raise self.code.site.error(
                    f"`{ast.unparse(node)}` is given values of two types, {value.types}"
                )
            return value

    def values(self, nodes: list[ast.expr]) -> list[Value]:
        found = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                found.append(self.value(node))
            elif isinstance(items := self.value(node.value), tuple):
                found += items
            else:
                raise self.code.site.error(f"* unpacks only a tuple, not {describe(items)}")
        return found

    def _value(self, node: ast.expr) -> Value:
        code = self.code
        match node:
            case ast.Constant(value=constant):
                return self.from_outside(constant, node)
            # Numba refuses a use above the first assignment, even if a loop would lead back to it.
            case ast.Name(id=name) if name in self.variables and node.lineno >= self.source.locals[name]:
                return self.variables[name]
            case ast.Name(id=name) if name in self.source.locals:
                raise UnassignedError(f"{code.site}: `{name}` is used before it has a value.")
            case ast.Name(id=name):
                return self.from_outside(self.source.outer(name, code.site), node)
            case ast.NamedExpr(target=target, value=source):
                self.variables[target.id] = value = self.value(source)
                return value
            case ast.Tuple(elts=items):
                return tuple(self.values(items))
            case ast.Attribute():
                return self._attribute(present(code, self.value(node.value)), node)
            case ast.Subscript(value=owner, slice=index):
                return arrays.item(code, self.value(owner), self.value(index), ast.unparse(owner))
            case ast.Slice():
                return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))
            case ast.BinOp():
                result, operations = self._formula(node)
                return code.charge(operations, result) if isinstance(result, Scalar) else result
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return code.charge(1, self._negated(truth(code, self.value(operand))))
            case ast.UnaryOp(op=op, operand=operand):
                result = operators.unary(code, SYMBOLS[type(op)], self.value(operand))
                return result if result.literal is not None else code.charge(1, result)
            case ast.Compare(left=left, ops=ops, comparators=others):
                code.charge(1, code.constant(0))
                return self._chain(self.value(left), ops, others)
            case ast.BoolOp(op=op, values=parts):
                return self._either(op, parts)
            case ast.IfExp(test=test, body=if_so, orelse=if_not):
                return self._choose(self.value(test), partial(self.value, if_so), partial(self.value, if_not))
            case ast.Call():
                return self._call(node)
        code.site.refuse(f"`{ast.unparse(node)}` in a kernel")

    def from_outside(self, thing: Any, node: ast.expr) -> Value:
        match thing:
            case tuple():
                return tuple_like(type(thing), [self.from_outside(item, node) for item in thing])
            case int() | float() | complex() | np.number() | np.bool_() | np.ndarray():
                array = np.asarray(thing)
                if library.dtype_of(array.dtype) is None:
                    self.code.site.refuse(f"the type of `{ast.unparse(node)}`")
                is_array = isinstance(thing, np.ndarray)
                return self.code.constant_array(array) if is_array else self.code.constant(thing, array.dtype)
            case Intrinsic():
                return thing if (register := cuda.register(self.code, thing.name)) is None else register
            case None | str() | np.dtype() | ModuleType():
                return thing
        if callable(thing) or hasattr(thing, "py_func") or thing is Ellipsis:
            return thing
        raise self.code.site.error(
            f"`{ast.unparse(node)}` is a {type(thing).__name__} from outside the kernel, which can use only "
            "numbers, tuples and NumPy arrays from there. Pass a GPU array as an argument"
        )

    def _attribute(self, owner: Value, node: ast.Attribute) -> Value:
        code, name = self.code, node.attr
        match owner:
            case Array() if (found := arrays.attribute(code, owner, name)) is not None:
                return found
            case Array() if hasattr(np.ndarray, name):
                code.site.refuse(f"`{ast.unparse(node)}` in a kernel")
            case Scalar() if name in ("real", "imag"):
                return getattr(owner, name)
            case tuple() if name in getattr(owner, "_fields", ()):
                return getattr(owner, name)
            case Array() | Scalar() | Items() | tuple() | str():
                raise code.site.error(f"a value of type {describe(owner)} has no attribute `{name}`")
        return self.from_outside(self.source.member(owner, node, code.site), node)

    def _formula(self, node: ast.expr) -> tuple[Value, int]:
        """An expression's value and operation count. All operations count in the result's type."""
        match node:
            case ast.BinOp(ast.Constant(int(a)), op, ast.Constant(int(b))) if type(op) in _FOLDED:
                # Python folds arithmetic on literals. Numba folds no more than that, so neither do we.
                return self.from_outside(_FOLDED[type(op)](a, b), node), 0
            case ast.BinOp(left, op, right):
                (x, in_left), (y, in_right) = self._formula(left), self._formula(right)
                return operators.binary(self.code, SYMBOLS[type(op)], x, y), in_left + in_right + _cost(op, y)
        return self.value(node), 0

    def updated(self, old: Value, node: ast.AugAssign) -> Value:
        new = operators.binary(self.code, SYMBOLS[type(node.op)], old, operand := self.value(node.value))
        return self.code.charge(_cost(node.op, operand), new) if isinstance(new, Scalar) else new

    def _negated(self, test: Scalar) -> Scalar:
        return ~test if test.literal is None else test.like(not test.literal)

    def _compared(self, left: Value, op: ast.cmpop, right: Value) -> Scalar:
        code = self.code
        match op, left, right:
            case ast.IsNot() | ast.NotIn(), _, _:
                return self._negated(
                    self._compared(left, ast.Is() if type(op) is ast.IsNot else ast.In(), right)
                )
            case (ast.Is() | ast.Eq(), other, None) | (ast.Is() | ast.Eq(), None, other):
                return ~other.is_present if isinstance(other, Maybe) else code.constant(other is None, BOOL)
            case ast.In(), _, tuple():
                tests = (self._compared(left, ast.Eq(), item) for item in right)
                return reduce(operator.or_, tests, code.constant(False, BOOL))
            case ast.Eq(), tuple(), tuple():
                tests = (self._compared(a, op, b) for a, b in zip(left, right, strict=False))
                return reduce(operator.and_, tests, code.constant(len(left) == len(right), BOOL))
            case ast.Eq(), str(), str():
                return code.constant(left == right, BOOL)
            case ast.NotEq(), _, _:
                return self._negated(self._compared(left, ast.Eq(), right))
            case ast.In(), _, _:
                code.site.refuse(f"`in` with {describe(right)}")
        return operators.binary(code, SYMBOLS.get(type(op), "=="), left, right)

    def _chain(self, left: Value, ops: list[ast.cmpop], others: list[ast.expr]) -> Scalar:
        holds = self._compared(left, ops[0], right := self.value(others[0]))
        if len(ops) == 1:
            return holds
        return self._choose(holds, lambda: self._chain(right, ops[1:], others[1:]), lambda: holds.like(False))

    def _either(self, op: ast.boolop, parts: list[ast.expr]) -> Value:
        first = self.value(parts[0])
        if len(parts) == 1:
            return first
        sides = (lambda: first), lambda: self._either(op, parts[1:])
        return self._choose(first, *(sides if isinstance(op, ast.Or) else sides[::-1]))

    def _choose(self, test: Value, if_so: Callable[[], Value], if_not: Callable[[], Value]) -> Value:
        def side(evaluate: Callable[[], Value]) -> bool:
            value = evaluate()
            self.variables[RESULT] = value
            return True

        self.branch(test, partial(side, if_so), partial(side, if_not))
        return self.variables.pop(RESULT)

    def branch(self, test: Value, if_so: Callable[[], bool], if_not: Callable[[], bool]) -> bool:
        """Write an if/else. Each side, and this method, returns whether its end can be reached."""
        code, holds = self.code, truth(self.code, test)
        if holds.literal is not None:  # the other side may not fit this kernel's types
            return if_so() if holds.literal else if_not()
        before, join, other = self.variables, Join(code), code.new_block()
        code.jump_if(~holds, other)
        for side, block in ((if_so, code.builder.block), (if_not, other)):
            code.continue_in(block)
            self.variables = dict(before)
            if side():
                join.arrive(self.variables)
        return self.go_on_from(join)

    def go_on_from(self, join: Join) -> bool:
        merged = join.merged()
        self.variables = merged or {}
        return merged is not None

    def _call(self, node: ast.Call) -> Value:
        code, name = self.code, ast.unparse(node.func)
        if isinstance(node.func, ast.Attribute):
            owner = present(code, self.value(node.func.value))
            if (result := self._method(owner, node.func.attr, node)) is not None:
                return result
            function = self._attribute(owner, node.func)
        else:
            function = self.value(node.func)
        args = self.values(node.args)
        kwargs = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        if isinstance(function, Intrinsic):
            return cuda.call(code, function.name, node, args, kwargs)
        if hasattr(function, "py_func"):
            signature = inspect.signature(function.py_func, follow_wrapped=False)
            given = cuda.bound(code, node, signature, *args, **kwargs)
            defaults = {
                each.name: self.from_outside(() if each.default is each.empty else each.default, node)
                for each in signature.parameters.values()
                if each.name not in given
            }
            return self.inline(node, function.py_func, given | defaults)
        if inspect.isfunction(function) and not function.__module__.startswith(("numpy", "numba", "cupy")):
            raise code.site.error(
                f"`{name}` is a plain Python function. Decorate it with @cuda.jit(device=True)"
            )
        if kwargs:
            code.site.refuse(f"`{ast.unparse(node)}` in a kernel")
        return library.printed(code, args) if function is print else library.call(code, function, args, name)

    def _method(self, owner: Value, name: str, node: ast.Call) -> Value:
        """None if it is not one of the few methods that a kernel can call."""
        match owner, name, node.args:
            case Array(), "reshape", [_, *_]:
                return arrays.reshaped(self.code, owner, *self.values(node.args))
            case Array() | Scalar(), "view", [kind] if (
                dtype := library.dtype_of(self.value(kind))
            ) is not None:
                if isinstance(owner, Array):
                    return arrays.viewed_as(self.code, owner, dtype)
                if dtype.itemsize != owner.dtype.itemsize or BOOL in (dtype, owner.dtype):
                    raise self.code.site.error(f"a {owner.dtype} cannot be viewed as {dtype}")
                return owner.view(dtype)
            case Scalar(), "conjugate", []:
                return owner.real.with_imag(-owner.imag) if owner.dtype.kind == "c" else owner
        return None
