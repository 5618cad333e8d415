"""The programs behind the raw captures. After changing one, record them again."""

import cupy as cp
import cupyx
import numpy as np
from numba import cuda

import inflight

N = 1 << 20


@cuda.jit
def produce(out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = i


@cuda.jit
def consume(source, factor, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = factor * source[i]


class Scene:
    def __init__(self):
        self.streams = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True, priority=-1)
        self.x, self.y = cp.zeros(N, np.float32), cp.zeros(N, np.float32)
        self.pinned, self.pageable = cupyx.zeros_pinned(N, np.float32), np.zeros(N, np.float32)
        cuda.synchronize()


def race(scene):
    producer, consumer = (cuda.external_stream(stream.ptr) for stream in scene.streams)
    produce[N // 256, 256, producer](scene.x)
    consume[N // 256, 256, consumer](scene.x, 2.0, scene.y)
    cuda.synchronize()


def mended(scene):
    producer, consumer = scene.streams
    with producer:
        inflight.spin(1)
        scene.x[::2] += 1
    consumer.wait_event(producer.record())
    with consumer:
        cp.multiply(scene.x[::2], 2, out=scene.y[1::2])
        scene.y.get(out=scene.pinned, blocking=False)
    consumer.launch_host_func(np.sum, scene.pinned)
    while not consumer.done:
        pass
    scene.pinned.max()


def copies(scene):
    stream = scene.streams[0]
    with stream:
        staged = cp.asarray(scene.pageable)
        scene.x.set(scene.pageable)
        scene.y.fill(0)
        cp.copyto(scene.y, staged)
        scene.x.set(scene.pinned)
    scene.pinned[:10] = 1
    stream.synchronize()
    cuda.as_cuda_array(scene.y, sync=False).copy_to_host(scene.pageable)


def libraries(scene):
    start, stop = cp.cuda.Event(), cp.cuda.Event()
    table = scene.x[:4096].reshape(64, 64)
    start.record()
    total = scene.x.sum()
    scene.y.any()
    table.T.max(axis=1)
    table @ table
    with cp.cuda.Stream.ptds:
        total += 1
    stop.record()
    float(total)
    cp.cuda.get_elapsed_time(start, stop)


def graph(scene):
    main, side = scene.streams
    with main:
        main.begin_capture()
        side.wait_event(main.record())
        scene.x += 1
        with side:
            scene.y.fill(0)
            cp.copyto(scene.y, scene.x)
        main.wait_event(side.record())
        step = main.end_capture()
        step.launch()
        step.launch()
    main.synchronize()


PROGRAMS = [race, mended, copies, libraries, graph]
