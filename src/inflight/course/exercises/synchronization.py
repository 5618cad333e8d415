"""Lab 02: synchronization."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from inflight.checks.bench import Bench
from inflight.checks.comparing import Is
from inflight.checks.exercise import Remedy, exercise
from inflight.checks.trial import Trial
from inflight.session.timed import cpu_work, spin

_PATIENCE_SECONDS = 2
_DEVICE_THREADS = ("inflight", "Dummy")  # they never end; Python calls the driver's threads dummies


def _being_made(bench: Bench, values: np.ndarray) -> tuple[Any, Any, Callable[[], None]]:
    """An array, a stream, and a function that queues the work which gives the array its values."""
    import cupy as cp

    source, x, stream = bench.on_gpu(values), bench.on_gpu(0 * values), bench.stream()

    def make() -> None:
        with stream:
            spin(3, name="make x")
            cp.add(source, 0, out=x)

    return x, stream, make


@exercise(
    "02.read_safely",
    parameters="x, out, stream",
    changes="x, out",  # the check's own work changes `x`
    cases=[(100_000, -1, 2), (1, 0, 2), (4096, 0, -0.25)],
    remedies=(Remedy.ONE_STREAM, Remedy.HOST_WAITS),
    why_right="The host reads `out` only after a wait that covers the download, and leaves other "
    "streams alone.",
    hints=(
        "With `blocking=False`, what has happened to `out` by the time `get` returns?",
        "The wait belongs after the download and before the read. A sleep proves nothing, and a device-wide "
        "wait includes other people's work.",
        "Of the lesson's three waits, you want one that covers the download's stream and no other. A stream "
        "has a method for that.",
    ),
)
def read_safely(trial: Trial, size: int, where: int, largest: float) -> None:
    values = trial.numbers(size) * np.float32(np.sign(largest))
    values[where] = largest * trial.random.uniform(0.9, 1.1)

    def experiment(bench: Bench) -> Any:
        x, stream, make = _being_made(bench, values)
        out, elsewhere = bench.pinned(0 * values), bench.stream("elsewhere")
        with bench.traced(x, out, stream) as call:
            spin(6, elsewhere, name="other work")
            make()
            return call(), bench.use(out), x

    result, out, x = trial.run(experiment)
    trial.expect_type("The result", result, Is.NUMBER)
    trial.expect_values("`out`", out, values)
    trial.expect_values("The result", result, values.max())
    trial.expect_unchanged("x", x, values)
    other = trial.named("other work")[0]
    trial.expect_not_waited_for(other, "the other stream's long job", "Wait for `stream` alone.")


@exercise(
    "02.wait_for_less",
    parameters="preview, full_render, show, stream",
    cases=[1000, 1, 20_000],
    why_right="Both jobs are queued before the first wait, and `show` waits for the preview but not for "
    "the full render.",
    hints=(
        "`stream.synchronize()` waits for everything in the stream. Which part of it does `show` need?",
        "An event is a bookmark in a stream. Put one between the two pieces of work, but queue both "
        "before you wait.",
        "Where you record the event decides what it covers, and where you wait for it decides when the host "
        "stops. Those are two different places here, and the wait for the stream can go.",
    ),
)
def wait_for_less(trial: Trial, size: int) -> None:
    values = trial.numbers(size)

    def experiment(bench: Bench) -> Any:
        x, image, stream = bench.on_gpu(values), bench.pinned(0 * values), bench.stream()
        shown = []

        def preview() -> Any:
            spin(2, stream, name="preview")
            x.get(stream=stream, out=image, blocking=False)
            return image

        def show(image: Any) -> None:
            shown.append(image.copy() if isinstance(image, np.ndarray) else image)
            cpu_work(3, name="show")

        bench.call(preview, lambda: spin(8, stream, name="full_render"), show, stream)
        return shown

    shown = trial.run(experiment)
    _, render, showing = map(trial.once, ("preview", "full_render", "show"))
    trial.expect_values("What `show` was given", shown[0], values)
    trial.expect_overlap(render, showing)
    trial.expect_no_wait("That leaves the GPU idle in between.", before=render)


@exercise(
    "02.no_hidden_waits",
    parameters="x",
    cases=[(1000, 250), (5, 0), (20, 0.004), (1, 3), (100_000, 25_000)],
    remedies=(Remedy.ONE_STREAM,),
    why_right="No value and no shape has to reach Python, so the host queues everything and moves on.",
    hints=(
        "The host lane names each line that waits. For each, ask what Python needs to know there.",
        "A mask waits, as CuPy counts its True values first. `float` and `if` wait for a value. "
        "A zero-dimensional CuPy array works in arithmetic without either.",
        "An elementwise maximum can replace the mask. In place of the `if`, always divide, and let "
        "`cp.where` choose a divisor that does no harm when the total is zero.",
    ),
)
def no_hidden_waits(trial: Trial, size: int, total: float) -> None:
    values = trial.numbers(size, low=-1, high=1)
    values[-1] = 0.5
    shares = np.maximum(values, 0) / np.maximum(values, 0).sum(dtype=float)
    values[values > 0] = total * shares[values > 0]

    def experiment(bench: Bench) -> Any:
        with bench.traced(bench.on_gpu(values)) as call:
            spin(2, name="earlier work")
            return bench.use(call())

    result = trial.run(experiment)
    trial.expect_type("The result", result, Is.GPU_ARRAY)
    what = "The result" if total else "With no positive element in `x`, the result"
    trial.expect_values(what, result, shares * bool(total))
    trial.expect_no_wait("Nothing in this function needs a value on the host.")


@exercise(
    "02.converge",
    parameters="step, tolerance, every",
    # `every`, and the first step whose error is below the tolerance. The one before is exactly at it.
    cases=[(5, 13), (3, 1), (4, 8), (4, 9), (1, 4), (8, 50)],
    why_right="The host waits only between batches, so it queues each batch without stopping, and the loop "
    "ends at the first look that finds the error below the tolerance.",
    hints=(
        "`step()` does not wait. Which expression needs its value, and how often is that evaluated?",
        "Comparing a CuPy array in an `if` or a `while` waits. Do it only after every `every`-th step; "
        "`and` evaluates its left side first.",
        "Use two loops. The inner one takes a batch of steps and only keeps the latest error. The outer one "
        "counts the steps, and looks at that error once for each batch.",
    ),
)
def converge(trial: Trial, every: int, needed: int) -> None:
    batches = -(-needed // every)
    errors = np.sort(trial.numbers(2 * batches * every + 10, low=0.01))[::-1] + np.float32(0.01)
    errors[needed:] *= 0.9
    tolerance = float(errors[needed - 1])

    def experiment(bench: Bench) -> Any:
        on_gpu, steps = bench.on_gpu(errors), iter(range(1, len(errors)))

        def step() -> Any:
            if (taken := next(steps, None)) is None:
                message = f"The loop is still going after {len(errors)} steps; {batches * every} are enough."
                bench.fail("values", message)
            spin(0.3, name="step")
            return on_gpu[taken] + 0

        return bench.call(step, tolerance, every)

    result = trial.run(experiment)
    trial.expect_type("The result", result, Is.INT)
    what = f"With every={every}, and an error that first falls below the tolerance in step {needed},"
    trial.expect_values(f"{what} the number of steps taken", len(trial.calls("step")), batches * every)
    trial.expect_values("The result", result, batches * every)
    launched = trial.called("step", result)
    stops = {sum(op.id < wait.id for op in launched): wait for wait in trial.host_waits}
    for wait in (wait for done, wait in stops.items() if done % every):
        message = f"The count is right, but the host waits {len(stops)} times in {result} steps"
        trial.fail("waits", f"{message}, where {batches} would do.", wait)


@exercise(
    "02.call_me_back",
    parameters="x, out, stream, deliver",
    changes="x, out",  # the check's own work changes `x`
    cases=[100_000, 1, 4096],
    remedies=(Remedy.ONE_STREAM, Remedy.CALLBACK),
    why_right="`deliver` runs only after the download, and your function returns without waiting for either.",
    hints=(
        "Someone has to run `deliver` after the download. If the host must not wait, who else can?",
        "A stream can hold a Python function as well as kernels and copies. It runs when its turn comes.",
        "Queue two things in `stream`: a download that does not block, and then a callback. The lesson's "
        "`launch_host_func` takes the function and its argument separately.",
    ),
)
def call_me_back(trial: Trial, size: int) -> None:
    values = trial.numbers(size)

    def experiment(bench: Bench) -> Any:
        x, stream, make = _being_made(bench, values)
        delivered = []

        def deliver(out: Any) -> None:
            # A callback may make no CUDA call, so only a NumPy array is copied.
            delivered.append(out.copy() if isinstance(out, np.ndarray) else out)
            cpu_work(0.5, name="deliver's work")

        with bench.traced(x, bench.pinned(0 * values), stream, deliver) as call:
            make()
            threads = set(threading.enumerate())
            call()
            cpu_work(0.1, name="the caller goes on")
            for helper in set(threading.enumerate()) - threads:
                if not helper.name.startswith(_DEVICE_THREADS):
                    helper.join(_PATIENCE_SECONDS)
        return delivered, x

    delivered, x = trial.run(experiment)
    trial.once("deliver")
    trial.expect_given("deliver", ["out"], "`out`")
    trial.expect_values("What `deliver` was given", delivered[0], values)
    trial.expect_unchanged("x", x, values)
    # A thread of the answer's may wait, as long as the function does not wait for that thread.
    returned = next(op for op in trial.trace.ops if op.name == "the caller goes on")
    if any(trial.index.stalled_order.before(wait, returned) for wait in trial.host_waits):
        trial.expect_no_wait("Let the stream call `deliver` when the download is done.")
