"""Lab 02: synchronization."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from inflight.analysis.wording import quote
from inflight.checks.exercise import exercise
from inflight.checks.trial import Trial
from inflight.recorder.timed import cpu_work, spin


@exercise(
    "02.read_safely",
    parameters="x, out, stream",
    sizes=(100_000, 10, 4096),
    why_right="The host reads `out` only after a wait that covers the download, and leaves other "
    "streams alone.",
    hints=(
        "With `blocking=False`, what has happened to `out` by the time `get` returns?",
        "The wait belongs after the download and before the read. A sleep proves nothing, and a device-wide "
        "wait includes other people's work.",
        "Call `stream.synchronize()` between the two lines.",
    ),
)
def read_safely(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp
    import cupyx

    values = trial.numbers()
    x, out = cp.asarray(values), cupyx.zeros_pinned(trial.size, np.float32)
    stream, elsewhere = trial.stream(), trial.stream("elsewhere")
    with trial.traced(fix="download with `stream=stream`, and wait for `stream` before you read `out`."):
        spin(6, elsewhere, name="other work")
        with stream:
            spin(2, name="make x")
            x *= 2
        result = answer(x, out, stream)
    trial.expect_type("The result", result, Real, "a number on the host")
    trial.expect_values("The result", result, 2 * values.max())
    trial.expect_values("`out`", out, 2 * values)
    trial.expect_not_waited_for(trial.once("other work"), "Wait for `stream` alone.")


@exercise(
    "02.wait_for_less",
    parameters="preview, full_render, show, stream",
    sizes=(1000, 3, 20_000),
    why_right="The event marks the point in the stream where the preview is ready, so the host "
    "waits for that "
    "and nothing after it.",
    hints=(
        "`stream.synchronize()` waits for everything in the stream. Which part of it does `show` need?",
        "An event is a bookmark in a stream. Put one between the two pieces of work, but queue both "
        "before you wait.",
        "`ready = stream.record()` after `preview()`; then `full_render()`; then `ready.synchronize()`.",
    ),
)
def wait_for_less(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp
    import cupyx

    values = trial.numbers()
    x, image = cp.asarray(values), cupyx.zeros_pinned(trial.size, np.float32)
    stream = trial.stream()
    shown = []

    def preview() -> Any:
        spin(2, stream, name="preview")
        x.get(stream=stream, out=image, blocking=False)
        return image

    def show(picture: Any) -> None:
        shown.append(picture.copy())
        cpu_work(3, name="show")

    with trial.traced(fix="record an event after `preview()`, and wait for it before `show`."):
        answer(preview, lambda: spin(8, stream, name="full_render"), show, stream)
    render, showing = trial.once("full_render"), trial.once("show")
    trial.expect_values("What `show` was given", shown[0], values)
    trial.expect_overlap(render, showing)
    if render.id < trial.once("preview").id:
        trial.fail("wrong-order", "The preview should be queued before the full render.")
    for wait in trial.host_waits:
        if wait.id < render.id:
            trial.fail(
                "waits",
                "The values are right, but the host waits before it has queued `full_render`, "
                f"which leaves the GPU idle in between.\n    {quote(wait)}",
            )


@exercise(
    "02.no_hidden_waits",
    parameters="x",
    sizes=(1000, 5, 20, 100_000),
    why_right="No value and no shape has to reach Python, so the host queues everything and moves on.",
    hints=(
        "The host lane names each line that waits. For each, ask what Python needs to know there.",
        "A mask waits, as CuPy counts its True values first. `float` and `if` wait for a value. "
        "A zero-dimensional CuPy array works in arithmetic without either.",
        "Use `cp.maximum(x, 0)` for the mask, and `cp.where(total > 0, total, 1)` for the `if`.",
    ),
)
def no_hidden_waits(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    # One trial has nothing positive in it, which is what the `if` was for, and one has a small total.
    values = trial.numbers(low=-1, high=1 if trial.size > 5 else -0.1) / (1000 if trial.size == 20 else 1)
    x = cp.asarray(values)
    with trial.traced():
        spin(2, name="earlier work")
        result = answer(x)
    positive = np.maximum(values, 0)
    trial.expect_type("The result", result, cp.ndarray, "a CuPy array")
    trial.expect_values(
        "The result" if positive.any() else "With no positive element in `x`, the result",
        result,
        positive / (positive.sum(dtype=float) or 1),
    )
    trial.expect_values("`x`, which must stay as it was,", x, values)
    trial.expect_no_wait("Nothing in this function needs a value on the host.")


@exercise(
    "02.converge",
    parameters="step, tolerance, every",
    sizes=(5, 3, 8),
    why_right="The host looks once for each batch, so between looks the GPU always has its next step queued.",
    hints=(
        "`step()` does not wait. Which expression needs its value, and how often is that evaluated?",
        "Comparing a CuPy array in an `if` or a `while` waits. Do it only after every `every`-th step; "
        "`and` evaluates its left side first.",
        "In a `while True`, call `step()` `every` times, add `every` to a count, "
        "and return the count if `float(error) < tolerance`.",
    ),
)
def converge(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    every, batches = trial.size, 3
    needed = (batches - 1) * every + int(trial.random.integers(1, every))
    error, tolerance = cp.ones((), np.float32), 0.8 ** (needed - 0.5)
    steps = 0

    def step() -> Any:
        nonlocal error, steps
        steps += 1
        if steps > 20 * every:
            trial.fail(
                "values", f"The loop was still going after {steps} steps; {batches * every} were enough."
            )
        spin(0.3, name="step")
        error = error * 0.8
        return error

    with trial.traced():
        result = answer(step, tolerance, every)
    trial.expect_type("The result", result, Integral, "the number of steps, as an int")
    trial.expect_values(f"With every={every}, the number of steps taken", steps, batches * every)
    trial.expect_values("The result", result, steps)
    launched = trial.named("step")
    stops = {sum(op.id < wait.id for op in launched): wait for wait in trial.host_waits}
    for done, wait in stops.items():
        if done % every:
            trial.fail(
                "waits",
                f"The count is right, but the host waits {len(stops)} times in {steps} steps, "
                f"where {batches} would do.\n    {quote(wait)}",
            )


@exercise(
    "02.call_me_back",
    parameters="x, out, stream, deliver",
    sizes=(100_000, 10, 4096),
    why_right="The callback stands in the stream behind the download, so the data has arrived when it runs, "
    "and the host never waited.",
    hints=(
        "Someone has to run `deliver` after the download. If the host must not wait, who else can?",
        "A stream can hold a Python function as well as kernels and copies. It runs when its turn comes.",
        "`x.get(stream=stream, out=out, blocking=False)`, then `stream.launch_host_func(deliver, out)`.",
    ),
)
def call_me_back(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp
    import cupyx

    values = trial.numbers()
    x, out = cp.asarray(values), cupyx.zeros_pinned(trial.size, np.float32)
    stream = trial.stream()
    delivered = []

    def deliver(data: Any) -> None:
        # No CUDA call is allowed here, so anything else is kept as it is.
        delivered.append(data.copy() if isinstance(data, np.ndarray) else data)
        cpu_work(0.5, name="deliver's work")

    with trial.traced(
        fix="queue the download and then the callback in `stream`, and do not call `deliver` yourself."
    ):
        with stream:
            spin(3, name="make x")
            x *= 2
        answer(x, out, stream, deliver)
    if len(delivered) != 1:
        trial.fail(
            "values",
            f"`deliver` should be called once, but was called {len(delivered)} times. A callback "
            "is given one argument.",
        )
    trial.expect_type("What `deliver` was given", delivered[0], np.ndarray, "the host array `out`")
    trial.expect_values("What `deliver` was given", delivered[0], 2 * values)
    trial.expect_no_wait("Let the stream call `deliver` when the download is done.")
