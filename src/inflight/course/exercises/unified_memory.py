"""Lab 10: unified memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from inflight.checks.bench import Bench
from inflight.checks.comparing import Is
from inflight.checks.exercise import Remedy, exercise
from inflight.checks.trial import Trial
from inflight.course.exercises.placement import Placement, managed
from inflight.course.exercises.tiles import expect_in_and_out, run_in_tiles
from inflight.session.timed import spin
from inflight.trace.model import Kind
from inflight.views.wording import place
from inflight.views.words import exact_size

_BLOCK = 1 << 19  # the number of elements in 2 MiB


def _run_and_sum(trial: Trial, size: int, *, is_shared: bool) -> None:
    """`step()` must be called once, and the host must add up what it leaves in `x`."""
    values, factor = trial.numbers(size), trial.random.uniform(2, 3)
    values[[0, -1]] = size / 10  # so that the sum shows if an end is left out

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        x, stream, other = managed("x", values), bench.stream(), bench.stream("someone else's")
        view = cp.asarray(x)

        def step() -> None:
            with stream:
                spin(0.5, name="step")
                cp.multiply(view, factor, out=view)

        with bench.traced(x, step, stream) as call:
            if is_shared:
                spin(4, other, name="unrelated")
            return call(), x

    total, x = trial.run(experiment)
    trial.once("step")
    trial.expect_type("The result", total, Is.NUMBER)
    trial.expect_values("The sum", total, factor * values.sum(dtype=float))
    trial.expect_unchanged("x", x, factor * values)
    for op in (op for op in trial.own_work if op.kind is Kind.KERNEL):
        trial.fail(
            "not-on-host", f"The sum is right, but {place(op)} works on the GPU. Take it on the host.", op
        )


@exercise(
    "10.read_it",
    parameters="x, step, stream",
    changes="x",
    cases=[2 * _BLOCK, 100],
    why_right="The host waits for the writer of `x` before it reads, and not for the other stream.",
    hints=(
        "There is no copy in this function. So what makes the host wait for the kernel?",
        "Nothing does. A page fault brings the page as it is at that moment, finished or not.",
        "The host has to wait before it takes the sum. Of the waits that you know, which covers this "
        "kernel's stream and no other?",
    ),
)
def read_it(trial: Trial, size: int) -> None:
    _run_and_sum(trial, size, is_shared=True)
    trial.expect_not_waited_for(
        trial.named("unrelated")[0], "someone else's kernel", "Wait for `stream` alone."
    )


@exercise(
    "10.there_and_back",
    parameters="x, step, stream",
    changes="x",
    cases=[4 * _BLOCK, 3 * _BLOCK + 12_345],
    why_right="Every page is within reach of whoever needs it next, so neither side has to fault.",
    hints=(
        "The pages start on the host. Who touches them first, and who next? Each would fault unless the "
        "pages were sent ahead.",
        "A prefetch is work in a stream. One goes before the kernel and one after it, and then "
        "the host waits.",
        "Both prefetches belong in the kernel's own stream. The host's wait must cover the trip back as "
        "well as the kernel.",
    ),
)
def there_and_back(trial: Trial, size: int) -> None:
    _run_and_sum(trial, size, is_shared=False)
    where = Placement(trial, "x")
    for user in where.users(Kind.KERNEL, Kind.HOST_ACCESS):
        if (missing := where.may_fault(user)).any():
            trial.fail(
                "faults",
                f"The sum is right, but {trial.describe(user)} may fault: no prefetch to the "
                f"{'host' if user.stream is None else 'GPU'} is sure to have brought "
                f"{exact_size(where.nbytes(missing))} of `x` by then.",
                user,
            )


@exercise(
    "10.ping_pong",
    parameters="state, rates, step",
    changes="state",
    cases=[4, 1, 7],
    remedies=(Remedy.STREAM_WAITS, Remedy.HOST_WAITS),
    why_right="Neither array crosses the link more than once in each direction.",
    hints=(
        "Follow each array through one round. Who touches it, and does that party read or write?",
        "Both sides write `state`, so one of them has to stop. Both only read `rates`, so each can "
        "have a copy.",
        "A CuPy view of `state` lets the GPU do the halving. For `rates`, look in the lesson's table of "
        "advice for the kind that allows copies.",
    ),
)
def ping_pong(trial: Trial, rounds: int) -> None:
    start, table = (
        trial.numbers(_BLOCK),
        trial.numbers(rounds, low=0.1) + np.arange(rounds, dtype=np.float32) % 3,
    )

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        state, rates = managed("state", start), managed("rates", table)
        state_view, rates_view = cp.asarray(state), cp.asarray(rates)

        def step(k: int) -> None:
            bench.expect_index("step", k, rounds)
            with cp.cuda.Stream.null:
                cp.add(state_view, rates_view[k], out=state_view)

        with bench.traced(state, rates, step) as call:
            return call(), bench.use(state)

    used, state = trial.run(experiment)
    trial.each_round("step", rounds)
    expected = start
    for rate in table:
        expected = (expected + rate) / 2
    trial.expect_values("`state`", state, expected)
    trial.expect_type("The result", used, Is.LIST)
    trial.expect_values("The list of rates", used, table)
    for name in ("state", "rates"):
        if culprit := Placement(trial, name).second_crossing():
            message = f"The values are right, but {trial.describe(culprit)} takes `{name}` across the link"
            trial.fail("ping-pong", f"{message} a second time in the same direction.", culprit)


@exercise(
    "10.tiles",
    parameters="x, process, tile",
    changes="x",
    cases=[(6 * _BLOCK, _BLOCK), (6 * _BLOCK + 70_001, 2 * _BLOCK), (1000, _BLOCK)],
    remedies=(Remedy.ONE_STREAM, Remedy.STREAM_WAITS, Remedy.HOST_WAITS),
    why_right="Each tile comes in, is processed and goes out in order, and three tiles are free to be at "
    "the three stages at once.",
    hints=(
        "This is lab 04's pipeline. What takes the place of the upload, and of the download?",
        "Give each tile's two prefetches and its kernel to one stream, and take three streams in turn.",
        "Move both prefetches into the loop, so that each moves only its own tile. `process` uses the "
        "current stream, and the host needs to wait only once.",
    ),
)
def tiles(trial: Trial, size: int, tile: int) -> None:
    where = run_in_tiles(trial, size, limit="tile", most=tile, last_argument=tile)
    expect_in_and_out(trial, where, is_three_way=size >= 3 * tile)
