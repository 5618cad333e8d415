"""The decoder, on raw captures from an H100. None of this needs a GPU."""

from dataclasses import replace
from pathlib import Path

import pytest
from support import capture_files, captured
from support.tracing import traced

from inflight.analysis.edges import edges
from inflight.devices.cupti.cupy_kernels import read_signature
from inflight.devices.cupti.decode import decode
from inflight.effects import unchecked
from inflight.trace.model import WORK, Direction, Kind, Mode
from inflight.views.findings import analyse
from inflight.views.recording import Recording

CAPTURES = Path(__file__).with_name("captures")
NBYTES = 4 * captured.N


def load(name):
    return capture_files.load(CAPTURES / f"{name}.json")


def decoded(name):
    return analyse(decode(load(name)))


def work(trace):
    return [op for op in trace.ops if op.kind in WORK]


def races(trace):
    return [[trace.ops[op].source.text for op in f.ops] for f in trace.findings if f.kind == "race"]


def test_the_race_is_decoded_with_its_lines_and_bytes():
    trace = decoded("race")
    produce, consume = work(trace)
    assert (trace.device.name, trace.device.simulated) == ("NVIDIA H100 80GB HBM3", False)
    assert [(s.name, s.kind, s.priority) for s in trace.streams if s.kind != "legacy"] == [
        ("producer", "non-blocking", 0),
        ("consumer", "non-blocking", -1),
    ]
    assert (produce.launch.grid, produce.launch.block) == ((4096, 1, 1), (256, 1, 1))
    assert [(a.name, a.mode) for a in consume.accesses] == [("source", Mode.READ), ("out", Mode.WRITE)]
    assert produce.accesses[0].region == consume.accesses[0].region
    assert tuple(produce.accesses[0].region)[1:] == (4, (captured.N,), (4,))
    assert produce.end < consume.start  # it ran in the right order, by luck
    assert races(trace) == [[produce.source.text, consume.source.text]]
    assert all(op.implicit for op in trace.ops if op.kind in (Kind.RECORD, Kind.WAIT))  # DLPack's


def test_strides_events_polls_and_callbacks():
    trace = decoded("mended")
    spin, add, multiply, _, callback = work(trace)
    assert spin.end - spin.start == pytest.approx(1, abs=0.04)
    assert [access.region.strides for access in multiply.accesses] == [(8,), (8,)]
    assert [(edge.source, edge.target, edge.reason) for edge in edges(trace)] == [(add, multiply, "event")]
    assert [op.kind for op in trace.ops if op.parent == callback.id] == [Kind.HOST_ACCESS]
    assert [op.ready for op in trace.ops if op.kind is Kind.QUERY][-2:] == [False, True]
    assert not races(trace)


def test_copies_know_their_memory_and_cupys_own_events_vanish():
    trace = decoded("copies")
    assert [tuple(op.transfer)[:4] for op in work(trace)] == [
        (Direction.UPLOAD, NBYTES, False, False),
        (Direction.UPLOAD, NBYTES, True, False),
        (Direction.ON_DEVICE, NBYTES, False, False),
        (Direction.ON_DEVICE, NBYTES, False, False),
        (Direction.UPLOAD, NBYTES, False, False),
        (Direction.DOWNLOAD, NBYTES, True, False),
    ]
    assert [len(op.accesses) for op in work(trace)] == [1, 1, 1, 2, 2, 1]
    assert any(call.api == "cuEventQuery" for call in load("copies").calls)
    assert not any(op.kind in (Kind.RECORD, Kind.QUERY) for op in trace.ops)
    assert races(trace) == [["scene.x.set(scene.pinned)", "scene.pinned[:10] = 1"]]


def test_reductions_are_seen_and_cublas_outside_a_declared_call_is_not():
    capture = load("libraries")
    for call in capture.calls:
        if call.signature is not None and capture.signatures[call.signature].name == "cuBLAS":
            call.accesses = None
    trace = decode(capture)
    read = {op.name: a.region.extent for op in work(trace) for a in op.accesses if a.mode is Mode.READ}
    assert [read[name][1] - read[name][0] for name in ("sum", "any", "max")] == [NBYTES, NBYTES, 4 * 4096]
    assert {(op.name, op.unchecked) for op in trace.unchecked} == {("cuBLAS", unchecked.CUBLAS)}
    assert [stream.kind for stream in trace.streams] == ["legacy", "per-thread"]
    (timer,) = (op for op in trace.ops if op.kind is Kind.TIMER)
    assert [timer.since, timer.event] == [op.event for op in trace.ops if op.kind is Kind.RECORD]


@pytest.mark.parametrize("program", captured.PROGRAMS, ids=lambda program: program.__name__)
def test_this_device_tells_the_same_story_as_the_capture(program):
    def story(trace):
        steps = [(op.source.text, op.kind, trace.streams[op.stream].kind) for op in work(trace)]
        return list(dict.fromkeys(steps)), races(trace)

    scene = captured.Scene()
    trace = traced(lambda: program(scene)).trace
    assert story(trace) == story(decoded(program.__name__))
    assert not trace.unchecked


@pytest.mark.parametrize("path", sorted(CAPTURES.glob("*.json")), ids=lambda path: path.stem)
def test_a_capture_has_ordered_times_draws_and_saves_unchanged(path, tmp_path):
    trace = decoded(path.stem)
    assert all(0 <= op.host_start <= op.start <= op.end for op in work(trace))
    assert Recording(trace).png().startswith(b"\x89PNG")
    capture_files.save(capture_files.load(path), tmp_path / "again.json")
    assert decode(capture_files.load(tmp_path / "again.json")) == decode(capture_files.load(path))


def test_a_failed_call_is_no_operation():
    capture = load("race")
    capture.calls = [replace(call, status=1) if "Launch" in call.api else call for call in capture.calls]
    assert not work(decode(capture))


def test_a_kernel_on_mapped_or_managed_memory_is_unchecked():
    capture = load("race")
    capture.host_visible = [work(decode(capture))[1].accesses[1].region.address]
    assert [(op.name, op.unchecked) for op in decode(capture).unchecked] == [
        ("consume", unchecked.HOST_VISIBLE)
    ]


@pytest.mark.parametrize(
    "parameters", ["const float* x, int n", "CArray<Unknown, 1, 1, 1> _raw_x, CIndexer<1, 1> _ind"]
)
def test_a_kernel_that_cannot_be_read_is_unchecked(parameters):
    signature = read_signature("mine", f'extern "C" __global__ void mine({parameters}) {{}}')
    assert (signature.parameters, signature.unchecked) == ((), unchecked.FOREIGN_KERNEL)


def test_a_replay_repeats_the_captured_accesses_in_the_graphs_order():
    trace = decoded("graph")
    launches = [op.id for op in trace.ops if op.kind is Kind.REPLAY]
    assert [(op.name, op.replay, trace.streams[op.stream].kind == "graph") for op in work(trace)] == [
        (name, launch, name != "add") for launch in launches for name in ("add", "memset", "copy")
    ]
    assert races(trace) == [["scene.x += 1", "cp.copyto(scene.y, scene.x)"]]


def test_a_graph_whose_nodes_do_not_match_its_capture_is_unchecked():
    capture = load("graph")
    capture.graphs[0].calls = [call for call in capture.graphs[0].calls if "Memset" not in call.api]
    assert {op.unchecked for op in decode(capture).unchecked} == {unchecked.GRAPH}
