"""The simulator's clock. Its times are computed, so these tests do not depend on the machine."""

import signal
import threading
from operator import setitem

import cupy as cp
import cupyx
import numpy as np
import pytest
from numba import cuda
from support.processes import python, script
from support.tracing import independent_streams, kernels, traced

import inflight
from inflight.errors import KernelError, OutOfBoundsError, TraceError
from inflight.session import current
from inflight.trace import journal
from inflight.trace.model import MAX_OPS

pytestmark = pytest.mark.sim


@cuda.jit
def iterate(x, rounds):
    i = cuda.grid(1)
    if i < x.size:
        v = x[i]
        for _ in range(rounds):
            v = v * np.float32(0.999) + np.float32(0.001)
        x[i] = v


@cuda.jit
def unguarded(x):
    x[cuda.grid(1)] = 1


@pytest.mark.parametrize(("threads", "rounds", "h100_ms"), [(256, 100_000, 1.14), (1 << 20, 1000, 0.28)])
def test_a_kernels_length_follows_its_counted_operations(threads, rounds, h100_ms):
    x = cp.zeros(threads, np.float32)
    with inflight.record() as recording:
        iterate[threads // 256, 256](x, rounds)
    (kernel,) = kernels(recording)
    assert kernel.end - kernel.start == pytest.approx(h100_ms, rel=0.15)


@pytest.mark.parametrize(("nbytes", "h100_gbs"), [(1 << 16, 5.68), (1 << 20, 36.0), (1 << 24, 53.0)])
def test_an_upload_with_its_wait_runs_at_the_h100s_rate(nbytes, h100_gbs):
    x, source = cp.empty(nbytes, np.uint8), cupyx.empty_pinned(nbytes, np.uint8)
    recording = traced(lambda: (x.set(source), cp.cuda.Stream.null.synchronize()))
    assert nbytes / recording.duration / 1e6 == pytest.approx(h100_gbs, rel=0.2)


def test_two_uploads_share_one_engine():
    x, source = cp.empty((2, 1 << 22), np.uint8), cupyx.empty_pinned(1 << 22, np.uint8)
    streams = independent_streams()
    first, second = traced(lambda: [x[k].set(source, stream=streams[k]) for k in (0, 1)]).ops
    assert second.start >= first.end


def test_a_program_takes_the_same_time_in_every_run():
    x = cp.ones(1000)
    durations = [traced(lambda: (inflight.spin(1), float((x * 2).sum()))).duration for _ in range(2)]
    assert durations[0] == pytest.approx(durations[1], abs=1e-6)


def test_a_long_poll_takes_few_steps():
    with inflight.record() as recording:
        inflight.spin(5000)
        while not cp.cuda.Stream.null.done:
            pass
    assert sum(op.repeats for op in recording.ops) < 200
    assert recording.duration == pytest.approx(5000, abs=0.1)


def test_a_fault_comes_late_once_and_names_the_kernel():
    x = cp.zeros(10)
    inflight.spin(1)
    unguarded[1, 32](x)
    with pytest.raises(OutOfBoundsError, match="unguarded"):
        cuda.synchronize()
    assert float(cp.ones(2).sum()) == 2


def test_a_kernel_that_cannot_be_compiled_fails_at_its_launch():
    @cuda.jit
    def returns(x):
        return x[0]

    with pytest.raises(KernelError, match="returns"):
        returns[1, 1](cp.zeros(1))


def test_a_host_that_awaits_its_callback_is_not_left_hanging():
    called = threading.Event()
    inflight.spin(5)
    cp.cuda.Stream.null.launch_host_func(lambda _: called.set(), None)
    assert called.wait(timeout=30)


def test_a_callback_may_not_call_cuda(capsys):
    cp.cuda.Stream.null.launch_host_func(cp.zeros, 4)
    cuda.synchronize()
    assert "cudaErrorNotPermitted" in capsys.readouterr().err


def test_new_streams_do_not_make_the_pool_grow_without_end():
    def redraw():
        with cp.cuda.Stream():
            cp.empty(1 << 20)

    totals = []
    for _ in range(3):
        traced(redraw)
        totals.append(cp.get_default_memory_pool().total_bytes())
    assert totals[1] == totals[2]


def test_a_trace_past_the_limit_is_refused_and_the_next_one_works(monkeypatch):
    assert MAX_OPS >= 200_000
    monkeypatch.setattr(journal, "MAX_OPS", 50)
    with pytest.raises(TraceError, match="250,000"), inflight.record():
        for _ in range(51):
            inflight.spin(0)
    assert len(traced(lambda: inflight.spin(0)).ops) == 1


@pytest.mark.parametrize(
    ("call", "error", "named"),
    [
        (lambda: inflight.spin(-1), ValueError, "5,000.* -1$"),
        (lambda: inflight.spin(float("nan")), ValueError, "5,000.* nan$"),
        (lambda: inflight.spin("5"), TypeError, " str$"),
        (lambda: inflight.spin(1, blocks=0), ValueError, "blocks .* 0$"),
        (lambda: inflight.spin(1, 7), TypeError, "stream .* 7$"),
        (lambda: inflight.spin(1000, blocks=10**6), ValueError, "1,000,000 .* 1000 ms"),
        (lambda: inflight.cpu_work(1e9), ValueError, "cpu_work: .*5,000.* 1000000000"),
    ],
)
def test_timed_work_refuses_bad_lengths(call, error, named):
    with pytest.raises(error, match=named):
        call()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_the_simulator_survives_an_interrupt_at_any_moment(tmp_path):
    source = """
        import signal, sys
        import inflight
        inflight.setup()
        import cupy as cp

        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
        signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
        x = cp.zeros(3)
        for trial in range(40):
            try:
                with inflight.record():
                    signal.setitimer(signal.ITIMER_REAL, 0.002 + trial / 7919)
                    for _ in range(20_000):
                        x = x + 1
                    print("an interrupt was lost or late", file=sys.stderr)
            except KeyboardInterrupt:
                pass
            with inflight.record():
                x.fill(trial)
                assert x.get()[0] == trial
        """
    result = python(script(tmp_path, source))
    assert (result.returncode, result.stderr) == (0, "")


def test_filling_a_pinned_array_keeps_the_host_by_its_bytes():
    pinned, data = cupyx.empty_pinned((4, 1 << 20), np.uint8), np.ones((4, 1 << 20), np.uint8)

    def taken_ms(fill):
        began = current.backend().clock()
        fill()
        return current.backend().clock() - began

    row_ms = data[0].nbytes / current.backend().profile.host_copy_gbs / 1e6
    assert taken_ms(lambda: setitem(pinned, 1, data[1])) == pytest.approx(row_ms)
    assert taken_ms(lambda: np.copyto(pinned, data)) == pytest.approx(4 * row_ms)
    assert taken_ms(lambda: pinned[2]) == 0


def test_short_kernels_of_several_streams_share_the_dispatcher():
    def replays_ms(count):
        lanes = []
        for stream in independent_streams(count):
            with stream:
                x = cp.zeros(1 << 18, np.int8)
                cp.negative(x, out=x)
                stream.begin_capture()
                for _ in range(20):
                    cp.negative(x, out=x)
                lanes.append((stream.end_capture(), stream, x))
        work = kernels(traced(lambda: [graph.launch(stream) for graph, stream, _ in lanes]))
        return max(op.end for op in work) - min(op.start for op in work)

    # On an H100, four such streams took 2.95 times as long as one.
    assert replays_ms(4) / replays_ms(1) == pytest.approx(2.95, rel=0.15)
