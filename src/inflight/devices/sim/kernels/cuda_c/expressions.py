"""Writes the code of C's expressions."""

from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from inflight.devices.sim.kernels.cuda_c import builtins, operations
from inflight.devices.sim.kernels.cuda_c.outline import Declaration
from inflight.devices.sim.kernels.cuda_c.scalars import common, declared, literal
from inflight.devices.sim.kernels.cuda_c.syntax import Node, kind_of, site_of, text_of
from inflight.devices.sim.kernels.function import MemoryCell
from inflight.devices.sim.kernels.threads import WARP, ThreadCode
from inflight.devices.sim.kernels.values import BOOL, INT, LONG, UNSIGNED, UNSIGNED_LONG, Array, Scalar

_CONSTANTS = {"true": np.True_, "false": np.False_, "warpSize": np.int32(WARP), "M_PI": np.float64(np.pi)}
_CONSTANTS |= {"INFINITY": np.float32("inf"), "NAN": np.float32("nan"), "FLT_MAX": np.finfo("f").max}
_FAST = {f"__{name}f": f"{name}f" for name in ("exp", "log", "log2", "log10", "sin", "cos", "tan", "pow")}


class Place(NamedTuple):
    """A variable, or an element whose index has been worked out, so that `x[i++] += 1` does that once."""

    name: str
    dtype: np.dtype
    is_const: bool
    get: Callable[[], Scalar]
    set: Callable[[Scalar], None]
    array: Array | None = None  # that it lies in


@dataclass
class ModuleData:
    """A `__device__` or `__constant__` variable."""

    name: str
    dtype: np.dtype
    is_const: bool
    length: int
    is_scalar: bool
    initial: list[np.generic]

    @cached_property
    def memory(self) -> np.ndarray:
        memory = np.zeros(self.length, self.dtype)  # takes real memory only where it is touched
        memory[: len(self.initial)] = self.initial
        return memory


class Pointer(NamedTuple):
    """It may move, but only within its array."""

    name: str  # the array's
    array: Array
    offset: MemoryCell


Meaning = Place | Array | Pointer | ModuleData | Declaration  # the last is a device function


