"""Work captured once and replayed."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import cupy as cp
import cupyx
import numpy as np
from numba import cuda, float32

from fidelity_programs import Program
from fidelity_programs.supplies import THREADS, blocks, on_gpu, on_host, pinned, streams, tiles


def capture(stream: Any, work: Callable[[], None]) -> Any:
    cp.cuda.runtime.deviceSynchronize()
    with stream:
        work()  # compile everything before the capture
        stream.synchronize()
        stream.begin_capture()
        work()
        return stream.end_capture()


def upload(device: Any, host: Any, stream: Any) -> None:
    kind = cp.cuda.runtime.memcpyHostToDevice
    cp.cuda.runtime.memcpyAsync(device.data.ptr, host.ctypes.data, host.nbytes, kind, stream.ptr)


def download(host: Any, device: Any, stream: Any) -> None:
    kind = cp.cuda.runtime.memcpyDeviceToHost
    cp.cuda.runtime.memcpyAsync(host.ctypes.data, device.data.ptr, host.nbytes, kind, stream.ptr)


FDTD = r"""
extern "C" __global__ void update_h(const float* ez, float* hx, float* hy, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n - 1 || y >= n - 1) return;
    int p = y * n + x;
    hx[p] -= 0.5f * (ez[p + n] - ez[p]);
    hy[p] += 0.5f * (ez[p + 1] - ez[p]);
}

