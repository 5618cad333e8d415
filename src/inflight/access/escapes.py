"""Catching the accesses for which NumPy gives a subclass no hook, such as `out[:] = pinned`.

A trace function stops the learner's code just before each suspect instruction and looks at its operands.
"""

from __future__ import annotations

import sys
import threading
from types import CodeType, FrameType
from typing import Any

from inflight.access import frames, reports, suspects
from inflight.trace.source import is_learners


class _Tracer:
    """Serves one `observing` block. A thread that still has it afterwards drops it at its next call."""

    def __init__(self) -> None:
        self.active = True
        # By id, as equal code objects may come from different cells. The entry keeps the id in use.
        self._known: dict[int, tuple[CodeType, _FrameTracer | None]] = {}

    def __call__(self, frame: FrameType, event: str, arg: Any) -> _FrameTracer | None:
        if not self.active:
            sys.settrace(None)
            return None
        code = frame.f_code
        known = self._known.get(id(code))
        if known is None:
            known = self._known[id(code)] = code, self._tracer_for(frame)
        tracer = known[1]
        if tracer is not None:
            frame.f_trace = tracer  # 3.13 ignores the next line on a frame that has none
            frame.f_trace_opcodes = frame.f_lineno in tracer.lines
        return tracer

    def _tracer_for(self, frame: FrameType) -> _FrameTracer | None:
        try:
            found = suspects.find(frame.f_code) if is_learners(frame) else None
        except Exception:
            return None
        return _FrameTracer(self, found) if found and found.at_offset else None


class _FrameTracer:
    def __init__(self, parent: _Tracer, found: suspects.Suspects) -> None:
        self.parent = parent
        self.at_offset, self.lines = found

    def __call__(self, frame: FrameType, event: str, arg: Any) -> _FrameTracer | None:
        if reports.thread.covered_frame and reports.thread.covered_frame == id(frame):
            reports.thread.covered_frame = 0
        if not self.parent.active:
            _release(frame)
            return None
        if event == "opcode":
            if suspect := self.at_offset.get(frame.f_lasti):
                _report(suspect, frame)
        elif event == "line":
            wanted = frame.f_lineno in self.lines
            if wanted != frame.f_trace_opcodes:
                frame.f_trace_opcodes = wanted
            # Anyone's look at `f_locals` leaves a snapshot, which would keep arrays out of CuPy's pool.
            frames.drop_snapshot(frame)
        return self


def _report(suspect: Any, frame: FrameType) -> None:
    try:
        accesses = suspects.accesses(suspect, frame)
    except Exception:  # the learner's line must run, or fail, as it would without us
        return
    callback = reports.callback
    if accesses and callback is not None:
        for access in accesses:
            # The simulator may run a stream callback of the learner's in there, which needs tracing too.
            sys.call_tracing(callback, (access,))
        reports.thread.covered_frame = id(frame)


def _release(frame: FrameType) -> None:
    frame.f_trace_opcodes = False
    frame.f_trace = None


_tracer: _Tracer | None = None
_lock = threading.Lock()


def follow_escapes() -> None:
    """Trace this thread until `observing` ends. Does nothing outside it, or under another tracer."""
    global _tracer
    if sys.gettrace() is not None or reports.callback is None:
        return
    with _lock:
        tracer = _tracer = _tracer or _Tracer()
    here = sys._getframe()
    frame = here.f_back
    while frame is not None:
        if frame.f_trace is None or isinstance(frame.f_trace, _FrameTracer):
            tracer(frame, "call", None)
        frame = frame.f_back
    # 3.12 sends opcode events only if some frame had asked for them before `settrace`.
    here.f_trace_opcodes = True
    here.f_trace_opcodes = False
    del here
    sys.settrace(tracer)


def stop() -> None:
    global _tracer
    with _lock:
        tracer, _tracer = _tracer, None
    if tracer is None:
        return
    tracer.active = False
    reports.thread.covered_frame = 0
    if sys.gettrace() is tracer:
        sys.settrace(None)
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if isinstance(frame.f_trace, _FrameTracer):
            _release(frame)
            frames.drop_snapshot(frame)
        frame = frame.f_back
