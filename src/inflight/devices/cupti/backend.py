"""The session's backend for a real GPU."""

from __future__ import annotations

import _thread
import os
import select
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from importlib import import_module
from time import perf_counter_ns, sleep
from types import ModuleType
from typing import TYPE_CHECKING, Any

from inflight.devices.cupti import (
    context,
    cupti_session,
    cupy_hooks,
    declared_calls,
    frame_sampler,
    graphs,
    live_capture,
    managed_hooks,
    numba_hooks,
    raw_launches,
    spin,
)
from inflight.devices.cupti.apis import Role
from inflight.devices.cupti.decode import decode
from inflight.devices.cupti.listener import Listener
from inflight.devices.cupti.managed_rules import Cap, may_oversubscribe
from inflight.devices.cupti.managed_use import Ledger
from inflight.devices.cupti.memory_filler import MemoryFiller
from inflight.devices.cupti.page_counters import PageCounters
from inflight.devices.cupti.raw import Capture, address_of
from inflight.effects.host.pinned import telling_of_pinning
from inflight.errors import DeviceFaultError, TraceError
from inflight.interpreter import imports, patches
from inflight.learner_code import thread_key
from inflight.trace.model import Access, Device, Kind, StageKind, Trace, deadline_of, too_many_ops

if TYPE_CHECKING:
    from inflight.devices.cupti.repeats import Repeats

# In a notebook, Jupyter's threads are still busy with the cell's start, and would hold up its first launches.
_SETTLE_MS = 10
_SWITCH_SECONDS = 1e-4  # Python's default lets another thread keep the interpreter for 5 ms
_LIBRARIES = ("cupy", "numba", "numba.cuda")  # whose imports a trace shows
_HOOKED = ("cupyx", "cuda.core", "torch", *declared_calls.LATE_MODULES)


