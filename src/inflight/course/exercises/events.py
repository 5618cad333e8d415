"""Lab 05: events."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from inflight.checks.bench import Bench
from inflight.checks.comparing import Is
from inflight.checks.exercise import exercise
from inflight.checks.timers import expect_timed
from inflight.checks.trial import Trial
from inflight.session.timed import cpu_work, spin
from inflight.trace.model import Direction, Kind


@exercise(
    "05.time_one_stage",
    parameters="stages, which, stream",
    cases=[(3, 1), (4, 0), (5, 4), (1, 0)],
    why_right="Two events stand in the stream on either side of that stage alone, and the host "
    "waits only once every stage is queued.",
    hints=(
        "The host's clock would need a wait on each side of the stage. What can take a time "
        "inside the stream?",
        "Record one event just before the stage and one just after it, both in `stream`. "
        "Ask for the time only when the second has been reached.",
        "Queue every stage first, with the two records in their places. Only then make the host wait. One "
        "of the two events is enough to wait for: which?",
    ),
)
def time_one_stage(trial: Trial, count: int, which: int) -> None:
    names = [f"stages[{k}]" for k in range(count)]

    def experiment(bench: Bench) -> Any:
        stream = bench.stream()

        def stage(k: int) -> Callable[[], None]:
            return lambda: spin(1.25 + 0.4 * (3 * k % 5), stream, name=names[k])

        return bench.call(list(map(stage, range(count))), which, stream)

    result = trial.run(experiment)
    trial.expect_type("The result", result, Is.NUMBER)
    launches = [trial.once(name) for name in names]
    trial.expect_in_order(launches)
    reads_events = any(op.kind is Kind.TIMER and op.since is not None for op in trial.trace.ops)
    if (
        not reads_events
        or expect_timed(trial, result, names[which]).intervals[0].start.kind is not Kind.RECORD
    ):
        trial.fail("no-events", "The result is not the time between two events, which the task asks for.")
    trial.expect_no_wait("That leaves the GPU idle.", before=launches[-1])


@exercise(
    "05.three_at_once",
    parameters="first, second, out, chore, stream",
    changes="out",
    cases=[1 << 23, 1, 5000],
    why_right="The download comes after `first` and is over when you return. It is free to run beside "
    "`second` and the chore.",
    hints=(
        "The download needs the result of `first`. What else does it wait for, where it stands now?",
        "Put an event between the two kernels, and download in another stream once that event is reached.",
        "The host may wait for the event once `second` is queued. The download must not block, or the chore "
        "cannot start. What must you still wait for before you return?",
    ),
)
def three_at_once(trial: Trial, size: int) -> None:
    values = trial.numbers(size)

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        x, out, stream = bench.on_gpu(values), bench.pinned(0 * values), bench.stream()

        def first() -> Any:
            with stream:
                spin(6, name="first")  # a traced host can take milliseconds to make the answer's stream
                return cp.multiply(x, 2, out=x)

        second, chore = (lambda: spin(10, stream, name="second")), (lambda: cpu_work(7, name="chore"))
        with bench.traced(first, second, out, chore, stream) as call:
            call()
            return out.copy()

    out = trial.run(experiment)
    _, second, chore = map(trial.once, ("first", "second", "chore"))
    trial.expect_values("`out`", out, 2 * values)
    for download in trial.copies(Direction.DOWNLOAD):
        for pair in combinations((second, download, chore), 2):
            trial.expect_overlap(*pair)


@exercise(
    "05.one_event_each",
    parameters="render, show, count, stream",
    cases=[4, 1, 2, 7],
    why_right="Before each `show`, the host waits for that frame and not for the next.",
    hints=(
        "How long does the very first wait last? Which record does it wait for?",
        "An event remembers only its latest record. By the time of the first wait, that is the last frame's.",
        "You need as many events as frames. Keep each one with its image, and wait for that one alone "
        "before you show the image.",
    ),
)
def one_event_each(trial: Trial, count: int) -> None:
    values = trial.numbers(count, 1000)

    def experiment(bench: Bench) -> Any:
        frames, images, stream = bench.on_gpu(values), bench.pinned(0 * values), bench.stream()
        shown = []

        def render(k: int) -> Any:
            bench.expect_index("render", k, count)
            spin(2, stream, name=f"render {k}")
            return frames[k].get(stream=stream, out=images[k], blocking=False)

        def show(image: Any) -> None:
            shown.append(image.copy() if isinstance(image, np.ndarray) else image)
            cpu_work(1.5, name="show")

        bench.call(render, show, count, stream)
        return shown

    shown = trial.run(experiment)
    renders, showings = trial.each_round("render", count), trial.called("show", count)
    trial.expect_values("What `show` was given, frame by frame,", shown, values)
    for showing, next_render in zip(showings, renders[1:], strict=False):
        trial.expect_overlap(showing, next_render)
