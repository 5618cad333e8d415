"""The callback that runs inside every driver call. It copies only what cannot be read later."""

from __future__ import annotations

import ctypes
import struct
import sys
import threading
from collections.abc import Iterable
from time import perf_counter_ns
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

from inflight.devices.cupti import context, stream_captures
from inflight.devices.cupti.apis import NOT_READY, Api, Resource, Role, is_per_thread
from inflight.devices.cupti.cupti_session import DRIVER_CALLS, LIFECYCLE_CALLS, RESOURCE_DOMAIN
from inflight.devices.cupti.raw import Call, Capture, address_of
from inflight.devices.cupti.signatures import signature_of
from inflight.devices.cupti.startup import StartUpListener
from inflight.effects import declared
from inflight.effects.host.pinned import pinned_state
from inflight.effects.host.tracer import trace_this_thread
from inflight.interpreter.call_stacks import CallStacks
from inflight.interpreter.stream_names import forget_stream, variables_holding
from inflight.interpreter.variables import MOST_NAMED
from inflight.learner_code import thread_key
from inflight.trace.model import MAX_OPS, StreamKind
from inflight.trace.streams import SeenStream

if TYPE_CHECKING:
    from inflight.devices.cupti.repeats import Repeats

_LEGACY, _PER_THREAD = 1, 2
# A library's event calls vanish in decoding, so a full trace has more calls than operations.
MAX_CALLS = 5 * MAX_OPS

# CUpti_CallbackData: site, parameters, return value, symbol, current context, correlation id.
_CALLBACK_DATA = struct.Struct("<I12xQQQQ16xI")
_STATUS = struct.Struct("<i")
_LAUNCH = struct.Struct("<Q 32x QQ")  # function, stream, arguments
_LAUNCH_EX = struct.Struct("<QQQ")  # configuration, function, arguments
_LAUNCH_FORMS = {
    cbid: api.role is Role.LAUNCH_EX
    for cbid, (_, api) in DRIVER_CALLS.items()
    if api.role in (Role.LAUNCH, Role.LAUNCH_EX)
}
_PER_THREAD_CALLS = {name for name, _ in DRIVER_CALLS.values() if is_per_thread(name)}
_Words = ctypes.c_uint64 * 64
# Indexed by address. A view for each read would cost more than the read.
_MEMORY: Any = (ctypes.c_char * sys.maxsize).from_address(0)

_appending = threading.RLock()  # never held during a driver call


class _Kernel(NamedTuple):
    signature: int
    pointers: struct.Struct  # reads the argument pointers, up to the last one needed
    arrays: list[tuple[tuple[int, int], ...]]


class _ThreadState(threading.local):
    call: Call | None = None  # entered, not yet returned
    busy = False  # inside our own callback
    parent: int | None = None  # the stream callback that this thread is running


