"""Moving a CuPy array's values: within the device, up from the host, and down to it."""

from __future__ import annotations

from typing import Any

import numpy as np

from inflight.devices.sim import numpy_time
from inflight.devices.sim.cupy import costs, kernels
from inflight.devices.sim.cupy.array import gpu_of, is_elsewhere, ndarray, operand
from inflight.devices.sim.cupy.streams import get_current_stream, pointer_of, refuse_in_capture, using
from inflight.devices.sim.driver import copies
from inflight.devices.sim.driver.arrays import layout
from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.driver.memory import Space, address_of
from inflight.devices.sim.engine.copy_time import first_touch_us
from inflight.devices.sim.subset import refuse
from inflight.effects.host.watched import plain
from inflight.effects.library_calls import effects_of
from inflight.interpreter import instructions


def fill(target: np.ndarray, value: Any) -> None:
    if isinstance(value, np.ndarray) and value.size != 1:
        raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
    scalar = np.asarray(value).reshape(()).astype(target.dtype)
    if target.flags.c_contiguous and not scalar.tobytes().strip(b"\0"):
        copies.memset(get_current_stream().ptr, address_of(target), 0, target.nbytes)
    else:
        kernels.launch("fill", lambda: target.fill(scalar), [], target)


def copy_kernel(target: np.ndarray, source: np.ndarray) -> None:
    np.broadcast_to(source.reshape(source.shape[-target.ndim :] if target.ndim else ()), target.shape)
    costs.owe_launches(0.35)
    kernels.launch("copy", lambda: np.copyto(target, source, casting="unsafe"), [source], target)


def assign(target: np.ndarray, value: Any) -> None:
    """`target[...] = value`"""
    if not hasattr(value, "__cuda_array_interface__"):
        if isinstance(value, list | tuple):
            raise TypeError(f"Unsupported type {type(value)}")
        fill(target, value)
        return
    source = operand(value)
    alike = (source.dtype, source.shape) == (target.dtype, target.shape)
    if alike and source.flags.c_contiguous and target.flags.c_contiguous:
        copy_bytes(target, source)
    else:
        copy_kernel(target, source)


def copy_bytes(target: np.ndarray, source: np.ndarray) -> None:
    """Copy in the current stream, on any GPU. CuPy enables peer access for this without a warning."""
    if driver().devices.count > 1 and source.size:
        driver().devices.ensure_peer(gpu_of(source), gpu_of(target))
    copies.copy(get_current_stream().ptr, address_of(target), address_of(source), target.nbytes)


def copied(source: np.ndarray, dtype: Any = None, order: Any = "K") -> Any:
    result = ndarray(source.shape, source.dtype if dtype is None else dtype, order=layout(source, order))
    copy_kernel(result._view, source)
    return result


def copied_here(source: np.ndarray, order: Any) -> Any:
    """Copy to the current GPU. A strided source is packed first, unordered with the copy, as in CuPy."""
    if not is_elsewhere(source):
        return copied(source, order=order)
    order, packed = layout(source, order), None
    if not (source.flags.f_contiguous if order == "F" else source.flags.c_contiguous):
        with driver().devices.chosen(gpu_of(source)):
            packed = copied(source, order=order)
    result = ndarray(source.shape, source.dtype, order=order)
    copy_bytes(result._view, source if packed is None else packed._view)
    return result


def copy_across(target: np.ndarray, source: np.ndarray) -> None:
    """`copyto` where another GPU is involved. What needs a kernel happens on the target's GPU."""
    alike = (source.dtype, source.shape) == (target.dtype, target.shape)
    ours, theirs = target.flags, source.flags
    if alike and ((ours.c_contiguous and theirs.c_contiguous) or (ours.f_contiguous and theirs.f_contiguous)):
        copy_bytes(target, source)
        return
    with driver().devices.chosen(gpu_of(target)):
        local = copied_here(source, "C") if is_elsewhere(source) else None
        copy_kernel(target, source if local is None else local._view)


