"""Events, callbacks, the pool, and the runtime calls beneath CuPy."""

import cupy as cp
import cupyx
import numpy as np
import pytest
from cuda.bindings import runtime as bindings
from cupy.cuda import runtime
from support.tracing import independent_streams, kernels, on_device, traced

import inflight
from inflight.analysis.order import Order
from inflight.trace.model import Kind


def test_an_event_covers_earlier_work_only():
    (stream,) = independent_streams(1)
    inflight.spin(20, stream)
    between = stream.record()
    inflight.spin(100, stream)
    assert not between.done
    between.synchronize()
    assert between.done
    assert not stream.done
    stream.synchronize()


def test_elapsed_time_needs_two_finished_timing_events():
    start, stop, untimed = cp.cuda.Event(), cp.cuda.Event(block=True), cp.cuda.Event(disable_timing=True)
    assert start.done  # never recorded
    with pytest.raises(runtime.CUDARuntimeError, match="cudaErrorInvalidResourceHandle"):
        cp.cuda.get_elapsed_time(start, stop)
    start.record()
    inflight.spin(30)
    stop.record()
    untimed.record()
    with pytest.raises(runtime.CUDARuntimeError, match="cudaErrorNotReady"):
        cp.cuda.get_elapsed_time(start, stop)
    untimed.synchronize()
    assert cp.cuda.get_elapsed_time(start, stop) >= 29.9
    with pytest.raises(runtime.CUDARuntimeError, match="cudaErrorInvalidResourceHandle"):
        cp.cuda.get_elapsed_time(start, untimed)


def test_a_wait_binds_to_the_record_before_it():
    a, b = independent_streams()
    event = cp.cuda.Event()

    def program():
        inflight.spin(10, a)
        event.record(a)
        b.wait_event(event)
        inflight.spin(30, a)
        event.record(a)
        inflight.spin(1, b)

    recording = traced(program)
    first, second, waiter = kernels(recording)
    assert first.end - 0.01 <= waiter.start < second.end
    order = Order(recording.trace)
    assert order.before(first, waiter)
    assert order.concurrent(second, waiter)


def test_a_polling_loop_is_two_operations():
    (stream,) = independent_streams(1)
    with inflight.record() as recording:
        inflight.spin(20, stream)
        while not stream.done:
            pass
    polls = [op for op in recording.ops if op.kind is Kind.QUERY]
    assert [op.ready for op in polls] == [False, True]
    assert polls[0].repeats > 1


def test_a_callback_follows_earlier_work_and_holds_later_work():
    (stream,) = independent_streams(1)
    calls = []

    def slow(argument):
        inflight.cpu_work(3)
        calls.append(argument)

    with inflight.record() as recording:
        inflight.spin(30, stream)
        stream.launch_host_func(slow, "first")
        stream.add_callback(lambda *arguments: calls.append(arguments), "second")
        inflight.spin(1, stream)
        assert not calls
    assert calls == ["first", (stream, 0, "second")]
    before, after = kernels(recording)
    callback = next(op for op in recording.ops if op.kind is Kind.CALLBACK)
    assert (callback.name, callback.unchecked) == ("slow", None)
    assert before.end - 0.05 <= callback.start <= callback.end - 3 <= after.start - 2.95
    assert [op.parent for op in recording.ops if op.kind is Kind.CPU] == [callback.id]


def test_an_upload_and_a_download_overlap_each_other_and_a_kernel():
    size = 8 << 20
    streams = independent_streams(3)
    x, y = cp.zeros(size, np.float32), cp.zeros(size, np.float32)
    source, target = cupyx.zeros_pinned(size, np.float32), cupyx.zeros_pinned(size, np.float32)

    def program():
        inflight.spin(20, streams[0])
        gate = streams[0].record()
        for stream in streams[1:]:
            stream.wait_event(gate)
        inflight.spin(2, streams[0])
        x.set(source, stream=streams[1])
        y.get(stream=streams[2], out=target, blocking=False)

    work = [op for op in traced(program).ops if op.start is not None][1:]
    assert [op.name for op in work] == ["spin", "upload", "download"]
    assert max(op.start for op in work) < min(op.end for op in work)
    assert [(op.transfer.nbytes, op.transfer.pageable) for op in work[1:]] == [(4 * size, False)] * 2


def test_the_pool_keeps_a_free_list_for_each_stream():
    cp.get_default_memory_pool().free_all_blocks()
    a, b = independent_streams()
    with a:
        address = cp.empty(1000).data.ptr
    with b:
        assert cp.empty(1000).data.ptr != address
    with a:
        assert cp.empty(1000).data.ptr == address


def test_the_pool_rounds_splits_and_merges():
    pool = cp.cuda.MemoryPool()
    with cp.cuda.using_allocator(pool.malloc):
        address = cp.empty(4096, np.uint8).data.ptr
        first, second = cp.empty(1, np.uint8), cp.empty(513, np.uint8)
        assert (first.data.ptr, second.data.ptr) == (address, address + 512)
        assert (pool.used_bytes(), pool.free_bytes(), pool.total_bytes()) == (1536, 2560, 4096)
        pool.free_all_blocks()
        assert pool.total_bytes() == 4096
        del first, second
        assert cp.empty(4096, np.uint8).data.ptr == address
    with inflight.record() as recording:
        pool.free_all_blocks()
    assert pool.total_bytes() == 0
    assert [op.kind for op in recording.ops] == [Kind.FREE]


