import inspect

import cupy as cp
import numpy as np

import inflight
from inflight.trace.model import Kind

STREAM_KINDS = {
    "legacy": lambda: cp.cuda.Stream.null,
    "blocking": lambda: cp.cuda.Stream(),
    "non_blocking": lambda: cp.cuda.Stream(non_blocking=True),
    "per_thread": lambda: cp.cuda.Stream.ptds,
}


def independent_streams(count=2):
    return [cp.cuda.Stream(non_blocking=True) for _ in range(count)]


def on_device(values):
    """An array that is ready for use in any stream."""
    array = cp.asarray(np.asarray(values))
    cp.cuda.Device().synchronize()
    return array


def traced(program):
    """The recording of a second run: the first compiles and loads the kernels."""
    program()
    with inflight.record() as recording:
        program()
    return recording


def kernels(recording):
    return [op for op in recording.ops if op.kind is Kind.KERNEL]


def marked_lines(function, mark="# race"):
    lines, first = inspect.getsourcelines(function)
    return {number for number, text in enumerate(lines, first) if text.rstrip().endswith(mark)}
