"""Prices that follow a call's shape. The H100's times set the rules, so they predict nothing."""

from dataclasses import replace

import cupy as cp
import cupyx
import numpy as np
import pytest
from numba import cuda
from support.tracing import independent_streams, kernels, traced

from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.engine.simulation import Engine
from inflight.session import current

pytestmark = pytest.mark.sim

MI = 1 << 20


@pytest.fixture(autouse=True)
def times_without_values(monkeypatch):
    complete = Engine._complete
    monkeypatch.setattr(Engine, "_complete", lambda self, span, _: complete(self, span, lambda: None))


def lengths_us(work):
    return [(op.end - op.start) * 1e3 for op in traced(work).ops if op.start is not None]


def host_us(work):
    clock = current.backend().clock
    began = clock()
    work()
    return (clock() - began) * 1e3


@cuda.jit
def sum_rows(x, sums):
    row, total = cuda.grid(1), np.float32(0)
    for k in range(x.shape[1]):
        total += x[row, k]
    sums[row] = total


@cuda.jit
def iterate(x, rounds):
    value = x[cuda.grid(1)]
    for _ in range(rounds):
        value = value * value + value
    x[cuda.grid(1)] = value


@pytest.mark.parametrize(
    ("shape", "call", "h100_us"),
    [
        ((16_384, 768), lambda x: x.sum(axis=1), 27),
        ((16_384, 768), lambda x: x.sum(axis=0), 391),
        ((8, MI), lambda x: x.sum(axis=1), 103),
        ((MI,), lambda x: x.var(), 370),
        ((64 * MI,), lambda x: x[cp.empty(4 * MI, np.int64)], 145),
        ((1024, 1024), lambda x: x @ x, 56),
        ((16, 512, 512), lambda x: x @ x, 91),
        ((8 * MI,), lambda x: x.cumsum(), 74),
        ((MI // 8, 128), lambda x: sum_rows[512, 256](x, cp.empty(len(x), np.float32)), 69),
    ],
)
def test_a_calls_length_follows_its_shape(shape, call, h100_us):
    x = cp.empty(shape, np.float32)
    assert sum(lengths_us(lambda: call(x))) == pytest.approx(h100_us, rel=0.2)


def test_numpy_takes_time_to_copy_out_of_a_pinned_array_with_or_without_a_recording():
    pinned, frames = cupyx.zeros_pinned(MI, np.uint8), np.zeros((2, MI), np.uint8)

    def store():
        frames[1] = pinned

    expected = MI / current.backend().profile.host_copy_gbs / 1e3
    assert [host_us(store), host_us(pinned.sum), traced(store).duration * 1e3] == pytest.approx(
        [expected] * 3
    )
    assert host_us(lambda: np.empty_like(pinned)) == 0


def test_numpy_takes_as_long_over_managed_pages_that_are_on_the_host():
    pinned, managed = cupyx.zeros_pinned(MI, np.uint8), cuda.managed_array(MI, np.uint8)
    managed[:] = 0
    assert host_us(managed.sum) == pytest.approx(host_us(pinned.sum))


def test_a_download_into_a_large_new_array_pays_for_its_pages():
    x, out = cp.empty(32 * MI, np.uint8), np.empty(32 * MI, np.uint8)
    faults_us = host_us(x.get) - host_us(lambda: x.get(out=out))
    assert faults_us == pytest.approx(x.nbytes / current.backend().profile.page_fault_gbs / 1e3)


def test_a_download_that_is_stored_in_an_array_is_copied_again_and_one_in_a_list_is_not():
    x, rows, parts = cp.empty(MI, np.uint8), np.zeros((2, MI), np.uint8), [None]

    def store(container):
        container[0] = x.get()

    alone_us, copy_us = host_us(x.get), MI / current.backend().profile.host_copy_gbs / 1e3
    taken = [host_us(lambda: store(rows)), host_us(lambda: store(parts))]
    assert taken == pytest.approx([alone_us + copy_us, alone_us], rel=0.01)


def test_calls_are_slower_among_other_kinds_and_after_a_large_copy(monkeypatch):
    profile, x, pinned = current.backend().profile, cp.zeros(64), cupyx.zeros_pinned(MI, np.uint8)
    monkeypatch.setattr(driver().engine, "profile", replace(profile, mixed_call_share=0.1))
    calls = [lambda: x + x, x.sum, x.max]

    def warm_us(work):
        return [host_us(work) for _ in range(3)][-1]

    apart_us = list(map(warm_us, calls))
    assert warm_us(lambda: [call() for call in calls]) == pytest.approx(1.2 * sum(apart_us))
    pinned.fill(1)
    assert host_us(x.sum) == pytest.approx(3 * apart_us[1])


def test_a_view_that_is_assigned_to_itself_is_not_copied():
    x = cp.zeros(64)

    def update():
        x[1:] += 1

    assert len(lengths_us(update)) == 1


def test_a_kernel_has_the_gpu_back_when_another_ends():
    x, y = (cuda.device_array(132 * 1024, np.float32) for _ in range(2))
    first, second = cuda.stream(), cuda.stream()
    (alone,) = lengths_us(lambda: iterate[528, 256, second](y, 100_000))
    work = traced(lambda: (iterate[528, 256, first](x, 5000), iterate[528, 256, second](y, 100_000)))
    short, long = kernels(work)
    assert long.start < short.end
    assert alone < (long.end - long.start) * 1e3 < 1.06 * alone


def test_a_copy_is_slower_only_while_the_other_direction_is_busy():
    x, pinned = cp.empty(32 * MI, np.uint8), cupyx.empty_pinned(32 * MI, np.uint8)
    up, down = independent_streams()

    def upload_us(size):
        return lengths_us(lambda: (x.set(pinned, up), x[:size].get(down, out=pinned[:size], blocking=False)))[
            0
        ]

    alone, half, whole = map(upload_us, (0, 16 * MI, 32 * MI))
    assert half - alone == pytest.approx((whole - alone) / 2, rel=0.05)
    assert whole > 1.05 * alone
