"""Writes the code of a kernel's statements. Each call of a device function is written out in place.

A variable's type at the top of a loop depends on what the loop's body gives it. So the whole kernel is
written again, until no such type has widened.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from inflight.devices.sim.kernels.python import arrays, loops
from inflight.devices.sim.kernels.python.expressions import RESULT, PythonExpressions, UnassignedError
from inflight.devices.sim.kernels.python.operators import truth
from inflight.devices.sim.kernels.python.source import FunctionSource, assignments
from inflight.devices.sim.kernels.python.variables import Join, Slot, TypeConflict, Value, Variables, unified
from inflight.devices.sim.kernels.threads import ThreadCode
from inflight.devices.sim.kernels.values import LONG, Scalar

_WHILE_OPERATIONS = 4  # a round's branches, as such a loop is not unrolled


@dataclass
class KernelDraft:
    """What is kept from one writing of a kernel to the next."""

    kernel: FunctionSource
    device_functions: dict[Any, FunctionSource] = field(default_factory=dict)
    # By the calls that lead to a loop, and the loop: an example of each variable that it carries.
    loop_types: dict[tuple[ast.AST, ...], Variables] = field(default_factory=dict)
    unassigned: list[UnassignedError] = field(default_factory=list)

    def write(self, code: ThreadCode, arguments: tuple[Value, ...]) -> None:
        self.unassigned.clear()
        parameters = self.kernel.tree.args
        names = [each.arg for each in (*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs)]
        _Body(code, self.kernel, dict(zip(names, arguments, strict=True)), self, {}).result()
        if self.unassigned and not code.is_draft:
            raise self.unassigned[0]


class _Body(PythonExpressions):
    """One call of a kernel or a device function. Its methods say whether their end can be reached."""

    def __init__(
        self,
        code: ThreadCode,
        source: FunctionSource,
        variables: Variables,
        program: KernelDraft,
        calls: dict[FunctionSource, ast.Call],
    ) -> None:
        super().__init__(code, source, variables)
        self._program, self._calls = program, calls
        self._returns = Join(code)
        self._jumps: list[dict[Any, Join]] = []  # where `break` and `continue` lead in each open loop

    def result(self) -> Value:
        if self._block(self.source.tree.body):
            self._returns.arrive({RESULT: None})
        result = (self._returns.merged() or {}).get(RESULT)
        if isinstance(result, TypeConflict):
            raise self.source.site.error(f"this function returns values of different types, {result.types}")
        return result

    def inline(self, node: ast.Call, function: Any, arguments: Variables) -> Value:
        known = self._program.device_functions
        source = known[function] = known.get(function) or FunctionSource(function, self.source.site.kernel)
        if source in self._calls:
            self.code.site.refuse(f"the recursive call of `{function.__name__}`")
        if source.tree.args.kwarg:
            source.site.refuse(f"**{source.tree.args.kwarg.arg} in a device function")
        body = _Body(self.code, source, arguments, self._program, {**self._calls, source: node})
        if (operations := getattr(function, "operations", None)) is None:  # a price of its own
            return body.result()
        with self.code.repeated(self.code.constant(0)):
            result = body.result()
        self.code.charge(operations, self.code.constant(0), are_dependent=False)
        return result

    def _block(self, statements: list[ast.stmt]) -> bool:
        for node in statements:
            try:
                with self.at(node):
                    if not self._statement(node):
                        return False
            except UnassignedError as error:
                if not (self._jumps or self.code.is_draft):
                    raise
                self._program.unassigned.append(error)
        return True

    def _statement(self, node: ast.stmt) -> bool:
        code = self.code
        match node:
            case ast.Pass() | ast.AnnAssign(value=None):
                pass
            case ast.Global(names=names) if self.source.locals.keys().isdisjoint(names):
                pass
            case ast.Expr(value=source):
                self.value(source)
            case ast.Assign(targets=targets, value=source):
                value = self.value(source)
                for target in targets:
                    self._assign(target, value)
            case ast.AnnAssign(target=target, value=ast.expr() as source):
                self._assign(target, self.value(source))
            case ast.AugAssign(target=ast.Subscript(value=owner, slice=index)):
                part = arrays.view(code, self.value(owner), self.value(index), ast.unparse(owner))
                old = part if part.ndim else code.load(part)
                arrays.store(code, part, self.updated(old, node))
            case ast.AugAssign(target=target):
                self._assign(target, self.updated(self.value(target), node))
            case ast.If(test=test, body=body, orelse=orelse):
                return self.branch(self.value(test), partial(self._block, body), partial(self._block, orelse))
            case ast.For():
                return self._for(node)
            case ast.While():
                with code.looping(is_unrolled=False):
                    return self._while(node)
            case ast.Break() | ast.Continue():
                self._jumps[-1][type(node)].arrive(self.variables)
                return False
            case ast.Return(value=source):
                result = source and self.value(source)
                if result is not None and not self._calls:
                    raise code.site.error(
                        "a kernel cannot return a value. Write the result into an array that you pass in"
                    )
                self._returns.arrive({RESULT: result})
                return False
            case ast.Assert() | ast.Raise():
                holds = truth(code, self.value(node.test) if isinstance(node, ast.Assert) else None)
                code.require(
                    holds, f"stopped at `{ast.unparse(node)}`. A GPU reports that only with debug=True"
                )
                return isinstance(node, ast.Assert)
            case _:
                code.site.refuse(f"`{ast.unparse(node).splitlines()[0]}` in a kernel")
        return True

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(id=name):
                self.variables[name] = value
            case ast.Subscript(value=owner, slice=index):
                if isinstance(array := self.value(owner), tuple):
                    raise self.code.site.error("a tuple cannot be changed")
                arrays.store(
                    self.code, arrays.view(self.code, array, self.value(index), ast.unparse(owner)), value
                )
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                for part, item in zip(parts, self._unpacked(value, len(parts)), strict=True):
                    self._assign(part, item)
            case _:
                self.code.site.refuse(f"assigning to `{ast.unparse(target)}`")

    def _unpacked(self, value: Value, count: int) -> list[Value]:
        code, items = self.code, arrays.items_of(self.code, value, "the values")
        if items.length.literal not in (None, count):
            raise code.site.error(f"{items.length.literal} values cannot be unpacked into {count} names")
        if items.length.literal is None:
            code.require(
                items.length.equals(count), lambda n: f"unpacked {n} values into {count} names", items.length
            )
        return [items.item(code.constant(place)) for place in range(count)]

    def _for(self, node: ast.For) -> bool:
        code, items = self.code, arrays.items_of(self.code, self.value(node.iter), ast.unparse(node.iter))

        def begin(done: Scalar) -> Scalar:
            stride = code.stride(done, items.length, loops.patience(node), items.has_hidden_counter)
            with code.repeated(stride):
                self._assign(node.target, items.item(done))
            return stride

        if items.length.literal == 0:  # an empty tuple has no type of item
            return self._block(node.orelse)
        with code.looping(is_unrolled=not items.has_hidden_counter):
            return self._loop(node, lambda done: done < items.length, begin)

    def _while(self, node: ast.While) -> bool:
        code, counting = self.code, self.code.skips_rounds and loops.counting(node)
        bounds = self.values([counting.counter, counting.limit, counting.step]) if counting else []
        if not counting or not all(isinstance(each, Scalar) and each.dtype.kind in "iu" for each in bounds):
            return self._loop(node, lambda done: self.value(node.test), lambda done: code.constant(1))
        start, limit, step = (bound.to(LONG) for bound in bounds)
        length, latest = arrays.range_length(start, limit, step * counting.sign), code.cell(initial=1)

        def test(done: Scalar) -> Value:
            """Advance the counter past the rounds that were skipped, and then evaluate the test."""
            name, skipped = counting.counter.id, latest.get() - 1
            self.variables[name] += skipped * step * counting.sign
            with code.repeated(latest.get()):
                return self.value(node.test)

        def begin(done: Scalar) -> Scalar:
            latest.set(stride := code.stride(done, length, loops.patience(node)))
            return stride

        return self._loop(node, test, begin)

    def _loop(
        self, node: ast.For | ast.While, test: Callable[[Scalar], Value], begin: Callable[[Scalar], Scalar]
    ) -> bool:
        """`test` and `begin` take the rounds done. `begin` returns how many the new round stands for."""
        code, ends = self.code, {ast.Break: Join(self.code), ast.Continue: Join(self.code)}
        types = self._program.loop_types.setdefault((*self._calls.values(), node), {})
        assigned = dict.fromkeys(assignments([node]))
        self._widen(types, assigned)
        slots = {name: Slot(code, example) for name, example in types.items()}
        for name, slot in slots.items():
            slot.set(self.variables.get(name))
        rounds, head = code.cell(initial=0), code.new_block()
        code.jump(head, head)
        self.variables |= {name: slot.get() for name, slot in slots.items()}
        done = rounds.get()

        def one_round() -> bool:
            code.tick()
            stride = begin(done)
            self._jumps.append(ends)
            with code.repeated(stride):
                code.charge(_WHILE_OPERATIONS * isinstance(node, ast.While), done)
                if self._block(node.body):
                    ends[ast.Continue].arrive(self.variables)
            self._jumps.pop()
            if self.go_on_from(ends[ast.Continue]):
                code.is_draft |= self._widen(types, assigned)
                for name, slot in slots.items() if not code.is_draft else ():
                    slot.set(self.variables.get(name))
                rounds.set(done + stride)
                code.jump(head)
            return False

        if self.branch(test(done), one_round, partial(self._block, node.orelse)):
            ends[ast.Break].arrive(self.variables)
        return self.go_on_from(ends[ast.Break])

    def _widen(self, types: Variables, names: dict[str, None]) -> bool:
        """Make room in `types` for these variables as they are now. Returns whether that changed any."""
        now = {name: self.variables[name] for name in names if name in self.variables}
        wide = {name: unified(self.code, types.get(name, value), value) for name, value in now.items()}
        has_changed = any(name not in types or types[name] is not example for name, example in wide.items())
        types |= wide
        return has_changed
