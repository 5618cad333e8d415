"""The GPU's time dominates."""

from __future__ import annotations

import math
from typing import Any

import cupy as cp
import numpy as np
from numba import cuda, float32

from fidelity_programs import Program
from fidelity_programs.supplies import MI, THREADS, blocks, on_gpu, on_host, tiles


@cuda.jit
def gravity(bodies: Any, pull: Any) -> None:
    """The number of bodies is a multiple of THREADS."""
    tile = cuda.shared.array((THREADS, 4), float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    x, y, z = bodies[i, 0], bodies[i, 1], bodies[i, 2]
    ax = ay = az = float32(0)
    for start in range(0, bodies.shape[0], THREADS):
        for c in range(4):
            tile[t, c] = bodies[start + t, c]
        cuda.syncthreads()
        for j in range(THREADS):
            dx, dy, dz = tile[j, 0] - x, tile[j, 1] - y, tile[j, 2] - z
            r2 = dx * dx + dy * dy + dz * dz + float32(1e-4)
            strength = tile[j, 3] / (r2 * math.sqrt(r2))
            ax += strength * dx
            ay += strength * dy
            az += strength * dz
        cuda.syncthreads()
    pull[i, 0] = ax
    pull[i, 1] = ay
    pull[i, 2] = az


def v_star_cluster() -> Program:
    """All-pairs gravity among 10,240 stars, tiled in shared memory with Numba"""
    count = 40 * THREADS
    bodies = cuda.to_device(on_host(count, 4))
    pull = cuda.device_array((count, 3), np.float32)

    def run() -> None:
        gravity[blocks(count), THREADS](bodies, pull)
        cuda.synchronize()

    yield run


STEREO = r"""
extern "C" __global__ void disparity(const unsigned char* left, const unsigned char* right,
                                     unsigned char* out, int width, int height, int range, int radius) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int best = 1 << 30, choice = 0;
    for (int d = 0; d < range; d++) {
        int cost = 0;
        for (int dy = -radius; dy <= radius; dy++) {
            int row = min(max(y + dy, 0), height - 1) * width;
            for (int dx = -radius; dx <= radius; dx++) {
                int column = min(max(x + dx, 0), width - 1);
                cost += abs((int)left[row + column] - (int)right[row + max(column - d, 0)]);
            }
        }
        if (cost < best) { best = cost; choice = d; }
    }
    out[y * width + x] = (unsigned char)choice;
}
"""


def v_stereo_depth() -> Program:
    """Stereo block matching on a VGA pair, 40 disparities, in CUDA C"""
    height, width = 480, 640
    kernel = cp.RawKernel(STEREO, "disparity")
    scene = on_host(height, width, dtype=np.uint8)
    left, right = cp.asarray(scene), cp.asarray(np.roll(scene, -9, axis=1))
    depth = cp.empty_like(left)
    grid, block = tiles(left)

    def run() -> None:
        args = (left, right, depth, np.int32(width), np.int32(height), np.int32(40), np.int32(2))
        kernel(grid, block, args)
        cp.cuda.Device().synchronize()

    yield run


def v_classifier_auc() -> Program:
    """Area under the ROC curve and log loss of four million predictions, with CuPy's sort and scan"""
    count = 4 * MI
    scores = on_gpu(count)
    clicked = on_gpu(count, seed=1) < scores

    def run() -> tuple[float, float]:
        ranked = clicked[cp.argsort(-scores)]
        hits = cp.cumsum(ranked)
        positives = hits[-1]
        auc = (hits * ~ranked).sum() / (positives * (count - positives))
        loss = -cp.log(cp.clip(cp.where(clicked, scores, 1 - scores), 1e-7, 1)).mean()
        return float(auc), float(loss)

    yield run


PAGERANK = r"""
extern "C" __global__ void gather_rank(const int* starts, const int* sources, const float* share,
                                       float* rank, int pages, float damping) {
    int page = blockIdx.x * blockDim.x + threadIdx.x;
    if (page >= pages) return;
    float sum = 0.0f;
    for (int e = starts[page]; e < starts[page + 1]; e++) sum += share[sources[e]];
    rank[page] = (1.0f - damping) / pages + damping * sum;
}
"""


def v_pagerank() -> Program:
    """Fifteen rounds of PageRank on a million pages and eight million links"""
    pages = 1_000_000
    kernel = cp.RawKernel(PAGERANK, "gather_rank")
    rng = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(rng.geometric(1 / 8, pages))]).astype(np.int32)
    links = rng.integers(0, pages, offsets[-1], dtype=np.int32)
    fan_out = cp.asarray(np.maximum(np.bincount(links, minlength=pages), 1).astype(np.float32))
    starts, sources = cp.asarray(offsets), cp.asarray(links)
    rank, share = cp.empty(pages, cp.float32), cp.empty(pages, cp.float32)

    def run() -> int:
        rank.fill(1 / pages)
        for _ in range(15):
            cp.divide(rank, fan_out, out=share)
            args = (starts, sources, share, rank, np.int32(pages), np.float32(0.85))
            kernel((blocks(pages),), (THREADS,), args)
        return int(rank.argmax())

    yield run


def v_hologram_focus() -> Program:
    """Refocus a 2048 x 2048 hologram at four depths with CuPy's FFT and pick the sharpest"""
    size, pitch, wavelength = 2048, 3.45, 0.532  # micrometres
    hologram = on_gpu(size, size)
    f = np.fft.fftfreq(size, pitch).astype(np.float32)
    chirp = cp.asarray(-math.pi * wavelength * (f[:, None] ** 2 + f**2))

    def run() -> int:
        spectrum = cp.fft.fft2(hologram)
        sharpness = []
        for depth in (2000, 4000, 6000, 8000):
            image = cp.abs(cp.fft.ifft2(spectrum * cp.exp(1j * depth * chirp)))
            sharpness.append(cp.square(image[1:] - image[:-1]).sum())
        return int(cp.stack(sharpness).argmax())

    yield run


PROGRAMS = [v_star_cluster, v_stereo_depth, v_classifier_auc, v_pagerank, v_hologram_focus]
