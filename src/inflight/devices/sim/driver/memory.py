"""The address space. Device and pinned memory are NumPy buffers, so their addresses are real ones."""

from __future__ import annotations

import ctypes
import math
from bisect import bisect_right, insort
from enum import Enum, auto
from typing import Any

import numpy as np

from inflight.devices.sim.driver.devices import Devices
from inflight.devices.sim.driver.host_memory import WrittenBytes, too_large
from inflight.devices.sim.engine.paging.blocks import BLOCK_BYTES
from inflight.devices.sim.status import CudaError, CudaStatus

_ALIGNMENT = 512
_NO_BYTES = np.dtype([])


class Space(Enum):
    DEVICE = auto()
    PINNED = auto()
    MANAGED = auto()
    PAGEABLE = auto()


def address_of(array: np.ndarray) -> int:
    return int(array.__array_interface__["data"][0])


def buffer_at(address: int, nbytes: int) -> Any:
    """A buffer over the bytes, which does not own them."""
    return (ctypes.c_ubyte * nbytes).from_address(address)


def interface_of(view: np.ndarray, stream: int | None) -> dict[str, Any]:
    """A `__cuda_array_interface__`."""
    shared = {name: view.__array_interface__[name] for name in ("shape", "typestr", "descr", "strides")}
    return shared | {"data": (address_of(view) if view.size else 0, False), "stream": stream, "version": 3}


def nbytes_of(shape: Any, dtype: Any) -> int:
    """The size of a new array, with NumPy's errors for a bad shape."""
    return math.prod(np.empty(shape, _NO_BYTES).shape) * np.dtype(dtype).itemsize


class AddressSpace:
    def __init__(self, capacity: int, devices: Devices) -> None:
        self.capacity = capacity  # of each GPU
        self.written = WrittenBytes()
        self._devices = devices
        self._used = [0] * devices.count
        self._starts: list[int] = []
        self._blocks: dict[int, tuple[Space, np.ndarray, int]] = {}  # with the GPU that was current
        # Blocks freed by a device reset. They are kept, so that no new block gets an old address.
        self._lost: list[np.ndarray] = []

    @property
    def used(self) -> int:
        return sum(self._used)

    def blocks(self) -> list[np.ndarray]:
        return [buffer for _, buffer, _ in self._blocks.values()]

    def free_bytes(self, gpu: int | None = None) -> int:
        """Managed pages do not count as used, since they can be evicted."""
        return self.capacity - self._used[self._devices.current if gpu is None else gpu]

    def require_room(self, nbytes: int, purpose: str) -> None:
        if nbytes > self.free_bytes():
            raise CudaError(CudaStatus.cudaErrorMemoryAllocation, f"out of memory {purpose}")

    def reserve(self, nbytes: int) -> None:
        """The driver's own memory, which has no address."""
        self._used[self._devices.current] += nbytes

    def invalidate(self) -> None:
        self._lost += self.blocks()
        self._used, self._starts, self._blocks = [0] * self._devices.count, [], {}

    def is_lost(self, address: int) -> bool:
        return any(0 <= address - address_of(buffer) < buffer.size for buffer in self._lost)

    def allocate(self, nbytes: int, space: Space) -> int:
        # No two managed allocations share a block of pages.
        alignment, slack = (BLOCK_BYTES, 2 * BLOCK_BYTES) if space is Space.MANAGED else (_ALIGNMENT,) * 2
        if space is Space.DEVICE:
            self.require_room(nbytes, f"for {nbytes:,} bytes")
        try:
            buffer = np.zeros(nbytes + slack, np.uint8)  # takes real memory only where it is touched
        except MemoryError:
            if space is Space.DEVICE:
                raise too_large(self.used + nbytes) from None
            raise CudaError(
                CudaStatus.cudaErrorMemoryAllocation, f"out of memory for {nbytes:,} bytes"
            ) from None
        skipped = -address_of(buffer) % alignment
        return self.adopt(buffer[skipped : skipped + max(nbytes, 1)], space)

    def adopt(self, buffer: np.ndarray, space: Space) -> int:
        address = address_of(buffer)
        if address in self._blocks:
            raise CudaError(CudaStatus.cudaErrorInvalidValue, "this memory is pinned already")
        insort(self._starts, address)
        self._blocks[address] = space, buffer, self._devices.current
        self.reserve(buffer.size if space is Space.DEVICE else 0)
        return address

    def release(self, address: int, space: Space) -> int:
        """Forget a block and return its size. Work that is still queued keeps its bytes alive."""
        if address not in self._blocks or self._blocks[address][0] is not space:
            raise CudaError(
                CudaStatus.cudaErrorInvalidValue, f"no {space.name.lower()} allocation starts at {address:#x}"
            )
        del self._starts[bisect_right(self._starts, address) - 1]
        _, buffer, gpu = self._blocks.pop(address)
        self.written.forget(address, buffer.size)
        self._used[gpu] -= buffer.size if space is Space.DEVICE else 0
        return buffer.size

    def space_of(self, address: int) -> Space:
        return self._block_at(address)[0]

    def place_of(self, address: int) -> tuple[Space, int]:
        space, _, gpu = self._block_at(address)
        return space, gpu

    def view(self, address: int, nbytes: int) -> np.ndarray:
        """Pageable memory has no owner here, so its view is good only until the call returns."""
        buffer = self._block_at(address)[1]
        if buffer is None:
            return np.frombuffer(buffer_at(address, nbytes), np.uint8)
        offset = address - address_of(buffer)
        if offset + nbytes > buffer.size:
            raise CudaError(
                CudaStatus.cudaErrorInvalidValue, f"{nbytes:,} bytes run past the end of their allocation"
            )
        return buffer[offset : offset + nbytes]

    def rest_from(self, address: int) -> np.ndarray:
        if (buffer := self._block_at(address)[1]) is None:
            raise CudaError(CudaStatus.cudaErrorInvalidValue, f"no allocation holds the address {address:#x}")
        return buffer[address - address_of(buffer) :]

    def array(
        self, address: int, shape: Any, dtype: Any, strides: tuple[int, ...] | None = None
    ) -> np.ndarray:
        """A NumPy array over device memory."""
        if not nbytes_of(shape, dtype):
            return np.empty(shape, dtype)
        buffer = self._block_at(address)[1]
        if buffer is None:
            raise CudaError(CudaStatus.cudaErrorInvalidValue, f"no allocation holds the address {address:#x}")
        return np.ndarray(shape, dtype, buffer, address - address_of(buffer), strides)

    def described(self, interface: dict[str, Any]) -> np.ndarray:
        """The array behind a `__cuda_array_interface__`."""
        return self.array(
            interface["data"][0], interface["shape"], interface["typestr"], interface.get("strides")
        )

    def _block_at(self, address: int) -> tuple[Space, np.ndarray | None, int]:
        if at := bisect_right(self._starts, address):
            start = self._starts[at - 1]
            if address < start + self._blocks[start][1].size:
                return self._blocks[start]
        if self._lost and self.is_lost(address):
            raise CudaError(CudaStatus.cudaErrorInvalidValue, "a reset has freed this memory")
        return Space.PAGEABLE, None, self._devices.current
