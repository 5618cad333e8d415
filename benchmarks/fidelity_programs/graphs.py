"""Programs that replay captured work. Capturing is part of the set-up, and is not timed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cupy as cp
import numpy as np
from cupy.cuda import runtime
from numba import cuda

from fidelity_programs import Program, kernels
from fidelity_programs.supplies import MI, THREADS, blocks, on_gpu, pinned, streams, tiles


def captured(stream: Any, step: Callable[[], object], times: int = 1) -> Any:
    with stream:
        step()  # compiles, which a capture should not
        runtime.deviceSynchronize()
        stream.begin_capture()
        for _ in range(times):
            step()
        return stream.end_capture()


def replays(graph: Any, stream: Any, count: int, wait: bool = False) -> Callable[[], None]:
    def run() -> None:
        for _ in range(count):
            graph.launch(stream)
            if wait:
                stream.synchronize()

    return run


def _logistic_map(size: int) -> Callable[[], None]:
    """A step of three ufuncs. It allocates nothing, as a graph keeps the addresses that it captured."""
    x, rest = on_gpu(size), cp.empty(size, np.float32)

    def step() -> None:
        cp.subtract(1, x, out=rest)
        cp.multiply(x, rest, out=x)
        cp.multiply(x, 3.7, out=x)

    return step


def long_chain() -> Program:
    """240 small ufuncs in a chain, replayed 5 times"""
    (stream,), step = streams(1), _logistic_map(16_384)
    yield replays(captured(stream, step, 80), stream, 5)


def short_chain() -> Program:
    """3 small ufuncs, replayed 300 times"""
    (stream,), step = streams(1), _logistic_map(2048)
    yield replays(captured(stream, step), stream, 300)


def large_arrays() -> Program:
    """6 ufuncs on 16 Mi floats, replayed 3 times"""
    (stream,), step = streams(1), _logistic_map(16 * MI)
    yield replays(captured(stream, step, 2), stream, 3)


def numba_steps() -> Program:
    """40 Numba steps on 512², replayed 5 times"""
    (stream,), a, b = streams(1), on_gpu(512, 512), on_gpu(512, 512)
    heat = kernels.heat[*tiles(a), cuda.external_stream(stream.ptr)]
    yield replays(captured(stream, lambda: (heat(a, b), heat(b, a)), 20), stream, 5)


def fork_and_join() -> Program:
    """4 branches of 6 ufuncs, replayed 40 times"""
    main, *sides = streams(5)
    steps, events = [_logistic_map(65_536) for _ in sides], [cp.cuda.Event() for _ in range(5)]

    def fan_out() -> None:
        forked = main.record(events[-1])
        for side, step, event in zip(sides, steps, events, strict=False):
            side.wait_event(forked)
            with side:
                step()
                step()
            main.wait_event(side.record(event))

    yield replays(captured(main, fan_out), main, 40)


def with_copies() -> Program:
    """Upload 1 MiB, 2 ufuncs and download, replayed 50 times with a wait"""
    (stream,), source, target, x = streams(1), pinned(MI // 4), pinned(MI // 4), on_gpu(MI // 4)

    def step() -> None:
        runtime.memcpyAsync(x.data.ptr, source.ctypes.data, x.nbytes, runtime.memcpyHostToDevice, stream.ptr)
        cp.tanh(cp.square(x, out=x), out=x)
        runtime.memcpyAsync(target.ctypes.data, x.data.ptr, x.nbytes, runtime.memcpyDeviceToHost, stream.ptr)

    yield replays(captured(stream, step), stream, 50, wait=True)


def checked_solver() -> Program:
    """10 raw kernels and a Numba sum, whose result is read after each of 30 replays"""
    (stream,), x, goal, out = streams(1), on_gpu(32_768), on_gpu(32_768, seed=1), on_gpu(1)
    relax, numba_stream = cp.RawKernel(kernels.RELAX_SOURCE, "relax"), cuda.external_stream(stream.ptr)

    def step() -> None:
        for _ in range(10):
            relax((blocks(x.size),), (THREADS,), (x, goal, np.float32(0.01), np.int32(x.size)))
        out.fill(0)
        kernels.total[blocks(x.size), THREADS, numba_stream](x, out)

    graph = captured(stream, step)

    def run() -> None:
        for _ in range(30):
            graph.launch(stream)
            out.get(stream=stream)

    yield run


def side_by_side() -> Program:
    """3 graphs of 30 ufuncs in 3 streams, each replayed 10 times"""
    queues, steps = streams(3), [_logistic_map(100_000) for _ in range(3)]
    graphs = [captured(stream, step, 10) for stream, step in zip(queues, steps, strict=True)]

    def run() -> None:
        for _ in range(10):
            for graph, stream in zip(graphs, queues, strict=True):
                graph.launch(stream)

    yield run


PROGRAMS = [
    long_chain,
    short_chain,
    large_arrays,
    numba_steps,
    fork_and_join,
    with_copies,
    checked_solver,
    side_by_side,
]
