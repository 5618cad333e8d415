"""Data goes up, is processed and comes down."""

from __future__ import annotations

import math
from typing import Any

import cupy as cp
import cupyx
import numpy as np
from numba import cuda

from fidelity_programs import Program
from fidelity_programs.supplies import MI, THREADS, blocks, on_gpu, on_host, pinned, streams, tiles

GREEN_SCREEN = r"""
extern "C" __global__ void green_screen(const unsigned char* frame, const unsigned char* backdrop,
                                        unsigned char* out, int width, int height, float softness) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int p = 3 * (y * width + x);
    float excess = frame[p + 1] - fmaxf((float)frame[p], (float)frame[p + 2]);
    float alpha = fminf(fmaxf(excess / softness, 0.0f), 1.0f);
    for (int c = 0; c < 3; c++)
        out[p + c] = (unsigned char)(alpha * backdrop[p + c] + (1.0f - alpha) * frame[p + c]);
}
"""


def v_green_screen() -> Program:
    """Green-screen 12 pinned 720p frames on three streams"""
    count, height, width = 12, 720, 1280
    kernel = cp.RawKernel(GREEN_SCREEN, "green_screen")
    frames = pinned(count, height, width, 3, dtype=np.uint8)
    results = cupyx.empty_pinned(frames.shape, np.uint8)
    backdrop = on_gpu(height, width, 3, dtype=np.uint8, seed=1)
    lanes = [(stream, cp.empty_like(backdrop), cp.empty_like(backdrop)) for stream in streams(3)]
    grid, block = tiles(frames[0, :, :, 0])

    def run() -> None:
        for i in range(count):
            stream, frame, out = lanes[i % len(lanes)]
            with stream:
                frame.set(frames[i], stream=stream)
                kernel(grid, block, (frame, backdrop, out, np.int32(width), np.int32(height), np.float32(40)))
                out.get(stream=stream, out=results[i], blocking=False)
        for stream, _, _ in lanes:
            stream.synchronize()

    yield run


def v_stock_correlations() -> Program:
    """Correlations of 500 stocks over ten years, from and to pageable arrays"""
    prices = 100 * np.exp(np.cumsum(0.02 * (on_host(2520, 500, dtype=np.float64) - 0.5), axis=0))

    def run() -> tuple[Any, Any]:
        logs = cp.log(cp.asarray(prices))
        returns = logs[1:] - logs[:-1]
        spread = returns.std(axis=0)
        scores = (returns - returns.mean(axis=0)) / spread
        correlations = scores.T @ scores / len(scores)
        return cp.asnumpy(correlations), cp.asnumpy(spread * math.sqrt(252))

    yield run


def v_mel_spectrograms() -> Program:
    """Log-mel spectrograms of six 10 s clips, one pageable clip at a time"""
    size, hop, bands = 512, 160, 64
    clips = [on_host(160_000, seed=seed) - 0.5 for seed in range(6)]
    starts = np.arange(0, len(clips[0]) - size + 1, hop)
    framing = cp.asarray(starts[:, None] + np.arange(size))
    window = cp.asarray(np.hanning(size).astype(np.float32))
    mels = 2595 * np.log10(1 + np.fft.rfftfreq(size, 1 / 16_000) / 700)
    centres, gap = np.linspace(0, mels[-1], bands + 2, retstep=True)
    filters = cp.asarray(np.maximum(0, 1 - np.abs(mels[:, None] - centres[1:-1]) / gap).astype(np.float32))

    def run() -> list[Any]:
        features = []
        for clip in clips:
            frames = cp.asarray(clip)[framing] * window
            power = cp.abs(cp.fft.rfft(frames, axis=1)) ** 2
            features.append(cp.log(power @ filters + 1e-6).get())
        return features

    yield run


@cuda.jit
def count_bytes(text: Any, totals: Any) -> None:
    counts = cuda.shared.array(256, np.int32)
    t = cuda.threadIdx.x
    counts[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), text.size, cuda.gridsize(1)):
        cuda.atomic.add(counts, text[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(totals, t, counts[t])


def v_log_entropy() -> Program:
    """Byte entropy of a 48 MiB log, double-buffered with Numba streams and events"""
    chunk, chunks = 6 * MI, 8
    text = cuda.pinned_array(chunk * chunks, np.uint8)
    text[:] = np.tile(32 + on_host(chunk, dtype=np.uint8) % 95, chunks)
    zeros, counts = cuda.pinned_array(256, np.int32), cuda.pinned_array(256, np.int32)
    zeros[:] = 0
    totals = cuda.device_array(256, np.int32)
    buffers = [cuda.device_array(chunk, np.uint8) for _ in range(2)]
    copying, counting = cuda.stream(), cuda.stream()
    filled = [cuda.event(timing=False) for _ in buffers]
    drained = [cuda.event(timing=False) for _ in buffers]

    def run() -> float:
        totals.copy_to_device(zeros, stream=counting)
        for i in range(chunks):
            slot = i % 2
            if i >= 2:
                drained[slot].wait(copying)
            buffers[slot].copy_to_device(text[i * chunk : (i + 1) * chunk], stream=copying)
            filled[slot].record(copying)
            filled[slot].wait(counting)
            count_bytes[512, 256, counting](buffers[slot], totals)
            drained[slot].record(counting)
        totals.copy_to_host(counts, stream=counting)
        counting.synchronize()
        shares = counts[counts > 0] / text.size
        return float(-(shares * np.log2(shares)).sum())

    yield run


@cuda.jit
def nearest_depot(lat: Any, lon: Any, depots: Any, which: Any, km: Any) -> None:
    i = cuda.grid(1)
    if i < lat.size:
        best, choice = 2.0, 0
        for j in range(depots.shape[0]):
            north = math.sin((depots[j, 0] - lat[i]) / 2)
            east = math.sin((depots[j, 1] - lon[i]) / 2)
            h = north * north + math.cos(lat[i]) * math.cos(depots[j, 0]) * east * east
            if h < best:
                best, choice = h, j
        which[i] = choice
        km[i] = 2 * 6371.0 * math.asin(math.sqrt(best))


def v_nearest_depot() -> Program:
    """Nearest of 24 depots for 400,000 addresses, with Numba's to_device and copy_to_host"""
    count = 400_000
    lat = np.radians(45 + 10 * on_host(count, dtype=np.float64))
    lon = np.radians(15 * on_host(count, dtype=np.float64, seed=1))
    depots = np.radians(on_host(24, 2, dtype=np.float64, seed=2) * [10, 15] + [45, 0])

    def run() -> tuple[Any, Any]:
        which, km = cuda.device_array(count, np.int32), cuda.device_array(count, np.float64)
        inputs = cuda.to_device(lat), cuda.to_device(lon), cuda.to_device(depots)
        nearest_depot[blocks(count), THREADS](*inputs, which, km)
        return which.copy_to_host(), km.copy_to_host()

    yield run


PROGRAMS = [v_green_screen, v_stock_correlations, v_mel_spectrograms, v_log_entropy, v_nearest_depot]
