"""What a verdict speaks for: the elements that a launch reaches, and all of a script's life."""

import threading

import cupy as cp
import numpy as np
import pytest
from numba import cuda
from support.processes import python, script
from support.tracing import independent_streams, on_device, traced


@cuda.jit
def gather(out, x, base, n):
    i = cuda.grid(1)
    if i < n:
        out[i] = x[base + i]


@cuda.jit
def smooth_interior(out, x):
    i = cuda.grid(1)
    if 0 < i < out.size - 1:
        out[i] = x[i - 1] + x[i + 1]


@cuda.jit
def fill_in_chunks(out, chunk):
    start = cuda.grid(1) * chunk
    for i in range(start, min(start + chunk, out.size)):
        out[i] = 1


@cuda.jit
def add_up(total, x):
    cuda.atomic.add(total, 0, x[cuda.grid(1)])


FILL = 'extern "C" __global__ void fill(double* out) { out[threadIdx.x] = 1; }'


def beside_a_fill(launch, part):
    (left, right), out, x = independent_streams(), on_device(np.zeros(128)), on_device(np.zeros(256))

    def program():
        with left:
            launch(cuda.external_stream(left.ptr), out, x)
        with right:
            out[part].fill(2)
        cp.cuda.Device().synchronize()

    return traced(program)


@pytest.mark.parametrize(("count", "simulated", "real"), [(64, "clean", "incomplete"), (128, "race", "race")])
def test_a_count_keeps_a_kernel_off_the_rest_of_its_array(count, simulated, real):
    recording = beside_a_fill(lambda stream, out, x: gather[1, 128, stream](out, x, 7, count), np.s_[64:])
    assert recording.verdict.outcome == (simulated if recording.trace.device.simulated else real)


@pytest.mark.parametrize(("chunk", "simulated", "real"), [(2, "clean", "incomplete"), (4, "race", "race")])
def test_so_do_chunks_that_stop_short(chunk, simulated, real):
    recording = beside_a_fill(lambda stream, out, _: fill_in_chunks[1, 32, stream](out, chunk), np.s_[64:])
    assert recording.verdict.outcome == (simulated if recording.trace.device.simulated else real)


@pytest.mark.parametrize(
    ("part", "simulated", "real"), [(np.s_[:1], [], ["possible-race"]), (np.s_[:2], ["race"], ["race"])]
)
def test_the_edge_that_a_stencil_skips_is_no_certain_race(part, simulated, real):
    recording = beside_a_fill(lambda stream, out, x: smooth_interior[1, 128, stream](out, x), part)
    found = [finding.kind for finding in recording.findings if "race" in finding.kind]
    assert found == (simulated if recording.trace.device.simulated else real)


@pytest.mark.parametrize(("part", "outcome"), [(np.s_[:1], "race"), (np.s_[1:], "clean")])
def test_a_kernel_with_one_result_uses_only_that_element(part, outcome):
    assert (
        beside_a_fill(lambda stream, out, x: add_up[1, 256, stream](out, x), part).verdict.outcome == outcome
    )


@pytest.mark.sim
@pytest.mark.parametrize(
    ("launch", "used", "spared"),
    [
        (lambda stream, out, x: gather[1, 64, stream](out, x, 7, 128), np.s_[63:], np.s_[64:]),
        (lambda stream, out, x: smooth_interior[1, 128, stream](out, x), np.s_[:2], np.s_[:1]),
        (lambda _, out, x: cp.RawKernel(FILL, "fill")((1,), (64,), (out,)), np.s_[63:], np.s_[64:]),
    ],
)
def test_the_elements_that_a_kernel_touches_decide(launch, used, spared):
    assert [beside_a_fill(launch, part).verdict.outcome for part in (used, spared)] == ["race", "clean"]


@pytest.mark.parametrize(
    ("spot", "call"),
    [
        ("random-state", lambda: cp.random.random(64)),
        ("library-scratch", lambda: cp.ones((8, 8)) @ cp.ones((8, 8))),
    ],
)
def test_a_librarys_own_memory_is_a_stated_blind_spot_between_two_streams(spot, call):
    def use(streams):
        for stream in streams:
            with stream:
                call()
            stream.synchronize()

    streams = independent_streams()
    spots = [traced(lambda n=n: use(streams[:n])).verdict.blind_spots for n in (1, 2)]
    assert [spot in found for found in spots] == [False, True]


def test_so_are_a_graph_from_before_the_recording_and_a_shared_lock():
    (stream,), x, lock = independent_streams(1), on_device(np.zeros(64)), threading.Lock()
    with stream:
        x.fill(1)
        stream.begin_capture()
        x.fill(1)
        graph = stream.end_capture()

    def replay():
        with lock:
            graph.launch(stream)
            stream.synchronize()

    def program():
        (thread := threading.Thread(target=replay)).start()
        replay()
        thread.join()

    assert {"earlier-graphs", "other-lock-orders"} <= set(traced(program).verdict.blind_spots)


def test_a_scripts_exit_handlers_run_once_and_within_its_trace(tmp_path):
    source = """
        import atexit, cupy as cp
        with cp.cuda.Stream(non_blocking=True) as stream:
            x = cp.ones(64)
        atexit.register(lambda: print("fetched", x.get().size))
        atexit.unregister(atexit.register(print, "withdrawn"))
    """
    result = python("-m", "inflight", "trace", script(tmp_path, source))
    lines = result.stdout.splitlines()
    assert (result.returncode, lines.count("fetched 64"), lines.count("withdrawn")) == (1, 1, 0)


def test_a_scripts_destructors_run_once_and_within_its_trace(tmp_path):
    source = """
        import cupy as cp
        class Result:
            def __del__(self):
                print("fetched", self.x.get().size)
        kept = [Result()]
        with cp.cuda.Stream(non_blocking=True) as stream:
            kept[0].x = cp.ones(64)
    """
    result = python("-m", "inflight", "trace", script(tmp_path, source))
    assert (result.returncode, result.stdout.splitlines().count("fetched 64")) == (1, 1)