def _stream_for(name: str, stream: Any, direction: str) -> int:
    if not effects_of(name).capturable:
        refuse_in_capture(stream, f"{direction} transfers")
    return pointer_of(stream)


def upload_new(value: Any, dtype: Any, order: str | None, ndmin: int = 0) -> Any:
    """Pinned data is read in place, and anything else goes through a pinned buffer of CuPy's own."""
    cuda, stream = driver(), get_current_stream().ptr
    host = np.array(plain(value), dtype, copy=None, ndmin=ndmin)
    order = layout(host, order)
    host = np.asarray(host, host.dtype.newbyteorder("="), order=order)
    if host.ndim:
        _stream_for("cupy.ndarray.set", None, "H2D")
    cuda.host.owe_us(cuda.profile.cupy_asarray_us)
    result = ndarray(host.shape, host.dtype, order=order)
    if not host.ndim:
        fill(result._view, host)
    elif cuda.memory.space_of(address_of(host)) is Space.PINNED:
        copies.copy(stream, result.data.ptr, address_of(host), host.nbytes, keep_alive=value)
    else:
        staged = host.flatten("K").view(np.uint8)
        numpy_time.charge(host.nbytes)
        copies.copy(stream, result.data.ptr, address_of(staged), host.nbytes, staged=staged)
    return result


@instructions.paused()
def upload(target: np.ndarray, source: Any, stream: Any) -> None:
    if not isinstance(source, np.ndarray):
        raise TypeError("Only numpy.ndarray can be set to cupy.ndarray")
    if source.dtype != target.dtype:
        raise TypeError(f"{source.dtype} array cannot be set to {target.dtype} array")
    if source.shape != target.shape:
        raise ValueError(f"Shape mismatch. Old shape: {target.shape}, new shape: {source.shape}")
    if not target.flags.forc:
        raise RuntimeError("Cannot set to non-contiguous array")
    handle = _stream_for("cupy.ndarray.set", stream, "H2D")
    host = np.asarray(plain(source), order="C" if target.flags.c_contiguous else "F")
    with driver().devices.chosen(gpu_of(target)):  # a default stream is then that of the array's GPU
        copies.copy(handle, address_of(target), address_of(host), target.nbytes)


@instructions.paused()
def download(
    source: np.ndarray, stream: Any = None, order: str = "C", out: Any = None, blocking: bool = True
) -> np.ndarray:
    handle = _stream_for("cupy.ndarray.get", stream, "D2H")
    if is_new := out is None:
        out = np.empty(source.shape, source.dtype, "F" if layout(source, order) == "F" else "C")
        driver().host.owe_copy_us(first_touch_us(driver().profile, out.nbytes), 0)
        if not source.size:
            return out
        if order.upper() not in ("C", "F", "A"):
            raise ValueError(f"unsupported order: {order.upper()}")
    elif not isinstance(out, np.ndarray):
        raise TypeError("Only numpy.ndarray can be obtained from cupy.ndarray")
    elif out.dtype != source.dtype:
        raise TypeError(f"{out.dtype} array cannot be obtained from {source.dtype} array")
    elif out.shape != source.shape:
        raise ValueError(f"Shape mismatch. Expected shape: {source.shape}, actual shape: {out.shape}")
    elif not out.flags.forc:
        raise RuntimeError("`out` cannot be specified when copying to non-contiguous ndarray")
    elif not out.flags.writeable:
        refuse("A download into a read-only array")
    is_alike = source.flags.c_contiguous if out.flags.c_contiguous else source.flags.f_contiguous
    with driver().devices.chosen(gpu_of(source)), using(stream):
        packed = None if is_alike else copied(source, order=layout(out))
        copies.copy(
            handle, address_of(out), address_of(source if packed is None else packed._view), source.nbytes
        )
        if blocking:
            driver().synchronize(handle)
    if is_new:
        numpy_time.charge_if_stored(out)
    return out
