"""Following a kernel's arguments through its expressions."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence
from types import FunctionType

from inflight.effects import indices, names
from inflight.effects.indices import Form, Index, Sources
from inflight.effects.values import Cover, Touch, Value, any_of, either, of_views
from inflight.trace.model import Mode

_LAYOUT = frozenset({"dtype", "flags", "itemsize", "nbytes", "ndim", "strides"})


def place(node: ast.expr | ast.stmt) -> str:
    """A name for the loop or slice at `node`, as a source of indices."""
    return f"{node.lineno}:{node.col_offset}"


def size_of(array: Value, axis: int | None) -> Index:
    """It is known at a launch if `array` is an argument itself, and not a part of one."""
    bound = array.index.bound
    return indices.SIZE._replace(bound=(bound[0], axis) if array.views and isinstance(bound, tuple) else None)


class Expressions(ABC):
    def __init__(self, function: FunctionType, variables: dict[str, Value], narrowed: Sources) -> None:
        self.function = function
        self.variables = variables
        self.narrowed = narrowed  # the index sources whose range the enclosing tests restrict
        self.touches: set[Touch] = set()

    @abstractmethod
    def call(self, node: ast.Call) -> Value: ...

    def touch(self, value: Value, mode: Mode) -> None:
        self.touches.update(Touch(view, mode, self.narrowed) for view in value.all_views())

    def read(self, value: Value) -> Index:
        """Use `value` as a number."""
        for view in value.all_views():
            if not view.may_be_scalar_argument:
                self.touches.add(Touch(view, Mode.READ, view.narrowed))
        return value.index

    def give_up(self, values: Sequence[Value]) -> Value:
        """Hand `values` to code that may do anything with them."""
        for view in frozenset().union(*(value.all_views() for value in values)):
            if view.ndim == 0:
                self.read(of_views([view]))
            else:
                self.touches.add(Touch(view._replace(cover=Cover.UNKNOWN), Mode.UPDATE, self.narrowed))
        return Value(indices.DATA)

    def give_up_on(self, node: ast.AST) -> Value:
        mentioned = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        return self.give_up([self.variables[name] for name in mentioned & self.variables.keys()])

    def number(self, node: ast.expr) -> Index:
        return self.read(self.value(node))

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=int(number)):
                return Value(indices.constant(number))
            case ast.Constant():
                return Value()
            case ast.Name(id=name):
                return self.variables.get(name) or names.outer_name(self.function, name)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return Value(items=tuple(map(self.value, items)))
            case ast.Attribute(value=owner, attr=name):
                return self.attribute(self.value(owner), name)
            case ast.Subscript(value=owner, slice=key):
                return self.subscript(self.value(owner), key)
            case ast.BinOp(left=left, op=op, right=right):
                return Value(indices.arithmetic(op, self.number(left), self.number(right)))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                fails, holds = self.test(operand)
                return _outcome(holds, fails)
            case ast.UnaryOp(op=op, operand=operand):
                index = self.number(operand)
                negated = isinstance(op, ast.USub) and index.form is Form.CONSTANT
                return Value(indices.constant(-index.value) if negated else indices.mixed([index]))
            case ast.Compare():
                return self._compare(node)
            case ast.BoolOp(values=parts):
                failing, holding = zip(*map(self.test, parts), strict=True)
                return _outcome(frozenset().union(*failing), frozenset().union(*holding))
            case ast.IfExp():
                return self._choose(node)
            case ast.Call():
                return self.call(node)
        return self.give_up_on(node)

    def test(self, node: ast.expr) -> tuple[Sources, Sources]:
        """The index sources that the test restricts where it fails, and where it holds."""
        value = self.value(node)
        narrowed = indices.narrowed_by(self.read(value))
        return value.narrows or (narrowed, narrowed)

    def _compare(self, node: ast.Compare) -> Value:
        sides = [self.number(side) for side in (node.left, *node.comparators)]
        links = list(zip(sides, node.ops, sides[1:], strict=False))
        fails, holds = (
            frozenset().union(*(indices.comparison(*link, outcome) for link in links))
            for outcome in (False, True)
        )
        return _outcome(fails, holds)

    def _choose(self, node: ast.IfExp) -> Value:
        before = self.narrowed
        outcomes = []
        for narrowed, branch in zip(self.test(node.test), (node.orelse, node.body), strict=True):
            self.narrowed = before | narrowed
            outcomes.append(self.value(branch))
        self.narrowed = before
        return either(*outcomes)

    def attribute(self, owner: Value, name: str) -> Value:
        if owner.cuda is not None or owner.known is not None:
            return names.outer_attribute(owner, name)
        if name in ("size", "shape"):
            return Value(size_of(owner, None), is_shape=name == "shape")
        if name in _LAYOUT:
            return Value()
        if name == "T" or not owner.all_views():
            return owner
        if name == "flat":
            return of_views(view._replace(ndim=1) for view in owner.views)
        if name in ("real", "imag") and not any(view.ndim for view in owner.views):
            return owner
        return _some_of(owner)  # two kernels may each take their own field of the same records

    def subscript(self, owner: Value, key: ast.expr) -> Value:
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            return _some_of(owner)
        parts = key.elts if isinstance(key, ast.Tuple) else [key]
        variables = [part.id for part in parts if isinstance(part, ast.Name)]
        if len(set(variables)) < len(variables):  # a diagonal
            owner = _some_of(owner)
        for part in parts:
            if isinstance(part, ast.Slice) or (isinstance(part, ast.Constant) and part.value is Ellipsis):
                owner = self._slice(owner, part)
            else:
                owner = self.element(owner, self.value(part))
        return owner

    def _slice(self, owner: Value, node: ast.expr) -> Value:
        bounds = [self.number(bound) for bound in ast.iter_child_nodes(node) if isinstance(bound, ast.expr)]
        if owner.is_shape:
            return Value(indices.SIZE, is_shape=True)
        if owner.items is not None:
            return of_views(view._replace(ndim=None, certain=False) for view in owner.all_views())
        index = indices.mixed(bounds) if bounds else indices.sweep()
        return of_views(view.indexed(index, self.narrowed, drops_axis=False) for view in owner.views)

    def element(self, owner: Value, key: Value) -> Value:
        if key.items is not None:
            for item in key.items:
                owner = self.element(owner, item)
            return owner
        index = self.read(key)
        if owner.is_shape:
            whole = owner.index.bound
            is_known = isinstance(whole, tuple) and index.form is Form.CONSTANT
            return Value(indices.SIZE._replace(bound=(whole[0], index.value) if is_known else None))  # type: ignore[index]
        if owner.items is None:
            return of_views(view.indexed(index, self.narrowed) for view in owner.views)
        if index.form is Form.CONSTANT and -len(owner.items) <= index.value < len(owner.items):
            return owner.items[index.value]
        return any_of(owner.items)


def _outcome(fails: Sources, holds: Sources) -> Value:
    return Value(Index(Form.OTHER, fails | holds), narrows=(fails, holds))


def _some_of(owner: Value) -> Value:
    return of_views(view._replace(certain=False) for view in owner.all_views())
