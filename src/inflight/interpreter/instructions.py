"""Being called just before chosen instructions run, on the threads that ask for it."""

from __future__ import annotations

import inspect
import sys
import threading
import traceback
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from inflight.interpreter import frames, patches
from inflight.interpreter.frames import current_frames
from inflight.learner_code import is_learners

Visit = Callable[[FrameType, int], None]  # with the instruction's offset
Wanted = tuple[Container[int], Container[int]]  # offsets, and their lines
Choose = Callable[[FrameType], Wanted | None]


class OpcodeEvents:
    """For 3.11: a trace function on each frame, with opcode events only on the lines that need them.

    A thread has one trace function. Where coverage or a debugger has set it, ours passes every event on.
    """

    def __init__(self, choose: Choose, visit: Visit) -> None:
        self._choose, self._visit, self._thread = choose, visit, threading.local()
        self._unwanted: dict[int, CodeType] = {}  # by id; holding the code stops the id's reuse
        self._on_call = self._called  # bound once, so that it can be recognized later
        self._patch = patches.Patch("sys.settrace", self._detach)
        self.has_missed = False

    def follow(self) -> None:
        if sys.gettrace() is not None and not inspect.isbuiltin(sys.settrace):
            self.has_missed = True  # the debugger of Jupyter and VS Code, which forbids other trace functions
            return
        self.has_missed |= hasattr(self._thread, "outer")  # another tool replaced our trace function
        self._thread.outer = sys.gettrace()
        for frame, _ in traceback.walk_stack(sys._getframe()):
            frame.f_trace = self._tracer_for(frame, frame.f_trace)
        sys.settrace(self._on_call)

    def is_following(self) -> bool:
        return sys.gettrace() is self._on_call or getattr(self._thread, "is_paused", False)

    def pause(self, is_paused: bool) -> None:
        if not self._thread.outer:
            self._thread.is_paused = is_paused
            sys.settrace(None if is_paused else self._on_call)

    def close(self) -> None:
        self.has_missed |= hasattr(self._thread, "outer") and not self.is_following()
        self._patch.undo()

    def _called(self, frame: FrameType, event: str, arg: Any) -> Any:
        outer = self._thread.outer
        if not outer and id(frame.f_code) in self._unwanted:
            return None
        local = outer and outer(frame, event, arg)
        if not self._patch.is_applied:  # another thread, at its first call after the end
            sys.settrace(outer)
            return local
        if outer:
            sys.settrace(self._on_call)  # coverage puts itself back at each call
        return self._tracer_for(frame, local)

    def _tracer_for(self, frame: FrameType, outer: Any) -> Any:
        if isinstance(outer, _FrameTracer):
            return outer
        if not (wanted := self._choose(frame)):
            self._unwanted[id(frame.f_code)] = frame.f_code
            return outer
        frame.f_trace_opcodes = frame.f_lineno in wanted[1]
        return _FrameTracer(wanted, self._visit, outer)

    def _detach(self) -> None:
        self._unwanted.clear()
        if sys.gettrace() in (self._on_call, None):  # None too: it clears what finished threads left on
            sys.settrace(getattr(self._thread, "outer", None) if self.is_following() else None)
        for innermost in _innermost_frames():
            for frame, _ in traceback.walk_stack(innermost):
                if isinstance(frame.f_trace, _FrameTracer):
                    frame.f_trace, frame.f_trace_opcodes = frame.f_trace.outer, False


@contextmanager
def paused() -> Iterator[None]:
    """For a block without the learner's code. Under a trace function, 3.11 would run it at half its speed."""
    events = getattr(sys.gettrace(), "__self__", None)
    if not isinstance(events, OpcodeEvents):
        yield
        return
    try:
        events.pause(True)
        yield
    finally:
        events.pause(False)


