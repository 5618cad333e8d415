"""Lab 13: the capstone."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations, compress
from typing import Any, NoReturn

import numpy as np

from inflight.checks.bench import Bench
from inflight.checks.exercise import Remedy, exercise
from inflight.checks.trial import Trial
from inflight.course.exercises.pipelines import expect_pinned
from inflight.course.exercises.stand_ins import stand_in
from inflight.session.timed import cpu_work
from inflight.trace.model import Direction, Kind, Mode, Op

_PIXELS = 1 << 20  # in the trial that is shown, so that its copies can be seen
_WAYS = (Direction.UPLOAD, Direction.DOWNLOAD)
_VIDEOS = [(5, _PIXELS), (1, 257), (2, 256), (8, 300)]
_PROCESS_MS, _LIVE_PROCESS_MS = 0.5, 1.5  # in the live feed, the host loads and saves each frame too


def _start_processing(bench: Bench, frame: Any, pixels: int, ms: float = _PROCESS_MS) -> None:
    bench.expect_gpu_array("process", frame)
    if frame.shape != (pixels,):
        bench.fail("values", f"`process` takes one frame, of shape {(pixels,)}, not {frame.shape}.")
    stand_in(ms, "process")


def _remembering(bench: Bench, pixels: int, ms: float = _PROCESS_MS) -> Callable[[Any], None]:
    """A `process` that turns each frame into the sum of all so far."""
    import cupy as cp

    history = cp.zeros(pixels, np.float32)

    def process(frame: Any) -> None:
        _start_processing(bench, frame, pixels, ms)
        cp.add(history, frame, out=history)
        cp.add(history, 0, out=frame)

    return process


def _results_of(bench: Bench, values: np.ndarray, *more: Any) -> Any:
    results = bench.pinned(0 * values)
    with bench.traced(bench.pinned(values), results, *more) as call:
        call()
        return bench.use(results)


def _last_pieces(copies: list[Op], frame_bytes: int) -> list[Op]:
    """The copies that complete a frame, which may travel in pieces and among a few single numbers."""
    frames = np.cumsum([0, *(op.transfer.nbytes for op in copies if op.transfer)]) // frame_bytes
    return list(compress(copies, np.diff(frames)))


def _expect_full_overlap(trial: Trial, kernels: list[Op], frames: np.ndarray) -> None:
    uploads, downloads = (_last_pieces(trial.copies(way), frames[0].nbytes) for way in _WAYS)
    for noun, found in (("upload", uploads), ("launch of `process`", kernels), ("download", downloads)):
        if len(found) != len(frames):
            message = f"The values are right, but each of the {len(frames)} frames should have its own {noun}"
            trial.fail("no-overlap", f"{message}, and there are {len(found)}.", *found[:1])
    expect_pinned(trial, uploads + downloads)
    for k, kernel in enumerate(kernels):
        for pair in combinations([kernel, *uploads[k + 1 : k + 2], *downloads[:k][-1:]], 2):
            trial.expect_overlap(*pair)


@exercise(
    "13.tone_down",
    parameters="frames, results, process, limit",
    changes="results",
    # Each processed frame's mean, as a multiple of the limit.
    cases=[
        ((1.2, 0.8, 0.9, 1.1, 1.2), _PIXELS),
        ((1.2,), 300),
        ((0.8, 1.2, 1, 1.1, 1.1, 0.9, 1.3, 0.8), 256),
    ],
    remedies=(Remedy.ONE_STREAM, Remedy.STREAM_WAITS),
    why_right="No wait of the host holds back the next frame, so all three stages can run at once.",
    hints=(
        "Count the orange bars in the host lane for one frame. Which lines need something from the GPU?",
        "An `if` fetches its condition, and `get` waits unless you tell it not to. Mend both.",
        "Multiply every frame by a factor, and let a CuPy function choose that factor on the GPU. Then look "
        "up the argument of `get` that lesson 04 used.",
    ),
)
def tone_down(trial: Trial, means: tuple[float, ...], pixels: int) -> None:
    limit = float(trial.random.integers(9, 16)) / 4
    # Every dim frame has some pixels above the limit, and every bright one some below.
    values = trial.numbers(len(means), pixels)
    values *= np.array(means, np.float32)[:, None] * limit / 4 / values.mean(axis=1, keepdims=True)
    values[np.equal(means, 1)] = limit / 4

    def experiment(bench: Bench) -> Any:
        def process(frame: Any) -> None:
            _start_processing(bench, frame, pixels)
            frame *= 4

        return _results_of(bench, values, process, limit)

    factors = np.where(np.greater(means, 1), np.float32(2), np.float32(4))
    trial.expect_values("`results`", trial.run(experiment), values * factors[:, None])
    _expect_full_overlap(trial, trial.called("process", len(means)), values)


@exercise(
    "13.two_libraries",
    parameters="frames, results, process",
    changes="results",
    cases=_VIDEOS,
    remedies=(Remedy.ONE_STREAM, Remedy.STREAM_WAITS),
    why_right="Each kernel lies between its frame's two copies, and holds back no other frame's.",
    hints=(
        "Look at the lanes. Which stream are the kernels in, and what does work there wait for?",
        "Numba ignores `with stream:`. Non-blocking streams would lose the barrier, and with it the order "
        "between a kernel and its download.",
        "A Numba launch takes a stream as the third item in its brackets. See how the lesson's `detect` "
        "turns CuPy's stream into one of Numba's.",
    ),
)
def two_libraries(trial: Trial, count: int, pixels: int) -> None:
    values = trial.numbers(count, pixels, low=1.1, high=2)

    def experiment(bench: Bench) -> Any:
        from inflight.course.exercises.kernels import process

        return _results_of(bench, values, process)

    trial.expect_values("`results`", trial.run(experiment), values * values)
    _expect_full_overlap(trial, trial.named("process"), values)


@exercise(
    "13.by_the_book",
    parameters="frames, results, process",
    changes="results",
    cases=_VIDEOS,
    remedies=(Remedy.STREAM_WAITS,),
    why_right="The frames are processed in order, and no upload stands behind an earlier frame's kernel or "
    "download.",
    hints=(
        "The upload of frame 1 needs nothing from frame 0. What is ahead of it in its stream?",
        "A stream's own order is an edge too. That download waits for a kernel, and so does all behind it.",
        "The events are right. Which two kinds of work share a stream, though neither should wait for the "
        "other?",
    ),
)
def by_the_book(trial: Trial, count: int, pixels: int) -> None:
    values = trial.numbers(count, pixels)
    results = trial.run(lambda bench: _results_of(bench, values, _remembering(bench, pixels)))
    trial.expect_values("`results`", results, values.cumsum(axis=0))
    _expect_full_overlap(trial, trial.called("process", count), values)


@exercise(
    "13.live",
    parameters="count, load, process, save, slots",
    changes="slots",
    cases=[(7, _PIXELS // 2, 3), (1, 300, 3), (2, 256, 3), (6, 300, 3), (9, 300, 4)],
    remedies=(Remedy.STREAM_WAITS, Remedy.HOST_WAITS),
    why_right="The frames are processed in order, no array is reused too early, and the host waits only "
    "for a frame that is old enough to leave the GPU with work to do.",
    hints=(
        "Give each slot a stream, and frame `k` the slot `k % len(slots)`. What must be over before that "
        "slot is used again? And what orders the calls of `process`?",
        "Save a frame as late as you can: just before its slot is needed again, after waiting for that "
        "slot's stream. The last few frames are saved after the loop. An event orders `process`.",
        "Each round has two halves. First finish with the slot's old frame, if it has one: wait, and save. "
        "Then load the new frame, and queue its three stages without waiting. Put the lesson's edge around "
        "`process` alone, so that the copies stay free.",
    ),
)
def live(trial: Trial, count: int, pixels: int, depth: int) -> None:
    values = trial.numbers(count, pixels)

    def experiment(bench: Bench) -> Any:
        blank, saved = 0 * values[0], np.ones_like(values)

        def load(k: int, inbox: np.ndarray) -> None:
            bench.expect_index("load", k, count)
            cpu_work(0.1, name="load")
            inbox[:] = values[k]

        def save(k: int, outbox: np.ndarray) -> None:
            bench.expect_index("save", k, count)
            cpu_work(0.1, name="save")
            saved[k] = outbox.copy()  # a plain assignment would not be traced as a read

        slots = [(bench.pinned(blank), bench.on_gpu(blank), bench.pinned(blank)) for _ in range(depth)]
        bench.call(count, load, _remembering(bench, pixels, _LIVE_PROCESS_MS), save, slots)
        return saved

    saved = trial.run(experiment)
    for at, (function, part) in enumerate({"load": "inbox", "process": "frame", "save": "outbox"}.items()):
        trial.expect_given(function, [f"slots[{k}][{at}]" for k in range(depth)], f"a slot's `{part}`")
    for function in ("load", "save"):
        trial.each_round(function, count)
    for k, expected in enumerate(values.cumsum(axis=0)):
        trial.expect_values(f"What is saved as frame {k}", saved[k], expected)
    _expect_only_slots(trial)
    for way in _WAYS:
        if len(copies := trial.copies(way)) != count:
            message = (
                f"The values are right, but there are {len(copies)} {way}s, where there should be {count}."
            )
            trial.fail("copies", message, *copies)
    _expect_full_overlap(trial, trial.called("process", count), values)


def _expect_only_slots(trial: Trial) -> None:
    def fail(op: Op, deed: str) -> NoReturn:
        message = f"The values are right, but {trial.describe(op)} {deed}."
        trial.fail("wrong-buffer", f"{message} The slots are all the memory that you have.", op)

    for op in trial.own_work:
        if None in trial.arrays_of(op) or (op.kind is Kind.COPY and len(op.accesses) < 2):
            fail(op, "uses an array that is in no slot")
    # The host's own memory is not traced, but a frame that was kept there has to be put back.
    writers: dict[str | None, Op] = {}
    for op in trial.trace.ops:
        for access in op.accesses:
            name = trial.array_of(access)
            if access.mode is not Mode.READ:
                writers[name] = op
            elif (last := writers.get(name)) and last.kind is Kind.HOST_ACCESS and not trial.call_of(last):
                fail(last, f"fills `{name}` from somewhere else")
