"""Following a kernel's arguments through the calls that it makes."""

from __future__ import annotations

import ast
import inspect
from abc import abstractmethod
from types import FunctionType

from inflight.effects import indices, names
from inflight.effects.expressions import Expressions, place, size_of
from inflight.effects.indices import Form
from inflight.effects.values import Value, of_views
from inflight.trace.model import Mode

_RESHAPING = frozenset({"ravel", "reshape", "transpose", "view"})
_CACHED_LOADS = frozenset({"ldca", "ldcg", "ldcs", "ldcv", "ldlu"})
_CACHED_STORES = frozenset({"stcg", "stcs", "stwb", "stwt"})
_DRAWS = "numba.cuda.random.xoroshiro128p_"


class Calls(Expressions):
    @abstractmethod
    def enter(self, function: FunctionType, arguments: dict[str, Value]) -> Value | None:
        """Follow a device function. None if that is not possible."""

    def call(self, node: ast.Call) -> Value:
        positional = [self.value(argument) for argument in node.args]
        keywords = {keyword.arg or "**": self.value(keyword.value) for keyword in node.keywords}
        arguments = [*positional, *keywords.values()]
        if isinstance(node.func, ast.Attribute):
            owner = self.value(node.func.value)
            if owner.views and node.func.attr in _RESHAPING:
                return of_views(view.reshaped() for view in owner.views)
            if owner.views:
                return self.give_up([owner, *arguments])
        callee = self.value(node.func)
        result = None
        if names.takes_scalars(callee, len(arguments)) and not names.is_integer_cast(callee.known):
            result = Value(indices.mixed([self.read(argument) for argument in arguments]))
            if callee.cuda == "selp":
                self.give_up([value for value in arguments if any(view.ndim for view in value.views)])
        elif callee.cuda is not None:
            result = self._intrinsic(callee.cuda, positional) if not keywords else None
        elif function := names.device_function(callee):
            result = self._device_call(function, positional, keywords)
        elif positional and not keywords:
            result = self._builtin(callee.known, positional, place(node))
        return result or self.give_up(arguments)

    def _intrinsic(self, name: str, arguments: list[Value]) -> Value | None:
        if name in ("grid", "gridsize") and arguments:
            return names.grid_call(name, arguments[0].index.value)
        if len(arguments) < 2:
            return None
        if name in _CACHED_LOADS:
            return self.element(*arguments[:2])
        if name not in _CACHED_STORES and not name.startswith("atomic."):
            return None
        for argument in arguments[1:]:
            self.read(argument)
        key = Value(indices.constant(0)) if name == "atomic.compare_and_swap" else arguments[1]
        self.touch(self.element(arguments[0], key), Mode.WRITE if name in _CACHED_STORES else Mode.ATOMIC)
        return Value(indices.DATA)

    def _device_call(
        self, function: FunctionType, positional: list[Value], keywords: dict[str, Value]
    ) -> Value | None:
        if f"{function.__module__}.{function.__name__}".startswith(_DRAWS) and len(positional) == 2:
            self.touch(self.element(*positional), Mode.UPDATE)  # its source shows that only field by field
            return Value(indices.DATA)
        try:
            bound = inspect.signature(function, follow_wrapped=False).bind(*positional, **keywords)
        except TypeError:
            return None
        arguments = {
            name: Value(items=value) if isinstance(value, tuple) else value
            for name, value in bound.arguments.items()
        }
        if any(isinstance(value, dict) for value in arguments.values()):
            return None
        return self.enter(function, dict.fromkeys(bound.signature.parameters, Value()) | arguments)

    def _builtin(self, callee: object, arguments: list[Value], loop: str) -> Value | None:
        if callee is len:
            return Value(size_of(arguments[0], 0))
        if names.is_integer_cast(callee):
            return Value(self.read(arguments[0]))
        if callee is min or callee is max:
            if len(arguments) == 1:
                self.touch(arguments[0], Mode.READ)
                return Value(indices.DATA)
            bounds = (Form.SIZE, Form.PARAMETER, Form.LAUNCH) if callee is min else ()
            return Value(indices.clamped([self.read(argument) for argument in arguments], *bounds))
        # An iterator is modelled as a tuple of one item: the value that a loop over it sees.
        if callee is range:
            numbers = [self.read(argument) for argument in arguments]
            start = numbers.pop(0) if len(numbers) > 1 else indices.constant(0)
            stop, step, *_ = *numbers, indices.constant(1)
            return Value(items=(Value(indices.loop_variable(start, stop, step, loop)),))
        if callee is zip or callee is enumerate:
            position = Value(indices.sweep(loop))
            if callee is zip:
                return Value(items=(Value(items=tuple(self.element(it, position) for it in arguments)),))
            item = self.element(arguments[0], position)
            start = self.read(arguments[1]) if len(arguments) > 1 else indices.constant(0)
            count = Value(indices.counter(start, indices.constant(1), loop))
            return Value(items=(Value(items=(count, item)),))
        return None
