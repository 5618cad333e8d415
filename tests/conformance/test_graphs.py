"""Capture, replay and stream-ordered allocation. The errors are the ones that an H100 gives."""

import re
from types import SimpleNamespace

import cupy as cp
import cupyx
import numpy as np
import pytest
from cupy.cuda import runtime
from numba import cuda
from support.tracing import independent_streams, kernels, marked_lines, on_device, traced

import inflight
from inflight.analysis.order import Order
from inflight.errors import TraceError
from inflight.trace.model import WORK, Kind


@cuda.jit
def increment(a):
    i = cuda.grid(1)
    if i < a.size:
        a[i] += 1


@pytest.fixture
def e():
    main, side = independent_streams()
    x, y = on_device(np.zeros(100, np.float32)), on_device(np.zeros(100, np.float32))
    for array in (x, y):  # compile outside the captures
        array += 0
    increment[1, 128](cp.zeros_like(x))
    inflight.spin(0)
    cuda.synchronize()
    return SimpleNamespace(main=main, side=side, x=x, y=y, pinned=cupyx.zeros_pinned(100, np.float32))


def captured(stream, steps, mode=None):
    with stream:
        stream.begin_capture(mode)
        steps()
        return stream.end_capture()


def test_captured_work_runs_only_when_replayed(e):
    def step():
        e.x += 1
        assert e.main.is_capturing()
        increment[1, 128, cuda.external_stream(e.main.ptr)](e.x)
        cp.copyto(e.y, e.x)

    with inflight.record() as capturing:
        graph = captured(e.main, step)
    assert isinstance(graph, cp.cuda.Graph)
    assert not [op for op in capturing.ops if op.kind in WORK]
    assert (e.main.is_capturing(), float(e.x[0])) == (False, 0)

    graph.upload(e.main)
    with inflight.record() as replaying:
        for _ in range(3):
            graph.launch(e.main)
    launches = [op.id for op in replaying.ops if op.kind is Kind.REPLAY]
    work = [op for op in replaying.ops if op.kind in WORK]
    assert [(op.name, op.replay) for op in work] == [
        (n, at) for at in launches for n in ("add", "increment", "copy")
    ]
    assert work[0].source.text == "e.x += 1"
    assert not replaying.findings
    assert not replaying.unchecked
    assert float(e.y[0]) == 6


def test_a_fork_runs_side_by_side_and_its_join_orders_what_follows(e):
    def step():
        e.side.wait_event(e.main.record())
        inflight.spin(20, name="left")
        inflight.spin(20, e.side, name="right")
        e.main.wait_event(e.side.record())
        inflight.spin(1, name="joined")

    graph = captured(e.main, step)
    recording = traced(graph.launch)
    left, right, joined = kernels(recording)
    order = Order(recording.trace)
    assert [op.name for op in (left, right, joined)] == ["left", "right", "joined"]
    assert (order.concurrent(left, right), order.before(right, joined)) == (True, True)
    assert right.start < left.end
    assert joined.start > max(left.end, right.end) - 0.01
    assert [recording.streams[op.stream].kind for op in (left, right)] == ["legacy", "graph"]


def test_a_race_inside_a_graph_names_the_captured_lines(e):
    def step():
        e.side.wait_event(e.main.record())
        e.x += 1  # race
        with e.side:
            e.x += 2  # race
        e.main.wait_event(e.side.record())

    graph = captured(e.main, step)
    (race,) = traced(lambda: graph.launch(e.main)).races
    assert set(race.lines) == marked_lines(step)


def test_a_replay_races_with_the_host_and_other_streams_but_not_with_itself(e):
    def step():
        cuda.as_cuda_array(e.x, sync=False).copy_to_host(e.pinned)
        e.x += 1

    graph = captured(e.main, step)
    assert not traced(lambda: (graph.launch(e.main), graph.launch(e.side))).races
    assert len(traced(lambda: (graph.launch(e.main), e.pinned.sum())).races) == 1
    assert len(traced(lambda: (graph.launch(e.main), e.x.sum())).races) == 1


def in_second_capture(e):
    e.side.begin_capture()
    try:
        e.main.wait_event(e.side.record())
    finally:
        with pytest.raises(RuntimeError, match="Invalidated"):
            e.side.end_capture()


FORBIDDEN = {
    "stream wait": (lambda e: e.main.synchronize(), "StreamCaptureUnsupported"),
    "device wait": (lambda e: cp.cuda.Device().synchronize(), "StreamCaptureUnsupported"),
    "numba's device wait": (lambda e: cuda.synchronize(), "StreamCaptureUnsupported"),
    "event wait": (lambda e: e.main.record().synchronize(), "CapturedEvent"),
    "an event from outside": (lambda e: e.main.wait_event(e.side.record()), "StreamCaptureIsolation"),
    "a second capture": (in_second_capture, "StreamCaptureMerge"),
    "ending elsewhere": (lambda e: e.side.wait_event(e.main.record()) or e.side.end_capture(), "Unmatched"),
    "numba without a stream": (lambda e: increment[1, 128](e.x), "StreamCaptureImplicit"),
}


def error_name(error):
    """The runtime says cudaErrorStreamCaptureImplicit, and the driver CUDA_ERROR_STREAM_CAPTURE_IMPLICIT."""
    return re.sub("_", "", str(error.value)).lower()


def assert_spoiled(stream):
    with pytest.raises(RuntimeError, match="invalidated"):
        stream.is_capturing()
    with pytest.raises(RuntimeError, match="cudaErrorStreamCaptureInvalidated"):
        stream.end_capture()
    assert not stream.is_capturing()
    cuda.synchronize()


