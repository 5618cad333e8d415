"""Lab 14: PyTorch. It is optional, so only the experiments import it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np

from inflight.checks.bench import Bench
from inflight.checks.exercise import Remedy, exercise
from inflight.checks.trial import Trial
from inflight.course.exercises.stand_ins import stand_in
from inflight.session import current
from inflight.session.timed import cpu_work
from inflight.trace.model import Direction
from inflight.views.wording import place

_SHOWN = 1 << 20  # elements in the trial that is shown, so that its copies can be seen
_STEP_MS = 0.5
# A host that pauses lets the GPU catch up, so that a block which is held for the wrong stream is reused.
_PAUSE_MS = 6


@contextmanager
def _pytorch(in_new_stream: bool = False) -> Iterator[Any]:
    """A `set_stream` in the answer must not change the stream of the next trial, or of the notebook."""
    import torch

    with torch.cuda.stream(torch.cuda.Stream() if in_new_stream else torch.cuda.default_stream()):
        try:
            yield torch
        finally:
            torch.cuda.synchronize()


def _start(bench: Bench, function: str, given: Any, size: int, ms: float = _STEP_MS) -> None:
    import torch

    if not (isinstance(given, torch.Tensor) and given.is_cuda and given.shape == (size,)):
        bench.fail("values", f"`{function}` takes one tensor on the GPU, of shape {(size,)}.")
    stand_in(ms, function, torch.cuda.current_stream())


def _batches(values: np.ndarray) -> list[Any]:
    import torch

    return [torch.from_numpy(row).pin_memory() for row in values]


def _learning(bench: Bench, weights: Any) -> Callable[[Any], Any]:
    """A `step` whose result depends on the order of the batches."""

    def step(batch: Any) -> Any:
        _start(bench, "step", batch, len(weights))
        return weights.mul_(0.5).add_(batch).max()

    return step


def _learnt(values: np.ndarray) -> np.ndarray:
    """The weights after each such step."""
    weights = values.copy()
    for k in range(1, len(weights)):
        weights[k] += weights[k - 1] / 2
    return weights


@exercise(
    "14.all_losses",
    parameters="batches, step",
    cases=[(4, _SHOWN), (1, 300), (6, 256)],
    remedies=(Remedy.ONE_STREAM, Remedy.HOST_WAITS),
    why_right="The host queues every step before it waits, so it never leaves the GPU without work.",
    hints=(
        "Count the orange bars in the host lane for one batch. Which two calls make them?",
        "An upload waits unless you tell it not to, even from pinned memory. And a Python number cannot be "
        "made until the GPU has computed it.",
        "Give `to` the argument that lets the host go on. Collect the losses as tensors, and turn them into "
        "numbers only after the loop.",
    ),
)
def all_losses(trial: Trial, count: int, size: int) -> None:
    values = trial.numbers(count, size)

    def experiment(bench: Bench) -> Any:
        with _pytorch() as torch:
            return bench.call(
                _batches(values), _learning(bench, torch.zeros(size, dtype=torch.float32, device="cuda"))
            )

    losses = trial.run(experiment)
    steps = trial.called("step", count)
    if not (isinstance(losses, list) and all(isinstance(loss, float) for loss in losses)):
        trial.fail("values", "The result should be a list of Python numbers, one for each batch.")
    trial.expect_values("The result", np.array(losses), _learnt(values).max(axis=1))
    trial.expect_no_wait("The GPU may run out of work meanwhile.", before=steps[-1])


@exercise(
    "14.on_the_side",
    parameters="count, make, archive, side",
    cases=[(4, 1 << 16, 0), (1, 300, 0), (6, 256, _PAUSE_MS)],
    remedies=(Remedy.STREAM_WAITS,),
    why_right="No tensor's memory is used again while `side` may still read it, and the two streams overlap.",
    hints=(
        "When `x` is given its next tensor, the old one is dropped. Which stream gets its memory back, and "
        "which stream may still be reading it?",
        "The allocator knows only the stream in which a tensor was made. Making that stream wait in every "
        "round would be safe, but it would end the overlap.",
        "A method of the tensor tells the allocator about a second stream. Call it in each round, with the "
        "stream that the allocator does not know about.",
    ),
)
def on_the_side(trial: Trial, count: int, size: int, pause_ms: float) -> None:
    values = trial.numbers(count, size)

    def experiment(bench: Bench) -> Any:
        with _pytorch(in_new_stream=pause_ms > 0) as torch:
            source, stored = (
                torch.from_numpy(values).cuda(),
                torch.zeros(count, size, dtype=torch.float32, device="cuda"),
            )
            torch.cuda.synchronize()

            def make(k: int) -> Any:
                bench.expect_index("make", k, count)
                stand_in(_STEP_MS, "make", torch.cuda.current_stream())
                return source[k] * 2

            def archive(k: int, x: Any) -> None:
                bench.expect_index("archive", k, count)
                _start(bench, "archive", x, size)
                torch.neg(x, out=stored[k])
                if pause_ms:
                    cpu_work(pause_ms)

            callers = torch.cuda.current_stream()
            with bench.traced(count, make, archive, torch.cuda.Stream()) as call:
                call()
                torch.cuda.set_stream(callers)  # an answer that leaves `side` current has not joined it
                seen = stored + 0
            return seen.numpy(force=True)

    stored = trial.run(experiment)
    made, archived = (trial.each_round(function, count) for function in ("make", "archive"))
    trial.expect_values("What is archived", stored, -2 * values)
    trial.expect_in_stream(archived, "side")
    trial.expect_no_wait("Let the streams do the waiting.")
    for pair in zip(archived, made[1:], strict=False):
        trial.expect_overlap(*pair)


@exercise(
    "14.look_ahead",
    parameters="batches, step",
    cases=[(4, _SHOWN, True), (1, 300, True), (6, 256, False)],  # with whether `step` waits
    remedies=(Remedy.STREAM_WAITS,),
    why_right="Each upload is free to overlap the step before it, even when that step makes the host wait.",
    hints=(
        "The host may not come back from `step` until the GPU has finished it. What must already be queued "
        "by then, and in which stream?",
        "Upload the first batch before the loop. In each round, start the next upload before you call "
        "`step`. `wait_stream` covers all that the other stream holds at that moment, so its place matters.",
        "Each round has four parts: make the current stream wait for this batch, tell the allocator who "
        "will use it, start the next upload if there is one, and take the step.",
    ),
)
def look_ahead(trial: Trial, count: int, size: int, waits: bool) -> None:
    values = trial.numbers(count, size)

    def experiment(bench: Bench) -> Any:
        with _pytorch(in_new_stream=not waits) as torch:
            # On a GPU, a short upload would be over before the traced host has begun the step.
            repeats = 1 if current.backend().device.simulated else 16
            learn = _learning(
                bench, weights := torch.zeros(repeats * size, dtype=torch.float32, device="cuda")
            )
            torch.cuda.synchronize()
            callers, are_elsewhere = torch.cuda.current_stream(), []

            def step(batch: Any) -> None:
                are_elsewhere.append(torch.cuda.current_stream() != callers)
                loss = learn(batch)
                if waits:
                    loss.item()
                else:
                    cpu_work(_PAUSE_MS)

            with bench.traced(_batches(np.tile(values, repeats)), step) as call:
                call()
                torch.cuda.set_stream(callers)
                seen = weights + 0
            return seen[-size:].numpy(force=True), are_elsewhere

    weights, are_elsewhere = trial.run(experiment)
    steps, uploads = trial.called("step", count), trial.copies(Direction.UPLOAD)
    trial.expect_values("What the steps have learnt", weights, _learnt(values)[-1])
    for step in compress(steps, are_elsewhere):
        message = f"The task puts {trial.describe(step)} in the stream that is current when you are called."
        trial.fail("wrong-stream", message, step)
    if len(uploads) != count:
        message = f"The values are right, but there are {len(uploads)} uploads, and there should be {count}."
        trial.fail("copies", message, *uploads[:1])
    for step, upload in zip(steps, uploads[2:], strict=False):
        if upload.id < step.id:
            early = f"{trial.describe(upload)} is queued before {trial.describe(step)}"
            trial.fail("wrong-order", f"The values are right, but {early}. Stay one batch ahead.", upload)
    for wait in trial.host_waits:
        if not trial.call_of(wait):
            message = f"The values are right, but the host waits on {place(wait)}."
            trial.fail("waits", f"{message} Only `step` may make it wait.", wait)
    for pair in zip(steps, uploads[1:], strict=False):
        trial.expect_overlap(*pair)
