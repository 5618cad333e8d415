"""numba.cuda's device arrays and pinned arrays. A copy without a stream is synchronous."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from inflight.devices.sim import library_kernels, numpy_time
from inflight.devices.sim.driver import copies
from inflight.devices.sim.driver.arrays import DeviceArray, is_basic, layout, sliced, view_at
from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.driver.memory import Space, address_of, buffer_at, interface_of, nbytes_of
from inflight.devices.sim.engine.copy_time import first_touch_us
from inflight.devices.sim.numba import cleanup
from inflight.devices.sim.numba.streams import Stream, handle_of, owe_launches
from inflight.devices.sim.subset import only_defaults, refuse
from inflight.effects.host.observing import watch
from inflight.effects.host.pinned import register_unwatched
from inflight.effects.host.shared import SharedArray, share
from inflight.effects.host.watched import plain
from inflight.effects.library_calls import effects_of


class _Allocation:
    def __init__(self, nbytes: int) -> None:
        self.address = driver().allocate(nbytes) if nbytes else 0
        if nbytes:
            cleanup.free_with(self, self.address, nbytes, Space.DEVICE)


class DeviceNDArray(DeviceArray):
    _real_name = "numba.cuda.DeviceNDArray"
    __cuda_ndarray__ = True

    def __init__(self, view: np.ndarray, owner: object, stream: Any = 0) -> None:
        self._view, self._owner, self.stream = view, owner, stream
        self.shape, self.strides, self.dtype = view.shape, view.strides, view.dtype
        self.size, self.ndim, self.nbytes = view.size, view.ndim, view.nbytes

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return interface_of(self._view, handle_of(self.stream) or None)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.copy_to_host(), dtype)

    def __getitem__(self, key: Any) -> Any:
        part = self._part(key)
        return part if part.ndim else part.copy_to_host()[()]

    def __setitem__(self, key: Any, value: Any) -> None:
        uploaded, target = to_device(value, self.stream), self._part(key)._view
        source = uploaded._view
        np.broadcast_to(source.reshape(source.shape[-target.ndim :] if target.ndim else ()), target.shape)
        library_kernels.launch(
            effects_of("copy"),
            handle_of(self.stream),
            lambda: np.copyto(target, source, casting="unsafe"),
            {"source": source, "out": target},
            (),
            library_kernels.Cost(driver().profile.numba_launch_us),
        )
        if not self.stream:
            driver().synchronize(0)

    def _part(self, key: Any) -> DeviceNDArray:
        if not is_basic(key):
            refuse("Indexing a Numba device array by an array")
        driver().host.owe_us(driver().profile.numba_view_us * (0.75 + 0.25 * self.ndim))
        return DeviceNDArray(sliced(self._view, key), self._owner, self.stream)

    def reshape(self, *newshape: Any, **kws: Any) -> DeviceNDArray:
        if not self._view.flags.forc:
            raise NotImplementedError("operation requires copying")
        return DeviceNDArray(self._view.reshape(*newshape, **kws), self._owner)

    def ravel(self, order: str = "C", stream: Any = 0) -> DeviceNDArray:
        return self.reshape(-1, order=order)

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        if isinstance(ary, DeviceNDArray):
            source = ary._view
            owe_launches(2.5)
        elif isinstance(ary, np.ndarray):
            source = np.asarray(plain(ary), order="C" if self._view.flags.c_contiguous else "F")
        else:
            raise TypeError(
                f"copy_to_device needs a NumPy array or a Numba device array, not {type(ary).__name__}"
            )
        driver().host.owe_us(driver().profile.numba_upload_us * (0.9 + 0.1 * self.ndim))
        self._copy(self._view, source, stream)

    def copy_to_host(self, ary: Any = None, stream: Any = 0) -> np.ndarray:
        if not self._view.flags.forc:
            refuse("copy_to_host of a device array that is not contiguous")
        host = np.empty_like(self._view) if ary is None else ary
        driver().host.owe_us(driver().profile.numba_download_us)
        driver().host.owe_copy_us((ary is None) * first_touch_us(driver().profile, host.nbytes), 0)
        self._copy(plain(host), self._view, stream)
        if ary is None:
            numpy_time.charge_if_stored(host)
        return host

    def _copy(self, target: np.ndarray, source: np.ndarray, stream: Any) -> None:
        if target.dtype != source.dtype:
            raise TypeError(f"incompatible dtype: {target.dtype} vs. {source.dtype}")
        if target.squeeze().shape != source.squeeze().shape:
            raise ValueError(f"incompatible shape: {target.shape} vs. {source.shape}")
        _require_contiguous(target)
        if target.size and target.squeeze().strides != source.squeeze().strides:
            raise ValueError(f"incompatible strides: {target.strides} vs. {source.strides}")
        stream = stream or self.stream
        copies.copy(
            handle_of(stream), address_of(target), address_of(source), target.nbytes, synchronous=not stream
        )


def _require_contiguous(array: np.ndarray) -> None:
    if not array.flags.forc:
        raise ValueError(
            "Array contains non-contiguous buffer and cannot be transferred as a single memory region."
        )


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: Any = "C", stream: Any = 0
) -> Any:
    only_defaults("numba.cuda.device_array", strides=(strides, None))
    allocation = _Allocation(nbytes_of(shape, dtype))
    return DeviceNDArray(view_at(allocation.address, shape, dtype, order), allocation, stream)


def device_array_like(ary: Any, stream: Any = 0) -> Any:
    return device_array(ary.shape, ary.dtype, order=layout(ary), stream=stream)


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: Any = None) -> Any:
    if to is None and is_cuda_array(obj):
        return obj if isinstance(obj, DeviceNDArray) else as_cuda_array(obj)
    if to is None:
        obj = np.asanyarray(obj)
        _require_contiguous(obj)
        to = device_array_like(obj, stream)
    if copy:
        to.copy_to_device(obj, stream)
    return to


def is_cuda_array(obj: Any) -> bool:
    return hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceNDArray:
    if not is_cuda_array(obj):
        raise TypeError("*obj* doesn't implement the cuda array interface.")
    owe_launches(0.8)
    interface = obj.__cuda_array_interface__
    stream = Stream(interface["stream"]) if interface.get("stream") is not None else None
    if stream and sync:
        stream.synchronize()
    return DeviceNDArray(driver().memory.described(interface), obj, stream or 0)


def pinned_array(shape: Any, dtype: Any = np.float64, strides: Any = None, order: Any = "C") -> np.ndarray:
    only_defaults("numba.cuda.pinned_array", strides=(strides, None))
    return watch(_host_array(shape, dtype, order, Space.PINNED, is_mapped=False))


def mapped_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: Any = "C",
    stream: Any = 0,
    portable: bool = False,
    wc: bool = False,
) -> np.ndarray:
    only_defaults("numba.cuda.mapped_array", strides=(strides, None), stream=(stream, 0), wc=(wc, False))
    return share(_host_array(shape, dtype, order, Space.PINNED), SharedArray)


def mapped_array_like(ary: Any, stream: Any = 0, portable: bool = False, wc: bool = False) -> np.ndarray:
    return mapped_array(ary.shape, ary.dtype, None, layout(ary), stream, portable, wc)


def managed_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: Any = "C",
    stream: Any = 0,
    attach_global: bool = True,
) -> np.ndarray:
    only_defaults(
        "numba.cuda.managed_array",
        strides=(strides, None),
        stream=(stream, 0),
        attach_global=(attach_global, True),
    )
    return share(_host_array(shape, dtype, order, Space.MANAGED), SharedArray)


def _host_array(shape: Any, dtype: Any, order: Any, space: Space, is_mapped: bool = True) -> np.ndarray:
    nbytes = nbytes_of(shape, dtype)
    address = driver().allocate(nbytes, space)
    buffer = buffer_at(address, nbytes)
    cleanup.free_with(buffer, address, nbytes * is_mapped, space)
    return np.ndarray(shape, dtype, buffer, order=order)


def pinned_array_like(ary: Any) -> np.ndarray:
    return pinned_array(ary.shape, ary.dtype, order=layout(ary))


@contextmanager
def pinned(*arylist: np.ndarray) -> Iterator[None]:
    memory = driver().memory
    with ExitStack() as stack:
        for array in arylist:
            _require_contiguous(array)
            address = memory.adopt(plain(array).ravel("K").view(np.uint8), Space.PINNED)
            stack.callback(memory.release, address, Space.PINNED)
            stack.callback(register_unwatched(address, array.nbytes, None))
        yield