extern "C" __global__ void update_e(float* ez, const float* hx, const float* hy, const float* eps, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
    int p = y * n + x;
    ez[p] += 0.5f / eps[p] * (hy[p] - hy[p - 1] - hx[p] + hx[p - n]);
}
"""


def v_microwave_cavity() -> Program:
    """150 FDTD steps of a 512 x 512 cavity in one graph"""
    size = 512
    update_h, update_e = cp.RawKernel(FDTD, "update_h"), cp.RawKernel(FDTD, "update_e")
    mode = np.sin(np.linspace(0, 3 * np.pi, size, dtype=np.float32))
    ez = cp.asarray(np.outer(mode, mode))
    hx, hy, eps = cp.zeros_like(ez), cp.zeros_like(ez), cp.ones_like(ez)
    eps[200:300, 150:350] = 4
    grid, block = tiles(ez)
    (stream,) = streams(1)

    def steps() -> None:
        for _ in range(150):
            update_h(grid, block, (ez, hx, hy, np.int32(size)))
            update_e(grid, block, (ez, hx, hy, eps, np.int32(size)))

    graph = capture(stream, steps)

    def run() -> None:
        graph.launch(stream)
        stream.synchronize()

    yield run


DENSE = r"""
extern "C" __global__ void dense_tanh(const float* x, const float* w, const float* b, float* y,
                                      int inputs, int outputs) {
    int unit = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y;
    if (unit >= outputs) return;
    float sum = b[unit];
    for (int k = 0; k < inputs; k++) sum += x[row * inputs + k] * w[k * outputs + unit];
    y[row * outputs + unit] = tanhf(sum);
}
"""


def v_robot_policy() -> Program:
    """Thirty control ticks of a small policy network: a graph with its copies, and a wait each tick"""
    robots, widths = 16, (48, 256, 256, 128, 12)
    dense = cp.RawKernel(DENSE, "dense_tanh")
    weights = [(on_gpu(a, b, seed=a + b) - 0.5) * 0.2 for a, b in pairwise(widths)]
    biases = [on_gpu(width) * 0.1 for width in widths[1:]]
    layers = [cp.empty((robots, width), cp.float32) for width in widths]
    readings = on_host(30, robots, widths[0])
    seen, actions = pinned(robots, widths[0]), pinned(robots, widths[-1])
    (stream,) = streams(1)

    def infer() -> None:
        upload(layers[0], seen, stream)
        for x, w, b, y in zip(layers, weights, biases, layers[1:], strict=False):
            inputs, outputs = w.shape
            dense((blocks(outputs), robots), (THREADS,), (x, w, b, y, np.int32(inputs), np.int32(outputs)))
        download(actions, layers[-1], stream)

    graph = capture(stream, infer)

    def run() -> list[Any]:
        commands = []
        for reading in readings:
            seen[...] = reading
            graph.launch(stream)
            stream.synchronize()
            commands.append(actions.copy())
        return commands

    yield run


@cuda.jit
def react(u: Any, v: Any, next_u: Any, next_v: Any) -> None:
    x, y = cuda.grid(2)
    height, width = u.shape
    if x < width and y < height:
        west, east = (x + width - 1) % width, (x + 1) % width
        north, south = (y + height - 1) % height, (y + 1) % height
        a, b = u[y, x], v[y, x]
        spread_a = u[y, west] + u[y, east] + u[north, x] + u[south, x] - float32(4) * a
        spread_b = v[y, west] + v[y, east] + v[north, x] + v[south, x] - float32(4) * b
        rate = a * b * b
        next_u[y, x] = a + float32(0.16) * spread_a - rate + float32(0.035) * (float32(1) - a)
        next_v[y, x] = b + float32(0.08) * spread_b + rate - float32(0.095) * b


def v_turing_patterns() -> Program:
    """Gray-Scott on 384 x 384: a graph of 20 Numba launches, replayed ten times a frame"""
    size = 384
    seeds = (on_gpu(size, size) < 0.2).astype(cp.float32)
    fields = [1 - 0.5 * seeds, 0.5 * seeds, cp.empty_like(seeds), cp.empty_like(seeds)]
    u, v, next_u, next_v = (cuda.as_cuda_array(field, sync=False) for field in fields)
    frame = cupyx.empty_pinned((size, size), np.float32)
    grid, block = tiles(seeds)
    (stream,) = streams(1)
    wrapped = cuda.external_stream(stream.ptr)

    def steps() -> None:
        for _ in range(10):
            react[grid, block, wrapped](u, v, next_u, next_v)
            react[grid, block, wrapped](next_u, next_v, u, v)

    graph = capture(stream, steps)

    def run() -> None:
        for _ in range(10):
            graph.launch(stream)
        download(frame, fields[1], stream)
        stream.synchronize()

    yield run


def v_bearing_monitor() -> Program:
    """RMS, peak and roughness of 256 vibration channels, on three branches of a graph, for six windows"""
    channels, samples = 256, 4096
    windows = pinned(6, channels, samples)
    raw = cp.zeros((channels, samples), cp.float32)
    centred, squares, sizes = (cp.empty_like(raw) for _ in range(3))
    jumps = cp.empty((channels, samples - 1), cp.float32)
    level, features = cp.empty((channels, 1), cp.float32), cp.empty((3, channels), cp.float32)
    report = cupyx.empty_pinned((len(windows), 3, channels), np.float32)
    main, second, third = streams(3)
    ready, second_done, third_done = (cp.cuda.Event(disable_timing=True) for _ in range(3))

    def measure() -> None:
        cp.mean(raw, axis=1, keepdims=True, out=level)
        cp.subtract(raw, level, out=centred)
        ready.record(main)
        with second:
            second.wait_event(ready)
            cp.abs(centred, out=sizes)
            cp.max(sizes, axis=1, out=features[1])
            second_done.record(second)
        with third:
            third.wait_event(ready)
            cp.subtract(centred[:, 1:], centred[:, :-1], out=jumps)
            cp.abs(jumps, out=jumps)
            cp.mean(jumps, axis=1, out=features[2])
            third_done.record(third)
        cp.square(centred, out=squares)
        cp.mean(squares, axis=1, out=features[0])
        cp.sqrt(features[0], out=features[0])
        main.wait_event(second_done)
        main.wait_event(third_done)

    graph = capture(main, measure)

    def run() -> None:
        for window, row in zip(windows, report, strict=False):
            upload(raw, window, main)
            graph.launch(main)
            download(row, features, main)
        main.synchronize()

    yield run


def v_epidemic_ensemble() -> Program:
    """120 days of 50,000 SIR scenarios, CuPy ufuncs captured a day at a time"""
    count = 50_000
    contact, recovery = 0.15 + 0.35 * on_gpu(count), 0.05 + 0.1 * on_gpu(count, seed=1)
    healthy, ill, peak, caught, cured = (cp.zeros(count, cp.float32) for _ in range(5))
    (stream,) = streams(1)

    def day() -> None:
        cp.multiply(healthy, ill, out=caught)
        cp.multiply(caught, contact, out=caught)
        cp.multiply(ill, recovery, out=cured)
        cp.subtract(healthy, caught, out=healthy)
        cp.add(ill, caught, out=ill)
        cp.subtract(ill, cured, out=ill)
        cp.maximum(peak, ill, out=peak)

    graph = capture(stream, day)

    def run() -> float:
        with stream:
            healthy.fill(0.999)
            ill.fill(0.001)
            peak.fill(0)
            for _ in range(120):
                graph.launch(stream)
            return float(peak.mean())

    yield run


PROGRAMS = [v_microwave_cavity, v_robot_policy, v_turing_patterns, v_bearing_monitor, v_epidemic_ensemble]
