"""The machine that front ends write a kernel for: the loop over the grid, and all that a thread can do.

Threads run one at a time. With barriers, those of a block take turns, each running to its next one.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from inflight.devices.sim.kernels import barriers, maths
from inflight.devices.sim.kernels.function import Function, MemoryCell
from inflight.devices.sim.kernels.monitor import Dim3, Monitor, out_of_bounds
from inflight.devices.sim.kernels.site import Site
from inflight.devices.sim.kernels.values import BOOL, LONG, UNSIGNED_LONG, Array, MemorySpace, Scalar
from inflight.errors import KernelError

WARP = 32
_FUEL = 1 << 21  # loop rounds between two checks of the time limit: a few milliseconds
_PRINT_FUEL = 1000  # printing is slow, so an endless loop of it must reach the clock sooner
_ALIGNMENT = 16  # also the size of the widest number
_POSITIVE = 2**31 - 1  # this mask tells LLVM that an index made of the grid's numbers is not negative
_AT_START, _FINISHED = 0, -1  # a thread's place, unless it waits at a barrier. Those count from 1
_IN_WARP = 1 << 20  # added to the number of a barrier that holds only a warp
_NO_PLACE = 1 << 40


@dataclass
class Arena:
    """Static memory, laid out in the order in which it is declared."""

    nbytes: int = 0
    _offsets: dict[Hashable, int] = field(default_factory=dict)

    def place(self, key: Hashable, nbytes: int, alignment: int) -> int:
        if key not in self._offsets:
            self._offsets[key] = _round_up(self.nbytes, alignment)
            self.nbytes = self._offsets[key] + nbytes
        return self._offsets[key]


class _Barrier(NamedTuple):
    number: int
    site: Site
    before: ir.Block
    after: ir.Block


class ThreadCode(Function):
    """A kernel's code for a real run. Subclasses count its work, or log its accesses."""

    loops: tuple[bool, ...] = ()  # around what is being written: whether the GPU's compiler unrolls each
    skips_rounds = False

    def __init__(self, site: Site, has_barriers: bool) -> None:
        super().__init__()
        self.site = site  # the front end moves it along, and errors point at it
        self.has_barriers = self.needs_barriers = has_barriers
        self.sleeps = False
        self.is_draft = False  # set when earlier code turns out to be wrong, and must be rewritten
        self.shared, self._local, self._frame = Arena(), Arena(), Arena()
        self._barriers: list[_Barrier] = []
        self._monitor = Monitor((1, 1, 1), (1, 1, 1))
        with self.builder.goto_block(self.entry):
            extents = [self.next_argument() & _POSITIVE for _ in range(6)]
        self.registers = {"gridDim": extents[:3], "blockDim": extents[3:]}
        self._shared_at, self._dynamic_at, self._locals_at, self._frames_at = (
            self.next_argument() for _ in range(4)
        )
        self._dynamic_bytes, self._local_bytes, self._frame_bytes = (self.next_argument() for _ in range(3))
        self._fuel = self.cell(initial=_FUEL)

    # Launching

    def launch(self, grid: Dim3, block: Dim3, dynamic_bytes: int, arguments: bytes) -> None:
        at_once = math.prod(block) if self.has_barriers else 1
        shared, dynamic, local, frame = (
            _round_up(nbytes, _ALIGNMENT)
            for nbytes in (self.shared.nbytes, dynamic_bytes, self._local.nbytes, self._frame.nbytes)
        )
        # NaN or -1: zeros would hide a read of memory that was never written.
        scratch = np.frombuffer(bytearray(b"\xff") * (shared + dynamic + (local + frame) * at_once), np.uint8)
        start = scratch.ctypes.data
        areas = start, start + shared, start + shared + dynamic, start + shared + dynamic + local * at_once
        self._monitor = Monitor(grid, block)
        try:
            self._run(struct.pack("13q", *grid, *block, *areas, dynamic_bytes, local, frame) + arguments)
        except KernelError:
            self._monitor.raise_bad_index()
            raise
        self._monitor.raise_bad_index()

    @cached_property
    def _run(self) -> Callable[[bytes], None]:
        return self.machine_code()

    # The loop over the grid

    @contextmanager
    def each_thread(self) -> Iterator[None]:
        """What is written inside runs once for each thread."""
        width, height, depth = self.registers["gridDim"]
        with self.loop(width * height * depth) as self._block:
            indices = self._block % width, self._block / width % height, self._block / (width * height)
            self.registers["blockIdx"] = [index & _POSITIVE for index in indices]
            self._thread = self.constant(0)
            self.tick(math.prod(self.registers["blockDim"], start=self.constant(1)))
            with self._in_turns() if self.has_barriers else self._threads_of_block():
                yield

    @contextmanager
    def _threads_of_block(self) -> Iterator[None]:
        with ExitStack() as loops:
            # A loop for each axis, so that what depends only on the row is worked out once.
            indices = [loops.enter_context(self.loop(extent)) for extent in self.registers["blockDim"][::-1]]
            with self._one_thread([index & _POSITIVE for index in indices[::-1]]):
                yield

    @contextmanager
    def _one_thread(self, indices: list[Scalar]) -> Iterator[None]:
        (x, y, z), (width, height, _) = indices, self.registers["blockDim"]
        self.registers["threadIdx"], self._thread = indices, (z * height + y) * width + x
        self._thread_end = self._next_thread = self.new_block()
        yield
        self.jump(self._next_thread, self._next_thread)

    @contextmanager
    def _in_turns(self) -> Iterator[None]:
        """Each round moves on the threads at one barrier: the first of a warp's, or else the block's."""
        self._waiting_at, earliest = self.cell(initial=_AT_START), self.cell(initial=_NO_PLACE)
        with self.forever() as all_finished:
            is_for_warps = earliest.get() < _NO_PLACE
            due = is_for_warps.select(earliest.get(), self._waiting_at.get())
            self._waiting_at.set(is_for_warps.select(self._waiting_at.get(), _AT_START))
            earliest.set(_NO_PLACE)
            with self._threads_of_block():
                self._place_at = self._in_frame(object())
                self._place, turn_over = self.at(self._place_at), self.new_block()
                is_due = due.equals(_AT_START) | self._place.get().equals(due)
                dispatch = self.builder.switch(is_due.select(due, _FINISHED).llvm, turn_over)
                first = len(self.llvm.blocks)
                self.continue_in(start := self.new_block())
                self._thread_end = self.new_block()
                yield
                self.jump(self._thread_end, self._thread_end)
                self._place.set(_FINISHED)
                self._keep_values(self.llvm.blocks[first:])
                dispatch.add_case(self.constant(_AT_START).llvm, start)
                for number, _, before, after in self._barriers:
                    before.terminator.replace_usage(after, turn_over)
                    dispatch.add_case(self.constant(number).llvm, after)
                self.jump(turn_over, turn_over)
                place = self._place.get()
                earliest.set(maths.smaller(earliest.get(), (place > _IN_WARP).select(place, _NO_PLACE)))
            self.jump_if(
                self._waiting_at.get().equals(_AT_START) & earliest.get().equals(_NO_PLACE), all_finished
            )

    def _keep_values(self, body: list[ir.Block]) -> None:
        """Save in the thread's frame each value that is live across a barrier, and reload it at its uses."""
        builder, current = self.builder, self.builder.block

        def pointer(value: ir.Instruction) -> ir.Value:
            return builder.inttoptr(self._in_frame(value).llvm, value.type.as_pointer())

        for value, users in barriers.uses_across(body, {each.after for each in self._barriers}).items():
            builder.position_after(value)
            builder.store(value, pointer(value), align=1)
            for user in dict.fromkeys(users):
                builder.position_before(user)
                user.replace_usage(value, builder.load(pointer(value), align=1))
        self.continue_in(current)

    def _in_frame(self, key: Hashable) -> Scalar:
        return self._frames_at + self._thread * self._frame_bytes + self._frame.place(key, _ALIGNMENT, 1)

    def thread_cell(self, dtype: np.dtype) -> MemoryCell:
        """A variable that keeps its value across a barrier. A plain cell does not, but a `Scalar` does."""
        return self.at(self._in_frame(object()), dtype) if self.has_barriers else self.cell(dtype)

    # Control

    @property
    def lane(self) -> Scalar:
        return self._thread & (WARP - 1)

    def exit(self) -> None:
        """End this thread."""
        self.jump(self._thread_end)

    def barrier(self, *, of_warp: bool = False) -> None:
        if not self.has_barriers:
            self.needs_barriers = self.is_draft = True
            return
        number, after = len(self._barriers) + 1 + _IN_WARP * of_warp, self.new_block()
        if not of_warp:
            self._join_block_at(number)
        self._place.set(number)
        self._barriers.append(_Barrier(number, self.site, self.builder.block, after))
        self.jump(after, after)  # a placeholder, until `_in_turns` knows which values to save

    @contextmanager
    def across_warp(self, value: Scalar) -> Iterator[Callable[[Scalar], tuple[Scalar, Scalar]]]:
        """Yields a function of a lane: whether that thread has come here too, and its `value`."""
        if not self.has_barriers:
            self.barrier(of_warp=True)
            yield lambda _: (self.constant(True, BOOL), value)
            return
        self.at(slot := self._in_frame(object()), value.dtype).set(value)
        self.barrier(of_warp=True)
        number = self._barriers[-1].number

        def of_lane(lane: Scalar) -> tuple[Scalar, Scalar]:
            threads = math.prod(self.registers["blockDim"], start=self.constant(1))
            exists = self._thread - self.lane + lane < threads
            distance = exists.select(lane - self.lane, 0) * self._frame_bytes
            place = self.at(self._place_at + distance).get()
            is_here = exists & (place.equals(number) | place.equals(number + 1))
            return is_here, self.at(slot + distance, value.dtype).get()

        yield of_lane
        self.barrier(of_warp=True)  # so that no thread overwrites its value before the others have read it

    def _join_block_at(self, number: int) -> None:
        others = self._waiting_at.get()
        self.require(
            others.equals(_AT_START) | others.equals(number),
            lambda other: (
                f"waits at this barrier, while others in its block wait at the one on line "
                f"{self._barriers[other - 1].site.line}. All the threads of a block must reach the same one"
            ),
            others,
        )
        self._waiting_at.set(number)

    def require(self, holds: Scalar, complaint: str | Callable[..., str], *details: Scalar) -> None:
        """Unless `holds`, end the launch with an error: the thread's name and then `complaint`."""
        site = self.site

        def fail(who: str, *numbers: int) -> None:
            raise site.error(f"{who} {complaint(*numbers) if callable(complaint) else complaint}")

        self._fault_if(~holds, fail, *details)

    def _fault_if(self, condition: Scalar, report: Callable[..., None], *details: Scalar) -> None:
        def with_thread(block: int, thread: int, *numbers: int) -> None:
            report(self._monitor.who(int(block), int(thread)), *map(int, numbers))

        with self.when(condition, rarely=True):
            self.call_python(with_thread, self._block, self._thread, *details)
            self.exit()

    def tick(self, fuel: Scalar | int = 1) -> None:
        """Call this in each round of a loop, so that an endless one times out and can be interrupted."""
        site = self.site
        self._fuel.set(left := self._fuel.get() - fuel)
        with self.when(left < 0, rarely=True):
            self._fuel.set(_FUEL)
            self.call_python(
                lambda *who: self._monitor.check_time(site, *map(int, who)), self._block, self._thread
            )

    def write(self, text: Callable[..., str], *values: Scalar) -> None:
        """Print through `sys.stdout`, where a notebook looks."""
        self.tick(_PRINT_FUEL)
        self.call_python(lambda *numbers: print(text(*numbers), end=""), *values)

    # Memory

    def constant_array(self, array: np.ndarray, *, is_writable: bool = False) -> Array:
        shape = tuple(map(self.constant, array.shape))
        return Array.packed(array.dtype, self.address_of(array), shape, is_writable=is_writable)

    def declare(self, key: Hashable, space: MemorySpace, dtype: np.dtype, shape: Sequence[int]) -> Array:
        """An array in shared or local memory. Declarations with the same `key` share storage."""
        arena = self.shared if space is MemorySpace.SHARED else self._local
        offset = arena.place((key, dtype), dtype.itemsize * math.prod(shape), dtype.itemsize)
        own = self._thread * self._local_bytes if self.has_barriers else 0
        base = self._shared_at if space is MemorySpace.SHARED else self._locals_at + own
        return Array.packed(dtype, base + offset, tuple(map(self.constant, shape)), space=space)

    def dynamic_shared(self, dtype: np.dtype) -> Array:
        return Array.packed(
            dtype, self._dynamic_at, (self._dynamic_bytes / dtype.itemsize,), space=MemorySpace.SHARED
        )

    def index(self, array: Array, indices: Mapping[int, Scalar], name: str, *, wraps: bool) -> Array:
        """`array` without these axes, after a check. If it `wraps`, a negative index counts from the end."""
        site, address, outside = self.site, array.address, []
        for axis, index in indices.items():
            position, size = index.to(LONG), array.shape[axis]
            if wraps and index.dtype.kind == "i":
                position = (position < 0).select(position + size, position)
            outside.append(position.to(UNSIGNED_LONG) >= size)
            address += position * array.strides[axis]

        def report(who: str, *numbers: int) -> None:
            axes = list(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True))
            self._monitor.note(out_of_bounds(f"{site}: {who}", name, axes, list(indices), wraps))

        if outside:
            given = [indices.get(axis, self.constant(0)) for axis in range(array.ndim)]
            details = (each for axis in zip(given, array.shape, array.strides, strict=True) for each in axis)
            self._fault_if(reduce(operator.or_, outside), report, *details)
        kept = [axis for axis in range(array.ndim) if axis not in indices]
        return replace(
            array,
            address=address,
            shape=tuple(array.shape[axis] for axis in kept),
            strides=tuple(array.strides[axis] for axis in kept),
            is_contiguous=array.is_contiguous and all(axis >= len(indices) for axis in kept),
        )

    def load(self, element: Array) -> Scalar:
        """An element is an array without axes."""
        self._access(element, reads=True, writes=False)
        return self.at(element.address, element.dtype).get()

    def store(self, element: Array, value: Scalar) -> None:
        self._access(element, reads=False, writes=True)
        self._put(element, value)

    def atomic(self, name: str, element: Array, operands: list[Scalar], among: Array | None) -> Scalar:
        """Returns the old value. `among` is the array, unless all threads choose the same element."""
        self._access(element, reads=True, writes=True)
        old = self.at(element.address, element.dtype).get()  # atomic enough, as threads run one at a time
        self._put(element, maths.after_atomic(name, old, [old.like(each) for each in operands]))
        return old

    def _put(self, element: Array, value: Scalar) -> None:
        self.at(element.address, element.dtype).set(value)

    def _access(self, element: Array, *, reads: bool, writes: bool) -> None:
        """For subclasses to count or log."""

    # Costs, which only an estimate looks at

    def charge(self, operations: int, result: Scalar, are_dependent: bool = True) -> Scalar:
        """Count the operations that gave `result`, and pass it on."""
        return result

    def sleep(self, ns: Scalar) -> None:
        self.sleeps = True

    def stride(self, done: Scalar, length: Scalar, patience: int, has_hidden_counter: bool = False) -> Scalar:
        """How many of a loop's rounds this one stands for. The first `2 * patience` are never skipped."""
        return self.constant(1)

    @contextmanager
    def looping(self, is_unrolled: bool) -> Iterator[None]:
        """Brackets a loop of the kernel's source."""
        outer, self.loops = self.loops, (*self.loops, is_unrolled)
        try:
            yield
        finally:
            self.loops = outer

    def repeated(self, times: Scalar) -> AbstractContextManager[None]:
        """What is written inside counts this many times."""
        return nullcontext()


def _round_up(nbytes: int, alignment: int) -> int:
    return -(-nbytes // alignment) * alignment