class _FrameTracer:
    def __init__(self, wanted: Wanted, visit: Visit, outer: Any) -> None:
        self._wanted, self._visit, self.outer = wanted, visit, outer

    def __call__(self, frame: FrameType, event: str, arg: Any) -> Any:
        offsets, lines = self._wanted
        if event == "opcode":
            if frame.f_lasti in offsets:
                self._visit(frame, frame.f_lasti)
            return self
        if event == "line":
            frame.f_trace_opcodes = frame.f_lineno in lines
            # Anyone's look at `f_locals` leaves a snapshot, which would keep arrays out of CuPy's pool.
            frames.drop_snapshot(frame)
        self.outer = self.outer and (self.outer(frame, event, arg) or self.outer)
        return self


def _innermost_frames() -> list[FrameType]:
    return list(current_frames().values())  # a local variable would make a reference cycle


class MonitoringEvents:
    """For later versions, where a library's code can be left at its full speed.

    `f_trace_opcodes` is unsafe there. 3.12.1 crashes if it is set on an untraced thread while another is
    traced. In 3.13 clearing it on one frame silences every frame of that function.
    """

    def __init__(self, choose: Choose, visit: Visit) -> None:
        self._choose, self._visit, self._thread = choose, visit, threading.local()
        self._wanted: dict[int, tuple[CodeType, Container[int]]] = {}
        self._monitoring = monitoring = vars(sys)["monitoring"]
        # The other ids are set aside for debuggers, coverage, profilers and optimizers.
        self._tool = next((tool for tool in (4, 3) if monitoring.get_tool(tool) is None), None)
        self._patch = patches.Patch("sys.monitoring", self._detach)
        self.has_missed = self._tool is None
        if self._tool is not None:
            monitoring.use_tool_id(self._tool, "inflight")
            for event, callback in self._callbacks().items():
                monitoring.register_callback(self._tool, event, callback)
            monitoring.set_events(self._tool, monitoring.events.PY_START | monitoring.events.PY_RESUME)

    def _callbacks(self) -> dict[int, Callable[[CodeType, int], object]]:
        kinds = self._monitoring.events
        return {kinds.PY_START: self._entered, kinds.PY_RESUME: self._entered, kinds.INSTRUCTION: self._event}

    def follow(self) -> None:
        self._thread.is_followed = True
        for frame, _ in traceback.walk_stack(sys._getframe()):
            self._attach(frame)

    def is_following(self) -> bool:
        return hasattr(self._thread, "is_followed")

    def _attach(self, frame: FrameType) -> None:
        is_new = id(frame.f_code) not in self._wanted
        if is_new and (wanted := self._choose(frame)) and (tool := self._tool) is not None:
            self._wanted[id(frame.f_code)] = frame.f_code, wanted[0]
            self._monitoring.set_local_events(tool, frame.f_code, self._monitoring.events.INSTRUCTION)

    def _entered(self, code: CodeType, _offset: int) -> object:
        if is_learners(frame := sys._getframe(1)):  # hundreds of the libraries' come first
            self._attach(frame)
        # Disabling can outlast this block, so it is only for code that no block will want.
        return None if id(code) in self._wanted or self._tool is None else self._monitoring.DISABLE

    def _event(self, code: CodeType, offset: int) -> object:
        if offset not in self._wanted[id(code)][1]:
            return self._monitoring.DISABLE
        self._visit(sys._getframe(1), offset)
        return None

    def close(self) -> None:
        self._patch.undo()

    def _detach(self) -> None:
        tool, self._tool = self._tool, None
        if tool is not None:
            self._monitoring.set_events(tool, 0)
            for event in self._callbacks():
                self._monitoring.register_callback(tool, event, None)
            for code, _ in list(self._wanted.values()):
                self._monitoring.set_local_events(tool, code, 0)
            self._monitoring.free_tool_id(tool)


def events(choose: Choose, visit: Visit) -> OpcodeEvents | MonitoringEvents:
    return (MonitoringEvents if hasattr(sys, "monitoring") else OpcodeEvents)(choose, visit)
