"""Switching CUPTI on and off.

The callbacks go round cupti-python, through ctypes, since it builds a Python object for every call and
record. We copy bytes while the learner's code runs, and decode them afterwards.
"""

from __future__ import annotations

import ctypes
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from cuda.pathfinder import load_nvidia_dynamic_lib
from cupti import cupti

from inflight.devices.cupti import buffers
from inflight.devices.cupti.activities import RECORD_BYTES
from inflight.devices.cupti.apis import STARTUP_CALLS, Resource, api_named, base_name
from inflight.errors import CuptiRefusedError

_KINDS = [getattr(cupti.ActivityKind, name) for name in ("CONCURRENT_KERNEL", "MEMCPY", "MEMSET", "OVERHEAD")]
_ONE_DEVICE = 1  # CUpti_ActivityUnifiedMemoryCounterScope
RESOURCE_DOMAIN = int(cupti.CallbackDomain.RESOURCE)

_pointer, _size = ctypes.c_void_p, ctypes.c_size_t
_OnCall = ctypes.CFUNCTYPE(None, _pointer, ctypes.c_int, ctypes.c_int, _pointer)

DRIVER_CALLS = {
    int(cbid): (cbid.name, api) for cbid in cupti.DriverApiTraceCbid if (api := api_named(cbid.name))
}
LIFECYCLE_CALLS = {
    int(cbid): base_name(cbid.name)
    for cbid in cupti.DriverApiTraceCbid
    if STARTUP_CALLS.fullmatch(base_name(cbid.name))
}

_owner: int | None = None  # the process that has CUPTI's own thread


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(load_nvidia_dynamic_lib("cupti").abs_path)


@contextmanager
def _explaining_refusal() -> Iterator[None]:
    try:
        yield
    except cupti.cuptiError as error:
        raise CuptiRefusedError(error) from None


@contextmanager
def timing_device_work(records: list[bytes], several_gpus: bool = False) -> Iterator[None]:
    """Collect an activity record for each kernel, copy and memset. Drain the device before leaving."""
    global _owner
    with ExitStack() as stack:
        with _explaining_refusal():
            cupti.check_status(_library().cuptiActivityRegisterCallbacks(*buffers.callbacks()))
            _owner = _owner or os.getpid()
            stack.callback(_flush, records)
            for kind in _KINDS:
                cupti.activity_enable(kind)
                stack.callback(cupti.activity_disable, kind)
        if several_gpus:
            with suppress(cupti.cuptiError):  # peer copies then get the times of their calls
                cupti.activity_enable(cupti.ActivityKind.MEMCPY2)
                stack.callback(cupti.activity_disable, cupti.ActivityKind.MEMCPY2)
        yield


@contextmanager
def counting_pages(counters: Sequence[int]) -> Iterator[None]:
    """Add the unified-memory counters to `timing_device_work`. The driver must have started."""
    # CUpti_ActivityUnifiedMemoryCounterConfig: scope, kind, device, enable. Scope and device are obsolete.
    fields = [field for counter in counters for field in (_ONE_DEVICE, counter, 0, 1)]
    config = (ctypes.c_uint32 * len(fields))(*fields)
    cupti.check_status(_library().cuptiActivityConfigureUnifiedMemoryCounter(config, len(counters)))
    cupti.activity_enable(cupti.ActivityKind.UNIFIED_MEMORY_COUNTER)
    try:
        yield
    finally:
        _library().cuptiActivityFlushAll(1)  # while the driver's queue of page events is still open
        with suppress(cupti.cuptiError):  # after a fault
            cupti.activity_disable(cupti.ActivityKind.UNIFIED_MEMORY_COUNTER)


def shut_down() -> None:
    """End CUPTI's own thread, which a fork does not inherit. The next use starts another."""
    global _owner
    if _owner == os.getpid():
        _library().cuptiFinalize()
        _owner = None


def _flush(records: list[bytes]) -> None:
    if _owner != os.getpid():  # a fork would wait for that thread for ever
        return
    library = _library()
    library.cuptiActivityFlushAll(1)
    for start, used in buffers.filled():
        record = _pointer()
        while library.cuptiActivityGetNextRecord(_pointer(start), _size(used), ctypes.byref(record)) == 0:
            left = start + used - (record.value or 0)
            records.append(ctypes.string_at(record, min(left, RECORD_BYTES)).ljust(RECORD_BYTES, b"\0"))


class _Relay:
    """Calls whatever `__call__` is set to, and adds no frame."""

    __call__: Any

    @classmethod
    def to(cls, target: Callable[..., None] = lambda *_: None) -> None:
        cls.__call__ = staticmethod(target)  # type: ignore[method-assign]


_Relay.to()
# One for the process, since another thread may still be in the callback when a recording ends.
_callback = _OnCall(_Relay())
_subscriber = _pointer()


def _switch(on: bool, calls: Iterable[int], events: Iterable[int]) -> None:
    for cbid in calls:
        # An older CUPTI rejects the newest ids, whose calls its driver cannot make either.
        _library().cuptiEnableCallback(on, _subscriber, int(cupti.CallbackDomain.DRIVER_API), cbid)
    for event in events:
        _library().cuptiEnableCallback(on, _subscriber, RESOURCE_DOMAIN, int(event))


def stop_hearing_of_start_up() -> None:
    """For a program with threads. CUDA reports its start and its loads while it holds a lock.

    Our callback would wait for Python's lock, which another thread keeps while it waits for CUDA's.
    """
    calls = [cbid for cbid, name in LIFECYCLE_CALLS.items() if not name.endswith(("Reset", "Destroy"))]
    _switch(False, calls, set(Resource) - {Resource.CONTEXT_DESTROYING})


@contextmanager
def subscribed(
    on_call: Callable[[int, int, int, int], None], in_front: Callable[[int], tuple[int, int]] | None = None
) -> Iterator[Callable[[], None]]:
    """Become CUPTI's one subscriber. Yields the function that starts the calls to `on_call`.

    `in_front` takes that callback's address, and gives another callback and its data to subscribe instead.
    """
    address, made = ctypes.cast(_callback, _pointer).value or 0, _pointer()
    function, data = in_front(address) if in_front else (address, 0)

    def listen() -> None:
        _switch(True, [*DRIVER_CALLS, *LIFECYCLE_CALLS], Resource)

    with _explaining_refusal():
        cupti.check_status(_library().cuptiSubscribe(ctypes.byref(made), _pointer(function), _pointer(data)))
    _subscriber.value = made.value
    _Relay.to(on_call)
    try:
        yield listen
    finally:
        _library().cuptiUnsubscribe(_subscriber)
        _subscriber.value = None
        _Relay.to()


def clock_offset() -> int:
    """CUPTI's clock minus `perf_counter_ns`, from the tightest of a few readings."""
    readings = [(time.perf_counter_ns(), cupti.get_timestamp(), time.perf_counter_ns()) for _ in range(5)]
    before, stamp, after = min(readings, key=lambda reading: reading[2] - reading[0])
    return int(stamp) - (before + after) // 2
