"""Being called just before chosen instructions run. A trace function hands each new frame to `attach`."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Container
from types import CodeType, FrameType
from typing import Any

from inflight.access import frames

Visit = Callable[[FrameType, int], None]  # with the instruction's offset


class OpcodeEvents:
    """For 3.11: a trace function on each frame, with opcode events only on the lines that need them."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._wanted: dict[int, tuple[Container[int], Container[int]]] = {}
        self._trace = self._event  # one bound method, to know our frames by

    def attach(self, frame: FrameType, offsets: Container[int], lines: Container[int]) -> None:
        self._wanted[id(frame.f_code)] = offsets, lines
        frame.f_trace, frame.f_trace_opcodes = self._trace, frame.f_lineno in lines

    def _event(self, frame: FrameType, event: str, arg: Any) -> None:
        offsets, lines = self._wanted.get(id(frame.f_code), ((), ()))
        if event == "opcode":
            if frame.f_lasti in offsets:
                self._visit(frame, frame.f_lasti)
        elif event == "line":
            frame.f_trace_opcodes = frame.f_lineno in lines
            # Anyone's look at `f_locals` leaves a snapshot, which would keep arrays out of CuPy's pool.
            frames.drop_snapshot(frame)

    def close(self) -> None:
        self._wanted.clear()
        for innermost in _innermost_frames():
            for frame, _ in traceback.walk_stack(innermost):
                if frame.f_trace is self._trace:
                    frame.f_trace, frame.f_trace_opcodes = None, False


def _innermost_frames() -> list[FrameType]:
    return list(sys._current_frames().values())  # in a variable, a frame would hold itself


class MonitoringEvents:
    """For later versions, where `f_trace_opcodes` is unsafe.

    3.12.1 crashes if it is set on an untraced thread while another is traced. In 3.13 clearing it on one
    frame silences every frame of that function.
    """

    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._wanted: dict[int, tuple[CodeType, Container[int]]] = {}
        self._monitoring = monitoring = vars(sys)["monitoring"]
        # The other ids are set aside for debuggers, coverage, profilers and optimizers.
        self._tool = next((tool for tool in (4, 3) if monitoring.get_tool(tool) is None), None)
        if self._tool is not None:
            monitoring.use_tool_id(self._tool, "inflight")
            monitoring.register_callback(self._tool, monitoring.events.INSTRUCTION, self._event)

    def attach(self, frame: FrameType, offsets: Container[int], lines: Container[int]) -> None:
        code = frame.f_code
        if self._tool is not None and id(code) not in self._wanted:
            self._wanted[id(code)] = code, offsets
            self._monitoring.set_local_events(self._tool, code, self._monitoring.events.INSTRUCTION)

    def _event(self, code: CodeType, offset: int) -> object:
        if offset not in self._wanted[id(code)][1]:
            return self._monitoring.DISABLE
        self._visit(sys._getframe(1), offset)
        return None

    def close(self) -> None:
        tool, self._tool = self._tool, None
        if tool is not None:
            self._monitoring.register_callback(tool, self._monitoring.events.INSTRUCTION, None)
            for code, _ in list(self._wanted.values()):
                self._monitoring.set_local_events(tool, code, 0)
            self._monitoring.free_tool_id(tool)


def events(visit: Visit) -> OpcodeEvents | MonitoringEvents:
    return MonitoringEvents(visit) if hasattr(sys, "monitoring") else OpcodeEvents(visit)
