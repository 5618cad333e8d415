"""Estimates come close to the true counts, and change nothing."""

import functools
import math
from types import ModuleType, SimpleNamespace

import numba
import numpy as np
import pytest
from pytest import approx

from inflight.devices.sim.engine.kernel_time import DIVISION, Prices
from inflight.devices.sim.kernels.python.compiling import compile_kernel
from inflight.devices.sim.kernels.python.intrinsics import INTRINSICS

cuda = ModuleType("cuda")
vars(cuda).update(INTRINSICS)
X = np.ones(1 << 20, np.float32)


@functools.cache
def compiled(function):
    return compile_kernel(function, (X, 0, 0))


def estimate(function, blocks, threads, n, repeats=0):
    return compiled(function).estimate((*blocks, 1, 1)[:3], (*threads, 1, 1)[:3], (X, n, repeats))


def iterate(v, a, b, repeats):
    for _ in range(repeats):
        v = v * a + b
    return v


on_device = SimpleNamespace(py_func=iterate)


def guarded(x, n, repeats):
    i = cuda.grid(1)
    if i < n:
        x[i] = on_device(x[i], 0.5, 1.0, repeats)


def stride_for(x, n, repeats):
    for i in range(cuda.grid(1), n, cuda.gridsize(1)):
        x[i] += 1


def stride_while(x, n, repeats):
    i = cuda.grid(1)
    while i < n:
        x[i] += 1
        i += cuda.blockDim.x * cuda.gridDim.x


@pytest.mark.parametrize("repeats", [0, 1, 100, 10**5, 10**10])
def test_a_multiply_add_counts_two(repeats):
    work = estimate(guarded, (4096,), (256,), X.size, repeats)
    assert work[:4] == approx((X.size * (1 + 2 * repeats), 1 + 2 * repeats, X.size * 8, 0))


@pytest.mark.parametrize("n", [1, 100, 1000, 30_000, 600_000, 1_000_000])
def test_a_guard_that_idles_part_of_the_grid(n):
    work = estimate(guarded, (4096,), (256,), n, 10)
    assert work.nbytes == approx(8 * n, rel=0.25)
    assert work.longest_thread == 21


@pytest.mark.parametrize("kernel", [stride_for, stride_while])
@pytest.mark.parametrize(("blocks", "threads"), [(1, 1), (1, 32), (132, 256), (8192, 256)])
def test_grid_stride_loops(kernel, blocks, threads):
    assert estimate(kernel, (blocks,), (threads,), X.size).nbytes == approx(8 * X.size, rel=0.1)


def test_a_2d_guard_around_a_triangular_loop():
    def kernel(x, n, repeats):
        column, row = cuda.grid(2)
        if column < n and row < n:
            for i in range(repeats):
                for j in range(i):
                    x[j] = 0

    assert estimate(kernel, (64, 64), (16, 16), 1024, 2000).nbytes == approx(2 * (1024 * 2000) ** 2, rel=0.2)
    assert estimate(kernel, (64, 64), (16, 16), 200, 2).nbytes == approx(4 * 200**2, rel=0.3)


def test_a_loop_that_leaves_early_is_not_counted_in_full():
    def kernel(x, n, repeats):
        for _ in range(repeats):
            n -= 1
            if n == 0:
                break

    assert estimate(kernel, (10,), (10,), 500, 10**9)[:4] == (100_000, 1000, 0, 0)


def test_no_side_effects_and_only_global_memory_counts(capsys):
    def kernel(x, n, repeats):
        tile = cuda.shared.array(1, numba.int64)
        tile[0] = n
        cuda.syncthreads()
        x[0] = 5
        x[: tile[0]] = 6
        cuda.atomic.add(x, 1, 1)
        print(n)

    work = estimate(kernel, (100,), (64,), 10)
    assert work.nbytes == 6400 * (4 + 40 + 8)
    assert work == estimate(kernel, (100,), (64,), 10)
    assert (X == 1).all()
    assert capsys.readouterr().out == ""


def test_bad_indices_and_endless_loops_do_not_raise():
    def spin(x, n, repeats):
        while x[0] > 0:
            pass

    assert estimate(guarded, (8192,), (256,), 2 * X.size).nbytes == approx(8 * X.size, rel=0.1)
    assert estimate(spin, (1,), (1,), 0).longest_thread > 1000


def test_a_polling_kernel_sleeps_until_its_flag_is_set():
    def poll(flag, seen):
        for _ in range(3000):
            if cuda.atomic.add(flag, 0, 0):
                seen[0] = 1
                return
            cuda.nanosleep(100_000)

    flag, seen = args = np.zeros(1, np.int32), np.zeros(1, np.int32)
    kernel, launch = compile_kernel(poll, args), ((2, 1, 1), (64, 1, 1), args)
    assert kernel.sleeps
    assert kernel.estimate(*launch).asleep_ns == 300e6
    kernel.run(*launch)
    flag[0] = 1
    assert kernel.estimate(*launch).asleep_ns == 0
    assert (flag[0], seen[0]) == (1, 0)
    kernel.run(*launch)
    assert seen[0] == 1


