"""cuda.bindings.runtime: the same calls as in C, each returning its status and then its results."""

from __future__ import annotations

import functools
from collections.abc import Callable
from enum import IntEnum
from typing import Any

from inflight.sim.cupy import runtime
from inflight.sim.driver import driver
from inflight.sim.status import CudaError, Status

cudaError_t = Status
cudaStreamDefault, cudaStreamNonBlocking = runtime.streamDefault, runtime.streamNonBlocking


class cudaMemcpyKind(IntEnum):
    cudaMemcpyHostToHost = runtime.memcpyHostToHost
    cudaMemcpyHostToDevice = runtime.memcpyHostToDevice
    cudaMemcpyDeviceToHost = runtime.memcpyDeviceToHost
    cudaMemcpyDeviceToDevice = runtime.memcpyDeviceToDevice
    cudaMemcpyDefault = runtime.memcpyDefault


def _returning(results: int) -> Callable[[Callable[..., Any]], Callable[..., tuple[Any, ...]]]:
    def decorate(function: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
            try:
                value = function(*args, **kwargs)
            except CudaError as error:
                return (error.status, *[None] * results)
            if results == 0:
                return (Status(value or 0),)
            return (Status.cudaSuccess, *(value if results > 1 else [value]))

        return call

    return decorate


def _handle(stream: Any) -> int:
    return int(stream.__cuda_stream__()[1] if hasattr(stream, "__cuda_stream__") else stream or 0)


def _address(memory: Any) -> int:
    return int(memory.ctypes.data if hasattr(memory, "ctypes") else memory)


@_returning(0)
def cudaDeviceSynchronize() -> None:
    runtime.deviceSynchronize()


@_returning(2)
def cudaDeviceGetStreamPriorityRange() -> tuple[int, int]:
    return 0, driver().profile.highest_priority


@_returning(1)
def cudaMalloc(size: int) -> int:
    return runtime.malloc(size)


@_returning(0)
def cudaFree(devPtr: int) -> None:
    runtime.free(devPtr)


@_returning(0)
def cudaMemcpy(dst: Any, src: Any, count: int, kind: cudaMemcpyKind) -> None:
    runtime.memcpy(_address(dst), _address(src), count, kind)


@_returning(0)
def cudaMemcpyAsync(dst: Any, src: Any, count: int, kind: cudaMemcpyKind, stream: Any) -> None:
    runtime.memcpyAsync(_address(dst), _address(src), count, kind, _handle(stream))


@_returning(0)
def cudaMemsetAsync(devPtr: int, value: int, count: int, stream: Any) -> None:
    runtime.memsetAsync(devPtr, value, count, _handle(stream))


@_returning(1)
def cudaStreamCreateWithFlags(flags: int) -> int:
    return runtime.streamCreateWithFlags(flags)


@_returning(1)
def cudaStreamCreateWithPriority(flags: int, priority: int) -> int:
    return runtime.streamCreateWithPriority(flags, priority)


@_returning(0)
def cudaStreamDestroy(stream: Any) -> None:
    runtime.streamDestroy(_handle(stream))


@_returning(0)
def cudaStreamSynchronize(stream: Any) -> None:
    runtime.streamSynchronize(_handle(stream))


@_returning(0)
def cudaStreamQuery(stream: Any) -> int:
    return runtime.streamQuery(_handle(stream))


@_returning(0)
def cudaStreamWaitEvent(stream: Any, event: int, flags: int) -> None:
    runtime.streamWaitEvent(_handle(stream), event, flags)


@_returning(1)
def cudaEventCreate() -> int:
    return runtime.eventCreate()


@_returning(0)
def cudaEventDestroy(event: int) -> None:
    runtime.eventDestroy(event)


@_returning(0)
def cudaEventRecord(event: int, stream: Any) -> None:
    runtime.eventRecord(event, _handle(stream))


@_returning(0)
def cudaEventSynchronize(event: int) -> None:
    runtime.eventSynchronize(event)


@_returning(0)
def cudaEventQuery(event: int) -> int:
    return runtime.eventQuery(event)


@_returning(1)
def cudaEventElapsedTime(start: int, end: int) -> float:
    return runtime.eventElapsedTime(start, end)
