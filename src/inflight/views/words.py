"""Times, counts and users' text, written the same way in every view."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from inflight.trace.model import Op, Stage

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# These classes keep MathJax from reading a user's `$` as mathematics.
NO_MATH = "tex2jax_ignore mathjax_ignore"
# JupyterLab would break a line anywhere in a word.
WRAPPED = "white-space:pre-wrap;word-break:normal;overflow-wrap:anywhere"


def time_unit(ms: float) -> tuple[str, float]:
    """A fitting unit, and its length in milliseconds."""
    if abs(ms) >= 999.5:
        return "s", 1000.0
    return ("ms", 1.0) if abs(ms) >= 0.9995 or ms == 0 else ("µs", 0.001)


def duration(ms: float) -> str:
    unit, size = time_unit(ms)
    value = ms / size
    return f"{value:,.0f} {unit}" if abs(value) >= 100 else f"{round(value, 3):.3g} {unit}"


def size(nbytes: int) -> str:
    if nbytes >= 1023.5 * 2**20:
        return f"{nbytes / 2**30:,.2f} GiB"
    if nbytes >= 9.95 * 2**20 or nbytes == 0:
        return f"{nbytes / 2**20:,.0f} MiB"
    return f"{nbytes / 2**20:.2g} MiB" if nbytes >= 2**20 else f"{math.ceil(nbytes / 1024)} KiB"


def exact_size(nbytes: int) -> str:
    """To three digits, in whichever unit suits."""
    power = next((power for power in range(4) if nbytes < 1023.5 * 1024**power), 4)
    value, unit = nbytes / 1024**power, ("B", "KiB", "MiB", "GiB", "TiB")[power]
    return f"{value:,.0f} {unit}" if value >= 99.95 else f"{value:.3g} {unit}"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def times(number: int) -> str:
    return f" ({number:,} times)" if number > 1 else ""


def lines_of(ops: Iterable[Op | Stage]) -> str:
    """Such as "line 3", "lines 3-5" or "lines 3, 7"."""
    runs: list[list[int]] = []
    for line in sorted({op.source.line for op in ops if op.source}):
        if runs and runs[-1][-1] == line - 1:
            runs[-1][1:] = [line]
        else:
            runs.append([line])
    text = ", ".join("\N{EN DASH}".join(map(str, run)) for run in runs)
    return text and f"{'line' if sum(map(len, runs)) == 1 else 'lines'} {text}"


def printable(text: str) -> str:
    """Replace the characters that would control a terminal or fail to encode."""
    return _CONTROLS.sub("\ufffd", text)


def short(text: str, limit: int = 60) -> str:
    """On one line, and no longer than `limit`."""
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 1] + "…"
