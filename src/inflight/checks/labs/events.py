"""Lab 05: events."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from inflight.analysis.wording import place, quote
from inflight.checks.exercise import exercise
from inflight.checks.timers import intervals
from inflight.checks.trial import Trial
from inflight.recorder.timed import cpu_work, spin
from inflight.trace.model import Kind, Op


def _expect_queued_before_any_wait(trial: Trial, last: Op) -> None:
    for wait in trial.host_waits:
        if wait.id < last.id:
            trial.fail(
                "waits",
                f"The result is right, but the host waits on {place(wait)} before `{last.name}` is queued, "
                f"which leaves the GPU idle.\n    {quote(wait)}",
            )


@exercise(
    "05.time_one_stage",
    parameters="stages, which, stream",
    sizes=(3, 2, 5),
    why_right="Two events stand in the stream on either side of that stage alone, and the GPU "
    "never had to stop.",
    hints=(
        "The host's clock would need a wait on each side of the stage. What can take a time "
        "inside the stream?",
        "Record one event just before the stage and one just after it, both in `stream`. "
        "Ask for the time only when the second has been reached.",
        "Queue all the stages with the two records in between. Then `stop.synchronize()`, "
        "and return `cp.cuda.get_elapsed_time(start, stop)`.",
    ),
)
def time_one_stage(trial: Trial, answer: Callable[..., Any]) -> None:
    stream, which = trial.stream(), trial.size // 2
    names = [f"stages[{index}]" for index in range(trial.size)]
    lengths = trial.random.uniform(1, 3, trial.size)
    stages = [
        lambda name=name, ms=ms: spin(ms, stream, name=name) for name, ms in zip(names, lengths, strict=True)
    ]
    with trial.traced():
        result = answer(stages, which, stream)
    trial.expect_type("The result", result, Real, "a number of milliseconds")
    launches = [trial.once(name) for name in names]
    timed = [
        span for span in intervals(trial) if span.start.kind is Kind.RECORD and math.isclose(span.ms, result)
    ]
    if not timed:
        trial.fail(
            "values", f"The result, {result:.6g}, is not what cp.cuda.get_elapsed_time gave for two events."
        )
    start, stop, _ = timed[-1]
    if {start.stream, stop.stream} != {launches[which].stream}:
        trial.fail(
            "wrong-stream",
            "The stages run in `stream`, and an event in another stream does not wait for them.",
        )
    if stop.id < start.id:
        trial.fail("wrong-interval", "The events are the wrong way round: pass the earlier one first.")
    if (between := timed[-1].launches(launches)) != [launches[which]]:
        found = ", ".join(f"`{op.name}`" for op in between) or "nothing"
        trial.fail("wrong-interval", f"Your events enclose {found}. Only `{names[which]}` belongs there.")
    _expect_queued_before_any_wait(trial, launches[-1])


@exercise(
    "05.three_at_once",
    parameters="first, second, out, chore, stream",
    sizes=(1 << 21, 10, 5000),
    why_right="The download depends on `first` alone, through the event, so it runs beside "
    "`second` and the chore.",
    hints=(
        "The download needs the result of `first`. What else does it wait for, where it stands now?",
        "Put an event between the two kernels, and download in another stream once that event is reached.",
        "`ready = stream.record()` after `first()`. After `second()`: `ready.synchronize()`, the download "
        "in a new stream with `blocking=False`, `chore()`, and at last a wait for that stream.",
    ),
)
def three_at_once(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    values = trial.numbers()
    x, out, stream = cp.asarray(values), trial.pinned(np.zeros_like(values)), trial.stream()

    def first() -> Any:
        with stream:
            spin(2, name="first")
            return cp.multiply(x, 2, out=x)

    with trial.traced():
        answer(first, lambda: spin(4, stream, name="second"), out, lambda: cpu_work(3, name="chore"), stream)
        returned = out.copy()
    trial.expect_values("`out`", returned, 2 * values)
    second, chore, download = map(trial.once, ("second", "chore", "download"))
    for pair in ((second, download), (second, chore), (download, chore)):
        trial.expect_overlap(*pair)


@exercise(
    "05.one_event_each",
    parameters="render, show, count, stream",
    sizes=(4, 2, 6),
    why_right="Every frame has an event of its own, so the host waits for just the frame that it "
    "is about to show.",
    hints=(
        "How long does the very first wait last? Which record does it wait for?",
        "An event remembers only its latest record. By the time of the first wait, that is the last frame's.",
        "Keep a list: `ready.append(stream.record())` after each `render`, and `ready[k].synchronize()` "
        "before each `show`.",
    ),
)
def one_event_each(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    values = trial.numbers(trial.size, 1000)
    frames, images, stream = cp.asarray(values), trial.pinned(np.zeros_like(values)), trial.stream()
    shown = []

    def render(index: int) -> Any:
        spin(2, stream, name=f"render {index}")
        return frames[index].get(stream=stream, out=images[index], blocking=False)

    def show(image: np.ndarray) -> None:
        shown.append(image.copy())
        cpu_work(1.5, name="show")

    with trial.traced(
        fix="before each `show`, wait for an event that was recorded after that frame's `render`."
    ):
        answer(render, show, trial.size, stream)
    trial.expect_values("What `show` was given, frame by frame,", shown, values)
    for index, showing in enumerate(trial.named("show")[:-1]):
        trial.expect_overlap(showing, trial.once(f"render {index + 1}"))
