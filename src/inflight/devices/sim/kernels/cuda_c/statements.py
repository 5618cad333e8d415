"""Writes the code of a raw kernel's statements."""

import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from inflight.devices.sim.kernels.cuda_c.arguments import CParameter
from inflight.devices.sim.kernels.cuda_c.expressions import CExpressions, Meaning, Place, Pointer
from inflight.devices.sim.kernels.cuda_c.outline import Declaration
from inflight.devices.sim.kernels.cuda_c.preprocessor import substituted
from inflight.devices.sim.kernels.cuda_c.scalars import c_name, declared
from inflight.devices.sim.kernels.cuda_c.syntax import SHARED, Node, kind_of, parse, site_of, text_of
from inflight.devices.sim.kernels.function import MemoryCell
from inflight.devices.sim.kernels.site import Site
from inflight.devices.sim.kernels.threads import ThreadCode
from inflight.devices.sim.kernels.values import BOOL, INT, LONG, Array, MemorySpace, Scalar


def parameters(function: Node, origin: Site) -> list[CParameter]:
    listed = function.decl.type.args.params if function.decl.type.args else []
    is_empty = len(listed) == 1 and text_of(listed[0]) == "void"
    return [] if is_empty else [_parameter(node, site_of(node, origin)) for node in listed]


def _parameter(node: Node, site: Site) -> CParameter:
    if kind_of(node) == "ID":
        raise site.error(f"the parameter `{node.name}` has no type")
    if kind_of(node) != "Decl":
        site.refuse("a parameter without a name")
    is_pointer = kind_of(node.type) in ("PtrDecl", "ArrayDecl")
    return CParameter(
        node.name, *declared(node.type.type if is_pointer else node.type, site, node), is_pointer
    )


def write(
    function: Node,
    listed: list[CParameter],
    data: dict[str, Meaning],
    code: ThreadCode,
    args: tuple[Any, ...],
) -> None:
    body = _Statements(code, ChainMap[str, Meaning]({}, dict(data)))
    for (name, _, is_const, is_pointer), value in zip(listed, args, strict=True):
        if is_pointer:
            body.pointer(name, name, replace(value, is_writable=not is_const), code.constant(0))
        else:
            body.variable(name, value, is_const)
    for node in function.body.block_items or ():
        body.statement(node)


@lru_cache(maxsize=256)
def _parsed(function: Declaration) -> Node:
    return parse(function.head + function.body, function.site)[0]


def _instance(function: Declaration, given: list[Any]) -> Declaration:
    """A template's one type is that of the first argument whose parameter names it."""
    if not (template := re.match(r"template\s*<\s*\w+\s+(\w+)\s*>", function.head)):
        return function
    head, letter = function.head[template.end() :], template[1]
    typed = [
        value
        for one, value in zip(head.partition("(")[2].split(","), given, strict=False)
        if letter in re.findall(r"\w+", one)
    ]
    if not typed:
        function.site.refuse("a template whose type no argument gives")
    words = {letter: c_name((typed[0] if isinstance(typed[0], Scalar) else typed[0][1]).dtype)}
    return function._replace(head=substituted(head, words), body=substituted(function.body, words))


