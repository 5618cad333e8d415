"""CuPy's part in launching a kernel of its own: the stream, peer access, loading, and what the call costs."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from inflight.devices.sim import library_kernels
from inflight.devices.sim.cupy import costs
from inflight.devices.sim.cupy.array import gpu_of, is_elsewhere
from inflight.devices.sim.cupy.streams import get_current_stream
from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.driver.loading import Module
from inflight.devices.sim.engine.simulation import Effect
from inflight.devices.sim.library_kernels import Cost
from inflight.effects.library_calls import LibraryCall, effects_of, leaves
from inflight.learner_code import warn_learner
from inflight.trace.model import CUBLAS

_loaded: set[Hashable] = set()


class PerformanceWarning(RuntimeWarning):
    pass


def launch(
    name: str,
    effect: Effect,
    reads: Sequence[np.ndarray],
    write: np.ndarray,
    cost: Cost | None = None,
    scalars: int = 0,
) -> None:
    """Queue one kernel in the current stream. `name` is that of the call, in the table of effects."""
    call = effects_of(name)
    arguments = library_kernels.named(call, reads, write)
    if write.size:
        arrays = [*reads, write]
        _queue(call, effect, arguments, (), cost or costs.elementwise(name, arrays, scalars), arrays)


def launch_call(
    call: LibraryCall, effect: Effect, arguments: Mapping[Any, Any], results: Sequence[np.ndarray], cost: Cost
) -> None:
    written = [*results, *leaves([arguments.get(name) for name in (*call.writes, *call.updates)])]
    if any(isinstance(array, np.ndarray) and array.size for array in written):
        arrays = [array for array in leaves([arguments, results]) if isinstance(array, np.ndarray)]
        _queue(call, effect, arguments, results, cost, arrays)


def _queue(
    call: LibraryCall,
    effect: Effect,
    arguments: Mapping[Any, Any],
    results: Sequence[np.ndarray],
    cost: Cost,
    arrays: list[np.ndarray],
) -> None:
    require_no_capture(call)
    for array in filter(is_elsewhere, arrays):
        _enable_peer_access(gpu_of(array))
    if call.library == CUBLAS:
        driver().loader.load_cublas()
    else:
        _load(call.label, arrays)
    library_kernels.launch(call, get_current_stream().ptr, effect, arguments, results, cost)


def require_no_capture(call: LibraryCall) -> None:
    if not call.capturable and driver().queues[get_current_stream().ptr].capture:
        raise NotImplementedError(f"CuPy does not support calling {call.label} during stream capture")


def _enable_peer_access(gpu: int) -> None:
    """CuPy enables peer access automatically, with a warning."""
    devices = driver().devices
    devices.ensure_peer(devices.current, gpu)
    message = (
        f"This array belongs to GPU {gpu}, but the current device is GPU {devices.current}. "
        "Peer access has been enabled for it."
    )
    warn_learner(PerformanceWarning(message))


def _load(name: str, arrays: list[np.ndarray]) -> None:
    """CuPy builds a kernel for each GPU and each mix of types and layouts, at its first use."""
    layouts = ((a.dtype, min(a.ndim, 1) if a.flags.c_contiguous else -a.ndim) for a in arrays)
    variant = (name, driver().devices.current, *layouts)
    if variant not in _loaded:
        cuda, module = driver(), Module(name)
        with cuda.loader.compiling(name, cuda.profile.cupy_load_ms):
            cuda.loader.load_module(module)
        cuda.loader.load_function(module, name)
        _loaded.add(variant)