def test_pinned_blocks_are_pooled_too():
    cp.cuda.Device().synchronize()
    cp.get_default_pinned_memory_pool().free_all_blocks()
    address = cupyx.empty_pinned(3000).ctypes.data
    assert cupyx.empty_pinned(3000).ctypes.data == address


def test_an_impossible_allocation_fails_and_leaves_the_device_usable():
    with pytest.raises(cp.cuda.memory.OutOfMemoryError):
        cp.empty(1 << 44, np.uint8)
    assert int(cp.ones(3).sum()) == 3


def test_cupys_runtime_calls():
    host, back = np.arange(8, dtype=np.uint8), np.zeros(8, np.uint8)
    stream, event, block = runtime.streamCreate(), runtime.eventCreate(), runtime.malloc(8)
    runtime.streamDestroy(runtime.streamCreateWithPriority(runtime.streamDefault, -1))
    runtime.memcpy(block, host.ctypes.data, 8, runtime.memcpyHostToDevice)
    runtime.memset(block, 7, 2)
    runtime.memsetAsync(block + 6, 9, 2, stream)
    runtime.eventRecord(event, stream)
    runtime.eventSynchronize(event)
    assert runtime.eventElapsedTime(event, event) == 0
    runtime.memcpyAsync(back.ctypes.data, block, 8, runtime.memcpyDeviceToHost, stream)
    runtime.streamSynchronize(stream)
    assert back.tolist() == [7, 7, 2, 3, 4, 5, 9, 9]
    assert (runtime.streamQuery(stream), runtime.eventQuery(event)) == (0, 0)
    runtime.deviceSynchronize()
    runtime.eventDestroy(event)
    runtime.streamDestroy(stream)
    runtime.free(block)
    free, total = runtime.memGetInfo()
    assert 0 < free < total == cp.cuda.Device().mem_info[1]
    assert runtime.getDeviceCount() > runtime.getDevice() == 0
    properties = runtime.getDeviceProperties(0)
    assert properties["multiProcessorCount"] == cp.cuda.Device(0).attributes["MultiProcessorCount"]
    assert cp.cuda.is_available()


def test_the_runtimes_constants_and_its_one_device():
    kinds = [runtime.memcpyHostToHost, runtime.memcpyDeviceToDevice, runtime.memcpyDefault]
    handles = [runtime.streamDefault, runtime.streamLegacy, runtime.streamPerThread]
    assert (kinds, handles, bindings.cudaStreamDefault) == ([0, 3, 4], [0, 1, 2], 0)
    with pytest.raises(runtime.CUDARuntimeError, match="cudaErrorInvalidDevice"):
        runtime.setDevice(99)
    assert cp.cuda.Device().use().id == 0


def test_the_runtime_through_cuda_bindings():
    success, not_ready = bindings.cudaError_t.cudaSuccess, bindings.cudaError_t.cudaErrorNotReady
    x, back = on_device(np.arange(4, dtype=np.uint8)), cupyx.zeros_pinned(4, np.uint8)
    status, lowest, highest = bindings.cudaDeviceGetStreamPriorityRange()
    assert (status, lowest, highest < 0) == (success, 0, True)
    _, first = bindings.cudaStreamCreateWithPriority(bindings.cudaStreamNonBlocking, highest)
    _, second = bindings.cudaStreamCreateWithFlags(bindings.cudaStreamNonBlocking)
    (_, start), (_, stop), (_, block) = (
        bindings.cudaEventCreate(),
        bindings.cudaEventCreate(),
        bindings.cudaMalloc(4),
    )
    with inflight.record() as recording:
        bindings.cudaEventRecord(start, 0)
        inflight.spin(30)
        bindings.cudaMemcpy(block, x.data.ptr, 4, bindings.cudaMemcpyKind.cudaMemcpyDeviceToDevice)
        bindings.cudaEventRecord(stop, 0)
        bindings.cudaStreamWaitEvent(first, stop, 0)
        bindings.cudaMemsetAsync(block, 9, 1, first)
        bindings.cudaMemcpyAsync(back.ctypes.data, block, 4, bindings.cudaMemcpyKind.cudaMemcpyDefault, first)
        assert bindings.cudaStreamQuery(first) == bindings.cudaEventQuery(stop) == (not_ready,)
        assert bindings.cudaStreamSynchronize(first) == bindings.cudaEventSynchronize(stop) == (success,)
        assert back.tolist() == [9, 1, 2, 3]
    assert not recording.races
    assert bindings.cudaEventElapsedTime(start, stop)[1] >= 29.9
    results = [bindings.cudaDeviceSynchronize(), bindings.cudaFree(block), bindings.cudaEventDestroy(start)]
    assert results + [bindings.cudaStreamDestroy(stream) for stream in (first, second)] == [(success,)] * 5
