"""A kernel's code for an estimate: it counts the work of some threads, and leaves no trace in memory.

Each thread runs alone. It skips through long loops in growing strides, and each round that it does run
carries a weight, which is the number of rounds that it stands for.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from itertools import chain
from operator import or_
from typing import Any

import numpy as np

from inflight.devices.sim.engine.kernel_time import ATOMIC_BYTES, ATOMICS_AT_ONCE, DIVISION, MOST_ATOMICS
from inflight.devices.sim.kernels import coalescing, maths
from inflight.devices.sim.kernels.function import MemoryCell
from inflight.devices.sim.kernels.monitor import Dim3
from inflight.devices.sim.kernels.sampling import Count
from inflight.devices.sim.kernels.site import Site
from inflight.devices.sim.kernels.threads import WARP, ThreadCode
from inflight.devices.sim.kernels.values import BOOL, DOUBLE, LONG, Array, MemorySpace, Scalar

_LONGEST_SLEEP_NS = 1_000_000  # the GPU's limit for one call
_MOST_STORES = 4096  # of one thread. Later ones could not be taken back, so they are dropped
_BYTE = np.dtype("u1")
# A store's address, its size and the bytes that it replaced.
_journal = np.empty((_MOST_STORES, 4), np.int64)
_NO_INDEX = 1 << 62
_RECENT = 3  # the indices along one axis that a thread is taken to keep in registers
# The latest threads' first accesses, as `coalescing` takes them, and a spare column for the rest.
_addresses = np.empty((coalescing.THREADS, coalescing.ACCESSES + 1), np.int64)
# The addresses of a loop's latest round, each with the number of the stores before it, and a spare place.
_last_round = np.empty(64 + 1, np.int64)
_UNROLLED_TICKS = 0.25  # so that the log of addresses reaches a second round of the loop around


class CountingCode(ThreadCode):
    skips_rounds = True

    def __init__(self, site: Site, has_barriers: bool) -> None:
        super().__init__(site, has_barriers=False)
        self._length, self._threads, self._results, self._most_ticks = (
            self.next_argument() for _ in range(4)
        )
        self._counts = [self.cell(DOUBLE) for _ in Count]
        self._weight = self.constant(1, DOUBLE)
        self._stores, self._aborted = self.cell(initial=0), self.cell(initial=0)
        self._logged, self._is_loading = self.cell(), self.cell(BOOL)
        self._in_round, self._epoch, self._has_hoisted = self.cell(), self.cell(initial=0), self.cell(BOOL)
        self._recent = [[self.cell() for _ in range(_RECENT)] for _ in range(3)]

    def count(
        self,
        threads: np.ndarray,
        most_ticks: int,
        grid: Dim3,
        block: Dim3,
        dynamic_bytes: int,
        arguments: bytes,
    ) -> np.ndarray:
        """A row for each `Count`, and a column for each of the threads of a `Sample`."""
        counts = np.empty((len(Count), len(threads)))
        _last_round.fill(0)
        own = struct.pack("4q", len(threads), threads.ctypes.data, counts.ctypes.data, most_ticks)
        self.launch(grid, block, dynamic_bytes, own + arguments)
        return counts

    def addresses(self, threads: np.ndarray, *launch: Any) -> np.ndarray:
        """A row of `_addresses` for each thread, with zeros after its last access."""
        _addresses.fill(0)
        self.count(threads, coalescing.ROUNDS, *launch)
        return _addresses[: len(threads), :-1]

    @contextmanager
    def each_thread(self) -> Iterator[None]:
        with self.loop(self._length) as number:
            indices = [self.at(self._threads + (number * 6 + column) * 8).get() for column in range(6)]
            self.registers["blockIdx"] = indices[3:]
            for cell in (*self._counts, self._logged, self._in_round, self._has_hoisted):
                cell.set(0)
            self._epoch.add(1)
            self._forget()
            self._log = self.address_of(_addresses) + number % len(_addresses) * _addresses.strides[0]
            with self._one_thread(indices[:3]):
                yield
            for row, cell in enumerate(self._counts):
                self.at(self._results + (self._length * row + number) * 8, DOUBLE).set(cell.get())
            self._undo_stores()
            with self.when(self._aborted.get() > 0):
                super().abort()

    def _entry(self, number: Scalar) -> tuple[MemoryCell, MemoryCell, Scalar]:
        start = self.address_of(_journal) + number * _journal.strides[0]
        return self.at(start), self.at(start + 8), start + 16

    def _put(self, element: Array, value: Scalar) -> None:
        with self.when((number := self._stores.get()) < _MOST_STORES):
            where, size, old = self._entry(number)
            where.set(element.address)
            size.set(element.dtype.itemsize)
            bits = _BYTE if element.dtype.itemsize == 1 else element.dtype  # a bool may hold any byte
            self.at(old, bits).set(self.at(element.address, bits).get())
            self._stores.set(number + 1)
            super()._put(element, value)

    def _undo_stores(self) -> None:
        with self.loop(self._stores.get()):
            where, size, old = self._entry(self._stores.add(-1))
            with self.loop(size.get()) as byte:
                self.at(where.get() + byte, _BYTE).set(self.at(old + byte, _BYTE).get())

    def _add(self, kind: Count, amount: Scalar | int) -> None:
        self._counts[kind].add(self._weight * amount)

    def abort(self) -> None:
        self._aborted.set(1)
        self.exit()

    def barrier(self, *, of_warp: bool = False) -> None:
        """Does nothing, as each sampled thread runs alone."""

    def write(self, text: Callable[..., str], *values: Scalar) -> None:
        """Only the real run prints."""

    def _fault_if(self, condition: Scalar, report: Callable[..., None], *details: Scalar) -> None:
        self.jump_if(condition, self._thread_end)  # the real run reports it

    def tick(self, fuel: Scalar | int = 1) -> None:
        self._forget()
        if self._is_unrolled:
            fuel = self.constant(_UNROLLED_TICKS, DOUBLE)
        else:
            self._in_round.set(0)
        self.jump_if(self._counts[Count.TICKS].add(fuel) > self._most_ticks, self._thread_end)

    @property
    def _is_unrolled(self) -> bool:
        return self.loops[-1:] == (True,)

    def _forget(self) -> None:
        """The compiler shares indices and waits within a round of a loop, but not between rounds."""
        self._is_loading.set(False)
        for cell in chain(*self._recent):
            cell.set(_NO_INDEX)

    def index(self, array: Array, indices: Mapping[int, Scalar], name: str, *, wraps: bool) -> Array:
        # A local array is in registers, unless a loop that is not unrolled goes through it.
        in_memory = array.space is MemorySpace.GLOBAL or (
            array.space is MemorySpace.LOCAL and self.loops[-1:] == (False,)
        )
        for axis, index in indices.items() if wraps and in_memory else ():
            cells = self._recent[min(array.ndim - 1 - axis, 2)]
            value, recent = index.to(LONG), [cell.get() for cell in cells]
            is_known = reduce(or_, map(value.equals, recent))
            self._add(Count.INDICES, ~is_known)
            for cell, old, newer in zip(cells, recent, [value, *recent], strict=False):
                cell.set(is_known.select(old, newer))
        return super().index(array, indices, name, wraps=wraps)

    def _access(self, element: Array, *, reads: bool, writes: bool) -> None:
        if element.space is MemorySpace.GLOBAL:
            is_hoisted = (
                self.constant(False, BOOL) if writes or all(self.loops) else self._is_hoisted(element)
            )
            self._epoch.add(int(writes))
            with self.when(~is_hoisted & (self._weight > 0)):
                self._add(Count.NBYTES, element.dtype.itemsize * (reads + writes))
                self._add(Count.ACCESSES, 1)
                self._wait(writes)
                place = maths.smaller(self._logged.add(1) - 1, coalescing.ACCESSES)
                self.at(self._log + place * 8).set(element.address * 2 + int(writes))
        elif element.space is MemorySpace.SHARED:
            self._add(Count.SHARED_ACCESSES, 1)
            if reads and writes:  # no later load starts before an atomic
                self._wait(writes)

    def _wait(self, writes: bool) -> None:
        was_loading = self._is_loading.get()
        self._add(
            Count.STORED_AFTER if writes else Count.LOADING_ROUNDS, was_loading if writes else ~was_loading
        )
        self._is_loading.set(not writes)

    def _is_hoisted(self, element: Array) -> Scalar:
        """A load that repeats the last round's, with no store in between, is moved out of its loop."""
        spare = len(_last_round) - 1
        place = maths.smaller(self._in_round.add(1) - 1, spare)
        entry, key = (
            self.at(self.address_of(_last_round) + place * 8),
            element.address + self._epoch.get() * (1 << 48),
        )
        is_hoisted = entry.get().equals(key) & (place < spare)
        entry.set(key)
        with self.when(is_hoisted & ~self._has_hoisted.get()):  # the first round was no fair sample
            self._has_hoisted.set(True)
            self._logged.set(0)
        return is_hoisted

    def atomic(self, name: str, element: Array, operands: list[Scalar], among: Array | None) -> Scalar:
        """Atomics on the same part of global memory are serialized. Assume an even spread over the array."""
        if element.space is MemorySpace.GLOBAL:
            if among is None:  # the GPU's compiler merges a warp's integer atomics into one
                sharers = self.constant(1 if element.dtype.kind == "f" else WARP)
            else:
                itemsize = element.dtype.itemsize
                parts = (among.size * itemsize - 1) / ATOMIC_BYTES + 1
                # A warp's atomics on consecutive elements go as one.
                in_order = ((element.address - among.address) / itemsize % WARP).equals(self.lane)
                at_once = maths.smaller(among.size, ATOMICS_AT_ONCE)
                sharers = parts * (in_order & (among.size >= WARP)).select(self.constant(WARP), at_once)
                sharers = maths.smaller(sharers, in_order.select(self.constant(WARP), 1) * MOST_ATOMICS)
            self._add(Count.ATOMICS, self.constant(1, DOUBLE) / sharers)
        return super().atomic(name, element, operands, among)

    def charge(self, operations: int, result: Scalar, are_dependent: bool = True) -> Scalar:
        self._add(Count.OPERATIONS, operations)
        if are_dependent and operations >= DIVISION:
            self._add(Count.DEPENDENT, operations)
        if result.dtype in (np.float64, np.complex128):
            self._add(Count.DOUBLES, operations)
        return result

    def sleep(self, ns: Scalar) -> None:
        # The instruction takes 32 bits without a sign.
        self._add(Count.ASLEEP, maths.smaller(ns.to(LONG) & (2**32 - 1), _LONGEST_SLEEP_NS))

    def stride(self, done: Scalar, length: Scalar, patience: int, has_hidden_counter: bool = False) -> Scalar:
        # Odd, so that the sample holds both even and odd rounds.
        stride = maths.smaller(done / patience | 1, maths.larger(length - done, 1))
        if has_hidden_counter:
            self._add(Count.ROUNDS, stride)
        return stride

    @contextmanager
    def repeated(self, times: Scalar) -> Iterator[None]:
        outer, self._weight = self._weight, self._weight * times
        yield
        self._weight = outer
