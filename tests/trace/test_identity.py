"""An operation knows its call stack, its arrays' names and how its line spelled it, on either device."""

import json
import threading
import time
from types import SimpleNamespace

import cupy as cp
import cupyx
import numpy as np
import pytest
from numba import cuda
from support.tracing import independent_streams, kernels, marked_lines, on_device, traced

import inflight
from inflight.trace.model import Kind, Spelling


def bump(a, b, stream):
    with stream:
        a += b  # helper


def nested(depth, *arguments):
    return nested(depth - 1, *arguments) if depth else bump(*arguments)


def arrays(recording):
    return [{access.array for access in op.accesses} for op in kernels(recording)]


@pytest.fixture(scope="module")
def helper_race():
    left, right = independent_streams()
    buffers, step = [on_device(np.ones(1000)) for _ in range(2)], on_device(np.ones(1000))

    def program():
        for _ in range(3):
            nested(12, buffers[0], step, left)  # first
            bump(buffers[1], step, right)  # innocent
            nested(12, buffers[0], step, right)  # wrong

    return program, traced(program)


def test_the_whole_stack_is_kept_however_deep(helper_race):
    program, recording = helper_race
    calls = [min(marked_lines(program, f"# {mark}")) for mark in ("first", "innocent", "wrong")]
    for op, call, depth in zip(kernels(recording), 3 * calls, 3 * [13, 0, 13], strict=True):
        assert {op.source.line} == marked_lines(bump, "# helper")
        assert (op.source.callers[depth].file, op.source.callers[depth].line) == (__file__, call)


def test_arrays_have_the_names_of_the_outermost_code(helper_race):
    assert arrays(helper_race[1]) == 3 * [{f"buffers[{at}]", "step"} for at in (0, 1, 0)]


def test_identities_are_saved_loaded_and_exported(helper_race, tmp_path):
    _, recording = helper_race
    recording.save(tmp_path / "trace.json")
    assert inflight.load(tmp_path / "trace.json").trace == recording.trace
    recording.save_perfetto(tmp_path / "perfetto.json")
    op, events = kernels(recording)[0], json.loads((tmp_path / "perfetto.json").read_text())["traceEvents"]
    shown = next(event["args"] for event in events if event.get("args", {}).get("op") == op.id)
    assert shown["stable id"] == op.stable_id
    assert len(shown["called from"]) == len(op.source.callers)
    assert "buffers[0]" in shown["arrays"]


def test_a_stable_id_is_unique_and_survives_other_work_before_it():
    x = on_device(np.ones(10))

    def program(more):
        if more:
            inflight.spin(0)
        for _ in range(3):
            cp.add(x, 1, out=x)

    plain, longer = (kernels(traced(lambda more=more: program(more))) for more in (False, True))
    assert [op.stable_id for op in plain] == [op.stable_id for op in longer[1:]]
    assert len({op.stable_id for op in longer}) == 4


def test_a_name_follows_its_array_and_not_the_address():
    job = SimpleNamespace(parts={"in": on_device(np.ones(1000))})

    def program():
        first = job.parts["in"] + 1
        first[10:20] *= 2
        del first
        second = job.parts["in"] + 2
        second += 1

    found = arrays(traced(program))
    assert (found[0], found[1]) == ({"job.parts['in']", "first"}, {"first"})
    assert found[-2:] == [{"job.parts['in']", "second"}, {"second"}]


def test_a_new_stream_does_not_inherit_the_name_of_one_whose_handle_it_gets():
    globals()["dropped"] = cp.cuda.Stream()
    with inflight.record() as recording:
        del globals()["dropped"]
        made = cp.cuda.Stream()
        inflight.spin(1, made)
    assert [stream.name for stream in recording.streams] == ["made"]


def test_pinned_and_numba_arrays_are_named_in_any_thread():
    pinned, device = cupyx.zeros_pinned(100), cuda.device_array(100)

    def program():
        worker = threading.Thread(target=lambda: device.copy_to_host(pinned))
        worker.start()
        worker.join()

    (copy,) = (op for op in traced(program).ops if op.kind is Kind.COPY)
    assert ({access.array for access in copy.accesses}, copy.source.callers) == ({"pinned", "device"}, ())


def test_each_wait_and_reading_knows_how_it_was_spelled():
    x, stream = on_device(np.ones(100)), cp.cuda.Stream.null
    alias, numbas = stream.synchronize, cuda.stream()

    def program():
        start = time.perf_counter()
        x.get(), stream.synchronize()
        synchronize_me = float(x[0])  # not a synchronize()
        alias()
        cp.cuda.Device().synchronize()
        with numbas.auto_synchronize():
            len(x)
        x[x > 0]
        if time.perf_counter() - start > 1e9:
            return None
        later = time.perf_counter()
        return time.perf_counter() - start, later, synchronize_me

    ops = traced(program).ops
    waits, readings = ([op.spelling for op in ops if op.kind is kind] for kind in (Kind.SYNC, Kind.TIMER))
    assert waits == ["fetch", "wait", "value", "wait", "cupy-wait", "wait", "mask"]
    assert readings == [Spelling.START, Spelling.DEADLINE, Spelling.KEPT, Spelling.DIFFERENCE]


def test_work_named_sleep_is_no_sleep(tmp_path):
    def program():
        time.sleep(0.001)
        inflight.cpu_work(0.1, name="sleep")

    traced(program).save(path := tmp_path / "trace.json")
    assert [op.idle for op in inflight.load(path).ops] == [True, False]
    older = json.loads(path.read_text())
    older["ops"] = [{key: older["ops"][0][key] for key in ("id", "kind", "name", "host_start", "host_end")}]
    path.write_text(json.dumps(older))
    assert inflight.load(path).ops[0].idle