class Gpu:
    def __init__(self, name: str, multiprocessors: int, gpus: int = 1) -> None:
        self.device = Device(name, simulated=False)
        self.multiprocessors = multiprocessors
        self.capture = Capture(name, races=False)  # of the latest recording
        self._session, self._cupti = ExitStack(), ExitStack()
        self._was_detached = False
        self._tracer_error: BaseException | None = None
        self._blocks_launches = False
        self._has_cupy = False  # imported to its end, so that no thread waits for that
        self._gpus = gpus
        self.ledger, self.memory_filler = Ledger(), MemoryFiller()
        self._read_variables()
        patches.at_fork("before", self._before_fork)
        for side in ("after_in_parent", "after_in_child"):
            patches.at_fork(side, self._after_fork)
        imports.watch(
            tuple(dict.fromkeys([*managed_hooks.MODULES, *_LIBRARIES, *_HOOKED])), self._after_import
        )

    def cap_managed(self, cap: str | None) -> None:
        if cap == Cap.OVERSUBSCRIBED and (self.ledger.is_forbidden or not may_oversubscribe()):
            cap = Cap.FREE_MEMORY  # a fresh process's variables may forbid oversubscribing
        self.ledger.cap = cap
        if cap == Cap.OVERSUBSCRIBED:
            self.memory_filler.hold()

    def _read_variables(self) -> None:
        """The driver reads this variable when it makes a context, and has no call that reports its value."""
        if not context.active_devices():
            self._blocks_launches = os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"

    def _after_import(self, name: str, start: int | None) -> None:
        managed_hooks.install(name, self.ledger)
        if name == "cupy":
            cupy_hooks.install()
            graphs.install()
            self._has_cupy = True
            if live_capture.listener and self.capture.races and self.capture.thread == thread_key():
                self._session.enter_context(cupy_hooks.noting_handouts())
        elif name == "cupyx":
            cupy_hooks.install_pinned()
        elif name == "numba.cuda":
            numba_hooks.install()
        elif name == "cuda.core":
            raw_launches.install_for_core()
        elif name in declared_calls.LATE_MODULES:
            declared_calls.install(name)
        elif name == "torch":
            _torch_hooks().install()
            if live_capture.listener and self.capture.races and self.capture.thread == thread_key():
                self._session.enter_context(_torch_hooks().following_operators())
        if live_capture.listener and start is not None and name in _LIBRARIES:
            live_capture.listener.startup.add(StageKind.IMPORT, f"import {name}", start, perf_counter_ns())

    def begin(self, races: bool) -> None:
        self.capture = capture = Capture(self.device.name, races, thread=thread_key())
        self._tracer_error = None
        self._read_variables()
        if fault := context.drain():
            raise DeviceFaultError(fault)
        with ExitStack() as session:
            repeats = _repeats_for(capture)
            listener = Listener(capture, repeats)
            if repeats:
                session.callback(repeats.finish)
                session.enter_context(telling_of_pinning(lambda _: repeats.note_pinned()))
            session.callback(listener.startup.close)
            session.callback(self._cupti.close)
            listen = self._attach(listener)
            session.enter_context(self._catching_callback_errors())
            usual = partial(sys.setswitchinterval, sys.getswitchinterval())
            session.enter_context(patches.Patch("sys.setswitchinterval", usual))
            sys.setswitchinterval(_SWITCH_SECONDS)
            if context.active_devices() and "cupy" in sys.modules:
                self._warm_up()
            numba_hooks.flush_deferred_frees()
            counters = PageCounters(capture, self.ledger)
            session.callback(counters.close)
            counters.begin()
            self.ledger.after_allocation = counters.start
            if "ipykernel" in sys.modules:
                self.work(_SETTLE_MS)
            if races and "cupy" in sys.modules:
                session.enter_context(cupy_hooks.noting_handouts())
            if races and "torch" in sys.modules:
                session.enter_context(_torch_hooks().following_operators())
            capture.cupti_offset = cupti_session.clock_offset()
            listen()
            # Not `start`, which tells who called it.
            in_new_thread = partial(self._begin_thread, listener)
            session.enter_context(patches.wrap(threading.Thread, "_bootstrap_inner", in_new_thread))
            self._session = session.pop_all()
        live_capture.listener = listener
        capture.began = perf_counter_ns()

    def _attach(self, listener: Listener) -> Callable[[], None]:
        """Returns the function that starts the callbacks."""
        in_front = listener.repeats.in_front_of if listener.repeats else None
        listen = self._cupti.enter_context(cupti_session.subscribed(listener.on_call, in_front))
        several_gpus = max(self._gpus, context.gpu_count()) > 1
        self._cupti.enter_context(cupti_session.timing_device_work(self.capture.activities, several_gpus))
        return listen

    def _before_fork(self) -> None:
        """Until the driver has started, both sides of a fork may use the GPU. Each needs its own CUPTI."""
        self._was_detached = not context.is_driver_started()
        if self._was_detached:
            self._cupti.close()
            cupti_session.shut_down()

    def _after_fork(self) -> None:
        if self._was_detached and (listener := live_capture.listener):
            self._attach(listener)()
            listener.startup.carry_on()

    def _begin_thread(
        self, listener: Listener, original: Callable[..., None], thread: threading.Thread
    ) -> None:
        if thread.name != frame_sampler.THREAD:
            listener.startup.stand_aside()
        # CuPy's memory hooks belong to a thread.
        with cupy_hooks.noting_handouts() if self._has_cupy and self.capture.races else nullcontext():
            original(thread)

    def _warm_up(self) -> None:
        """Pay for CUPTI's first record now, so that its milliseconds are not charged to the learner."""
        with suppress(RuntimeError):  # after a reset CuPy's kernels are gone
            spin.launch(0, 0, 1, 1, 0)
        context.drain()

    def end(self) -> Trace:
        capture, listener = self.capture, live_capture.listener
        assert listener is not None
        capture.ended = perf_counter_ns()
        listener.state.busy = True  # keeps our own wait out of the trace
        try:
            with self._session:
                listener.startup.read_memory()
                capture.fault, capture.blocks_launches = context.drain(), self._blocks_launches
        finally:
            live_capture.listener = None
        if listener.overflowed:
            raise too_many_ops()
        if self._tracer_error is not None:
            raise TraceError(
                f"The tracer failed inside a CUDA call: {self._tracer_error!r}"
            ) from self._tracer_error
        capture.host_visible = context.host_visible(_kernel_addresses(capture))
        capture.managed += _unannounced(capture)
        capture.arrays = listener.stacks.arrays.finish()
        return listener.stacks.annotate(decode(capture))

    @contextmanager
    def _catching_callback_errors(self) -> Iterator[None]:
        """ctypes drops what a callback raises, which would lose an interrupt or leave a hole in the trace."""
        outer = sys.unraisablehook

        def hook(error: Any) -> None:
            if isinstance(error.exc_value, KeyboardInterrupt):
                _thread.start_new_thread(_interrupt_soon, ())  # a Thread waits, and may be interrupted here
            elif "ctypes callback" in (error.err_msg or ""):
                self._tracer_error = error.exc_value
            else:
                outer(error)

        with patches.replace(sys, "unraisablehook", hook):
            yield

    def note(
        self,
        kind: Kind,
        name: str,
        start: float,
        end: float,
        *,
        accesses: tuple[Access, ...] = (),
        value: float | None = None,
        token: int | None = None,
        section: tuple[int, int | None] | None = None,
        idle: bool = False,
    ) -> None:
        if call := live_capture.note(kind, name, round(start * 1e6), round(end * 1e6)):
            call.accesses, call.result, call.token, call.idle = accesses, value, token, idle
            call.section = section

    def handed_out(self, address: int) -> None:
        live_capture.handed_out(address)

    def has_news(self) -> bool:
        return live_capture.has_news()

    def is_started(self) -> bool:
        return context.is_driver_started()

    def note_moment(self, kind: StageKind, name: str) -> None:
        now, by_context = perf_counter_ns(), deadline_of(name) is StageKind.CONTEXT
        late = bool(context.active_devices()) if by_context else context.is_driver_started()
        if live_capture.listener:
            live_capture.listener.startup.add(kind, name, now, now, late)
        if name.startswith("CUDA_LAUNCH_BLOCKING=") and not late:
            self._blocks_launches = name.endswith("=1")

    def abandon_captures(self) -> bool:
        return graphs.abandon_captures()

    def position(self) -> int | None:
        return live_capture.position() if live_capture.listener else None

    def clock(self) -> float:
        return perf_counter_ns() / 1e6

    def work(self, ms: float) -> None:
        deadline = self.clock() + ms
        while (left := deadline - self.clock()) > 0:
            if left > 0.2:
                sleep(0)  # releases the GIL for a stream callback

    def sleep(self, seconds: float) -> None:
        sleep(seconds)

    def spin(
        self, ms: float, handle: int | None, blocks: int, threads: int, shared_bytes: int, name: str
    ) -> None:
        start = live_capture.position()
        spin.launch(ms, handle, blocks, threads, shared_bytes)
        for _, call in live_capture.calls_since(start, Role.LAUNCH):
            call.name = name

    def between_cells(self) -> None:
        """Nothing to do: a real GPU goes on working between cells."""


