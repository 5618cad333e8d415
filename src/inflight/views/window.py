"""The stretch of time that a picture shows."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

from inflight.errors import TraceError
from inflight.trace.model import Trace

Window = tuple[float, float]

_SHORTEST = 1e-6  # ms; no device stamps times more finely
_FURTHEST = 1e12


def checked(window: Any, trace: Trace | None = None) -> Window:
    """A window may run on past the trace, so that several pictures can share one axis."""
    try:
        start, end = window
    except (TypeError, ValueError):
        raise TraceError(
            f"A window is (start, end) in milliseconds, such as (0, 2.5), not {window!r}."
        ) from None
    for edge in (start, end):
        if isinstance(edge, bool) or not isinstance(edge, Real) or not _is_finite(edge):
            raise TraceError(f"A window's start and end are finite numbers of milliseconds, not {edge!r}.")
    start, end = float(start), float(end)
    if end <= start:
        raise TraceError(
            f"A window must end after it starts, but this one runs from {start:g} to {end:g} ms."
        )
    if end - start < max(0.999 * _SHORTEST, 1000 * math.ulp(end)):
        raise TraceError(
            f"A window of {end - start:.2g} ms is too short to draw. Its ends are in milliseconds."
        )
    if trace is not None and (end <= 0 or start > max(trace.duration, 0)):
        raise TraceError(
            f"The window from {start:g} to {end:g} ms lies outside the trace, "
            f"which runs from 0 to {trace.duration:g} ms."
        )
    return start, end


def _is_finite(edge: Any) -> bool:
    return bool(-_FURTHEST <= edge <= _FURTHEST)


def whole(trace: Trace) -> Window:
    length = trace.duration
    return 0.0, length if length >= _SHORTEST else 1.0
