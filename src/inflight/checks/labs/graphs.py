"""Lab 07: graphs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from inflight.analysis.wording import place, quote
from inflight.checks.exercise import exercise
from inflight.checks.trial import Trial
from inflight.recorder.timed import spin

_REPLAYS = 2


def _replay(trial: Trial, graph: Any, stream: Any) -> None:
    import cupy as cp

    trial.expect_type("The result", graph, cp.cuda.Graph, "the graph that `end_capture()` returns")
    for _ in range(_REPLAYS):
        graph.launch(stream)


def _expect_all_captured(trial: Trial, *names: str) -> None:
    for op in trial.work:
        if op.name in names and op.replay is None:
            trial.fail(
                "not-captured",
                f"`{op.name}` ran at once instead of being captured. It must be called after "
                "`begin_capture()`, "
                "while the capturing stream is current. It needs no warm-up here.",
            )


@exercise(
    "07.capture_steps",
    parameters="step, count, stream",
    sizes=(4, 1, 9),
    why_right="All the steps were written down in one graph, and none ran until the graph was launched.",
    hints=(
        "A capture has a beginning and an end, both on `stream`. What must be true of the work in between?",
        "`step()` goes to CuPy's current stream. Beginning a capture does not make a stream current.",
        "Inside `with stream:`, call `stream.begin_capture()`, the loop, and `return stream.end_capture()`.",
    ),
)
def capture_steps(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    values = trial.numbers(1000)
    x, stream = cp.asarray(values), trial.stream()

    def step() -> None:
        spin(0.3, name="step")
        cp.add(x, 1, out=x)

    with trial.traced(fix="make `stream` current while you capture, so that every step goes into the graph."):
        _replay(trial, answer(step, trial.size, stream), stream)
    _expect_all_captured(trial, "step")
    trial.expect_values(
        f"After {_REPLAYS} launches of the graph, the array", x, values + _REPLAYS * trial.size
    )


@exercise(
    "07.two_branches",
    parameters="prepare, left, right, combine, stream",
    sizes=(1000, 3, 20_000),
    why_right="The fork and the join became edges of the graph, so every replay may run the "
    "branches side by side.",
    hints=(
        "A graph has the order that its capture had. What did you do in lab 06 to let two branches overlap?",
        "A second stream joins the capture when it waits for an event of the first. It has to be joined back "
        "before `combine`.",
        "After `prepare()`: `side.wait_event(stream.record())`. Run `right()` inside `with side:`, "
        "and then `stream.wait_event(side.record())`.",
    ),
)
def two_branches(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    values = trial.numbers()
    x, stream = cp.asarray(values), trial.stream()
    a, b = cp.zeros_like(x), cp.zeros_like(x)

    def stage(name: str, ms: float, first: Any, second: Any, out: Any) -> Callable[[], None]:
        def run() -> None:
            spin(ms, name=name)
            cp.add(first, second, out=out)

        return run

    stages = stage("prepare", 0.5, x, 1, x), stage("left", 2, x, 1, a), stage("right", 1.5, x, x, b)
    with trial.traced(fix="inside the capture, record an event after the earlier work and wait for it."):
        _replay(trial, answer(*stages, stage("combine", 0.5, a, b, x), stream), stream)
    _expect_all_captured(trial, "prepare", "left", "right", "combine")
    trial.expect_values(f"After {_REPLAYS} launches of the graph, the array", x, 3 * (3 * values + 4) + 4)
    trial.expect_overlap(trial.named("left")[0], trial.named("right")[0])


@exercise(
    "07.new_inputs",
    parameters="graph, x, y, batches, stream",
    sizes=(3, 2, 6),
    why_right="The graph always uses the same two arrays, and copies in its own stream move each "
    "batch in and out.",
    hints=(
        "The graph has never heard of the *name* `x`. What did it write down at capture?",
        "It reads and writes fixed addresses. Each batch has to be copied into `x`, and each "
        "result out of `y`.",
        "Inside `with stream:`: `x[...] = batch`, `graph.launch()`, `results.append(y.copy())`.",
    ),
)
def new_inputs(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    values = trial.numbers(trial.size, 1000)
    batches, stream = list(cp.asarray(values)), trial.stream()
    x, y = cp.zeros(1000, np.float32), cp.zeros(1000, np.float32)
    cp.multiply(x, 3, out=y)
    with stream:
        stream.begin_capture()
        spin(0.5, name="model")
        cp.multiply(x, 3, out=y)
        graph = stream.end_capture()
    with trial.traced(fix="do the copies and the launch in `stream`, which keeps them in order."):
        results = answer(graph, x, y, batches, stream)
    if isinstance(results, list) and len(results) > 1 and all(result is y for result in results):
        trial.fail("values", "Every entry of the list is the same array, `y`, which each replay overwrites.")
    trial.expect_values("The list of results", results, 3 * values)
    if len(trial.named("model")) != trial.size:
        trial.fail(
            "not-captured", "The values are right, but the graph should be launched once for each batch."
        )
    trial.expect_no_wait("One stream orders the copies and the launches by itself.")


@exercise(
    "07.no_peeking",
    parameters="x, rate, spare, stream",
    sizes=(1000, 3, 20_000),
    why_right="The decision is made on the GPU, afresh in every replay, and in memory that stays "
    "the graph's.",
    hints=(
        "During a capture nothing runs. What could `float` possibly return?",
        "Reading `rate` before the capture does not help: the graph would use that one number for ever. "
        "The choice between `rate` and 0 has to be a kernel in the graph.",
        "`cp.maximum(rate, 0, out=spare)`, then `x *= spare`.",
    ),
)
def no_peeking(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    values, later = trial.numbers(), trial.random.uniform(2, 3) * (-1 if trial.size == 3 else 1)
    x, stream = cp.asarray(values), trial.stream()
    rate, spare = cp.ones((), np.float32), cp.zeros((), np.float32)
    with trial.traced():
        graph = answer(x, rate, spare, stream)
        with stream:
            rate.fill(later)
        _replay(trial, graph, stream)
    what = f"With `rate` changed to {later:.3g}, and after {_REPLAYS} launches, `x`"
    trial.expect_values(what, x, values * max(later, 0) ** _REPLAYS)
    given = {array.data.ptr for array in (x, rate, spare)}
    for op in trial.work:
        if any(access.region.address not in given for access in op.accesses):
            trial.fail(
                "temporary",
                f"The values are right, but {place(op)} makes an array that has gone back to the "
                "pool, and every "
                f"replay still writes there. Use `out=spare`.\n    {quote(op)}",
            )