class _Statements(CExpressions):
    _callers: tuple[str, ...] = ()
    _return: tuple[MemoryCell, Any] | None = None  # in a device function: its result, and the block after it
    _jumps: dict[str, Any] | None = None  # the blocks that `break` and `continue` lead to

    def define(self, name: str, meaning: Meaning) -> None:
        if name in self.names.maps[0]:
            raise self.code.site.error(f"`{name}` is declared twice")
        self.names[name] = meaning

    def pointer(self, name: str, label: str, array: Array, offset: Scalar) -> None:
        (cell := self.code.thread_cell(LONG)).set(offset)
        self.define(name, Pointer(label, array, cell))

    def _point(self, name: str, dtype: np.dtype, is_const: bool, target: tuple[str, Array, Scalar]) -> None:
        label, array, offset = target
        if array.dtype != dtype or array.ndim != 1 or not (is_const or array.is_writable):
            raise self.code.site.error(f"`{name}` is not a pointer of the type of `{label}`")
        self.pointer(name, label, replace(array, is_writable=not is_const), offset)

    def _call(self, name: str, arguments: list[Node]) -> Scalar:
        """A device function is written out at each of its calls."""
        code, definition = self.code, self.names.get(name)
        if not isinstance(definition, Declaration):
            return super()._call(name, arguments)
        if name in self._callers:
            code.site.refuse("recursion")
        given = [self._pointer(one) if self._axes(one) else self.value(one) for one in arguments]
        function, site = _parsed(_instance(definition, given)), code.site
        listed, returned = parameters(function, definition.site), function.decl.type.type
        if len(listed) != len(arguments):
            raise site.error(f"`{name}` takes {len(listed)} arguments, not {len(arguments)}")
        inner = _Statements(code, ChainMap({}, self.names.maps[-1]))
        inner._origin, inner._callers = (
            site._replace(line=definition.site.line, function=name),
            (*self._callers, name),
        )
        for (parameter, dtype, is_const, is_pointer), value in zip(listed, given, strict=True):
            if is_pointer == isinstance(value, Scalar):
                raise site.error(
                    f"`{parameter}` of `{name}` takes {'a pointer' if is_pointer else 'a number'}"
                )
            if isinstance(value, Scalar):
                inner.variable(parameter, value.to(dtype), is_const)
            else:
                inner._point(parameter, dtype, is_const, value)
        is_void = getattr(returned.type, "names", None) == ["void"]
        result = code.thread_cell(INT if is_void else declared(returned, site, function.decl).dtype)
        inner._return = result, (after := code.new_block())
        inner.statement(function.body)
        code.jump(after, after)
        return result.get()

    def variable(self, name: str, initial: Scalar, is_const: bool) -> Place:
        cell = self.code.thread_cell(initial.dtype)
        cell.set(initial)
        self.define(name, place := Place(name, cell.dtype, is_const, cell.get, cell.set))
        return place

    @contextmanager
    def _scope(self) -> Iterator[None]:
        self.names = self.names.new_child()
        yield
        self.names = self.names.parents

    def _scoped(self, *nodes: Node) -> None:
        with self._scope():
            for node in nodes:
                if node is not None:
                    self.statement(node)

    def statement(self, node: Node) -> None:
        with self.at(node):
            self._statement(node)

    def _statement(self, node: Node) -> None:
        code = self.code
        match kind := kind_of(node):
            case "Compound":
                self._scoped(*node.block_items or ())
            case "EmptyStatement":
                pass
            case "Decl" | "DeclList":
                for each in getattr(node, "decls", [node]):
                    self._declaration(each)
            case "If":
                after = code.new_block()
                with code.when(self.value(node.cond).to(BOOL)):
                    self._scoped(node.iftrue)
                    code.jump(after)
                self._scoped(node.iffalse)
                code.jump(after, after)
            case "For" | "While" | "DoWhile":
                with self._scope(), code.looping(_is_unrolled(node)):
                    self._loop(node)
            case "Break" | "Continue":
                if self._jumps is None:
                    raise code.site.error(f"`{kind.lower()}` is not in a loop")
                code.jump(self._jumps[kind])
            case "Return" if self._return:
                if node.expr:
                    self._return[0].set(self.value(node.expr))
                code.jump(self._return[1])
            case "Return" if node.expr:
                raise code.site.error("a kernel cannot return a value")
            case "Return":
                code.exit()
            case _:
                self.value(node)

    def _declaration(self, node: Node) -> None:
        code, kind = self.code, kind_of(node.type)
        if SHARED in node.storage or (kind == "ArrayDecl" and not node.storage):
            self._array(node)
        elif kind == "PtrDecl" and node.init and not node.storage:
            self._point(node.name, *declared(node.type.type, code.site, node), self._pointer(node.init))
        elif node.storage or kind != "TypeDecl":
            code.site.refuse(f"the local declaration `{text_of(node)}`")
        else:
            dtype, is_const = declared(node.type, code.site, node)
            place = self.variable(node.name, self._unset(dtype), is_const)
            if node.init:
                place.set(initial := self.value(node.init).to(dtype))
                if is_const and initial.literal is not None:  # it may be an array's size
                    self.names[node.name] = place._replace(get=lambda: initial)

    def _unset(self, dtype: np.dtype) -> Scalar:
        """Zero would hide a read of a variable that was never set."""
        return self.code.constant("nan" if dtype.kind == "f" else -1, dtype)

    def _array(self, node: Node) -> None:
        code, inner, sizes = self.code, node.type, []
        given = node.init.exprs if kind_of(node.init) == "InitList" else []
        while kind_of(inner) == "ArrayDecl":
            sizes.append(self.value(inner.dim).literal if inner.dim else len(given))
            inner = inner.type
        dtype, is_const = declared(inner, code.site, node)
        if "extern" in node.storage:
            self.define(node.name, code.dynamic_shared(dtype))
            return
        if not all(isinstance(size, int) and size > 0 for size in sizes):
            raise code.site.error(f"the size of `{node.name}` must be a positive constant")
        if node.init and (len(sizes) != 1 or not 0 < len(given) <= sizes[0] or node.storage):
            code.site.refuse(f"the initializer of `{node.name}`")
        # Each call of a device function has local arrays of its own, but a shared array exists once.
        key, space = (node, MemorySpace.SHARED) if node.storage else (object(), MemorySpace.LOCAL)
        array = code.declare(key, space, dtype, sizes or [1])
        if given:
            with code.loop(array.shape[0]) as at:
                self._element(node.name, array, at).set(code.constant(0))
            for place, value in enumerate(given):
                self._element(node.name, array, code.constant(place)).set(self.value(value))
        array = replace(array, is_writable=not is_const)
        self.define(node.name, array if sizes else self._element(node.name, array, code.constant(0)))

    def _loop(self, node: Node) -> None:
        code, outer, tests_first = self.code, self._jumps, kind_of(node) != "DoWhile"
        if getattr(node, "init", None):
            self.statement(node.init)
        counter = partial(code.repeated, code.constant(int(not code.loops[-1])))  # free if unrolled
        with code.forever() as after:
            if node.cond and tests_first:
                with counter():
                    code.jump_if(~self.value(node.cond).to(BOOL), after)
            code.tick()
            self._jumps = {"Break": after, "Continue": (advance := code.new_block())}
            self._scoped(node.stmt)
            self._jumps = outer
            code.jump(advance, advance)
            with counter():
                self._scoped(getattr(node, "next", None))
            if not tests_first:
                code.jump_if(~self.value(node.cond).to(BOOL), after)


def _is_unrolled(loop: Node) -> bool:
    """Whether it is like `for (int k = -2; k <= 2; ++k)`, with small numbers for both bounds."""
    if kind_of(loop) != "For" or kind_of(loop.init) != "DeclList" or kind_of(loop.cond) != "BinaryOp":
        return False
    bounds = loop.init.decls[0].init, loop.cond.right
    return kind_of(loop.cond.left) == "ID" and all(
        re.fullmatch(r"([-+*() ]*\d\d?\b)+\)*", text_of(bound)) for bound in bounds
    )