class CExpressions:
    def __init__(self, code: ThreadCode, names: ChainMap[str, Meaning]) -> None:
        self.code, self.names, self._origin = code, names, code.site
        self._is_stepped = False

    @contextmanager
    def at(self, node: Node) -> Iterator[None]:
        outer, self.code.site = self.code.site, site_of(node, self._origin)
        yield
        self.code.site = outer

    def value(self, node: Node) -> Scalar:
        with self.at(node):
            return self._value(node)

    def _value(self, node: Node) -> Scalar:
        code = self.code
        match kind_of(node):
            case "Constant":
                return code.constant(number := literal(node.value, code.site), number.dtype)
            case "ID" if node.name in _CONSTANTS and node.name not in self.names:
                return code.constant(_CONSTANTS[node.name], _CONSTANTS[node.name].dtype)
            case "ID" | "ArrayRef":
                return self._place(node).get()
            case "StructRef":
                return self._register(node)
            case "Cast":
                return self.value(node.expr).to(declared(node.to_type.type, code.site, node).dtype)
            case "UnaryOp" if node.op == "*":
                return self._place(node).get()
            case "UnaryOp" if node.op == "sizeof" and kind_of(node.expr) == "Typename":
                return code.constant(declared(node.expr.type, code.site, node).dtype.itemsize, UNSIGNED_LONG)
            case "UnaryOp" if node.op in operations.UNARY:
                return operations.unary(code, node.op, self.value(node.expr))
            case "UnaryOp" if node.op in ("++", "--", "p++", "p--"):
                old, new = self._update(node.expr, node.op[-1], code.constant(1, INT))
                return old if node.op.startswith("p") else new
            case "BinaryOp" if node.op in ("&&", "||"):
                sides = (
                    (lambda: self.value(node.right).to(BOOL)),
                    lambda: code.constant(node.op == "||", BOOL),
                )
                return self._choose(node.left, *(sides if node.op == "&&" else sides[::-1]))
            case "BinaryOp":
                return operations.binary(
                    code, node.op, self.value(node.left), self.value(node.right), self._is_stepped
                )
            case "TernaryOp":
                return self._choose(
                    node.cond, lambda: self.value(node.iftrue), lambda: self.value(node.iffalse)
                )
            case "Assignment" if node.op == "=" and isinstance(moved := self._named(node.lvalue), Pointer):
                _, array, offset = self._pointer(node.rvalue)
                if array.address is not moved.array.address:
                    code.site.refuse(f"pointing `{node.lvalue.name}` at another array")
                moved.offset.set(offset)
                return offset
            case "Assignment" if node.op == "=":
                value, place = self.value(node.rvalue), self._target(node.lvalue)
                place.set(value := value.to(place.dtype))
                return value
            case "Assignment":
                return self._update(node.lvalue, node.op[:-1], self.value(node.rvalue))[1]
            case "InitList":
                code.site.refuse("an initializer in braces")
            case "ExprList":
                return [self.value(part) for part in node.exprs][-1]
            case "FuncCall" if kind_of(node.name) == "ID":
                return self._call(node.name.name, node.args.exprs if node.args else [])
        code.site.refuse(f"`{text_of(node)}`")

    def _update(self, target: Node, symbol: str, operand: Scalar) -> tuple[Scalar, Scalar]:
        """The old value and the new."""
        place = self._target(target)
        old = place.get()
        place.set(new := operations.binary(self.code, symbol, old, operand).to(place.dtype))
        return old, new

    def _choose(self, test: Node, if_so: Callable[[], Scalar], if_not: Callable[[], Scalar]) -> Scalar:
        """A conditional that evaluates one side. Both blocks end only once the result's type is known."""
        code, other, after = self.code, self.code.new_block(), self.code.new_block()
        code.jump_if(~self.value(test).to(BOOL), other)
        first, first_end = if_so(), code.builder.block
        code.continue_in(other)
        second = if_not()
        result = code.cell(
            first.dtype if first.dtype == second.dtype else common(first.dtype, second.dtype), second
        )
        code.jump(after, first_end)
        result.set(first)
        code.jump(after, after)
        return result.get()

    def _call(self, name: str, arguments: list[Node]) -> Scalar:
        code, name = self.code, _FAST.get(name, name)
        if name in self.names:
            raise code.site.error(f"`{name}` is a variable, not a function")

        def values(first: int = 0) -> list[Scalar]:
            return [self.value(argument) for argument in arguments[first:]]

        if arguments and (name in builtins.ATOMICS or name == "__ldg"):
            label, array, offset = self._pointer(arguments[0])
            element, among = code.index(array, {0: offset}, label, wraps=False), offset.literal is None
            if name == "__ldg":
                return code.load(element)
            return builtins.atomic(code, name, element, values(1), array if among else None)
        if name == "printf" and arguments and getattr(arguments[0], "type", None) == "string":
            return builtins.printf(code, arguments[0].value, values(1))
        if (result := builtins.call(code, name, values)) is not None:
            return result
        if not operations.is_in_library(name):
            raise operations.unknown(name, code.site)
        return operations.library(code, name, values())

    def _named(self, node: Node) -> Meaning | None:
        return self.names.get(node.name) if kind_of(node) == "ID" else None

    def _register(self, node: Node) -> Scalar:
        name, field, registers = getattr(node.name, "name", None), node.field.name, self.code.registers
        if kind_of(node.name) == "ID" and name not in registers:
            self._meaning(node.name)
        if name not in registers or name in self.names or node.type != "." or field not in ("x", "y", "z"):
            raise self.code.site.error(f"`{text_of(node.name)}` has no member `{field}`")
        return registers[name]["xyz".index(field)].to(UNSIGNED)

    def _meaning(self, node: Node) -> Meaning:
        if node.name in self.code.registers and node.name not in self.names:
            self.code.site.refuse(f"`{node.name}` as a whole")
        if (meaning := self.names.get(node.name)) is None:
            raise operations.unknown(node.name, self.code.site)
        if not isinstance(meaning, ModuleData):
            return meaning
        array = self.code.constant_array(meaning.memory, is_writable=not meaning.is_const)
        return self._element(node.name, array, self.code.constant(0)) if meaning.is_scalar else array

    def _target(self, node: Node) -> Place:
        if isinstance(moved := self._named(node), Pointer):
            return Place(node.name, LONG, False, moved.offset.get, moved.offset.set)
        place = self._place(node)
        if place.is_const:
            raise self.code.site.error(f"`{place.name}` is constant, so it cannot be written")
        return place

    def _place(self, node: Node) -> Place:
        match kind_of(node):
            case "ID" if isinstance(meaning := self._meaning(node), Place):
                return meaning
            case "ID":
                self.code.site.refuse(f"using the pointer `{node.name}` other than to reach an element")
            case "ArrayRef":
                name, array, offset = self._pointer(node.name)
                return self._element(name, array, offset + self._offset(node.subscript))
            case "UnaryOp" if node.op == "*":
                return self._element(*self._pointer(node.expr))
        self.value(node)
        self.code.site.refuse(f"assigning to `{text_of(node)}`")

    def _element(self, name: str, array: Array, index: Scalar) -> Place:
        code, element = self.code, self.code.index(array, {0: index}, name, wraps=False)
        if element.ndim:
            raise code.site.error(f"`{name}` needs an index for each of its dimensions")
        return Place(
            name,
            array.dtype,
            not array.is_writable,
            partial(code.load, element),
            partial(code.store, element),
            array,
        )

    def _offset(self, node: Node) -> Scalar:
        outer, self._is_stepped = self._is_stepped, bool(self.code.loops)
        offset, self._is_stepped = self.value(node), outer
        if offset.dtype.kind == "f":
            raise self.code.site.error(f"an index must be an integer, and `{text_of(node)}` is not")
        return offset.to(LONG)

    def _axes(self, node: Node) -> int:
        """How many indices it takes to reach a number. 0 if it is no pointer."""
        meaning = self._named(node)
        match kind_of(node), meaning or getattr(node, "op", None):
            case "BinaryOp", "+" | "-":
                return self._axes(node.left) or self._axes(node.right)
            case "UnaryOp", "&":
                return 1
            case "Cast", _:
                return kind_of(node.to_type.type) == "PtrDecl"
            case "ArrayRef", _:
                return max(self._axes(node.name) - 1, 0)
            case _, Array(ndim=ndim) | Pointer(array=Array(ndim=ndim)):
                return ndim
        return isinstance(meaning, ModuleData) and not meaning.is_scalar

    def _pointer(self, node: Node) -> tuple[str, Array, Scalar]:
        """An array with its name, and the number of elements that are added to its address."""
        code, zero = self.code, self.code.constant(0)
        if not self._axes(node):
            self.value(node)  # raises a more specific error, if there is one
            raise code.site.error(f"`{text_of(node)}` is not a pointer")
        meaning = self._meaning(node) if kind_of(node) == "ID" else None
        match kind_of(node):
            case "ID" if isinstance(meaning, Pointer):
                return meaning.name, meaning.array, meaning.offset.get()
            case "ID":
                return node.name, cast(Array, meaning), zero
            case "ArrayRef":
                name, array, offset = self._pointer(node.name)
                return (
                    name,
                    code.index(array, {0: offset + self._offset(node.subscript)}, name, wraps=False),
                    zero,
                )
            case "UnaryOp" if kind_of(node.expr) == "ArrayRef":
                name, array, offset = self._pointer(node.expr.name)
                return name, array, offset + self._offset(node.expr.subscript)
            case "UnaryOp" if isinstance(place := self._place(node.expr), Place) and place.array:
                return place.name, place.array, zero
            case "UnaryOp":
                code.site.refuse(f"the address of the variable `{text_of(node.expr)}`")
            case "Cast":
                (name, array, offset), to = (
                    self._pointer(node.expr),
                    declared(node.to_type.type.type, code.site, node),
                )
                if array.dtype == to.dtype:
                    return name, array, offset
                start = array.address + offset * array.strides[0]
                length = (array.shape[0] - offset) * array.strides[0] / to.dtype.itemsize
                cast_array = Array.packed(to.dtype, start, (length,), space=array.space)
                return name, replace(cast_array, is_writable=not to.is_const), zero
        swapped = node.op == "+" and not self._axes(node.left)
        base, step = (node.right, node.left) if swapped else (node.left, node.right)
        name, array, offset = self._pointer(base)
        return name, array, offset.apply(node.op, self._offset(step))
