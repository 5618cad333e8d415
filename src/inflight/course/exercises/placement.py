"""Where an answer's calls put managed pages. Read from the calls and their order, never from faults."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from inflight.checks.trial import Trial
from inflight.interpreter.array_names import name_array
from inflight.trace.model import HOST, Advice, Direction, Kind, Mode, Op

CHUNK_BYTES = 2 << 20  # a GPU makes room for managed memory in these
_PAGE_BYTES = 4096
_UNDONE_BY = {
    Advice.READ_MOSTLY: Advice.UNSET_READ_MOSTLY,
    Advice.PREFERRED_LOCATION: Advice.UNSET_PREFERRED_LOCATION,
    Advice.ACCESSED_BY: Advice.UNSET_ACCESSED_BY,
}


class Placement:
    """Where one managed array's pages are. A set of pages is an array of booleans."""

    def __init__(self, trial: Trial, name: str) -> None:
        self._trial = trial
        self._low, high = trial.evidence.arrays[name]
        self._nbytes = high - self._low
        self._count = -(-self._nbytes // _PAGE_BYTES)

    def pages(self, op: Op) -> np.ndarray:
        """The pages that `op` touches, prefetches or gives advice on."""
        chosen = np.zeros(self._count, bool)
        extents = [access.region.extent for access in op.accesses]
        for low, high in [(op.pages.address, op.pages.address + op.pages.nbytes)] if op.pages else extents:
            chosen[
                max(0, (low - self._low) // _PAGE_BYTES) : max(0, -((self._low - high) // _PAGE_BYTES))
            ] = True
        return chosen

    def union(self, ops: Iterable[Op]) -> np.ndarray:
        return np.logical_or.reduce([np.zeros(self._count, bool), *map(self.pages, ops)])

    def nbytes(self, pages: np.ndarray) -> int:
        return int(pages.sum()) * _PAGE_BYTES

    def chunks(self, pages: np.ndarray) -> set[int]:
        return set(np.unique(np.flatnonzero(pages) * _PAGE_BYTES // CHUNK_BYTES).tolist())

    def users(self, *kinds: Kind) -> list[Op]:
        return [op for op in self._trial.trace.ops if op.kind in kinds and self.pages(op).any()]

    def prefetches(self, *, to_host: bool) -> list[Op]:
        return [op for op in self.users(Kind.PREFETCH) if _goes_to_host(op) == to_host]

    def sure_to_be_with(self, user: Op) -> np.ndarray:
        """The pages that are on this kernel's GPU, or this reader's host, by a prefetch or from the start."""
        is_host, order = _goes_to_host(user), self._trial.order
        there = np.full(self._count, is_host)
        for op in self.users(Kind.PREFETCH, Kind.KERNEL, Kind.HOST_ACCESS):
            if _goes_to_host(op) != is_host:
                if not order.before(user, op):
                    there &= ~self._taken_by(op)
            elif op.kind is Kind.PREFETCH and order.before(op, user):
                there |= self.pages(op)
        return there

    def may_fault(self, user: Op) -> np.ndarray:
        missing = self.pages(user) & ~self.sure_to_be_with(user)
        if _goes_to_host(user):
            return missing
        return missing & ~(self.advised(Advice.ACCESSED_BY, user) & self.kept_on_host(user))

    def _taken_by(self, op: Op) -> np.ndarray:
        """The pages that `op` takes away from the other side (the host or the GPU)."""
        writes = tuple(access for access in op.accesses if access.mode is not Mode.READ)
        written = self.pages(op._replace(accesses=writes, pages=None))
        taken = self.pages(op) & (written | ~self.advised(Advice.READ_MOSTLY, op))
        return taken & ~self.kept_on_host(op) if op.kind is Kind.KERNEL else taken

    def advised(self, advice: Advice, before: Op, *, of_host: bool = False) -> np.ndarray:
        given = np.zeros(self._count, bool)
        for op in self.users(Kind.ADVISE):
            assert op.pages
            if op.id < before.id and op.pages.advice in (advice, _UNDONE_BY[advice]):
                fits = op.pages.advice is advice and (op.pages.place == HOST) == of_host
                if fits or advice is not Advice.ACCESSED_BY or op.pages.advice is not advice:
                    given[self.pages(op)] = fits
        return given

    def second_crossing(self) -> Op | None:
        """The first operation that takes any of it across the link again in the same direction."""
        on_host, on_gpu = np.ones(self._count, bool), np.zeros(self._count, bool)
        crossed = {is_down: np.zeros(self._count, bool) for is_down in (False, True)}
        carried: Counter[Direction] = Counter()
        for op in self.users(Kind.KERNEL, Kind.HOST_ACCESS, Kind.PREFETCH, Kind.COPY):
            # A copy moves no page, nor does a kernel that works over the link, but their bytes cross too.
            if op.transfer:
                carried[op.transfer.direction] += op.transfer.nbytes
            else:
                is_down, pages = _goes_to_host(op), self.pages(op)
                here, there = (on_host, on_gpu) if is_down else (on_gpu, on_host)
                if op.kind is Kind.KERNEL:
                    remote = on_host & self.kept_on_host(op)
                    carried += self._over_the_link(op, remote)
                    pages &= ~remote
                if (crossed[is_down] & pages & ~here).any():
                    return op
                crossed[is_down] |= pages & ~here
                here |= pages
                there &= ~self._taken_by(op)
            if max(carried[Direction.UPLOAD], carried[Direction.DOWNLOAD]) > self._nbytes:
                return op
        return None

    def _over_the_link(self, kernel: Op, remote: np.ndarray) -> Counter[Direction]:
        carried: Counter[Direction] = Counter()
        for access in kernel.accesses:
            low, high = access.region.extent
            nbytes = min(high - low, self.nbytes(remote & self.pages(kernel._replace(accesses=(access,)))))
            carried[Direction.UPLOAD] += nbytes * (access.mode is not Mode.WRITE)
            carried[Direction.DOWNLOAD] += nbytes * (access.mode is not Mode.READ)
        return carried

    def kept_on_host(self, kernel: Op) -> np.ndarray:
        """The pages that advice lets the kernel access on the host, without migrating them."""
        stay = self.advised(Advice.PREFERRED_LOCATION, kernel, of_host=True) | self.advised(
            Advice.ACCESSED_BY, kernel
        )
        return stay & ~self.advised(Advice.READ_MOSTLY, kernel)


def _goes_to_host(op: Op) -> bool:
    """Whether it is the host that gets the pages of this prefetch or access."""
    return op.pages.place == HOST if op.pages else op.stream is None


def managed(name: str, values: np.ndarray) -> Any:
    """A managed array with these values, all of it on the host."""
    from numba import cuda

    array = cuda.managed_array(values.shape, values.dtype)
    array[...] = values
    name_array(name, array)
    return array
