"""What each kind of CuPy call costs, from loops of single calls on an H100.

A host's time is given in launches of a ufunc, so that it follows the speed of the profile's host.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.engine.kernel_time import (
    ATOMIC_BYTES,
    ATOMICS_AT_ONCE,
    SECTOR_BYTES,
    WARP,
    Pattern,
    Work,
)
from inflight.devices.sim.engine.paging.blocks import LINE_BYTES
from inflight.devices.sim.library_kernels import FEW_KEYS, THREADS, Cost, kernels_us, product_cost, rough_cost
from inflight.effects.library_calls import LibraryCall
from inflight.trace.model import CUBLAS, CURAND, CUSOLVER

_PLAIN_THREADS = 512
# By a call's last name: the host's time, and the elementwise kernels that take the GPU as long.
_CALLS = {
    "arange": (2, 1), "linspace": (3.4, 1), "round": (1.4, 1), "where": (1.2, 1), "clip": (1.1, 1),
    "scan": (4, 2), "a[mask]": (3, 1), "a[mask] = values": (4, 1), "a[indices]": (2.1, 1),
    "a[indices] = values": (3.2, 1), "at": (2.8, 1), "roll": (5.5, 1), "diff": (1.9, 1), "tile": (2, 1),
    "repeat": (2, 1), "outer": (2.2, 1), "vdot": (5.6, 2), "searchsorted": (2.2, 4), "interp": (5, 4),
    "histogram": (43, 10), "median": (19, 1), "percentile": (21, 1), "quantile": (21, 1), "einsum": (17, 3),
    "matmul": (2.9, 1), "convolve": (28, 12), "correlate": (28, 12), "ndimage.convolve": (6, 4),
    "ndimage.correlate": (6, 4), "gaussian_filter": (31, 17), "uniform_filter": (13, 5), "randint": (21, 9),
    "integers": (2.7, 2), "permutation": (11, 15),
}  # fmt: skip
_OTHER_CALL = 3, 1
_ROW_OPERATIONS = {"min": 55, "max": 55, "argmin": 180, "argmax": 180}  # for each element. A sum takes 24


def launches_us(count: float) -> float:
    return count * driver().profile.cupy_launch_us


def owe_launches(count: float) -> None:
    driver().host.owe_us(launches_us(count))


def _listed(name: str, otherwise: tuple[float, float]) -> tuple[float, float]:
    parts = name.split(".")
    return _CALLS.get(".".join(parts[-2:])) or _CALLS.get(parts[-1], otherwise)


def _passes_us(count: float, arrays: Sequence[np.ndarray]) -> float:
    """The GPU's time for more elementwise kernels over the largest array."""
    profile, largest = driver().profile, max(arrays, key=np.size)
    starts_ns = largest.size / THREADS * profile.block_start_ns
    return kernels_us(count) + count * max(starts_ns, 2 * largest.nbytes / profile.memory_gbs) / 1e3


def elementwise(name: str, arrays: Sequence[np.ndarray], scalars: int = 0) -> Cost:
    """The result comes last. CuPy takes a view of each array that is broadcast, or has several axes."""
    profile, result = driver().profile, arrays[-1]
    launches, passes = _listed(name, (1, 1))
    views = len(arrays) if result.ndim > 1 else sum(array.shape != result.shape for array in arrays)
    call_us = (
        launches_us(launches) + scalars * profile.cupy_scalar_us * 2 / 3 + views * profile.cupy_reshape_us
    )
    if all(array.flags.c_contiguous for array in arrays) or all(array.flags.f_contiguous for array in arrays):
        patterns: tuple[Pattern, ...] = ()
    else:
        patterns = tuple(_strided(array, result.size) for array in arrays if array.size == result.size > 1)
    return Cost(call_us, more_us=passes > 1 and _passes_us(passes - 1, arrays), patterns=patterns)


def _strided(array: np.ndarray, count: int) -> Pattern:
    """Threads follow the last axis. Others soon come for the rest of a sector, so the cache still has it."""
    step = next(
        abs(step) for step, size in zip(array.strides[::-1], array.shape[::-1], strict=True) if size > 1
    )
    alone = count * (step >= LINE_BYTES)
    return Pattern(min(array.nbytes, 1 << 20), count * min(step / SECTOR_BYTES, 1), alone)


