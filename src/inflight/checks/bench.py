"""The half of a trial that runs in the answer's process: it passes inputs, and records what happens."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from inflight.checks.calls import CallLog
from inflight.checks.evidence import Evidence, Failure, is_array, is_tensor, on_host
from inflight.checks.exercise import Exercise
from inflight.effects import declared
from inflight.effects.host import reports
from inflight.effects.host.watched import plain
from inflight.errors import CheckFailed, DeviceFaultError
from inflight.interpreter import patches
from inflight.interpreter.array_names import region_of_tensor
from inflight.interpreter.source import learner_source
from inflight.interpreter.stream_names import name_stream
from inflight.session.recording import recording
from inflight.session.time_calls import clocks_follow_the_device
from inflight.trace.model import Mode, Region, Source, Trace

Answer = Callable[..., Any]


class Bench:
    def __init__(self, exercise: Exercise, answer: Answer) -> None:
        self.answer = answer
        self.evidence = Evidence()
        self._exercise = exercise
        self._log = CallLog(self._describe)

    def stream(self, name: str | None = None) -> Any:
        """A non-blocking stream. One that is handed to the answer gets its parameter's name."""
        import cupy

        stream = cupy.cuda.Stream(non_blocking=True)
        if name:
            name_stream(name, stream)
        return stream

    def on_gpu(self, values: np.ndarray) -> Any:
        import cupy

        return cupy.asarray(values)

    def pinned(self, values: np.ndarray) -> np.ndarray:
        import cupyx

        array: np.ndarray = cupyx.empty_like_pinned(values)
        array[...] = values
        return array

    def call(self, *arguments: Any) -> Any:
        """Trace one call of the answer, and return its result."""
        with self.traced(*arguments) as call:
            return call()

    @contextmanager
    def traced(self, *arguments: Any) -> Iterator[Callable[[], Any]]:
        """Trace the block, in which the caller's own work may surround the call of the answer."""
        import cupy
        from numba import cuda

        # A real driver soon gives a dropped stream's handle to a new one, and CuPy's pool then gives it the
        # old one's blocks. When that happens is luck, so every stream that is used lives to the trial's end.
        streams = []

        def keep(original: Callable[..., Any], stream: Any) -> Any:
            streams.append(stream)
            return original(stream)

        with (
            patches.wrap(cupy.cuda.Stream, "__enter__", keep),
            patches.wrap(cupy.cuda.Stream, "use", keep),
            cuda.defer_cleanup(),  # Numba's batched frees would stall the host at a moment that varies
            self._recorded(arguments) as call,
        ):
            yield call

    @contextmanager
    def observed(self, *arguments: Any) -> Iterator[Callable[[], Any]]:
        """Like `traced`, but it starts neither driver nor context, and a kernel may fault."""
        with self._recorded(arguments, DeviceFaultError) as call:
            yield call

    def use(self, result: Any, stream: Any = None) -> Any:
        """Read an array as the caller would, so that unfinished work on it is a race."""
        import cupy

        if isinstance(result, np.ndarray):  # `copy` would take simulated time, and stretch the picture
            reports.report(result, Mode.READ)
            return plain(result).copy()
        with stream or cupy.cuda.Stream.null:
            return result.copy() if isinstance(result, cupy.ndarray) else result

    def fail(self, reason: str, message: str) -> NoReturn:
        """Fail the trial from inside a handed function, even if the answer catches the exception."""
        self.evidence.failure = self.evidence.failure or Failure(reason, message)
        raise CheckFailed(message, reason)

    def expect_gpu_array(self, function: str, given: Any) -> None:
        import cupy

        if not isinstance(given, cupy.ndarray):
            found = "a NumPy array" if isinstance(given, np.ndarray) else f"a {type(given).__name__}"
            self.fail("values", f"`{function}` takes a CuPy array, but is given {found}.")

    def expect_index(self, function: str, given: Any, count: int) -> None:
        if not isinstance(given, Integral) or not 0 <= int(given) < count:
            self.fail("values", f"`{function}` takes a number from 0 to {count - 1}, not {given!r:.40}.")

    @contextmanager
    def _recorded(
        self, arguments: tuple[Any, ...], *tolerated: type[Exception]
    ) -> Iterator[Callable[[], Any]]:
        pairs = zip(self._exercise.parameters, arguments, strict=True)
        handed = {name: self._hand_over(name, value) for name, value in pairs}
        before = {name: _snapshot(handed[name]) for name in handed if name not in self._exercise.changes}
        check_call = learner_source()

        def keep(trace: Trace) -> None:
            # The check's own work must not look as if it came from the line that called it.
            ops = tuple(op._replace(source=_within(op.source, check_call)) for op in trace.ops)
            self.evidence.trace, self.evidence.calls = self._log.split(replace(trace, ops=ops))

        with (
            suppress(*tolerated),
            patches.replace(declared, "is_honoured", False),
            clocks_follow_the_device(),
            recording(keep),
        ):
            yield lambda: self.answer(*handed.values())
        self.evidence.changed = [name for name in before if not _same(before[name], _snapshot(handed[name]))]

    def _hand_over(self, name: str, value: Any) -> Any:
        """Gives streams, arrays and functions the names that the learner knows them by."""
        if type(value) in (list, tuple):
            return type(value)(self._hand_over(f"{name}[{at}]", item) for at, item in enumerate(value))
        if type(value) is dict:
            return {key: self._hand_over(f"{name}[{key!r}]", item) for key, item in value.items()}
        if inspect.isfunction(value):
            return self._log.logged(name, value)
        if is_array(value):
            self.evidence.arrays[name] = _extent(value)
        elif hasattr(value, "__cuda_stream__"):
            name_stream(name, value)
        return value

    def _describe(self, argument: Any) -> str:
        if isinstance(argument, Integral):
            return str(argument)
        extent = _extent(argument) if is_array(argument) else None
        return next((name for name, known in self.evidence.arrays.items() if known == extent), "…")


def _within(source: Source | None, check_call: Source | None) -> Source | None:
    """The part of a call stack that lies in the answer."""
    if source is None or check_call is None:
        return source
    outer = len(check_call.stack)
    if source.stack[-outer:] != check_call.stack:
        return source
    return None if source == check_call else source._replace(callers=source.callers[:-outer])


def _extent(array: Any) -> tuple[int, int]:
    if isinstance(array, np.ndarray):
        return Region.of(array).extent
    if is_tensor(array):
        return region.extent if (region := region_of_tensor(array)) else (0, 0)
    address = array.__cuda_array_interface__["data"][0] if hasattr(array, "copy_to_host") else array.data.ptr
    return Region(address, array.dtype.itemsize, array.shape, array.strides).extent


def _snapshot(value: Any) -> Any:
    if type(value) in (list, tuple, dict):
        return [_snapshot(item) for item in (value.items() if type(value) is dict else value)]
    # With its place, as a copy that is put into a list is not the array that was there.
    return [_extent(value), on_host(value).copy()] if is_array(value) else value


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return bool(first == second)
