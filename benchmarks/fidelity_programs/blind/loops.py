"""Many short calls, so the host sets the pace."""

from __future__ import annotations

import math
from typing import Any

import cupy as cp
import numpy as np
from numba import cuda

from fidelity_programs import Program
from fidelity_programs.supplies import THREADS, blocks, on_gpu, on_host, tiles

STEPS = 120
DISCOUNT = math.exp(-0.03 / STEPS)


def v_spam_filter() -> Program:
    """One epoch of mini-batch logistic regression, 32 batches of 128"""
    rows, features, batch = 4096, 100, 128
    table = on_host(rows, features) - 0.5
    inputs = cp.asarray(table)
    labels = cp.asarray((table @ (on_host(features, seed=1) - 0.5) > 0).astype(np.float32))

    def run() -> Any:
        weights, bias = cp.zeros(features, cp.float32), cp.zeros((), cp.float32)
        for start in range(0, rows, batch):
            x, y = inputs[start : start + batch], labels[start : start + batch]
            error = 1 / (1 + cp.exp(-(x @ weights + bias))) - y
            weights -= 0.5 / batch * (x.T @ error)
            bias -= 0.5 * error.mean()
        return weights.get()

    yield run


def v_loaded_membrane() -> Program:
    """Twenty-five conjugate-gradient steps on a 128 x 128 membrane, reading the residual each step"""
    load = on_gpu(128, 128, dtype=np.float64)

    def run() -> list[float]:
        sag, residual = cp.zeros_like(load), load.copy()
        padded = cp.zeros((130, 130))
        direction = padded[1:-1, 1:-1]
        direction[...] = residual
        history = [float((residual * residual).sum())]
        for _ in range(25):
            around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
            force = 4 * direction - around
            step = history[-1] / float((direction * force).sum())
            sag += step * direction
            residual -= step * force
            history.append(float((residual * residual).sum()))
            direction[...] = residual + history[-1] / history[-2] * direction
        return history

    yield run


@cuda.jit
def step_back(later: Any, now: Any, step: int, spot: float, strike: float, up: float, odds: float) -> None:
    i = cuda.grid(1)
    if i <= step:
        held = odds * later[i + 1] + (1 - odds) * later[i]
        now[i] = max(held * DISCOUNT, strike - spot * up ** (2 * i - step))


def v_american_put() -> Program:
    """An American put on a binomial tree, one Numba launch for each of 120 steps"""
    spot, strike, up = 100.0, 105.0, math.exp(0.25 / math.sqrt(STEPS))
    odds = (1 / DISCOUNT - 1 / up) / (up - 1 / up)
    payoff = np.maximum(strike - spot * up ** (2.0 * np.arange(STEPS + 1) - STEPS), 0)
    values = cuda.device_array_like(payoff), cuda.device_array_like(payoff)

    def run() -> float:
        later, now = values
        later.copy_to_device(payoff)
        for step in reversed(range(STEPS)):
            step_back[blocks(step + 1), THREADS](later, now, step, spot, strike, up, odds)
            later, now = now, later
        return float(later.copy_to_host()[0])

    yield run


ROUTES = r"""
extern "C" __global__ void go_via(float* minutes, int towns, int via) {
    int to = blockIdx.x * blockDim.x + threadIdx.x;
    int origin = blockIdx.y * blockDim.y + threadIdx.y;
    if (origin >= towns || to >= towns) return;
    float detour = minutes[origin * towns + via] + minutes[via * towns + to];
    if (detour < minutes[origin * towns + to]) minutes[origin * towns + to] = detour;
}
"""


def v_travel_times() -> Program:
    """Floyd-Warshall among 300 towns, one RawKernel launch a town"""
    towns = 300
    kernel = cp.RawKernel(ROUTES, "go_via")
    direct = np.where(on_host(towns, towns) < 0.05, 5 + 60 * on_host(towns, towns, seed=1), 1e6)
    np.fill_diagonal(direct, 0)
    roads = cp.asarray(direct.astype(np.float32))
    grid, block = tiles(roads)

    def run() -> Any:
        minutes = roads.copy()
        for via in range(towns):
            kernel(grid, block, (minutes, np.int32(towns), np.int32(via)))
        return minutes.get()

    yield run


def v_farthest_points() -> Program:
    """Pick 48 well-spread points of a 20,000-point scan by farthest-point sampling"""
    cloud = on_gpu(20_000, 3)

    def run() -> list[int]:
        chosen = [0]
        gaps = cp.full(len(cloud), cp.inf, cp.float32)
        for _ in range(47):
            gaps = cp.minimum(gaps, ((cloud - cloud[chosen[-1]]) ** 2).sum(axis=1))
            chosen.append(int(gaps.argmax()))
        return chosen

    yield run


PROGRAMS = [v_spam_filter, v_loaded_membrane, v_american_put, v_travel_times, v_farthest_points]