class Listener:
    def __init__(self, capture: Capture, repeats: Repeats | None = None) -> None:
        self.capture, self.repeats = capture, repeats
        self.state = _ThreadState()
        self.overflowed = False
        self.news_read = 0  # how many of the calls `with_news` has seen
        self.with_news: set[int] = set()  # threads
        self.stacks = CallStacks(capture.calls.__len__, capture.races)
        self._sources: dict[int, int] = {}  # from `id(source)` to its index in the capture
        self._streams: dict[tuple[int, ...], int] = {}
        self._gpus: dict[int, int] = {}  # by context
        self._several_gpus = False
        self._handles: list[int] = []
        self._kernels: dict[int, _Kernel] = {}  # by handle
        self._graphs: dict[int, int] = {}
        self.startup = StartUpListener(capture, self._source_index)

    def on_call(self, key: int | None, domain: int, cbid: int, data: int) -> None:
        """`key` identifies a launch to `repeats`."""
        now, state = perf_counter_ns(), self.state
        if state.busy:
            return
        if domain == RESOURCE_DOMAIN or cbid in LIFECYCLE_CALLS:
            state.busy = True
            try:
                self._on_startup(domain, cbid, data, now)
            finally:
                state.busy = False
            return
        leaving, params, status, symbol, current, correlation = _CALLBACK_DATA.unpack_from(_MEMORY, data)
        name, api = DRIVER_CALLS[cbid]
        if leaving:
            call, state.call = state.call, None
            if call is not None:
                call.end, (call.status,) = now, _STATUS.unpack_from(_MEMORY, status)
                if stream_captures.capturing or cbid not in _LAUNCH_FORMS:
                    self._after(call, api)
            return
        state.busy, caller, may_repeat = True, sys._getframe().f_back, False
        try:
            call = self.new_call(name, now, caller)
            call.correlation = correlation
            call.gpu = self._gpus[current] if current in self._gpus else self._gpu_of(current)
            if cbid in _LAUNCH_FORMS:
                may_repeat = self._before_launch(call, _LAUNCH_FORMS[cbid], params, symbol)
            else:
                self._before(call, api, params)
        finally:
            state.busy = False
        self.keep(call)
        if may_repeat and key and self.repeats and not self.overflowed and not self._may_be_captured(call):
            self.repeats.expect(key, call, caller, self.capture.signatures[call.signature or 0])
        state.call = call
        call.start = call.end = perf_counter_ns()

    def _on_startup(self, domain: int, cbid: int, data: int, now: int) -> None:
        if domain == RESOURCE_DOMAIN:
            if cbid == Resource.CONTEXT_DESTROYING:  # the driver reuses handles
                self._gpus.clear()
                self.forget_launches()
            self.startup.on_resource(Resource(cbid), data, now, self.state.call)
            return
        leaving, params, _, _, _, correlation = _CALLBACK_DATA.unpack_from(_MEMORY, data)
        if leaving:
            self.startup.leaving(LIFECYCLE_CALLS[cbid], params, now)
        else:
            self.startup.entering(LIFECYCLE_CALLS[cbid], params, correlation)

    def _gpu_of(self, handle: int) -> int:
        if handle not in self._gpus:
            self._several_gpus = context.gpu_count() > 1
            self._gpus[handle] = context.gpu_of_context(handle)
        return self._gpus[handle]

    def _may_be_captured(self, launch: Call) -> bool:
        return (
            bool(stream_captures.capturing)
            or self.capture.streams[launch.stream or 0].kind is StreamKind.GRAPH
        )

    def forget_launches(self) -> None:
        """Forget the known launches, since their handles may be reused from now on."""
        if self.repeats:
            self.repeats.forget()

    def _source_index(self, frame: FrameType | None) -> int | None:
        if (source := self.stacks.source(frame)) is None:
            return None
        if id(source) not in self._sources:
            self._sources[id(source)] = _append(self.capture.sources, source)
        return self._sources[id(source)]

    def new_call(self, api: str, entered: int, caller: FrameType | None) -> Call:
        call = Call(api, thread_key(), self._source_index(caller), entered)
        if call.thread != self.capture.thread and self.state.parent is None:
            self.startup.stand_aside()
        if caller:
            call.site = hash((call.source, id(caller.f_code), caller.f_lasti))
        return call

    def keep(self, call: Call) -> None:
        if len(self.capture.calls) < MAX_CALLS:
            self.capture.calls.append(call)
        else:
            self.overflowed = True

    def _before_launch(self, call: Call, is_extended: bool, params: int, symbol: int) -> bool:
        """Returns whether repeats may bypass Python: not if the host can use its arrays."""
        if is_extended:  # stored as the plain launch would have been
            config, function, arguments = _LAUNCH_EX.unpack_from(_MEMORY, params)
            call.params = _MEMORY[params + 8 : params + 16] + _MEMORY[config : config + 40]
            stream = call.word(5)
        else:
            call.params = _MEMORY[params : params + _LAUNCH.size]
            function, stream, arguments = _LAUNCH.unpack(call.params)
        call.stream = self._stream(stream, call)
        call.signature, pointers, arrays = self._kernels.get(function) or self._new_kernel(function, symbol)
        if (stated := declared.thread.accesses) is not None:
            call.accesses = stated
            note_watched(call, (access.region.address for access in stated))
            return False
        if arrays and (self.capture.races or stream_captures.capturing):
            at, copies = pointers.unpack_from(_MEMORY, arguments), []
            for slots in arrays:
                copy = b""
                for index, size in slots:
                    copy += _MEMORY[at[index] : at[index] + size]
                copies.append(copy)
            call.arguments = tuple(copies)
            note_watched(call, map(address_of, copies))
        return not call.watched

    def _new_kernel(self, function: int, symbol: int) -> _Kernel:
        signature = signature_of(function, ctypes.string_at(symbol).decode() if symbol else "kernel")
        arrays = [parameter.slots for parameter in signature.parameters]
        count = max((index + 1 for slots in arrays for index, _ in slots), default=0)
        kernel = _Kernel(_append(self.capture.signatures, signature), struct.Struct(f"<{count}Q"), arrays)
        self._kernels[function] = kernel
        return kernel

    def _before(self, call: Call, api: Api, params: int) -> None:
        role, words = api.role, _Words.from_address(params)
        call.params = _MEMORY[params : params + 8 * api.words] if api.words else b""
        if api.stream is not None:
            call.stream = self._stream(words[api.stream], call)
        elif api.is_work:
            call.stream = self._stream(0, call)

        if role in (Role.COPY, Role.COPY_2D, Role.MEMSET):
            if role is Role.COPY_2D:
                call.params = _flattened_2d(_Words.from_address(words[0]))
            call.pinned = (
                pinned_state(call.word(0)),
                None if role is Role.MEMSET else pinned_state(call.word(1)),
            )
            if any(call.pinned):
                trace_this_thread()
        elif role is Role.REPLAY:
            call.graph = self._graph(words[0])
        elif role is Role.FREE and call.stream is not None:
            call.result = context.allocation_size(words[0])
        elif role is Role.DESTROY_STREAM:  # the driver reuses handles
            self._streams.pop((words[0], 0), None)
            forget_stream(words[0])
            self.forget_launches()
        elif role is Role.UNLOAD:
            self._kernels.clear()
            self.forget_launches()
        elif role is Role.COPY_PEER:
            call.gpus = (self._gpu_of(words[1]), self._gpu_of(words[3]))
        if self._several_gpus:
            self._locate(call, role, params)

    def _locate(self, call: Call, role: Role, params: int) -> None:
        """Which GPUs a call means, where that need not be the current one."""
        if role in (Role.COPY, Role.COPY_2D):
            call.gpus = (context.gpu_holding(call.word(0)), context.gpu_holding(call.word(1)))
        elif role is Role.FREE and (gpu := context.gpu_holding(call.word(0))) is not None:
            call.gpu = gpu
        elif call.api == "cuCtxSynchronize_v2" and (named := _Words.from_address(params)[0]):
            call.gpu = self._gpu_of(named)

    def _after(self, call: Call, api: Api) -> None:
        calls = self.capture.calls
        if stream_captures.capturing and call.stream is not None and not call.status:
            handle = self._handles[call.stream]
            call.captured_by = None if handle == _LEGACY else context.capture_id(handle)
            call.uncaptured = api.is_work and call.captured_by is None
        if call.status == NOT_READY and len(calls) > 1 and calls[-1] is call:
            last = calls[-2]
            if (last.status, last.site, last.params) == (NOT_READY, call.site, call.params):
                last.end, last.repeats = call.end, last.repeats + 1
                calls.pop()
        elif call.status == 0 and api.role in (Role.ALLOC, Role.ELAPSED):
            result = ctypes.c_uint64 if api.role is Role.ALLOC else ctypes.c_float
            call.result = result.from_address(int.from_bytes(call.params[:8], "little")).value
        if self.capture.memory and api.role in (Role.ALLOC, Role.FREE) and not stream_captures.capturing:
            self.startup.read_memory()

    def _graph(self, handle: int) -> int | None:
        graph, graphs = stream_captures.graphs.get(handle), self.capture.graphs
        if graph is None:
            return None
        if id(graph) not in self._graphs:
            self._graphs[id(graph)] = _append(graphs, graph)
            if any(node.watched or "watched" in node.pinned for node in graph.calls):
                trace_this_thread()
        return self._graphs[id(graph)]

    def _stream(self, handle: int, call: Call) -> int:
        handle = handle or (_PER_THREAD if call.api in _PER_THREAD_CALLS else _LEGACY)
        return self.stream_index(handle, call.gpu)

    def known_stream(self, handle: int) -> int | None:
        """The index of a stream that has had a call. It asks the driver nothing."""
        return self._streams.get((handle, 0) if handle else (_LEGACY, 0, 0))

    def stream_index(self, handle: int, gpu: int) -> int:
        """`gpu` is the current one. Each has its own default streams."""
        key: tuple[int, ...] = (handle, 0)
        if handle in (_LEGACY, _PER_THREAD):
            key = (handle, thread_key() if handle == _PER_THREAD else 0, gpu)
        if key not in self._streams:
            streams = self.capture.streams
            if handle in (_LEGACY, _PER_THREAD):
                seen = SeenStream(StreamKind.LEGACY if handle == _LEGACY else StreamKind.PER_THREAD, gpu=gpu)
            elif context.capture_id(handle) is not None:
                # Querying the stream's flags would invalidate the capture, and they matter only after it.
                key, seen = (handle, -1), SeenStream(StreamKind.GRAPH, gpu=gpu)
                if key in self._streams:
                    return self._streams[key]
            else:
                variables = variables_holding(handle) if len(streams) < MOST_NAMED else []
                owner = context.gpu_of_stream(handle) if self._several_gpus else 0
                seen = SeenStream(*context.stream_kind_and_priority(handle), variables, owner)
            with _appending:
                if key not in self._streams:  # another thread may have been quicker
                    self._handles.append(handle)
                    self._streams[key] = _append(streams, seen)
        return self._streams[key]


def _append(items: list[Any], item: Any) -> int:
    """Its index, which stays right when several threads make CUDA calls."""
    with _appending:
        items.append(item)
        return len(items) - 1


def _flattened_2d(copy: ctypes.Array) -> bytes:
    """A CUDA_MEMCPY2D as a plain copy's target, source and bytes, and then its rows and two pitches."""

    def address(x: int, y: int, memory: int, host: int, device: int, _array: int, pitch: int) -> int:
        return (host if memory & 0xFF == 1 else device) + y * pitch + x

    return struct.pack("<6Q", address(*copy[7:14]), address(*copy[:7]), copy[14], copy[15], copy[13], copy[6])


def note_watched(call: Call, addresses: Iterable[int]) -> None:
    """Record which of a kernel's arrays lie in watched host memory now. It may be freed later."""
    for address in addresses:
        if pinned_state(address) == "watched":
            call.watched += (address,)
    if call.watched:
        trace_this_thread()
