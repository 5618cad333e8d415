"""Lab 12: several GPUs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from inflight.checks.bench import Bench
from inflight.checks.comparing import Is
from inflight.checks.exercise import Remedy, exercise
from inflight.checks.trial import Trial
from inflight.session.timed import spin
from inflight.trace.model import Op

_GPUS = (0, 1)
_NO_WAIT = "A stream can wait for an event of the other GPU, with `wait_event`."


@contextmanager
def _two_gpus(bench: Bench) -> Iterator[None]:
    """The answer starts with GPU 0 and the default streams current, and the notebook gets its own back."""
    import cupy as cp

    if cp.cuda.runtime.getDeviceCount() < len(_GPUS):
        bench.fail(
            "one-gpu",
            "This exercise needs two GPUs, and this process has only one. Restart the kernel, and "
            'begin with `inflight.setup(needs="two-gpus")`.',
        )
    outer, streams = cp.cuda.Device(), [cp.cuda.get_current_stream(gpu) for gpu in _GPUS]
    try:
        for gpu in _GPUS:
            _on(gpu, cp.cuda.Stream.null.use)
        cp.cuda.Device(0).use()
        yield
    finally:
        for gpu in _GPUS:
            _on(gpu, streams[gpu].use)
        outer.use()


def _run(trial: Trial, experiment: Callable[[Bench], Any]) -> Any:
    return trial.run(lambda bench: _two_gpus(bench)(experiment)(bench))


def _on(gpu: int, make: Callable[..., Any], *arguments: Any) -> Any:
    import cupy as cp

    with cp.cuda.Device(gpu):
        return make(*arguments)


def _start(bench: Bench, name: str, gpu: int | None, ms: float, array: Any) -> None:
    """Check the current GPU and the array's, then spin. Real GPUs may have no peer access."""
    import cupy as cp

    bench.expect_gpu_array(name, array)
    gpu = array.device.id if gpu is None else gpu
    if (current := cp.cuda.Device().id) != gpu:
        bench.fail(
            "wrong-gpu",
            f"`{name}` must run on GPU {gpu}, but is called while GPU {current} is current. "
            f"Call it inside `with cp.cuda.Device({gpu}):`.",
        )
    if array.device.id != gpu:
        bench.fail(
            "wrong-gpu",
            f"`{name}` runs on GPU {gpu}, but is given an array on GPU {array.device.id}. Copy it over.",
        )
    spin(ms, name=name)


def _expect_both_gpus_at_once(trial: Trial, function: str) -> list[Op]:
    launches = trial.called(function, len(_GPUS))
    trial.expect_given(function, ["halves[0]", "halves[1]"], "one of `halves`")
    trial.expect_overlap(*launches)
    return launches


@exercise(
    "12.both_at_once",
    parameters="measure, halves",
    cases=[1000, 1, 20_000],
    remedies=(Remedy.HOST_WAITS,),
    why_right="Both GPUs have their work before the host waits for either.",
    hints=(
        "Where does the host stand still, and what has GPU 1 been given by then?",
        "`float(...)` waits for its GPU. Launch on both first, and keep the results as CuPy arrays.",
        "One loop cannot do it. Let a first loop only launch, with the right GPU current, and turn the "
        "results into floats afterwards.",
    ),
)
def both_at_once(trial: Trial, size: int) -> None:
    values = trial.numbers(2, size) * np.array([[1], [4]], np.float32)

    def experiment(bench: Bench) -> Any:
        def measure(half: Any) -> Any:
            _start(bench, "measure", None, 3, half)
            return half.sum()

        total = bench.call(measure, [_on(gpu, bench.on_gpu, values[gpu]) for gpu in _GPUS])
        if isinstance(total, np.generic) and not isinstance(total, float):
            bench.fail("values", f"The result should be a Python float, but is NumPy's {total.dtype}.")
        return total

    total = _run(trial, experiment)
    trial.expect_type("The result", total, Is.NUMBER)
    trial.expect_values("The result", total, values.sum(dtype=float))
    for op in (op for op in trial.called("measure", len(_GPUS)) if op.thread):
        trial.fail("other-thread", "The sum is right, but `measure` is called on another thread.", op)
    _expect_both_gpus_at_once(trial, "measure")