@pytest.mark.parametrize("case", FORBIDDEN)
def test_a_forbidden_call_fails_and_spoils_the_capture(case, e):
    call, expected = FORBIDDEN[case]
    with e.main:
        e.main.begin_capture()
        e.x += 1
        with pytest.raises(Exception) as error:
            call(e)
        assert_spoiled(e.main)
    assert expected.lower() in error_name(error)


def test_a_query_spoils_the_capture_silently(e):
    e.main.begin_capture()
    assert not e.main.done
    assert_spoiled(e.main)


def test_the_default_stream_is_forbidden_while_a_blocking_stream_captures(e):
    stream = cp.cuda.Stream()
    stream.begin_capture()
    with pytest.raises(RuntimeError) as error:
        e.x += 1
    assert_spoiled(stream)
    assert "streamcaptureimplicit" in error_name(error)


@pytest.mark.parametrize("mode", [runtime.streamCaptureModeGlobal, runtime.streamCaptureModeThreadLocal])
def test_only_a_relaxed_capture_may_allocate(mode, e):
    blocks = []
    captured(e.main, lambda: blocks.append(runtime.malloc(100)), runtime.streamCaptureModeRelaxed)
    runtime.free(*blocks)
    e.main.begin_capture(mode)
    with pytest.raises(RuntimeError, match="cudaErrorStreamCaptureUnsupported"):
        runtime.malloc(100)
    assert_spoiled(e.main)


def test_cupy_refuses_transfers_and_the_capture_survives(e):
    def step():
        for call in (lambda: float(e.x[0]), lambda: e.x.set(e.pinned), lambda: cp.asarray(np.ones(3))):
            with pytest.raises(RuntimeError, match="transfers are disallowed"):
                call()
        with pytest.raises(RuntimeError, match="cudaErrorIllegalState"):
            e.main.begin_capture()
        e.x += 1

    captured(e.main, step).launch()
    assert float(e.x[0]) == 1


def test_a_capture_must_begin_and_end_properly(e):
    with pytest.raises(RuntimeError, match="cannot capture on the default"):
        cp.cuda.Stream.null.begin_capture()
    with pytest.raises(RuntimeError, match="cudaErrorIllegalState"):
        e.main.end_capture()
    with pytest.raises(RuntimeError, match="cudaErrorStreamCaptureUnjoined"):
        captured(e.main, lambda: e.side.wait_event(e.main.record()) or inflight.spin(0, e.side))
    assert not e.side.is_capturing()


def test_a_capture_left_open_does_not_break_the_next_recording(e):
    e.main.begin_capture()
    with pytest.raises(TraceError, match=r"end_capture\(\)"), inflight.record():
        pass
    with pytest.raises(ZeroDivisionError), inflight.record():
        captured(e.main, lambda: 1 / 0)
    assert len(traced(lambda: inflight.spin(0, e.main)).ops) == 1


@pytest.mark.parametrize("waits", [True, False])
def test_stream_ordered_memory_is_usable_between_its_allocation_and_its_free(waits, e):
    def program():
        with e.main, cp.cuda.using_allocator(cp.cuda.malloc_async):
            scratch = cp.empty(100, np.float32)
        if waits:
            e.side.wait_event(e.main.record())
        with e.side:
            scratch.fill(1)
        if waits:
            e.main.wait_event(e.side.record())
        del scratch

    recording = traced(program)
    pairs = [[recording.ops[op].kind for op in pair] for race in recording.races for pair in race.pairs]
    assert pairs == ([] if waits else [[Kind.ALLOC, Kind.KERNEL], [Kind.KERNEL, Kind.FREE]])


def test_the_stream_ordered_pool_can_serve_every_array(e):
    def program():
        with e.main:
            e.x += cp.ones_like(e.x)

    cp.cuda.set_allocator(cp.cuda.MemoryAsyncPool().malloc)
    try:
        recording = traced(program)
    finally:
        cp.cuda.set_allocator(cp.get_default_memory_pool().malloc)
    assert [(op.kind, op.stream) for op in recording.ops] == [
        (kind, 0) for kind in ("alloc", "kernel", "kernel", "free")
    ]
    assert not recording.findings


def test_a_two_dimensional_copy_touches_only_its_rectangle(e):
    host, table = e.pinned.reshape(10, 10), e.x.reshape(10, 10)
    host[:] = np.arange(100).reshape(10, 10)

    def program(column):
        runtime.memcpy2DAsync(
            table.data.ptr, 40, host.ctypes.data, 40, 12, 10, runtime.memcpyHostToDevice, e.main.ptr
        )
        host[5, column] += 0

    assert [len(traced(lambda column=column: program(column)).races) for column in (2, 3)] == [1, 0]
    back = np.zeros((10, 3), np.float32)
    runtime.memcpy2D(back.ctypes.data, 12, table.data.ptr, 40, 12, 10, runtime.memcpyDeviceToHost)
    assert (back == host[:, :3]).all()
    with pytest.raises(RuntimeError, match="cudaErrorInvalidPitchValue"):
        runtime.memcpy2D(back.ctypes.data, 8, table.data.ptr, 40, 12, 10, runtime.memcpyDeviceToHost)
    with pytest.raises(RuntimeError, match="cudaErrorInvalidValue"):
        runtime.memcpy(table.data.ptr, back.ctypes.data, 12, runtime.memcpyDeviceToHost)
