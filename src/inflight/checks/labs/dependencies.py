"""Lab 06: dependencies across streams."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from inflight.checks.exercise import exercise
from inflight.checks.trial import Trial
from inflight.recorder.timed import spin

_NO_WAIT = "Let the streams wait for each other, with `wait_event`."
_USE_EVENTS = "record an event after the earlier work, and make the later work's stream wait for it."


class _Tasks:
    """Functions that each write a row of a table: their own numbers plus the rows that they need."""

    def __init__(self, trial: Trial, needs: dict[str, list[str]], width: int) -> None:
        import cupy as cp

        self.needs = needs
        numbers = trial.numbers(len(needs), width)
        self.table = cp.asarray(numbers)
        self._rows = dict(zip(needs, self.table, strict=True))
        self._expected = dict(zip(needs, numbers.astype(float), strict=True))
        self._ancestors: dict[str, set[str]] = {}
        for name, needed in needs.items():
            self._expected[name] += sum(self._expected[other] for other in needed)
            self._ancestors[name] = set(needed).union(*(self._ancestors[other] for other in needed))
        self.functions = {name: self._task(name, trial.random.uniform(1, 2.5)) for name in needs}

    def _task(self, name: str, ms: float) -> Callable[[], None]:
        def task() -> None:
            spin(ms, name=name)
            self._rows[name] *= 1
            for other in self.needs[name]:
                self._rows[name] += self._rows[other]

        return task

    def judge(self, trial: Trial, table: Any) -> None:
        launched = {name: trial.once(name) for name in self.needs}
        for name, row in zip(self.needs, table, strict=True):
            trial.expect_values(f"The output of `{name}`", row, self._expected[name])
        trial.expect_no_wait(_NO_WAIT)
        for first, second in combinations(self.needs, 2):
            if first not in self._ancestors[second]:
                trial.expect_overlap(launched[first], launched[second])


@exercise(
    "06.diamond",
    parameters="split, left, right, join, stream",
    sizes=(1000, 3, 20_000),
    why_right="One event forks the work and one joins it, and the two branches have no edge between them.",
    hints=(
        "Draw the four steps and the arrows between them. Which arrows does one stream give you for free?",
        "Keep `split`, `left` and `join` in `stream`, and put `right` in a second one. "
        "That leaves one arrow out to it, and one back.",
        "After `split()`: `side.wait_event(stream.record())`. Before `join()`: "
        "`stream.wait_event(side.record())`.",
    ),
)
def diamond(trial: Trial, answer: Callable[..., Any]) -> None:
    needs = {"split": [], "left": ["split"], "right": ["split"], "join": ["left", "right"]}
    tasks, stream = _Tasks(trial, needs, trial.size), trial.stream()
    with trial.traced(fix=_USE_EVENTS):
        answer(*tasks.functions.values(), stream)
        with stream:
            table = tasks.table.copy()
    tasks.judge(trial, table)


@exercise(
    "06.double_buffer",
    parameters="batches, buffers, process, copy, compute",
    sizes=(5, 3, 6),
    why_right="Each buffer has two edges: its kernel waits for its upload, and its next upload "
    "waits for that kernel.",
    hints=(
        "Each kernel waits until its buffer is full. What does the upload that *reuses* the buffer wait for?",
        "You need an edge back from `compute` to `copy`, from the kernel that last used the same buffer. "
        "Waiting for the latest kernel would end the overlap.",
        "Keep `free = [cp.cuda.Event(), cp.cuda.Event()]`. Call `copy.wait_event(free[k % 2])` "
        "before the upload, "
        "and `free[k % 2].record(compute)` after `process`.",
    ),
)
def double_buffer(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    values = trial.numbers(trial.size, 1 << 20)
    batches, buffers = trial.pinned(values), list(cp.zeros((2, 1 << 20), np.float32))
    samples = cp.zeros((trial.size, 100), np.float32)
    calls = 0

    def process(buffer: Any) -> None:
        nonlocal calls
        spin(0.5, name="process")
        cp.add(buffer[:100], 0, out=samples[calls % trial.size])
        calls += 1

    with trial.traced(fix=_USE_EVENTS):
        answer(batches, buffers, process, trial.stream("copy"), trial.stream("compute"))
    trial.expect_values("What `process` saw, batch by batch,", samples, values[:, :100])
    trial.expect_no_wait(_NO_WAIT)
    for kernel, next_upload in zip(trial.named("process"), trial.named("upload")[1:], strict=False):
        trial.expect_overlap(kernel, next_upload)


@exercise(
    "06.keep_it_alive",
    parameters="make, use, rounds, left, right",
    sizes=(4, 3, 5),
    why_right="No array goes back to `left`'s pool before `left` has been made to wait for its last use.",
    hints=(
        "Every `use` waits for its `make`. What happens to the array of round 0 when `scratch` "
        "is assigned again?",
        "The pool gives a dropped block straight back to `left`, though `right` may still be reading it. "
        "That also holds for the arrays that are dropped when your function returns.",
        "Keep every array in a list, and end with `left.wait_event(right.record())`.",
    ),
)
def keep_it_alive(trial: Trial, answer: Callable[..., Any]) -> None:
    import cupy as cp

    values = trial.numbers(trial.size, 1000)
    inputs, outputs = cp.asarray(values), cp.zeros(values.shape, np.float32)
    left, right, pool = trial.stream("left"), trial.stream("right"), cp.cuda.MemoryPool()

    def make(index: int) -> Any:
        spin(1, name="make")
        return inputs[index] * 2

    def use(index: int, array: Any) -> None:
        spin(1.5, name="use")
        cp.add(array, 0, out=outputs[index])

    fix = (
        "keep every array until `left` has been made to wait for its last use. "
        "Your variables are dropped when the function returns, so make `left` wait for `right` before that."
    )
    try:
        # In a pool of its own, which block is reused does not depend on what the notebook did before.
        with cp.cuda.using_allocator(pool.malloc), trial.traced(fix=fix):
            answer(make, use, trial.size, left, right)
            with left:
                later_arrays = [cp.ones(1000, np.float32) for _ in range(trial.size)]
        later_arrays.clear()
    finally:
        pool.free_all_blocks()
    trial.expect_values("What `use` saw, round by round,", outputs, 2 * values)
    trial.expect_no_wait(_NO_WAIT)
    for using, next_making in zip(trial.named("use"), trial.named("make")[1:], strict=False):
        trial.expect_overlap(using, next_making)


@exercise(
    "06.schedule",
    parameters="tasks, needs",
    sizes=(6, 4, 9, 12),
    why_right="The order that your events give is exactly the order that the graph asks for: no "
    "edge more, none less.",
    hints=(
        "Two tasks in one stream get an edge, whether they need one or not. What is the simplest "
        "way to have none?",
        "Give every task its own stream, and record an event after it. The tasks come in an order in which "
        "those events exist before they are needed.",
        "For each task: make a stream, `wait_event(done[other])` for each `other` that it needs, "
        "run it there, "
        "and keep `done[name] = stream.record()`.",
    ),
)
def schedule(trial: Trial, answer: Callable[..., Any]) -> None:
    # The first four make an N, which neither levels nor a parent's stream can schedule without a false edge.
    needs: dict[str, list[str]] = {"a": [], "b": [], "c": ["a", "b"], "d": ["b"]}
    for name in "efghijkl"[: trial.size - 4]:
        needs[name] = [other for other in needs if trial.random.random() < 0.3]
    tasks = _Tasks(trial, needs, 100)
    with trial.traced(fix=_USE_EVENTS):
        answer(dict(tasks.functions), {name: list(needed) for name, needed in needs.items()})
    tasks.judge(trial, tasks.table)
