"""What the live view is told of each operation: its order with the others, and what held it."""

import cupy as cp
import cupyx
import pytest
from views.scenes import SCENES

import inflight
from inflight.analysis.edges import edges
from inflight.analysis.holders import Hold, holders
from inflight.analysis.index import TraceIndex
from inflight.analysis.order import Order
from inflight.analysis.precedence import predecessors


@pytest.mark.parametrize(
    "name", ["barrier", "callback", "diamond", "double_buffer", "events", "graph", "threads", "two_gpus"]
)
def test_chains_of_predecessors_are_exactly_the_order(name):
    trace = SCENES[name]()
    order, ancestors = Order(trace), []
    for direct in predecessors(trace, order):
        ancestors.append(set(direct).union(*(ancestors[one] for one in direct)))
    calls = [op for op in trace.ops if op.parent is None]
    for op in calls:
        assert ancestors[op.id] == {
            other.id for other in calls if other.id < op.id and order.before(other, op)
        }


def in_its_stream(one, two):
    inflight.spin(1, stream=one, name="holder")
    inflight.spin(1, stream=one)


def behind_an_event(one, two):
    inflight.spin(1, stream=one, name="holder")
    two.wait_event(one.record())
    inflight.spin(1, stream=two)


def behind_the_default_stream(one, two):
    inflight.spin(1, name="holder")
    inflight.spin(1, stream=two)


def launched_at_once(one, two):
    inflight.spin(1, stream=one)


def launched_late(one, two):
    inflight.cpu_work(1)
    inflight.spin(1, stream=one)


def behind_another_copy(one, two):

    source, targets = cupyx.zeros_pinned(1 << 20), cp.empty((2, 1 << 20))
    for target, stream in zip(targets, (one, two), strict=True):
        target.set(source, stream=stream)


def behind_a_full_gpu(one, two):
    inflight.spin(1, stream=one, name="holder", blocks=264, threads=1024)
    inflight.spin(1, stream=two, blocks=264, threads=1024)


@pytest.mark.sim
@pytest.mark.parametrize(
    ("program", "hold", "holder"),
    [
        (in_its_stream, Hold.STREAM, "holder"),
        (behind_an_event, Hold.EVENT, "holder"),
        (behind_the_default_stream, Hold.DEFAULT_STREAM, "holder"),
        (launched_at_once, Hold.LAUNCH, None),
        (launched_late, Hold.BUSY_HOST, "CPU work"),
        (behind_another_copy, Hold.COPY_ENGINE, "upload"),
        (behind_a_full_gpu, Hold.FULL_GPU, "holder"),
    ],
)
def test_what_held_the_last_piece_of_work(program, hold, holder):
    streams = cp.cuda.Stream(), cp.cuda.Stream()
    inflight.spin(0)
    with inflight.record() as run:
        program(*streams)
    *_, (_, found) = holders(TraceIndex(run.trace), edges(run.trace))
    assert (found.hold, found.op and found.op.name) == (hold, holder)
