"""numba.cuda.random: Blackman and Vigna's xoroshiro128+, with Numba's numbers for a seed.

A state is a row of two 64-bit words, where Numba has a record.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
from numpy import float32, float64, uint64

from inflight.devices.sim.numba.arrays import device_array
from inflight.devices.sim.numba.kernels import CUDADispatcher

device_function: Any = CUDADispatcher
_STEPS = 2.0**53  # between 0 and 1
_JUMP = np.array([0xBEAC0467EBA5FACB, 0xD86B048B86AA9922], uint64)  # the polynomial for 2**64 steps


@device_function
def xoroshiro128p_next(states: Any, index: Any) -> Any:
    first, second = states[index, 0], states[index, 1]
    mixed = first ^ second
    states[index, 0] = (first << uint64(55) | first >> uint64(9)) ^ mixed ^ mixed << uint64(14)
    states[index, 1] = mixed << uint64(36) | mixed >> uint64(28)
    return first + second


xoroshiro128p_next.py_func.operations = 30  # on a GPU the state stays in registers


@device_function
def xoroshiro128p_uniform_float64(states: Any, index: Any) -> Any:
    return float64(xoroshiro128p_next(states, index) >> uint64(11)) / _STEPS


@device_function
def xoroshiro128p_uniform_float32(states: Any, index: Any) -> Any:
    return float32(xoroshiro128p_uniform_float64(states, index))


@device_function
def xoroshiro128p_normal_float64(states: Any, index: Any) -> Any:
    radius = math.sqrt(-2 * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(math.tau * xoroshiro128p_uniform_float32(states, index))


@device_function
def xoroshiro128p_normal_float32(states: Any, index: Any) -> Any:
    return float32(xoroshiro128p_normal_float64(states, index))


def _space_out(states: Any, skipped: Any) -> None:
    """Each state lies one jump after the one before. The first lies `skipped` jumps after its seed."""
    for jump in range(1, skipped + len(states)):
        row, low, high = max(jump - skipped, 0), uint64(0), uint64(0)
        for word in range(2):
            states[row, word] = states[max(row - 1, 0), word]
        for bit in range(128):
            if _JUMP[bit // 64] >> uint64(bit % 64) & uint64(1):
                low, high = low ^ states[row, 0], high ^ states[row, 1]
            xoroshiro128p_next(states, row)
        states[row, 0], states[row, 1] = low, high


@cache
def _spacer() -> Any:
    from inflight.devices.sim.kernels.python.compiling import (
        compile_kernel,
    )  # with LLVM, which is slow to import

    return compile_kernel(_space_out, (np.zeros((2, 2), uint64), 0))


def init_xoroshiro128p_states(states: Any, seed: int, subsequence_start: int = 0, stream: Any = 0) -> None:
    word = (int(seed) + 0x9E3779B97F4A7C15) % 2**64  # one round of SplitMix64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        word = (word ^ word >> shift) * factor % 2**64
    args = np.full(states.shape, word, uint64), int(subsequence_start)
    _spacer().run((1, 1, 1), (1, 1, 1), args)  # on the host, as in Numba
    states.copy_to_device(args[0], stream)


def create_xoroshiro128p_states(n: int, seed: int, subsequence_start: int = 0, stream: Any = 0) -> Any:
    states = device_array((n, 2), uint64, stream=stream)
    init_xoroshiro128p_states(states, seed, subsequence_start, stream)
    return states