def indexed(name: str, array: np.ndarray, indices: Sequence[np.ndarray], shape: Any, is_write: bool) -> Cost:
    """A gather or a scatter, whose indices are taken to be random."""
    cost, count = elementwise(name, indices), math.prod(shape)
    run_bytes = array.itemsize * count / max(*(index.size for index in indices), 1)
    sectors = count * array.itemsize / min(max(run_bytes, 1), SECTOR_BYTES)
    alone = sectors * (run_bytes <= SECTOR_BYTES)
    pattern = (
        Pattern(array.nbytes, 0, 0, sectors, alone) if is_write else Pattern(array.nbytes, sectors, alone)
    )
    rest = Pattern(
        0, written=(count * array.itemsize + sum(index.nbytes for index in indices)) / SECTOR_BYTES
    )
    if name.endswith(".at"):
        at_once = min(max(array.size, 1), ATOMICS_AT_ONCE) * (1 + array.nbytes // ATOMIC_BYTES)
        cost = cost._replace(work=Work(count, 1, 0, atomics=count / at_once))
    return cost._replace(patterns=(pattern, rest))


def reduction(name: str, values: np.ndarray, axes: Sequence[int]) -> Cost:
    """CUB reduces a whole array, or its rows. Anything else gets CuPy's plain kernel, which can be slow."""
    if name in ("var", "std"):
        mean, is_rooted = reduction("mean", values, axes), name == "std"
        core = _plain(values, axes, beside_mean=True)
        assert core.work is not None
        twice = core.work._replace(waits=core.work.waits * (2 if mean.threads == _PLAIN_THREADS else 1))
        more_us = kernels_us(3 + is_rooted) + values.nbytes / driver().profile.memory_gbs / 1e3
        return core._replace(call_us=launches_us(9.7 + 1.2 * is_rooted), work=twice, more_us=more_us)
    call_us, ordered = driver().profile.reduction_call_us, values.T if np.isfortran(values) else values
    along = sorted(values.ndim - 1 - axis if ordered is not values else axis for axis in axes)
    if not ordered.flags.c_contiguous or along != list(range(values.ndim - len(along), values.ndim)):
        return _plain(values, axes, beside_mean=False)._replace(
            call_us=call_us + launches_us(name == "mean") / 2
        )
    length, is_mean = math.prod(values.shape[axis] for axis in axes), name == "mean"
    is_direct = name in ("min", "max") or (name in ("sum", "prod", "mean") and values.dtype.kind in "fc")
    if length == values.size:
        kernels = 1 if is_direct and length <= FEW_KEYS else 2
        launches = 3 if name.startswith("arg") else 2.1 * is_mean + (not is_direct)
        call_us = call_us * (0.7 if kernels == 1 else 1) + launches_us(launches)
        return Cost(call_us, Work(values.size, 1, 0), more_us=kernels_us(kernels - 1 + is_mean))
    operations = _ROW_OPERATIONS.get(name, 24) * max(values.itemsize / 4, 1) + 50 * (length <= 1024)
    call_us = call_us * (0.77 if is_direct else 1) + launches_us(2.1 * is_mean)
    work = Work(values.size * operations, 1, 0)
    return Cost(call_us, work, values.size // max(length, 1), 256, kernels_us(is_mean))


def _plain(values: np.ndarray, axes: Sequence[int], beside_mean: bool) -> Cost:
    """A block takes up to 32 adjacent results, and each thread goes through its share one load at a time."""
    length = max(math.prod(values.shape[axis] for axis in axes), 1)
    results, kept = values.size // length, [axis for axis in range(values.ndim) if axis not in axes]
    adjacent = math.prod(values.shape[max(axes, default=0) + 1 :]) if values.flags.c_contiguous else 1
    is_across = any(abs(values.strides[axis]) == values.itemsize for axis in kept)
    width = max(min(results if beside_mean else adjacent, WARP), _PLAIN_THREADS // length, 1)
    width = 1 << width.bit_length() - 1
    blocks = -(-results // width)
    lines = 0 if is_across else values.size * min(width, WARP) / WARP
    waits = length * width / _PLAIN_THREADS
    work = Work(blocks * _PLAIN_THREADS * 150 + 20 * values.size, 150, 0, waits=waits, lines=lines)
    return Cost(0, work, blocks, _PLAIN_THREADS, in_waves=True)


def product(left: np.ndarray, right: np.ndarray) -> Cost:
    if left.ndim == right.ndim == 1:  # CuPy multiplies, sums and copies
        total = reduction("sum", left, (0,))
        more_us = total.more_us + _passes_us(1, [left]) + kernels_us(1)
        return total._replace(call_us=total.call_us + launches_us(3.8), more_us=more_us)
    count = max(math.prod(left.shape[:-2]), math.prod(right.shape[:-2]))
    rows, columns = math.prod(left.shape[-2:-1]), right.shape[-1] if right.ndim > 1 else 1
    return product_cost(count, rows, left.shape[-1], columns, np.result_type(left, right))


def sort(values: np.ndarray, axis: int | None, with_indices: bool = False) -> Cost:
    """A radix sort, whose passes go by the keys' width. Rows are sorted together, by merging."""
    profile, size = driver().profile, max(values.size, 1)
    passes = max(values.itemsize / 4, 0.5) if np.size(values, axis) == size else 1
    weight = (passes if np.size(values, axis) == size else 14) * (2.5 if with_indices else 1)
    launches = (2.3 if size <= FEW_KEYS else 7.7 * (1 + passes) / 2) + 2.5 * with_indices
    more_us = kernels_us(1) + profile.sort_us * (0.2 if size <= FEW_KEYS else passes)
    work = Work(size * math.log2(size) * profile.sort_operations * weight, 1, 0)
    return Cost(launches_us(launches), work, more_us=more_us)


def scan(values: np.ndarray, axis: int | None) -> Cost:
    """CuPy copies first. Along an axis it has slow kernels of its own."""
    if axis is None or values.ndim == 1:
        return Cost(launches_us(3.7), more_us=kernels_us(1) + _passes_us(0.8, [values]))
    operations = 900 if axis in (-1, values.ndim - 1) else 2400
    return Cost(launches_us(5.5), Work(values.size * operations, 1, 0), more_us=kernels_us(3))


def transform(name: str, data: np.ndarray) -> Cost:
    """An axis takes one pass, or three if it is long. CuPy adds one to make data complex, or to scale it."""
    is_inverse, is_single, is_real = name.startswith("i"), name.endswith("fft"), "r" in name
    lengths = data.shape[-1:] if is_single else data.shape[-2:] if name.endswith("2") else data.shape
    is_converted = not is_real and data.dtype.kind != "c"
    passes = sum(1 if length <= 4096 else 3 for length in lengths) + is_inverse + is_converted
    launches = 1.9 + 2.8 * (not is_single) + 1.6 * is_converted + is_inverse * (2.2 + 2 * is_real)
    more_us = _passes_us(max(passes - 1.5, 0), [data])  # its kernel moves the work area too
    return Cost(launches_us(launches), Work(data.size, 1, 0), more_us=kernels_us(1) + more_us, is_rough=True)


def random(values: np.ndarray, is_normal: bool) -> Cost:
    """cuRAND's default generator has few threads, so it is far slower than memory."""
    operations = (530 if is_normal else 140) * (2.4 if values.itemsize == 8 else 1)
    return Cost(launches_us(1.2 if is_normal else 0.7), Work(values.size * operations, 1, 0))


def generator(name: str) -> Cost:
    """Each call loads and stores the states of a full GPU's threads."""
    return Cost(launches_us(_listed(name, (1, 1))[0]), Work(1, 1, 0), more_us=kernels_us(7), is_rough=True)


def rough(call: LibraryCall, reads: Sequence[np.ndarray], results: Sequence[np.ndarray]) -> Cost:
    """For a call without a rule of its own."""
    arrays, (launches, passes) = [*reads, *results], _listed(call.name, _OTHER_CALL)
    if not arrays:
        return Cost(launches_us(launches))
    if call.kernel == "sort":
        cost = sort(
            reads[0], -1 if reads[0].ndim and "arg" in call.name else None, with_indices="arg" in call.name
        )
        launches = max(launches, cost.call_us / launches_us(1))
    elif call.library == CURAND:
        cost = random(arrays[-1], is_normal=False)
    else:
        cost = rough_cost(call.library == CUBLAS, [array.size for array in arrays])
    more_us = cost.more_us + _passes_us(passes - 1, arrays)
    if call.library == CUSOLVER:  # it goes column by column
        side = min(reads[0].shape[-2:], default=1)
        cost, launches = rough_cost(True, [reads[0].size] * 3), 16
        more_us = kernels_us(1.3 * side)
    return cost._replace(call_us=launches_us(launches), more_us=more_us, is_rough=True)