def _interrupt_soon() -> None:
    select.select((), (), (), 0.01)  # until the callback has returned; time.sleep would be recorded
    _thread.interrupt_main()


def _torch_hooks() -> ModuleType:
    return import_module("inflight.devices.cupti.torch_hooks")  # which imports PyTorch


def _repeats_for(capture: Capture) -> Repeats | None:
    """The compiled callback, if there is a context. It imports Numba only for times-only recordings."""
    if not context.active_devices() or (capture.races and "numba" not in sys.modules):
        return None
    import numba

    if numba.config.DISABLE_JIT:
        return None
    from inflight.devices.cupti.repeats import Repeats

    return Repeats(capture)


def _kernel_addresses(capture: Capture) -> set[int]:
    launches = [call for call in capture.calls if call.signature is not None]
    addresses = set(map(address_of, {argument for call in launches for argument in call.arguments}))
    addresses.update(access.region.address for call in launches for access in call.accesses or ())
    return addresses.union(*map(_kernel_addresses, capture.graphs))


def _unannounced(capture: Capture) -> list[tuple[int, int]]:
    """Managed allocations that kernels used, and that neither the ledger nor the recording saw made."""
    ranges = set(filter(None, map(context.managed_range, capture.host_visible)))
    if not ranges:
        return []
    known = {address for address, _ in capture.managed}
    known.update(int(call.result or 0) for call in capture.calls if call.api == "cuMemAllocManaged")
    return [(start, size) for start, size in ranges if not any(0 <= at - start < size for at in known)]
