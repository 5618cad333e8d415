"""Listening for the driver's start, contexts, loads and resets, and reading the memory in use after each."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter_ns
from types import FrameType

from inflight.devices.cupti import context, cupti_session
from inflight.devices.cupti.apis import Resource
from inflight.devices.cupti.frame_sampler import FrameSampler
from inflight.devices.cupti.memory_use import MemoryGauge
from inflight.devices.cupti.raw import Call, Capture, RawStage
from inflight.learner_code import thread_key
from inflight.trace.model import StageKind

_NAMES = {
    StageKind.DRIVER: "start driver",
    StageKind.CONTEXT: "create context",
    StageKind.RESET: "reset device",
    StageKind.MODULE: "",  # the decoder names it after the compilation or the launch around it
}
_KINDS = {
    Resource.CONTEXT_CREATED: StageKind.CONTEXT,
    Resource.CONTEXT_DESTROYING: StageKind.RESET,
    Resource.MODULE_LOADED: StageKind.MODULE,
}


@dataclass
class _OpenCall:
    start: int
    happened: list[Resource] = field(default_factory=list)
    context: int = 0


class _StartupState(threading.local):
    @cached_property  # a destructor that calls CUDA could interrupt an `__init__`
    def open(self) -> list[_OpenCall]:
        return []


class StartUpListener:
    def __init__(self, capture: Capture, source_index: Callable[[FrameType | None], int | None]) -> None:
        self._capture, self._source_index = capture, source_index
        self._thread = _StartupState()
        self._is_aside, self._process = False, os.getpid()
        self._gauge = None if context.active_devices() else MemoryGauge()
        self._sampler = None if context.is_driver_started() else FrameSampler()

    def close(self) -> None:
        if self._sampler:
            self._sampler.stop()

    def stand_aside(self) -> None:
        """From now on, other threads may be in CUDA calls."""
        if not self._is_aside:
            self._is_aside = True
            cupti_session.stop_hearing_of_start_up()
            self.close()

    def carry_on(self) -> None:
        """CUPTI has been started anew, and a fork lacks the sampler's thread."""
        if self._is_aside:
            cupti_session.stop_hearing_of_start_up()
        elif self._process != os.getpid():
            self._process, self._sampler = os.getpid(), FrameSampler()

    def add(self, kind: StageKind, name: str, start: int, end: int, late: bool = False) -> None:
        source = self._source_index(sys._getframe())
        self._capture.stages.append(RawStage(kind, name, start, end, thread_key(), source, late))

    def read_memory(self) -> None:
        if not self._gauge or (nbytes := self._gauge.read()) is None:
            return
        if nbytes > 0:
            self._capture.memory.append((perf_counter_ns(), nbytes))
        else:  # another process has freed memory, so none of the readings can be trusted
            self._capture.memory.clear()
            self._gauge = None

    def entering(self, name: str, params: int, correlation: int) -> None:
        if name == "cuModuleGetFunction":
            symbol = ctypes.string_at(_word(params, 2)).decode(errors="replace")
            self._capture.lookups.append(
                (correlation, symbol, thread_key(), self._source_index(sys._getframe()))
            )
        self._thread.open.append(_OpenCall(perf_counter_ns()))

    def leaving(self, name: str, params: int, now: int) -> None:
        if not self._thread.open:  # entered before we listened
            return
        call = self._thread.open.pop()
        # A new context loads modules of the driver's own, which are part of its cost.
        event = min(call.happened, default=None)
        if event is None:
            return
        self.add(_KINDS[event], _NAMES[_KINDS[event]], call.start, now)
        if self._gauge and event is Resource.CONTEXT_CREATED and name == "cuDevicePrimaryCtxRetain":
            self._capture.memory.append((call.start, 0))
            self._gauge.follow(call.context, _word(params, 1) & 0xFFFFFFFF)
        elif self._gauge and event is Resource.CONTEXT_DESTROYING:
            self._capture.memory.append((now, 0))
            self._gauge.forget()
        self.read_memory()

    def on_resource(self, event: Resource, data: int, now: int, within: Call | None) -> None:
        if event is Resource.DRIVER_STARTED:
            if self._sampler:
                self.add(StageKind.DRIVER, _NAMES[StageKind.DRIVER], self._sampler.call_began(), now)
            self.close()
        elif self._thread.open:
            self._thread.open[-1].happened.append(event)
            self._thread.open[-1].context = _word(data, 0)
        elif event is Resource.MODULE_LOADED:  # lazily, by a launch or by a call that we do not time
            self.add(StageKind.MODULE, "", within.start if within else now, now)


def _word(address: int, index: int) -> int:
    return ctypes.c_uint64.from_address(address + 8 * index).value
