"""The delays before, between and after pieces of work."""

from __future__ import annotations

from functools import partial
from typing import Any

import cupy as cp
import cupyx
import numpy as np

from inflight.calibration.stopwatch import Work
from inflight.calibration.suite import BATCH, CalibrationSuite, Constants, at_least, repeated

_FEW_NODES, _ROUNDS = 4, 20
_UFUNC_THREADS, _BUSY_STREAMS = 128, 4
_COPY_BYTES = 128 << 10  # a smaller upload may bypass the copy engine


def latencies(suite: CalibrationSuite) -> Constants:
    """In the model, a kernel takes `shortest` in a graph, and `gap` more in a busy stream.

    In an idle stream it starts `max(start, gap)` after its launch, and a wait ends `wake_up` after it.
    """
    watch, stream, known, one = suite.watch, suite.stream, suite.known, suite.small[:1]
    ufunc = partial(cp.negative, one, out=one)  # the usual short kernel
    in_stream = suite.in_a_row_us(ufunc, BATCH)
    until_done = watch.events_us(suite.shortest) - known["raw_launch_us"]
    until_awake = suite.with_wait_us(suite.shortest, 10) - known["raw_launch_us"]
    callback = suite.with_wait_us(partial(stream.launch_host_func, lambda _: None, None), 10)
    event, switch = _hop_us(suite, ufunc) - in_stream, _switch_us(suite, ufunc, in_stream)

    long_replay, short_replay = (
        partial(_graph(stream, ufunc, n).launch, stream) for n in (BATCH, _FEW_NODES)
    )
    long_us, short_us = suite.in_a_row_us(long_replay, 2), suite.in_a_row_us(short_replay, _ROUNDS)
    shortest = min((long_us - short_us) / (BATCH - _FEW_NODES), in_stream)
    gap, launch_us = in_stream - shortest, watch.host_us(short_replay, _ROUNDS)
    node_us = (watch.host_us(long_replay, 2) - launch_us) / (BATCH - _FEW_NODES)
    # Events add a delay of their own. It must not lengthen the round trip, which is the surer figure.
    start = max(min(until_done, until_awake) - shortest, gap)
    return at_least(
        {
            "start_latency_us": start,
            "shortest_work_us": shortest,
            "work_gap_us": gap,
            "graph_gap_us": short_us - _FEW_NODES * shortest,
            "event_latency_us": event,
            "engine_switch_us": switch,
            "wake_up_us": until_awake - shortest - start,
            "callback_latency_us": callback - known["copy_call_us"] - until_awake,
            "graph_launch_us": launch_us - _FEW_NODES * node_us,
            "graph_node_us": node_us,
            "spread_us": _node_us(suite, int(known["multiprocessors"]), 1) - _node_us(suite, 1, 1),
            "kernel_start_us": _kernel_start_us(suite),
        }
    )


def _node_us(suite: CalibrationSuite, blocks: int, streams: int) -> float:
    """The time per kernel of `blocks` blocks, when `streams` streams each replay a graph of them."""
    lanes = []
    for _ in range(streams):
        with cp.cuda.Stream(non_blocking=True) as stream:
            x = cp.zeros(blocks * _UFUNC_THREADS, np.int8)
            (kernel := partial(cp.negative, x, out=x))()
            lanes.append((stream, _graph(stream, kernel, BATCH), x))
        stream.synchronize()

    def replay(times: int) -> None:
        for stream, *_ in lanes:
            stream.wait_event(suite.watch.start)
        for stream, graph, _ in lanes * times:
            graph.launch(stream)
        for stream, *_ in lanes:
            suite.stream.wait_event(stream.record())

    once, twice = (suite.watch.device_us(partial(replay, times)) for times in (1, 2))
    return (twice - once) / (BATCH * streams)


def _kernel_start_us(suite: CalibrationSuite) -> float:
    """The dispatcher's time per kernel, measured with enough streams to make it the bottleneck."""
    known = suite.known
    resident = known["multiprocessors"] * known["threads_per_multiprocessor"] // _UFUNC_THREADS
    blocks = max(int(resident) // _BUSY_STREAMS, 1)
    return _node_us(suite, blocks, _BUSY_STREAMS) - blocks * known["block_start_ns"] / 1e3


def _hop_us(suite: CalibrationSuite, kernel: Work) -> float:
    """The time per kernel when two streams alternate through events."""
    other, event = cp.cuda.Stream(non_blocking=True), cp.cuda.Event()

    def to_and_fro() -> None:
        for here, there in ((suite.stream, other), (other, suite.stream)):
            with here:
                kernel()
            there.wait_event(here.record(event))

    return suite.in_a_row_us(to_and_fro, _ROUNDS) / 2


def _switch_us(suite: CalibrationSuite, kernel: Work, kernel_us: float) -> float:
    """The cost of a switch between a copy and a kernel in one stream."""
    x, pinned = cp.empty(_COPY_BYTES, np.uint8), cupyx.empty_pinned(_COPY_BYTES, np.uint8)
    upload, download = partial(x.set, pinned), partial(x.get, out=pinned, blocking=False)
    apart_us = suite.in_a_row_us(upload, _ROUNDS) + suite.in_a_row_us(download, _ROUNDS) + 2 * kernel_us
    in_turns_us = suite.in_a_row_us(lambda: (upload(), kernel(), download(), kernel()), _ROUNDS)
    return (in_turns_us - apart_us) / (4 - 2 / _ROUNDS)  # each run of copies begins with a switch too


def _graph(stream: Any, kernel: Work, nodes: int) -> Any:
    stream.begin_capture()
    repeated(kernel, nodes)()
    return stream.end_capture()
