"""The warm-up in lesson 00."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from inflight.checks.exercise import exercise
from inflight.checks.trial import Trial
from inflight.trace.model import Kind

_FEW_SPARE = 1000  # a small fixed grid with a loop inside is a fine design too
_MARGIN = 4096  # a GPU lets a kernel write past the end unnoticed, so look there


@exercise(
    "00.double_all",
    parameters="x",
    sizes=(1000, 1024, 7, 70_001),
    why_right="Rounding up gives every element a thread, and the guard keeps the spare threads "
    "out of memory.",
    hints=(
        "With 1,000 elements and 256 threads in a block, how many blocks does your code launch? "
        "How many threads is that?",
        "`//` rounds down, so the last, partly filled block is missing. The spare threads of that block "
        "are what the kernel's `if` is for.",
        "Use `blocks = (x.size + threads - 1) // threads`, and keep `if i < x.size` in the kernel.",
    ),
)
def double_all(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    values = trial.numbers(trial.size + _MARGIN)
    padded = cp.asarray(values)
    with trial.traced():
        answer(padded[: trial.size])
    inside, outside = np.split(padded.get(), [trial.size])
    if not np.array_equal(outside, values[trial.size :]):
        trial.fail(
            "out-of-bounds",
            f"The kernel wrote past the end of `x`, which has {trial.size:,} elements. "
            "Threads beyond the last element must do nothing.",
        )
    trial.expect_values("`x`", inside, 2 * values[: trial.size])
    if not any(op.kind is Kind.KERNEL for op in trial.work):
        trial.fail("not-on-gpu", "The values are right, but no kernel computed them. Launch one.")
    for launch in (op.launch for op in trial.work if op.launch):
        blocks, threads = prod(launch.grid), prod(launch.block)
        if (blocks - 1) * threads > max(trial.size, _FEW_SPARE):
            trial.fail(
                "too-many-blocks",
                f"The values are right, but {blocks:,} blocks of {threads:,} threads are far more than "
                f"{trial.size:,} elements need. The brackets take the blocks first, and `//` "
                "binds tighter than `+`.",
            )
