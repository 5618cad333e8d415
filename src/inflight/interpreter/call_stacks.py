"""The learner's call stack behind each operation. Each stack is worked out once in a recording."""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from types import CodeType, FrameType

from inflight.interpreter.array_names import ArrayFinder
from inflight.interpreter.polls import polls_beside
from inflight.interpreter.source import source_at
from inflight.interpreter.spelling import Instruction, with_spellings
from inflight.interpreter.variables import scope_used_by
from inflight.learner_code import is_learners, learner_frames
from inflight.trace.arrays import name_residency
from inflight.trace.model import Kind, Op, Region, Source, Trace

MOST_ANCHORS = 16
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

# The frames that were running when the recording began, by id, each with its callers. Those cannot change
# while the frame runs, so a walk up the stack can stop there. Under Jupyter that saves dozens of steps.
anchors: dict[int, tuple[FrameType, tuple[Source, ...]]] = {}


@contextmanager
def stack_anchored() -> Iterator[None]:
    stack = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    for frame in islice((frame for frame in stack if not frame.f_code.co_flags & _RESUMABLE), MOST_ANCHORS):
        callers = learner_frames(frame.f_back) if frame.f_back else ()
        anchors[id(frame)] = frame, tuple(source_at(caller.f_code, caller.f_lineno) for caller in callers)
    try:
        yield
    finally:
        anchors.clear()


class CallStacks:
    """One recording's call stacks. Arrays are searched for only at the first call from each stack."""

    def __init__(self, position: Callable[[], int], names_accesses: bool) -> None:
        self.arrays = ArrayFinder(position)
        self._names_accesses = names_accesses
        self._codes: dict[int, tuple[CodeType, bool]] = {}  # by id; holding the code stops the id's reuse
        self._sources: dict[tuple[int, ...], Source | None] = {}
        self._instructions: dict[int, Instruction] = {}  # by the id of the source
        if names_accesses:
            self.arrays.begin()

    def source(self, frame: FrameType | None) -> Source | None:
        """The innermost of the learner's lines from `frame` outward, with its callers."""
        frames: list[FrameType] = []
        key: tuple[int, ...] = ()
        while frame is not None:
            code = frame.f_code
            if (known := self._codes.get(id(code))) is None:
                known = self._codes[id(code)] = code, is_learners(frame)
            if known[1]:
                frames.append(frame)
                key += id(code), frame.f_lasti
            if id(frame) in anchors:
                key += (id(frame),)
                break
            frame = frame.f_back
        if key not in self._sources:
            self._sources[key] = self._new_source(frames, anchors.get(id(frame), (None, ()))[1])
        return self._sources[key]

    def _new_source(self, frames: list[FrameType], outer: tuple[Source, ...]) -> Source | None:
        stack = [*(source_at(frame.f_code, frame.f_lineno) for frame in frames), *outer]
        if not stack:
            return None
        source = stack[0]._replace(callers=tuple(stack[1:]))
        if frames:
            self._instructions[id(source)] = Instruction(frames[0].f_code, frames[0].f_lasti)
        if self._names_accesses:
            self.arrays.search(map(scope_used_by, reversed(frames)))
        return source

    def annotate(self, trace: Trace) -> Trace:
        """Add each operation's `Spelling`, the managed allocations' names and the pinned arrays."""
        ops = with_spellings(trace.ops, self._instructions)
        residency = name_residency(trace.residency, self.arrays.found)
        managed = {Region(state.address, state.nbytes).extent for state in residency}
        pinned = (
            array
            for array in self.arrays.pinned()
            if not any(low <= array.address < high for low, high in managed)
        )
        return replace(trace, ops=ops, residency=residency, pinned=tuple(pinned), polls=self._polls(ops))

    def _polls(self, ops: tuple[Op, ...]) -> tuple[Source, ...]:
        if not any(op.thread for op in ops):
            return ()
        files = {code.co_filename: code for code, _ in self._instructions.values()}
        queries = {op.location for op in ops if op.kind is Kind.QUERY}
        found = (poll for code in files.values() for poll in polls_beside(code))
        return tuple(poll for poll in found if (poll.file, poll.line) not in queries)
