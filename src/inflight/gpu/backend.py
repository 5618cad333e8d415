"""The real GPU, as the recorder sees it."""

from __future__ import annotations

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import perf_counter_ns, sleep  # the originals: the recorder watches the learner's
from typing import Any

import cupy

from inflight.errors import TraceError
from inflight.gpu import context, cupti_session, cupy_hooks, graphs, numba_hooks, spin, tap
from inflight.gpu.apis import Role
from inflight.gpu.decode import decode
from inflight.gpu.listener import Listener
from inflight.gpu.raw import Capture
from inflight.gpu.work import regions
from inflight.trace.model import Access, Device, Kind, Trace, too_many_ops


class Gpu:
    def __init__(self, name: str, multiprocessors: int) -> None:
        self.device = Device(name, simulated=False)
        self.multiprocessors = multiprocessors
        self.capture = Capture(name, races=False)  # the latest
        self._session = ExitStack()
        self._fault: BaseException | None = None
        cupy_hooks.install()
        graphs.install()
        numba_hooks.install()

    def begin(self, races: bool) -> None:
        self.capture = capture = Capture(self.device.name, races)
        self._fault, listener = None, Listener(capture)
        with ExitStack() as session:
            context.drain()
            timing = cupti_session.timing_device_work(capture.activities)
            listen = session.enter_context(cupti_session.subscribed(listener.on_call))
            session.enter_context(timing)
            session.enter_context(self._catching_callback_errors())
            if context.active_devices():
                numba_hooks.flush_deferred_frees()
                spin.launch(0, 0, 1, 1, 0)  # CUPTI's first record costs milliseconds: not the learner's
                context.drain()
            if races:
                session.enter_context(cupy_hooks.noting_handouts(capture))
            capture.cupti_offset = cupti_session.clock_offset()
            listen()
            self._session = session.pop_all()
        tap.listener = listener
        capture.began = perf_counter_ns()

    def end(self) -> Trace:
        capture, listener = self.capture, tap.listener
        assert listener is not None
        capture.ended = perf_counter_ns()
        listener.state.busy = True  # this wait is ours
        try:
            with self._session:
                context.drain()
        finally:
            tap.listener = None
        if listener.overflowed:
            raise too_many_ops()
        if self._fault is not None:
            raise TraceError(f"The tracer failed inside a CUDA call: {self._fault!r}") from self._fault
        capture.host_visible = context.host_visible(_kernel_addresses(capture))
        return decode(capture)

    @contextmanager
    def _catching_callback_errors(self) -> Iterator[None]:
        """ctypes drops what a callback raises, which would lose an interrupt or leave a hole in the trace."""
        outer = sys.unraisablehook

        def hook(error: Any) -> None:
            if isinstance(error.exc_value, KeyboardInterrupt):
                threading.Timer(0.01, _thread.interrupt_main).start()
            elif "ctypes callback" in (error.err_msg or ""):
                self._fault = error.exc_value
            else:
                outer(error)

        sys.unraisablehook = hook
        try:
            yield
        finally:
            sys.unraisablehook = outer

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
    ) -> None:
        if call := tap.note(kind, name, round(start * 1e6), round(end * 1e6)):
            call.accesses, call.result, call.token = accesses, value, token

    def abandon_captures(self) -> bool:
        return graphs.abandon_captures()

    def position(self) -> int | None:
        return tap.position() if tap.listener else None

    def clock(self) -> float:
        return perf_counter_ns() / 1e6

    def work(self, ms: float) -> None:
        deadline = self.clock() + ms
        while (left := deadline - self.clock()) > 0:
            if left > 0.2:
                sleep(0)  # lets a stream callback take the interpreter

    def sleep(self, seconds: float) -> None:
        sleep(seconds)

    def spin(
        self, ms: float, handle: int | None, blocks: int, threads: int, shared_bytes: int, name: str
    ) -> None:
        start = tap.position()
        spin.launch(
            ms,
            cupy.cuda.get_current_stream().ptr if handle is None else handle,
            blocks,
            threads,
            shared_bytes,
        )
        for _, call in tap.calls_since(start, Role.LAUNCH):
            call.name = name

    def between_cells(self) -> None:
        """Real time passes by itself."""


def _kernel_addresses(capture: Capture) -> set[int]:
    addresses: set[int] = set()
    for call in capture.calls:
        if call.signature is not None:
            parameters = capture.signatures[call.signature].parameters
            addresses.update(region.address for _, region in regions(call, parameters))
    return addresses.union(*map(_kernel_addresses, capture.graphs))