def test_the_longest_sleeper_counts_and_one_sleep_lasts_a_millisecond_at_most():
    def sleep(ns):
        cuda.nanosleep(ns)

    nap = SimpleNamespace(py_func=sleep)

    def kernel(x, n, repeats):
        for _ in range(repeats * cuda.threadIdx.x):
            nap(n)

    assert estimate(kernel, (1,), (4,), 500, 1000).asleep_ns == 3 * 1000 * 500
    assert estimate(kernel, (1,), (2,), 10**9, 1).asleep_ns == 10**6
    assert compiled(kernel).sleeps
    assert not compiled(guarded).sleeps


def test_loop_counters_and_indices_have_their_prices_and_a_short_constant_loop_is_unrolled():
    def kernel(x, n, repeats):
        for _ in range(repeats):
            for k in range(-2, 2):
                x[k] = 0

    prices = Prices(loop_round=1000, index_axis=1)
    assert compiled(kernel).estimate((1, 1, 1), (1, 1, 1), (X, 0, 50), 0, prices).operations == 50 * 1004


def test_float64_has_its_price_and_float32_and_integers_do_not():
    def kernel(x, n, repeats):
        x[n + 1] = x[n] * np.float32(2) + x[0]
        x[0] = x[n] * 2.0 + 1
        total = 0.0
        for k in range(repeats):
            total += math.sqrt(np.float64(k))
        x[1] = total

    plain, priced = (
        compiled(kernel).estimate((1, 1, 1), (1, 1, 1), (X, 0, 500), 0, Prices(double=price)).operations
        for price in (1, 11)
    )
    assert priced - plain == approx(10 * (2 + 500 * (1 + DIVISION)))


def test_a_slow_thread_slows_its_own_block_only():
    def kernel(x, n, repeats):
        if cuda.grid(1) & (n - 1) == 0:
            x[0] = on_device(x[0], 0.5, 1.0, repeats)

    lone, one_in_each = (estimate(kernel, (4096,), (256,), n, 1000) for n in (1 << 20, 256))
    assert lone.longest_thread == one_in_each.longest_thread == approx(one_in_each.usual_block)
    assert lone.usual_block < lone.longest_thread / 50


def test_atomics_queue_for_the_parts_of_their_array_unless_a_warps_are_in_order():
    def kernel(x, n, repeats):
        cuda.atomic.add(x[:n], cuda.grid(1) * repeats % n, 1)

    scattered = [estimate(kernel, (6,), (128,), n, 2).atomics for n in (1, 256, 1024)]
    assert scattered == approx([768, 128, 64], rel=0.03)
    assert estimate(kernel, (6,), (128,), 256, 1).atomics == 768 / 32


def test_an_index_is_worked_out_once_in_a_round():
    def kernel(x, n, repeats):
        for k in range(repeats):
            x[k] = x[k] + x[n] + x[k] + x[n]

    def operations(**prices):
        return compiled(kernel).estimate((1, 1, 1), (1, 1, 1), (X, 999, 50), 0, Prices(**prices)).operations

    assert (operations(index_axis=1) - operations(), operations(access=1) - operations()) == (100, 250)


def test_loads_wait_together_until_a_store():
    def summing(x, n, repeats):
        for k in range(repeats):
            n += int(x[k] + x[k + 1])

    def copying(x, n, repeats):
        for k in range(repeats):
            x[k] = x[k + 1] + x[k + 2]

    launch = (1, 1, 1), (1, 1, 1), (X, 0, 400), 0, Prices(unrolled=4)
    assert [compiled(kernel).estimate(*launch).waits for kernel in (summing, copying)] == [100, 400]


def test_a_load_leaves_its_loop_unless_a_store_may_change_it():
    def summing(x, n, repeats):
        for k in range(repeats):
            for j in range(2):
                n += int(x[j] * x[k + 2])

    def storing(x, n, repeats):
        for k in range(repeats):
            x[k + 2] = x[0]

    assert [estimate(kernel, (1,), (1,), 0, 400).accesses for kernel in (summing, storing)] == [802, 800]


@pytest.mark.parametrize(("run", "slowdown"), [(1, 2), (32, 1)])
def test_a_warp_takes_as_long_as_its_slowest_thread(run, slowdown):
    def kernel(x, n, repeats):
        x[0] = on_device(x[0], 0.5, 1.0, 1 + repeats * (cuda.threadIdx.x // n & 1))

    work = estimate(kernel, (512,), (64,), run, 1000)
    assert work.operations == approx(slowdown * 512 * 32 * 2000, rel=0.2)


def strided(x, n, repeats):
    n = int(x[cuda.grid(1) * repeats % n])


@pytest.mark.parametrize(
    ("stride", "lines", "sectors", "alone"), [(1, 1, 4, 0), (4, 4, 16, 0), (33, 32, 32, 32)]
)
def test_a_warps_lines_and_sectors_follow_its_stride(stride, lines, sectors, alone):
    work, warps = estimate(strided, (2048,), (256,), X.size, stride), 2048 * 8
    (pattern,) = work.patterns
    assert (work.lines, pattern.read, pattern.read_alone) == approx(
        (lines * warps, sectors * warps, alone * warps)
    )
