"""What only a real GPU can show. Each test has a process of its own."""

import json

import pytest
from support.processes import python, script

pytestmark = pytest.mark.gpu


def output_of(tmp_path, source):
    result = python(script(tmp_path, source))
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_setting_up_and_recording_create_no_context_and_then_bad_input_is_survived(tmp_path):
    source = """
        import signal
        import inflight
        inflight.setup()
        import cupy as cp
        from cuda.bindings import driver
        from inflight.devices.cupti import cupti_session, listener

        with inflight.record():
            pass
        print("context:", driver.cuDevicePrimaryCtxGetState(driver.CUdevice(0))[-1] or 0)

        x = cp.zeros(4)
        def attempt(body):
            try:
                with inflight.record():
                    body()
            except (Exception, KeyboardInterrupt) as error:
                print(f"{type(error).__name__}: {error}")

        with cupti_session.subscribed(lambda *_: None):  # as another profiler would
            attempt(print)
        attempt(lambda: 1 / 0)

        def launch_until_interrupted():
            signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
            signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            for _ in range(500):
                inflight.spin(10)
                cp.cuda.Device().synchronize()
        attempt(launch_until_interrupted)

        listener.MAX_CALLS, limit = 10, listener.MAX_CALLS
        attempt(lambda: [x.fill(0) for _ in range(11)])
        listener.MAX_CALLS = limit

        raw = cp.RawKernel('extern "C" __global__ void raw(double* x) { x[0] = 1; }', "raw")
        with inflight.record() as recording:
            raw((1,), (1,), (x,))
        print([op.name for op in recording.unchecked], x.get()[0])
        """
    _, context, refused, raised, interrupted, too_long, last = output_of(tmp_path, source).splitlines()
    assert context == "context: 0"
    assert refused.startswith("CuptiRefusedError:")
    assert raised.startswith("ZeroDivisionError")
    assert interrupted.startswith("KeyboardInterrupt")
    assert too_long.startswith("TraceError:") and "250,000" in too_long
    assert last == "[] 1.0"


def test_a_kernel_compiled_before_setup_is_unchecked(tmp_path):
    source = """
        import cupy as cp
        x = cp.zeros(4)
        x += 1
        import inflight
        inflight.setup()
        with inflight.record() as recording:
            x += 1
            x *= 2
        print([op.source.text for op in recording.unchecked])
        """
    output = output_of(tmp_path, source)
    assert "inflight.setup()" in output
    assert output.endswith("['x += 1']\n")


def test_trace_finds_the_race_in_an_unmodified_script(tmp_path):
    source = """
        import cupy as cp
        a, b = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
        with a:
            x = cp.ones(1000)
        with b:
            print(x.sum())
        """
    result = python("-m", "inflight", "trace", script(tmp_path, source), "--json", tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text())
    assert result.returncode == 1, result.stderr
    assert trace["device"]["simulated"] is False
    assert [(finding["kind"], finding["lines"]) for finding in trace["findings"]] == [("race", [4, 6])]


@pytest.mark.parametrize("races", [False, True])
def test_repeated_launches_are_left_to_the_compiled_callback(tmp_path, races):
    source = f"""
        import inflight
        inflight.setup()
        import cupy as cp
        from numba import cuda
        from inflight.devices.cupti import live_capture

        @cuda.jit
        def bump(a):
            a[0] += 1

        x, y = cp.zeros(1), cuda.to_device([0.0])
        for rounds in (1, 1000):
            with inflight.record(races={races}) as recording:
                for _ in range(rounds):
                    x += 1
                    bump[1, 1](y)
                calls = live_capture.listener.capture.calls
                originals = set(id(call) for call in calls if call.signature is not None)
        kernels = [op for op in recording.ops if op.kind == "kernel"]
        print(len(originals), len(kernels), sum(op.host_start < op.host_end for op in kernels), int(x[0]))
        print(sum(bool(op.accesses) for op in kernels))
        """
    originals, *counts = map(int, output_of(tmp_path, source).split()[-5:])
    assert originals < 20
    assert counts == [2000, 2000, 1001, 2000 * races]


def test_two_threads_may_start_cuda_and_load_kernels_at_once(tmp_path):
    source = """
        import faulthandler, threading
        import inflight
        inflight.setup()
        import cupy as cp

        def load():
            for kind in "bhilfd":
                cp.arange(4, dtype=kind)

        faulthandler.dump_traceback_later(40, exit=True)
        with inflight.record() as recording:
            (loader := threading.Thread(target=load)).start()
            while loader.is_alive():
                cp.cuda.Stream(), cp.cuda.Event()  # CuPy makes these without letting go of Python's lock
        print(sum(op.name == "arange" for op in recording.ops))
        """
    assert output_of(tmp_path, source).splitlines()[-1] == "6"


@pytest.mark.parametrize("start", ["", "cp.ones(1)"], ids=["before the driver starts", "after it"])
def test_a_forked_child_hands_in_its_trace(tmp_path, start):
    source = f"""
        import multiprocessing
        import cupy as cp

        def work():
            for _ in range(0 if {start!r} else 2):
                with cp.cuda.Stream(non_blocking=True):
                    x = x + 1 if "x" in locals() else cp.ones(8)

        {start}
        (child := multiprocessing.get_context("fork").Process(target=work)).start()
        child.join()
        assert cp.ones(2).sum() == 2
        """
    result = python("-m", "inflight", "trace", script(tmp_path, source), timeout=40)
    assert result.returncode == (0 if start else 1), result.stdout + result.stderr