@exercise(
    "12.gather",
    parameters="process, halves, out",
    changes="halves, out",
    cases=[1000, 1, 20_000],
    why_right="Both GPUs have their work before the host waits for either, and it reads `out` only when "
    "both downloads are over.",
    hints=(
        "Which GPU is current when the loop is over? Which does `Device()` stand for?",
        "No call waits for all GPUs. Wait for each, but not inside the loop that launches the work.",
        "Each half knows which GPU it is on. When all the work has been launched, the host needs a wait "
        "for each of those GPUs.",
    ),
)
def gather(trial: Trial, size: int) -> None:
    values, factor = trial.numbers(2, size) * np.array([[1], [4]], np.float32), trial.random.uniform(2, 3)

    def experiment(bench: Bench) -> Any:
        halves, out = [_on(gpu, bench.on_gpu, values[gpu]) for gpu in _GPUS], bench.pinned(0 * values)

        def process(half: Any) -> None:
            _start(bench, "process", None, 3, half)
            half *= factor

        with bench.traced(process, halves, out) as call:
            return call(), bench.use(out)

    total, out = _run(trial, experiment)
    trial.expect_values("`out`", out, factor * values)
    trial.expect_values("The result", total, factor * values.sum(dtype=float))
    _expect_both_gpus_at_once(trial, "process")


def _run_stages(trial: Trial, names: tuple[str, str], values: np.ndarray, *, counts_rounds: bool) -> None:
    """One stage puts each row of `values` into `here` on GPU 0, and the other must see it in `there`."""
    rounds = len(values)

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        batches, seen = bench.on_gpu(values), _on(1, bench.on_gpu, 0 * values)
        here, there = (_on(gpu, bench.on_gpu, 0 * values[0]) for gpu in _GPUS)
        streams = [_on(gpu, bench.stream) for gpu in _GPUS]

        def first(k: int, here: Any) -> None:
            bench.expect_index(names[0], k, rounds)
            _start(bench, names[0], 0, 1.5, here)
            cp.add(batches[k], 0, out=here)

        def second(k: int, there: Any) -> None:
            bench.expect_index(names[1], k, rounds)
            _start(bench, names[1], 1, 2, there)
            cp.add(there, 0, out=seen[k])

        if counts_rounds:
            bench.call(first, second, rounds, here, there, streams)
        else:
            bench.call(lambda here: first(0, here), lambda there: second(0, there), here, there, streams)
        return seen.get()

    seen = _run(trial, experiment)
    for name, array in zip(names, ("here", "there"), strict=True):
        trial.each_round(name, rounds) if counts_rounds else trial.once(name)
        trial.expect_given(name, [array], f"`{array}`")
    for k, got in enumerate(seen):
        for other in (other for other in range(rounds) if other != k and (got == values[other]).all()):
            trial.fail(
                "values",
                f"For batch {k}, `{names[1]}` sees the values of batch {other}. "
                f"Each batch needs its own copy, after its `{names[0]}` and before its `{names[1]}`.",
            )
        trial.expect_values(f"What `{names[1]}` sees" + f" of batch {k}" * counts_rounds, got, values[k])
    trial.expect_no_wait(_NO_WAIT)


@exercise(
    "12.hand_over",
    parameters="produce, consume, here, there, streams",
    changes="here, there",
    cases=[2**20 + 1, 1, 129],
    remedies=(Remedy.ONE_STREAM, Remedy.STREAM_WAITS),
    why_right="The copy follows `produce` and `consume` follows the copy, with no wait of the host.",
    hints=(
        "There are three steps, and two arrows. Which arrow can one stream give you for free?",
        "Put the copy in GPU 0's stream, behind `produce`. Record an event there while GPU 0 is current, "
        "and let GPU 1's stream wait for it.",
        "The event must come after the copy, and the wait for it before `consume`. Each side needs both "
        "its GPU and its stream to be current.",
    ),
)
def hand_over(trial: Trial, size: int) -> None:
    _run_stages(trial, ("produce", "consume"), trial.numbers(1, size), counts_rounds=False)


@exercise(
    "12.pipeline",
    parameters="first, second, rounds, here, there, streams",
    changes="here, there",
    cases=[(4, 2**20 + 1), (1, 129), (2, 129), (5, 1025)],
    remedies=(Remedy.STREAM_WAITS,),
    why_right="No copy overwrites `there` while GPU 1 still needs it, and yet GPU 0 is free to work on the "
    "next batch meanwhile.",
    hints=(
        "Replace each wait of the host with an edge. Who must wait for the copy? And who for `second`?",
        "`second` waits for its copy. The next *copy* waits for `second`, as it overwrites `there`. "
        "The next `first` need not.",
        "You need two events in each round: one says that the data has arrived, and one that `there` is "
        "free. Put each wait as late as you can, just before the work that needs it.",
    ),
)
def pipeline(trial: Trial, rounds: int, width: int) -> None:
    _run_stages(trial, ("first", "second"), trial.numbers(rounds, width), counts_rounds=True)
    firsts, seconds = trial.each_round("first", rounds), trial.each_round("second", rounds)
    for finishing, next_beginning in zip(seconds, firsts[1:], strict=False):
        trial.expect_overlap(finishing, next_beginning)
