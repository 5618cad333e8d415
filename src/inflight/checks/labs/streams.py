"""Lab 03: streams."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np

from inflight.checks.exercise import exercise
from inflight.checks.trial import Trial
from inflight.recorder import session
from inflight.recorder.timed import spin


def _summing(name: str, values: np.ndarray, ms: float) -> Callable[[], Any]:
    import cupy as cp

    x = cp.asarray(values)

    def job() -> Any:
        spin(ms, name=name)
        return x.sum()

    return job


@exercise(
    "03.overlap_jobs",
    parameters="jobs",
    sizes=(3, 2, 6),
    why_right="Each job has a stream of its own, all are launched before the first wait, "
    "and each result is read after its stream is done.",
    hints=(
        "A job goes to whichever stream is current when you call it. How many streams does your "
        "timeline show?",
        "Use two loops: one that launches every job in its own stream, and one that collects. "
        "A `float` in the first loop would wait before the next job is launched.",
        "`with stream: results.append(job())` in the first loop; `stream.synchronize()` and "
        "`float(result)` in the second.",
    ),
)
def overlap_jobs(trial: Trial, answer: Callable[..., Any]) -> None:
    inputs = trial.numbers(trial.size, 500) * np.arange(1, trial.size + 1, dtype=np.float32)[:, None]
    names = [f"jobs[{index}]" for index in range(trial.size)]
    jobs = [_summing(name, values, 3) for name, values in zip(names, inputs, strict=True)]
    with trial.traced():
        results = answer(jobs)
    trial.expect_type("The result", results, (list, tuple), "a list of floats")
    for result in results:
        trial.expect_type("Each item of the result", result, Real, "a Python float")
    trial.expect_values("The result", results, inputs.sum(axis=1, dtype=float))
    for first, second in combinations(map(trial.once, names), 2):
        trial.expect_overlap(first, second)


@exercise(
    "03.find_the_barrier",
    parameters="image, blur, sharpen",
    sizes=(1000, 7, 60_000),
    why_right="Nothing touches the default stream between the two launches, and each output is cleared "
    "before its filter adds to it.",
    hints=(
        "There are three lanes, although the code makes two streams. Why is that work not in `right`?",
        "`cp.zeros_like` is GPU work too. Outside a `with`, it goes to the default stream, which waits for "
        "`left` and holds back `right`.",
        "Move the second `cp.zeros_like` inside `with right:`, or above the first launch.",
    ),
)
def find_the_barrier(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    values = trial.numbers()
    image = cp.asarray(values)

    def adding(name: str, factor: float) -> Callable[[Any, Any], None]:
        def apply(source: Any, out: Any) -> None:
            spin(4, name=name)
            out += source * factor

        return apply

    with trial.traced():
        result = answer(image, adding("blur", 0.5), adding("sharpen", 3))
    trial.expect_values("The result", result, 3.5 * values)
    trial.expect_overlap(trial.once("blur"), trial.once("sharpen"))


@exercise(
    "03.two_libraries",
    parameters="x, square, stream",
    sizes=(1000, 9, 70_001),
    why_right="CuPy's and Numba's kernels stand in one stream, which orders them with no wait at all.",
    hints=(
        "Which lane is `square` in? `with stream:` is CuPy's idea, and Numba has never heard of it.",
        "Numba takes its stream as the third item in the brackets, and it has to be a Numba stream.",
        "`square[blocks, 256, cuda.external_stream(stream.ptr)](x)`",
    ),
)
def two_libraries(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    from inflight.checks.labs.kernels import square

    values = trial.numbers()
    x, stream = cp.asarray(values), trial.stream()
    with trial.traced(fix="launch `square` in `stream` too."):
        answer(x, square, stream)
        with stream:
            result = x.copy()
    trial.expect_values("`x`", result, (values + 1) ** 2 - 1)
    trial.expect_no_wait("One stream can order all three steps by itself.")


@exercise(
    "03.urgent_first",
    parameters="background, urgent",
    sizes=(1000, 5, 30_000),
    why_right="The urgent job has its own stream with a higher priority, so its blocks are the next to get "
    "a free place, and the host waits for that stream alone.",
    hints=(
        "The background job fills the GPU. What decides whose blocks run when a place comes free?",
        "A lower number is a higher priority, and 0 is already the lowest. Both jobs need a stream "
        "that the other does not hold back.",
        "Run `urgent()` and its `float` inside `with cp.cuda.Stream(non_blocking=True, priority=-1):`.",
    ),
)
def urgent_first(trial: Trial, answer: Callable[..., Any]) -> None:
    values = trial.numbers()
    urgent = _summing("urgent", values, 0.5)
    blocks = 20 * session.backend().multiprocessors
    with trial.traced():
        result = answer(lambda: spin(1, blocks=blocks, threads=1024, name="background"), urgent)
    trial.expect_type("The result", result, Real, "a Python float")
    trial.expect_values("The result", result, values.sum(dtype=float))
    slow, fast = trial.once("background"), trial.once("urgent")
    if fast.id < slow.id:
        trial.fail("wrong-order", "The urgent job arrives second: call `background()` first.")
    trial.expect_overlap(slow, fast)
    trial.expect_not_waited_for(
        slow, "Outside a `with`, `float` uses the default stream, which waits for blocking ones."
    )
    priorities = [trial.trace.streams[op.stream or 0].priority for op in (slow, fast)]
    if priorities[1] >= priorities[0]:
        trial.fail(
            "no-priority",
            f"The jobs may overlap, but `urgent` has priority {priorities[1]} and `background` "
            f"has {priorities[0]}, "
            "so it queues behind all the background's blocks. A lower number wins, and positive "
            "ones count as 0.",
        )
