"""Programs for the tracer over the MOCK of CUPTI, whose library is the argument. Prints JSON."""

import ctypes
import gc
import json
import signal
import sys
import threading
import time
from itertools import takewhile
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

import inflight
from inflight.devices.cupti import backend, decode, graphs, listener, live_capture, spin, stream_captures
from inflight.effects.host.observing import watch
from inflight.errors import InflightError
from support import mock_cupti

mock = mock_cupti.set_up(sys.argv[1])
ROUNDS = 200
CLOCKS_AGREE_MS = 0.05


def library(depth):
    """A launch from below some frames that are not the learner's."""
    __tracebackhide__ = True
    return library(depth - 1) if depth else mock.launch_ex(100, 0x51, 4)


def loop():
    for _ in range(ROUNDS):
        mock.launch(1, 0, 2)
        mock.launch(1, 0, 2)
        library(4)
        library(4)


def every_difference():
    current = ctypes.c_uint64.in_dll(mock, "current_context")
    for at in range(2 * ROUNDS):
        current.value = 0xC0 + at // 8 % 2
        mock.launch(1 + at % 2, 0x51 + at // 2 % 2, 1 + at // 4 % 2)
        mock.launch_ex(100 + at % 2, 0x51 + at // 2 % 2, 1 + at // 4 % 2)


def other_arrays():
    written, rows = (ctypes.c_uint64.in_dll(mock, name) for name in ("written", "rows"))
    for at in range(ROUNDS):
        written.value, rows.value = 0x30000 + at * 0x1000, 256 - at // 2 % 2
        mock.launch(1, 0, 2)
        mock.launch_ex(100, 0, 2)
    written.value, rows.value = 0x30000, 256


def from_the_pool():
    for at in range(ROUNDS):
        if at % 20 == 10:
            live_capture.listener.capture.handouts.append((live_capture.position(), 0x30000))
        mock.launch(1, 0, 2)


def pinned_midway():
    """For each launch from one line, whether its array was known to be one that the host can use."""
    array, written = np.zeros(256, np.float32), ctypes.c_uint64.in_dll(mock, "written")
    written.value = array.ctypes.data
    with inflight.record():
        for at in range(12):
            if at == 8:
                watch(array)
            mock.launch(1, 0, 2)
        calls = live_capture.listener.capture.calls
    written.value = 0x30000
    return [bool(call.watched) for call in calls if call.signature is not None]


def among_other_calls():
    for at in range(ROUNDS):
        mock.launch(1, 0x51, 2)
        time.perf_counter()
        if at % 50 == 0:
            mock.synchronize(0x51)


def far_below_the_learner():
    for _ in range(ROUNDS):
        library(20)
        library(20)


def helper(depth):
    return helper(depth - 1) if depth else mock.launch(1, 0, 2)


def two_callers_far_up():
    for _ in range(ROUNDS):
        helper(12)
        helper(12)


def reused_handles():
    for at in range(ROUNDS):
        mock.launch(1, 0x51, 2)
        if at % 50 == 10:
            mock.destroy_stream(0x51)
        if at % 50 == 30:
            mock.unload()


def failing():
    status = ctypes.c_int.in_dll(mock, "next_status")
    for at in range(ROUNDS):
        status.value = at % 3 == 0
        mock.launch(1, 0, 2)
    status.value = 0


def named_spins():
    def launch(*_):
        __tracebackhide__ = True
        mock.launch(1, 0, 1)

    spin.launch = launch
    for at in range(ROUNDS):
        inflight.spin(0, 0, name=f"spin {at}")


def threads():
    workers = [threading.Thread(target=loop) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def the_long_way(program):
    """With every launch in the listener, and decoded by itself."""
    with (
        patch.object(backend, "_repeats_for", lambda _: None),
        patch.object(decode._Decoder, "_launch_key", lambda *_: None),
    ):
        return described(program, races=True)


def calls_of(op):
    """The lines of its callers, up to the program."""
    callers = op.source.callers if op.source else ()
    return [call.line for call in takewhile(lambda call: call.text != "program()", callers)]


def described(program, races):
    before = sys.getrefcount(program.__code__)
    with inflight.record(races=races) as recording:
        program()
        calls, signatures = live_capture.listener.capture.calls, len(live_capture.listener.capture.signatures)
        entered = len({id(call) for call in calls if call.signature is not None})
    kernels = [op for op in recording.ops if op.kind == "kernel"]
    gc.collect()
    return {
        "ops": [
            [op.thread, op.name, op.source and op.source.line, calls_of(op), op.stream, op.launch]
            for op in kernels
        ],
        "accesses": [repr((op.accesses, op.unchecked)) for op in kernels],
        "kinds": [op.kind for op in recording.ops],
        "signatures": signatures,
        "entered Python": entered,
        "ran in its call": all(
            op.host_start < op.host_end and op.host_start <= op.start <= op.host_end + CLOCKS_AGREE_MS
            for op in kernels
        ),
        "starts": len({(op.thread, op.host_start) for op in kernels}),
        "references kept": sys.getrefcount(program.__code__) - before,
    }


def arguments_kept():
    """For each launch from one line, before and within a graph's capture."""
    with inflight.record(races=False):
        for at in range(6):
            if at == 3:
                graphs._begin(lambda _: None, SimpleNamespace(ptr=0x51))
            mock.launch(1, 0x51, 2)
        stream_captures.capturing.clear()
        return [len(call.arguments) for call in live_capture.listener.capture.calls]


def ending(program):
    try:
        with inflight.record(races=False):
            program()
    except (KeyboardInterrupt, InflightError) as error:
        return type(error).__name__


def interrupted():
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for at in range(200_000):
        mock.launch(1, 0, 2)
        if at == 100:
            signal.setitimer(signal.ITIMER_REAL, 0.001)


def outlived():
    """A thread is held up in the listener until the next recording. Returns that one's kernels."""
    inside, go, original = threading.Event(), threading.Event(), listener.signature_of

    def held_up(*kernel):
        inside.set()
        go.wait()
        return original(*kernel)

    def launch():
        for _ in range(4):
            mock.launch(7, 0, 2)

    listener.signature_of = held_up
    worker = threading.Thread(target=launch)
    with inflight.record(races=False):
        worker.start()
        inside.wait()
    gc.collect()
    with inflight.record(races=False) as recording:
        go.set()
        mock.launch(1, 0x51, 2)
        worker.join()
    listener.signature_of = original
    return sorted(op.name for op in recording.ops if op.kind == "kernel")


def joined():
    """The verdict on two streams that a thread's start, its wait and its end put in order."""

    def work(stream):
        mock.launch(1, stream, 2)
        mock.synchronize(stream)

    with inflight.record() as recording:
        work(0x51)
        (worker := threading.Thread(target=work, args=(0x52,))).start()
        worker.join()
        work(0x51)
    return recording.verdict.outcome


PROGRAMS = [loop, every_difference, among_other_calls, far_below_the_learner, reused_handles, failing]
answers = {
    program.__name__: {
        "long way": the_long_way(program),
        "times": described(program, races=False),
        "races": described(program, races=True),
    }
    for program in [*PROGRAMS, other_arrays, from_the_pool, named_spins, threads, two_callers_far_up]
}
answers |= {"pinned midway": pinned_midway(), "joined": joined()}
answers |= {"arguments kept": arguments_kept(), "interrupted": ending(interrupted), "outlived": outlived()}
print(json.dumps(answers, default=tuple))
