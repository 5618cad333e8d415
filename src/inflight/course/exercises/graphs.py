"""Lab 07: graphs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from inflight.checks.bench import Bench
from inflight.checks.comparing import Is, kind_of
from inflight.checks.exercise import Remedy, exercise
from inflight.checks.trial import Trial
from inflight.session.timed import spin
from inflight.trace.model import Op
from inflight.views.wording import place
from inflight.views.words import count

_REPLAYS = 2


def _graph(bench: Bench, result: Any) -> Any:
    import cupy as cp

    if not isinstance(result, cp.cuda.Graph):
        found = kind_of(result)
        bench.fail("values", f"The result should be the graph that `end_capture()` returns, but is {found}.")
    return result


def _is_replayed(trial: Trial, op: Op) -> bool:
    """Whether it belongs to one of the check's own launches of the graph."""
    return op.replay is not None and trial.trace.ops[op.replay].source is None


def _replayed(trial: Trial, function: str, times: int) -> list[Op]:
    """The first kernel of each run of `function` in the check's launches of the graph."""
    launches = [op for op in trial.named(function) if _is_replayed(trial, op)]
    if len(launches) < _REPLAYS * times:
        for op in (op for op in trial.named(function) if op.replay is None):
            trial.fail(
                "not-captured",
                f"`{function}` runs at once instead of being captured. It must be called after "
                "`begin_capture()`, while a stream that is part of the capture is current.",
                op,
            )
    if len(launches) != _REPLAYS * times:
        found = count(len(launches) // _REPLAYS, "time")
        trial.fail("values", f"A launch of the graph runs `{function}` {found}, where it should be {times}.")
    return launches


@exercise(
    "07.capture_steps",
    parameters="step, count, stream",
    cases=[4, 1, 9],
    remedies=(Remedy.ONE_STREAM,),
    why_right="All the steps were written down in one graph, and none ran until the graph was launched.",
    hints=(
        "A capture has a beginning and an end, both on `stream`. What must be true of the work in between?",
        "`step()` goes to CuPy's current stream. Beginning a capture does not make a stream current.",
        "Make `stream` current, and run the whole loop between the beginning and the end of one capture. "
        "The call that ends a capture gives you the graph.",
    ),
)
def capture_steps(trial: Trial, steps: int) -> None:
    values = trial.numbers(1000)

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        x, stream, captured_there = bench.on_gpu(values), bench.stream(), []

        def step() -> None:
            captured_there.append(bool(stream.is_capturing()))
            spin(0.3, name="step")
            cp.add(x, 1, out=x)

        with bench.traced(step, steps, stream) as call:
            graph = _graph(bench, call())
            for _ in range(_REPLAYS):
                graph.launch(stream)
        return x, all(captured_there)

    x, is_in_stream = trial.run(experiment, races=False)
    _replayed(trial, "step", steps)
    for op in (op for op in trial.named("step") if not _is_replayed(trial, op)):
        cause = op if op.replay is None else trial.trace.ops[op.replay]
        message = f"The graph is right, but {place(cause)} runs a step before you return it."
        trial.fail("too-early", f"{message} It needs no warm-up and no launch.", cause)
    trial.expect_no_race()
    trial.expect_values(f"After {_REPLAYS} launches of the graph, the array", x, values + _REPLAYS * steps)
    if not is_in_stream:
        trial.fail("wrong-stream", "The graph is right, but it is not captured in `stream`.")


@exercise(
    "07.two_branches",
    parameters="prepare, left, right, combine, stream",
    cases=[1000, 1, 20_000],
    remedies=(Remedy.STREAM_WAITS,),
    why_right="The fork and the join became edges of the graph, so every replay may run the "
    "branches side by side.",
    hints=(
        "A graph has the order that its capture had. What did you do in lab 06 to let two branches overlap?",
        "A second stream joins the capture when it waits for an event of the first. It has to be joined back "
        "before `combine`.",
        "Record the fork's event after `prepare` but before `left`, and make the second stream current only "
        "for `right`. The join is the same pair of calls in the other direction.",
    ),
)
def two_branches(trial: Trial, size: int) -> None:
    values = trial.numbers(size)

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        x, stream = bench.on_gpu(values), bench.stream()
        a, b, start = cp.zeros_like(x), cp.zeros_like(x), x.copy()

        def stage(name: str, ms: float, first: Any, second: Any, out: Any) -> Callable[[], None]:
            def run() -> None:
                spin(ms, name=name)
                cp.add(first, second, out=out)

            return run

        stages = stage("prepare", 0.5, x, 1, x), stage("left", 2, x, 1, a), stage("right", 1.5, x, x, b)
        with bench.traced(*stages, stage("combine", 0.5, a, b, x), stream) as call:
            graph = _graph(bench, call())
            cp.cuda.Device().synchronize()
            with stream:
                x[...] = start  # undoes a warm-up
                for _ in range(_REPLAYS):
                    graph.launch()
        return x

    # The task's order comes first: the advice on a race would keep the order of the calls, even a wrong one.
    x = trial.run(experiment, races=False)
    prepare, left, right, combine = (
        _replayed(trial, name, 1)[0] for name in ("prepare", "left", "right", "combine")
    )
    for pair in ((prepare, left), (prepare, right), (left, combine), (right, combine)):
        if pair[0].id > pair[1].id:
            trial.expect_in_order(pair)
    trial.expect_no_race()
    trial.expect_values(f"After {_REPLAYS} launches of the graph, the array", x, 3 * (3 * values + 4) + 4)
    trial.expect_overlap(left, right)


@exercise(
    "07.new_inputs",
    parameters="graph, x, y, batches, stream",
    changes="x, y",
    cases=[3, 1, 6],
    remedies=(Remedy.ONE_STREAM, Remedy.STREAM_WAITS),
    why_right="The graph always uses the same two arrays. Each batch is in `x` before its launch, and each "
    "result is out of `y` before the next.",
    hints=(
        "The graph has never heard of the *name* `x`. What did it write down at capture?",
        "It reads and writes fixed addresses. Each batch has to be copied into `x`, and each "
        "result out of `y`.",
        "Assigning to a name copies nothing, but assigning to all of an array's elements does. And the list "
        "needs a new array for each result, since the next launch overwrites `y`.",
    ),
)
def new_inputs(trial: Trial, batches: int) -> None:
    values, factor = trial.numbers(batches, 1000), trial.random.uniform(2, 3)

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        x, y, stream = bench.on_gpu(0 * values[0]), bench.on_gpu(0 * values[0]), bench.stream()
        cp.multiply(x, factor, out=y)
        with stream:
            stream.begin_capture()
            spin(0.5, name="model")
            cp.multiply(x, factor, out=y)
            graph = stream.end_capture()
        results = bench.call(graph, x, y, list(map(bench.on_gpu, values)), stream)
        if isinstance(results, list) and batches > 1 and all(result is y for result in results):
            bench.fail(
                "values", "Every entry of the list is the same array, `y`, which each replay overwrites."
            )
        return results

    results = trial.run(experiment)
    trial.expect_type("The result", results, Is.LIST)
    trial.expect_values("The list of results", results, factor * values)
    if (launches := len(trial.named("model"))) != batches:
        found = count(launches, "time")
        trial.fail("values", f"The values are right, but the graph is launched {found}, not {batches}.")
    trial.expect_no_wait("One stream orders the copies and the launches by itself.")


@exercise(
    "07.no_peeking",
    parameters="x, rate, spare, stream",
    changes="x, rate, spare",  # the check's own work changes `rate`
    # The size, and the rate at capture and at each launch.
    cases=[(1000, (1, 2.5, 0.25)), (3, (1, 2, -0.5)), (1, (-1, 3, 1.5))],
    remedies=(Remedy.ONE_STREAM, Remedy.STREAM_WAITS),
    why_right="The decision is made on the GPU, afresh in every replay, and in memory that stays "
    "the graph's.",
    hints=(
        "During a capture nothing runs. What could `float` possibly return?",
        "Reading `rate` before the capture does not help: the graph would use that one number for ever. "
        "The choice between `rate` and 0 has to be a kernel in the graph.",
        "Two kernels will do. The first finds the larger of `rate` and 0, and writes it into `spare`. Which "
        "CuPy function does that, and how do you tell it where to write?",
    ),
)
def no_peeking(trial: Trial, size: int, scales: tuple[float, ...]) -> None:
    values, rates = (
        trial.numbers(size),
        trial.numbers(len(scales), low=0.9, high=1.1) * np.array(scales, np.float32),
    )
    values[1::2] *= -1  # so that clamping the product is not the same

    def experiment(bench: Bench) -> Any:
        x, at_return, stream = bench.on_gpu(values), bench.on_gpu(values), bench.stream()
        rate, spare = bench.on_gpu(np.array(rates[0])), bench.on_gpu(np.array(np.float32(7)))
        with bench.traced(x, rate, spare, stream) as call:
            graph = _graph(bench, call())
            with stream:
                at_return[...] = x
            for later in rates[1:]:
                with stream:
                    rate.fill(float(later))
                    graph.launch()
        return at_return, x, rate

    at_return, x, rate = trial.run(experiment)
    if not np.array_equal(at_return, values):
        trial.fail(
            "too-early", "`x` has changed by the time you return. Only the caller's launches may change it."
        )
    what = f"After one launch with `rate` at {rates[1]:.3g} and one with it at {rates[2]:.3g}, `x`"
    trial.expect_values(what, x, values * np.maximum(rates[1:], 0).prod())
    trial.expect_unchanged("rate", rate, rates[-1])
    for op in (op for op in trial.work if _is_replayed(trial, op) and None in trial.arrays_of(op)):
        trial.fail(
            "temporary",
            f"The values are right, but {place(op)} uses an array that is not the graph's to keep. Once "
            "that has gone back to the pool, every replay still writes there. Use `out=spare`.",
            op,
        )
