"""Lab 04: copies and pipelines."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from inflight.checks.bench import Bench
from inflight.checks.comparing import Is
from inflight.checks.exercise import Remedy, exercise
from inflight.checks.trial import Experiment, Trial
from inflight.course.exercises.stand_ins import stand_in
from inflight.session.timed import cpu_work
from inflight.trace.model import Direction, Kind, Op
from inflight.views.wording import place

_CHUNK = 1 << 20  # in the trial that is shown, so that its copies can be seen
_MOST_PIECES = 256


def _processing(bench: Bench, chunk: int, factor: float) -> Callable[[Any], None]:
    pieces = iter(range(_MOST_PIECES))

    def process(part: Any) -> None:
        bench.expect_gpu_array("process", part)
        if part.size > chunk:
            bench.fail("too-large", f"`process` is given {part.size:,} elements, but a chunk has {chunk:,}.")
        if next(pieces, None) is None:
            bench.fail("too-small", f"`process` is called over {_MOST_PIECES} times. Give it larger parts.")
        stand_in(0.6, "process")
        part *= factor

    return process


def expect_pinned(trial: Trial, copies: list[Op]) -> None:
    for copy in copies:
        if copy.transfer and copy.transfer.pageable:
            trial.fail(
                "no-overlap",
                f"The values are right, but the {copy.name} on {place(copy)} uses pageable memory. Such a "
                "call can hold the host, so nothing after it can be counted on to overlap with it.",
                copy,
            )


def _run_pipeline(trial: Trial, experiment: Experiment) -> Any:
    def starts_another_chunk(earlier: Op, later: Op) -> bool:
        is_a_stage = earlier.kind is Kind.COPY or trial.call_of(earlier) is not None
        return is_a_stage and later in trial.copies(Direction.UPLOAD)

    return trial.run(experiment, overlapping=starts_another_chunk)


def _expect_three_way(trial: Trial) -> None:
    uploads, downloads = trial.copies(Direction.UPLOAD), trial.copies(Direction.DOWNLOAD)
    expect_pinned(trial, downloads + uploads)
    trial.expect_three_way(
        uploads,
        trial.called("process", len(trial.calls("process")) or 1),
        downloads,
        "an upload, a kernel and a download can never all run at once. That takes a copy each way for each "
        "chunk, three streams, and no wait until all are queued.",
    )


@exercise(
    "04.three_way",
    parameters="source, result, process, chunk",
    changes="result",
    cases=[(4 * _CHUNK + 300_001, _CHUNK), (4 * 64, 64), (5 * 50 + 1, 50), (7, 100)],
    remedies=(Remedy.ONE_STREAM, Remedy.HOST_WAITS),
    why_right="Each chunk's three steps are in order, an upload, a kernel and a download are free to "
    "overlap, and the short last chunk is not forgotten.",
    hints=(
        "Which steps must stay in order, and which belong to different chunks?",
        "Give each chunk's upload, kernel and download to one stream, and take three streams in turn. "
        "A slice that runs past the end is simply shorter.",
        "Loop over the chunks' start positions, and use the same slice of `source`, `result` and one device "
        "array. No download may block, so the function needs one wait, at its very end.",
    ),
)
def three_way(trial: Trial, size: int, chunk: int) -> None:
    values, factor = trial.numbers(size), trial.random.uniform(2, 3)

    def experiment(bench: Bench) -> Any:
        source, result = bench.pinned(values), bench.pinned(0 * values)
        with bench.traced(source, result, _processing(bench, chunk, factor), chunk) as call:
            call()
            return bench.use(result)

    trial.expect_values("`result`", _run_pipeline(trial, experiment), factor * values)
    if size >= 3 * chunk:
        _expect_three_way(trial)


@exercise(
    "04.pin_it",
    parameters="data, process",
    cases=[(4, _CHUNK), (3, 40), (7, 1000), (1, 5)],
    remedies=(Remedy.ONE_STREAM, Remedy.HOST_WAITS),
    why_right="Both ends of every copy are pinned or on the GPU, so no copy holds the host, and an upload, "
    "a kernel and a download are free to overlap.",
    hints=(
        "The streams are right, and nothing says `synchronize` inside the loop. So why is the "
        "host lane orange?",
        "`data` and `np.empty_like(data)` are pageable. A copy to or from such memory can block.",
        "Both ends need pinned memory, which `cupyx.empty_like_pinned` makes. The result can simply start "
        "out pinned, while the data has to be copied over once, before the loop.",
    ),
)
def pin_it(trial: Trial, rows: int, chunk: int) -> None:
    values, factor = trial.numbers(rows, chunk), trial.random.uniform(2, 3)

    def experiment(bench: Bench) -> Any:
        with bench.traced(values.copy(), _processing(bench, chunk, factor)) as call:
            return bench.use(call())

    result = _run_pipeline(trial, experiment)
    trial.expect_type("The result", result, Is.HOST_ARRAY)
    trial.expect_values("The result", result, factor * values)
    if rows >= 3:
        _expect_three_way(trial)


@exercise(
    "04.refill",
    parameters="load, table, buffers",
    changes="table, buffers",
    # The first case's uploads last until a real host reaches the next load, as the picture must show.
    cases=[(4, 4096), (1, 1), (2, 1), (7, 3)],
    why_right="No buffer is filled again before its last upload is over, and each upload is free to overlap "
    "with the loading of the next row.",
    hints=(
        "`set` returns at once. Who is still reading the buffer when `load` writes to it two rounds later?",
        "Wait before you refill a buffer, but only for the upload that used *that* buffer. "
        "The other one should go on meanwhile.",
        "With a stream or an event for each buffer, you can wait for that buffer's upload alone. The wait "
        "has to come before the host writes to the buffer, and not after the upload is queued.",
    ),
)
def refill(trial: Trial, rows: int, thousands: int) -> None:
    """Only the two ends of a row hold values, so that filling it takes no time to speak of."""
    values, names = trial.numbers(rows, 1000), ["buffers[0]", "buffers[1]"]

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        table = cp.zeros((rows, 1000 * thousands), np.float32)
        buffers = [bench.pinned(np.zeros(table.shape[1], np.float32)) for _ in names]

        def load(k: int, buffer: np.ndarray) -> None:
            bench.expect_index("load", k, rows)
            cpu_work(0.6, name="load")
            buffer[:1000] = buffer[-1000:] = values[k]

        bench.call(load, table, buffers)
        return table[:, :1000], table[:, -1000:]

    def is_next_load(upload: Op, load: Op) -> bool:
        uploads = trial.copies(Direction.UPLOAD)
        return upload in uploads and trial.round_of(load, "load") == uploads.index(upload) + 1

    for end, got in zip(("start", "end"), trial.run(experiment, overlapping=is_next_load), strict=True):
        trial.expect_values(f"The {end} of the rows of `table`", got, values)
    trial.each_round("load", rows)
    trial.expect_given("load", names, "one of the two `buffers`")
    uploads = trial.copies(Direction.UPLOAD)
    for upload in (op for op in uploads if trial.arrays_of(op).isdisjoint(names)):
        message = f"The values are right, but {trial.describe(upload)} does not come from one of `buffers`."
        trial.fail("wrong-buffer", message, upload)
    if len(uploads) != rows:
        trial.fail("wrong-copy", f"The {rows} rows take {len(uploads)} uploads. Upload each row once, whole.")
    for upload, next_load in zip(uploads, trial.called("load", rows)[1:], strict=False):
        trial.expect_overlap(upload, next_load)


@exercise(
    "04.some_columns",
    parameters="image, first, count, stream",
    cases=[
        ((2000, 2005), 3, 1000, np.float32),
        ((7, 12), 0, 5, np.float64),
        ((64, 9), 8, 1, np.float32),
        ((5, 6), 0, 6, np.float32),
    ],
    remedies=(Remedy.ONE_STREAM,),
    why_right="One copy in `stream` picks the columns out of the pinned image, with no gathering on the "
    "host and no wait.",
    hints=(
        "`image[:, first:first + count]` is not contiguous, so an ordinary copy has to gather it "
        "on the host first.",
        "A 2D copy takes a start address and a pitch for each side, then a width in bytes and a "
        "number of rows. "
        "A pitch is `strides[0]`.",
        "Follow the lesson's call of `runtime.memcpy2DAsync`. A slice of `image` gives you the source's "
        "address and pitch. Mind that the element size varies, and that the copy belongs in `stream`.",
    ),
)
def some_columns(trial: Trial, shape: tuple[int, int], first: int, count: int, dtype: type) -> None:
    values: np.ndarray = trial.numbers(*shape).astype(dtype)
    wanted = values[:, first : first + count]

    def experiment(bench: Bench) -> Any:
        stream = bench.stream()
        with bench.traced(bench.pinned(values), first, count, stream) as call:
            return bench.use(call(), stream)

    result = trial.run(experiment)
    trial.expect_type("The result", result, Is.GPU_ARRAY)
    trial.expect_values(f"For an image of {values.dtype}, the result", result, wanted)
    trial.expect_no_wait("The caller will use the result in `stream`, so nobody has to wait.")
    uploads = trial.copies(Direction.UPLOAD)
    sent = sum(op.transfer.nbytes for op in uploads if op.transfer)
    if len(uploads) != 1 or sent != wanted.nbytes:
        trial.fail(
            "wrong-copy",
            f"The values are right, but one copy of {wanted.nbytes:,} bytes would do. "
            f"Yours makes {len(uploads):,}, of {sent:,} bytes in all.",
            *uploads[:1],
        )
    if "image" not in trial.arrays_of(uploads[0]):
        message = "The values are right, but the columns are gathered on the host. Use a 2D copy."
        trial.fail("wrong-copy", message, uploads[0])
    trial.expect_in_stream(uploads, "stream")
