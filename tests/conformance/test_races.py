"""Programs with and without races. The lines that must be named end in `# race`."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cupy as cp
import cupyx
import numpy as np
import pytest
from numba import cuda
from support.tracing import independent_streams, marked_lines, on_device, traced

import inflight

N = 1024
IDLE = '__device__ int calls; extern "C" __global__ void idle(float* x) { calls++; }'


@cuda.jit
def produce(out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = i


@cuda.jit
def consume(source, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = 2 * source[i]


@cuda.jit
def count(total):
    cuda.atomic.add(total, 0, 1)


@cuda.jit
def clear_between(a, lo, hi):
    i = lo + cuda.grid(1)
    if i < hi:
        a[i] = 0


@pytest.fixture
def e():
    a, b = independent_streams()
    x, y = on_device(np.ones(N, np.float32)), on_device(np.zeros(N, np.float32))
    return SimpleNamespace(
        a=a,
        b=b,
        numba_a=cuda.external_stream(a.ptr),
        numba_b=cuda.external_stream(b.ptr),
        x=x,
        y=y,
        pinned=cupyx.zeros_pinned(N, np.float32),
        plain=np.zeros(N, np.float32),
    )


RACY, CLEAN = [], []


def racy(program):
    RACY.append(program)
    return program


def clean(program):
    CLEAN.append(program)
    return program


@racy
def numba_producer_and_consumer(e):
    produce[4, 256, e.numba_a](e.x)  # race
    consume[4, 256, e.numba_b](e.x, e.y)  # race


@racy
def cupy_producer_and_consumer(e):
    with e.a:
        e.x += 1  # race
    with e.b:
        cp.multiply(e.x, 2, out=e.y)  # race


@clean
def consumer_waits_for_an_event(e):
    produce[4, 256, e.numba_a](e.x)
    e.b.wait_event(e.a.record())
    consume[4, 256, e.numba_b](e.x, e.y)


@clean
def consumer_waits_for_a_numba_event(e):
    done = cuda.event()
    produce[4, 256, e.numba_a](e.x)
    done.record(e.numba_a)
    done.wait(e.numba_b)
    consume[4, 256, e.numba_b](e.x, e.y)


@racy
def the_event_is_recorded_too_early(e):
    e.b.wait_event(e.a.record())
    produce[4, 256, e.numba_a](e.x)  # race
    consume[4, 256, e.numba_b](e.x, e.y)  # race


@racy
def the_event_is_never_recorded(e):
    produce[4, 256, e.numba_a](e.x)  # race
    e.b.wait_event(cp.cuda.Event())
    consume[4, 256, e.numba_b](e.x, e.y)  # race


@racy
def a_reduction_reads_early(e):
    produce[4, 256, e.numba_a](e.x)  # race
    with e.b:
        e.x.sum()  # race


@racy
def a_product_reads_early(e):
    produce[4, 256, e.numba_a](e.x)  # race
    with e.b:
        e.x.reshape(32, 32) @ e.y.reshape(32, 32)  # race


@racy
def a_product_is_read_early(e):
    with e.a:
        square = e.x.reshape(32, 32)
        square.dot(square, out=e.y.reshape(32, 32))  # race
    consume[4, 256, e.numba_b](e.y, cp.empty_like(e.y))  # race


@clean
def two_products_share_their_operands(e):
    square = e.x.reshape(32, 32)
    for stream in (e.a, e.b):
        with stream:
            cp.matmul(square, square)


@racy
def a_sort_is_read_early(e):
    with e.a:
        e.x.sort()  # race
    consume[4, 256, e.numba_b](e.x, e.y)  # race


@racy
def random_numbers_are_read_early(e):
    with e.a:
        noise = cp.random.standard_normal(N, np.float32)  # race
    consume[4, 256, e.numba_b](noise, e.y)  # race


@racy
def a_block_reduction_reads_early(e):
    produce[4, 256, e.numba_a](e.x[-1:])  # race
    with e.b:
        e.x.any()  # race


@racy
def a_scalar_is_read_from_another_stream(e):
    with e.a:
        total = e.x.sum()  # race
    float(total)  # race


@racy
def numba_ignores_cupys_current_stream(e):
    with e.a:
        produce[4, 256](e.x)  # race
        e.x += 1  # race


@clean
def dlpack_orders_numba_after_cupys_current_stream(e):
    with e.a:
        e.x += 1
        consume[4, 256, e.numba_b](e.x, e.y)


@clean
def two_readers(e):
    with e.a:
        e.x.sum()
    with e.b:
        e.x.max()


@clean
def disjoint_halves(e):
    produce[2, 256, e.numba_a](e.x[: N // 2])
    produce[2, 256, e.numba_b](e.x[N // 2 :])


@racy
def halves_that_share_one_element(e):
    produce[3, 256, e.numba_a](e.x[: N // 2 + 1])  # race
    produce[2, 256, e.numba_b](e.x[N // 2 :])  # race


@clean
def interleaved_strides(e):
    with e.a:
        e.x[::2] += 1
    with e.b:
        e.x[1::2] += 1


@clean
def disjoint_columns(e):
    table = e.x.reshape(32, 32)
    with e.a:
        table[:, :16] *= 2
    with e.b:
        table[:, 16:] = 3


@racy
def a_row_and_a_column(e):
    table = e.x.reshape(32, 32)
    with e.a:
        table[5].fill(0)  # race
    with e.b:
        table[::-1, 7].fill(1)  # race


@clean
def two_atomics(e):
    count[1, 32, e.numba_a](e.x)
    count[1, 32, e.numba_b](e.x)


@racy
def the_host_reads_before_the_download(e):
    e.x.get(stream=e.a, out=e.pinned, blocking=False)  # race
    e.pinned.sum()  # race


@racy
def the_host_copies_out_before_the_download(e):
    e.x.get(stream=e.a, out=e.pinned, blocking=False)  # race
    e.plain[:10] = e.pinned[:10]  # race


@racy
def the_host_sleeps_instead_of_waiting(e):
    cuda.as_cuda_array(e.x, sync=False).copy_to_host(e.pinned, stream=e.numba_a)  # race
    time.sleep(0.01)
    np.array(e.pinned)  # race


@racy
def the_host_refills_a_source(e):
    e.x.set(e.pinned, stream=e.a)  # race
    np.random.default_rng().random(dtype=np.float32, out=e.pinned)  # race


@racy
def cupys_own_poll_adds_no_order(e):
    with e.a:
        cp.asarray(e.pinned)  # race
        time.sleep(0.005)
        cp.asarray(e.plain)
    e.pinned[0] = 1  # race


@clean
def pageable_sources_are_staged(e):
    for stream in (e.a, e.b, e.a):
        with stream:
            cp.asarray(e.plain)
        e.plain += 1
        time.sleep(0.002)


@clean
def the_host_polls(e):
    e.x.get(stream=e.a, out=e.pinned, blocking=False)
    arrived = e.a.record()
    while not arrived.done:
        pass
    e.pinned.sum()


@clean
def the_host_fills_the_other_half(e):
    e.x[: N // 2].set(e.pinned[: N // 2], stream=e.a)
    e.pinned[N // 2 :] = 1


@racy
def a_free_stalls_but_proves_nothing(e):
    block = cp.cuda.runtime.malloc(1 << 20)
    e.x.get(stream=e.a, out=e.pinned, blocking=False)  # race
    cp.cuda.runtime.free(block)
    e.pinned.max()  # race


@racy
def the_pool_reuses_a_block_in_use(e):
    with e.a:
        scratch = cp.empty(N, np.float32)
    with e.b:
        cp.add(scratch, 1, out=e.y)  # race
    del scratch
    with e.a:
        cp.ones(N, np.float32)  # race


@clean
def a_callback_follows_its_stream(e):
    e.x.get(stream=e.a, out=e.pinned, blocking=False)
    e.a.launch_host_func(lambda data: data.sum(), e.pinned)
    e.x.get(stream=e.a, out=e.pinned, blocking=False)
    e.a.synchronize()


@racy
def a_callback_in_another_stream(e):
    def read(data):
        data.sum()  # race

    e.x.get(stream=e.a, out=e.pinned, blocking=False)  # race
    e.b.launch_host_func(read, e.pinned)
    e.b.synchronize()


def produce_and_wait(e):
    produce[4, 256, e.numba_a](e.x)
    e.a.synchronize()


@clean
def a_joined_thread_waited(e):
    worker = threading.Thread(target=produce_and_wait, args=(e,))
    worker.start()
    worker.join()
    consume[4, 256, e.numba_b](e.x, e.y)


@racy
def a_joined_thread_only_launched(e):
    def launch():
        produce[4, 256, e.numba_a](e.x)  # race

    worker = threading.Thread(target=launch)
    worker.start()
    worker.join()
    consume[4, 256, e.numba_b](e.x, e.y)  # race


@racy
def each_thread_has_a_per_thread_stream_of_its_own(e):
    def launch():
        with cp.cuda.Stream.ptds:
            e.x += 1  # race

    for _ in range(2):  # the second is likely to get the first one's ident
        worker = threading.Thread(target=launch)
        worker.start()
        worker.join()


@clean
def a_future_waited(e):
    with ThreadPoolExecutor() as pool:
        pool.submit(produce_and_wait, e).result()
        consume[4, 256, e.numba_b](e.x, e.y)


@clean
def a_queue_hands_over(e):
    handed = queue.Queue()
    worker = threading.Thread(target=lambda: handed.put(produce_and_wait(e)))
    worker.start()
    handed.get()
    consume[4, 256, e.numba_b](e.x, e.y)
    worker.join()


@pytest.mark.parametrize("program", RACY)
def test_the_race_is_reported_with_both_lines(program, e):
    recording = traced(lambda: program(e))
    assert [set(race.lines) for race in recording.races] == [marked_lines(program)]
    assert not recording.unchecked


@pytest.mark.parametrize("program", CLEAN)
def test_no_race_is_reported(program, e):
    recording = traced(lambda: program(e))
    assert not [finding for finding in recording.findings if "race" in finding.kind]
    assert not recording.unchecked


def test_a_race_is_reported_though_the_values_come_out_right(e):
    numba_producer_and_consumer(e)
    cuda.synchronize()
    e.x.fill(0)
    e.y.fill(0)
    with inflight.record() as recording:
        numba_producer_and_consumer(e)
    assert e.y.tolist() == [2 * i for i in range(N)]
    assert set(recording.races[0].lines) == marked_lines(numba_producer_and_consumer)


def test_a_missing_wait_can_give_stale_values(e):
    def program():
        e.x.fill(1)
        cuda.synchronize()
        inflight.spin(30, e.a)
        numba_producer_and_consumer(e)

    traced(program)
    assert e.y.tolist() == [2] * N


def test_offsets_make_a_race_only_possible_unless_the_touched_bytes_are_known(e):
    def program():
        clear_between[2, 256, e.numba_a](e.x, 0, N // 2)
        clear_between[2, 256, e.numba_b](e.x, N // 2, N)

    recording = traced(program)
    expected = [] if recording.device.simulated else [("possible-race", "unknown-elements")]
    assert [(finding.kind, finding.cause) for finding in recording.findings] == expected


def test_times_only_finds_nothing_and_says_so(e):
    with inflight.record(races=False) as recording:
        cupy_producer_and_consumer(e)
    assert not recording.findings
    assert not any(op.accesses for op in recording.ops)
    assert recording.verdict.outcome == "incomplete"


@pytest.mark.parametrize(
    ("call", "library"),
    [
        (lambda e: cp.RawKernel(IDLE, "idle")((1,), (1,), (e.x,)), "bare pointers"),
        (lambda e: e.x.set(np.frombuffer(cp.cuda.alloc_pinned_memory(4 * N), np.float32, N)), "pinned"),
    ],
)
def test_unseen_work_is_never_called_clean(call, library, e):
    recording = traced(lambda: call(e))
    assert recording.unchecked
    assert all(library in op.unchecked for op in recording.unchecked)
    assert recording.verdict.outcome != "clean"
