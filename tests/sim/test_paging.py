"""Managed memory on the virtual clock."""

import cupy as cp
import numpy as np
import pytest
from numba import cuda
from support.claims import span, work
from support.processes import in_new_process
from support.unified import prefetch

import inflight
from inflight.devices.sim.kernels import tracking

pytestmark = pytest.mark.sim
PAGE = 1 << 14  # elements


@cuda.jit
def add_one_at(x, places):
    i = cuda.grid(1)
    if i < places.size:
        cuda.atomic.add(x, places[i], 1)


def on_host(pages):
    x = cuda.managed_array(pages * PAGE, np.float32)
    x[:] = 0
    return x


def last_cells(recording, x):
    return [state.cells for state in recording.trace.residency if state.address == x.ctypes.data][-1]


def test_on_pcie_3_the_three_ways_in_are_within_a_fifth_of_the_published_figures():
    def program():
        @cuda.jit
        def add_one(x):
            x[cuda.grid(1)] += 1

        n, null = 1 << 23, cp.cuda.Stream.null
        x, plain = cuda.managed_array(n, np.float32), cuda.device_array(n, np.float32)
        pinned, gbs = cuda.pinned_array(n, np.float32), []
        add_one[1, 1](plain)
        for bring in (lambda: x, lambda: prefetch(x, 0) or x, lambda: plain.copy_to_device(pinned) or plain):
            x[:] = 0
            start = null.record()
            add_one[n // 256, 256](bring())
            (stop := null.record()).synchronize()
            gbs.append(x.nbytes / cp.cuda.get_elapsed_time(start, stop) / 1e6)
        return gbs

    assert in_new_process(program, sim="pcie3").value == pytest.approx([5.4, 10.9, 11.4], rel=0.2)


def test_only_the_pages_that_the_data_leads_to_move_and_each_store_happens_once():
    x = on_host(16)
    with inflight.record() as recording:
        add_one_at[1, 32](x, cp.asarray([3 * PAGE, 12 * PAGE + 5, 3 * PAGE]))
    assert last_cells(recording, x) == "hhh0hhhhhhhh0hhh"
    assert (x[3 * PAGE], x[12 * PAGE + 5], x.sum()) == (2, 1, 3)


def test_pages_are_followed_across_a_barrier():
    @cuda.jit
    def swap(x):
        mine = x[4 * cuda.threadIdx.x * PAGE :]
        value = mine[0]
        cuda.syncthreads()
        x[(12 - 4 * cuda.threadIdx.x) * PAGE] = value + mine.size

    x = on_host(16)
    x[0] = 1
    with inflight.record() as recording:
        swap[1, 2](x)
    assert last_cells(recording, x) == "0hhh" * 4
    assert x[:: 4 * PAGE].tolist() == [1, 0, 12 * PAGE, 16 * PAGE + 1]


def test_a_kernel_prints_once_and_its_error_is_raised_once(capsys):
    @cuda.jit
    def careless(x):
        print(7)
        x[1:] = 2
        x[x.size] = 1

    x = on_host(3)
    with pytest.raises(IndexError, match="careless"), inflight.record() as recording:
        careless[1, 1](x)
        cuda.synchronize()
    assert capsys.readouterr().out == "7\n"
    assert last_cells(recording, x) == "000"


def test_pages_follow_the_host_outside_a_recording_and_without_race_checks():
    x = on_host(4)
    prefetch(x, 0)
    cuda.synchronize()
    x[0] = 1
    with inflight.record(races=False) as recording:
        x[-1] = 1
    assert [state.cells for state in recording.trace.residency if state.address == x.ctypes.data] == [
        "h000",
        "h00h",
    ]


def test_a_prefetch_waits_for_its_turn_and_spares_the_kernel_its_faults():
    x, stream = on_host(64), cp.cuda.Stream()
    view = cp.asarray(x)
    with stream, inflight.record() as recording:
        inflight.spin(1)
        prefetch(x, 0, stream)
        view += 1
    spin, moving, kernel = work(recording)
    assert spin.end <= moving.start < moving.end <= kernel.start
    assert {event.kind for event in recording.page_events} == {"prefetch"}


def test_a_kernel_on_mapped_memory_runs_at_the_speed_of_the_link():
    x = cuda.mapped_array(1 << 22, np.float32)
    view, total = cp.asarray(x), cp.empty((), np.float32)
    with inflight.record() as recording:
        view.sum(out=total)
    assert x.nbytes / span(recording) / 1e6 == pytest.approx(50.9, rel=0.05)


def test_too_many_visits_are_refused_by_name(monkeypatch):
    x, places = on_host(2), cp.asarray([0, PAGE] * 8)
    add_one_at[1, 32](x, places)
    cuda.synchronize()
    monkeypatch.setattr(tracking, "_MOST_ROWS", 10)
    with pytest.raises(inflight.NotSimulatedError, match=r"`add_one_at`.*pages"):
        add_one_at[1, 32](x, places)
        cuda.synchronize()


@cuda.jit
def add_up(x, extra, out):
    out[0] += extra[0]
    for page in range(x.size // PAGE):
        out[0] += x[page * PAGE]


@pytest.mark.parametrize("writer", ["nobody", "host", "kernel", "callback"])
def test_a_write_between_a_rehearsal_and_its_kernels_end_counts(writer):
    extra, out = cuda.mapped_array(1, np.float32), cp.zeros(1, np.float32)
    view, other = cp.asarray(extra), cp.cuda.Stream(non_blocking=True)
    for _ in range(2):  # the first round compiles
        x = on_host(256)
        extra[0] = 1
        out.fill(0)
        cuda.synchronize()
        inflight.spin(1)  # so that every call is made before the rehearsal
        other.wait_event(cp.cuda.Stream.null.record())
        add_up[1, 1](x, extra, out)
        if writer == "host":
            inflight.cpu_work(1.1)
            extra[0] = 5
        elif writer == "kernel":
            with other:
                view.fill(5)
        elif writer == "callback":
            other.launch_host_func(extra.fill, 5)
        cuda.synchronize()
    assert out.get()[0] == (1 if writer == "nobody" else 5)
