"""Recording a stretch of code, on either device."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace

from inflight.effects import unchecked
from inflight.effects.host import tracer
from inflight.effects.host.observing import observing
from inflight.effects.host.pinned import telling_of_pinning
from inflight.effects.host.tracer import read_ahead
from inflight.errors import DeviceFaultError, InflightError, TraceError
from inflight.interpreter import patches, unseen
from inflight.interpreter.call_stacks import stack_anchored
from inflight.interpreter.collector import collector_paused
from inflight.interpreter.stream_names import names_read_ahead
from inflight.session import current
from inflight.session.backend import Backend
from inflight.session.handoffs import following_threads
from inflight.session.host_accesses import HostAccesses
from inflight.session.loose_ends import LearnerThreads, noting_failures
from inflight.session.process_events import following_process
from inflight.trace.model import WORK, Gap, Trace

one_at_a_time = threading.RLock()
_PATIENCE_SECONDS = 60  # JupyterLab runs a slider's redraw on its own thread, perhaps beside a cell
_recording_thread: int | None = None
_running: _Running | None = None


@contextmanager
def recording(deliver: Callable[[Trace], None], *, races: bool = True) -> Iterator[None]:
    """Trace the block. `deliver` gets the trace at its end, also when the block raised."""
    global _running
    current.before_recording()
    backend = current.backend()
    watching = observing(HostAccesses(backend).report) if races else nullcontext()
    with (
        _exclusively(),
        unseen.collecting(),
        noting_failures(),
        watching,
        telling_of_pinning(backend.handed_out),
        following_threads(backend),
        following_process(backend),
        names_read_ahead(),
        stack_anchored(),
    ):
        if backend.abandon_captures():
            raise _unfinished_capture("began")
        if races:
            read_ahead()
        _running = running = _Running(backend, races)
        try:
            with patches.at_fork("before", running.before_fork):
                yield
        except BaseException as error:
            unseen.note_error(Gap.STOPPED_EARLY, error)
            with suppress(InflightError):  # the learner's own error matters more
                deliver(running.end())
            raise
        if was_capturing := backend.abandon_captures():
            unseen.note(Gap.STOPPED_EARLY, "an unfinished capture")
        deliver(trace := running.end())
        if trace.fault:
            raise DeviceFaultError(trace.fault)
        if was_capturing:
            raise _unfinished_capture("ended")


def end_now() -> Trace:
    """End the recording from within, for a process that will not leave its block."""
    assert _running is not None
    return _running.end()


class _Running:
    def __init__(self, backend: Backend, races: bool) -> None:
        self._backend, self._races, self._process = backend, races, os.getpid()
        self._threads = LearnerThreads()
        self._has_forked_late = False
        self._trace: Trace | None = None
        backend.begin(races)

    def before_fork(self) -> None:
        self._has_forked_late = self._backend.is_started()

    @collector_paused()
    def end(self) -> Trace:
        if self._trace is None:
            self._threads.note_running()
            trace = self._devices_trace()
            self._trace = replace(trace, unseen=trace.unseen + unseen.so_far())
        return self._trace

    def _devices_trace(self) -> Trace:
        backend = self._backend
        # After a late fork the GPU is the parent's, and so is all the work in the trace.
        if os.getpid() != self._process and (self._has_forked_late or not backend.is_started()):
            return Trace(backend.device, (), (), 0.0, self._races)
        backend.abandon_captures()
        trace = backend.end()
        if tracer.stop() and (first := next((op for op in trace.ops if op.kind in WORK), None)):
            marked = first._replace(unchecked=unchecked.UNDER_A_DEBUGGER)
            return replace(trace, ops=tuple(marked if op is first else op for op in trace.ops))
        return trace


def _unfinished_capture(when: str) -> TraceError:
    """Until a capture ends, no wait for the device is allowed, ours included."""
    return TraceError(
        f"A stream was still capturing when the recording {when}. That capture has been thrown away. "
        "Give each begin_capture() its end_capture(), and run this again."
    )


@contextmanager
def _exclusively() -> Iterator[None]:
    global _recording_thread, _running
    if _recording_thread == threading.get_ident() or not one_at_a_time.acquire(timeout=_PATIENCE_SECONDS):
        raise TraceError(
            "A recording is already under way, and recordings do not nest. "
            "Keep %%timeline, record(), explore() and check() in separate cells or blocks."
        )
    _recording_thread = threading.get_ident()
    try:
        yield
    finally:
        _recording_thread = _running = None
        one_at_a_time.release()
