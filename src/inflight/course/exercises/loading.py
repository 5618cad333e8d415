"""Lab 09: lazy loading. Each trial has a process of its own, in which nothing is loaded yet."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from inflight.checks.advice import why_in_turn
from inflight.checks.bench import Bench
from inflight.checks.comparing import Is
from inflight.checks.exercise import Fresh, exercise
from inflight.checks.timers import expect_timed
from inflight.checks.trial import Trial
from inflight.session.timed import cpu_work, spin
from inflight.trace.model import Mode, Stage, StageKind

_LOADS = (StageKind.MODULE, StageKind.FUNCTION)
_MIB = 1 << 20
_ROUNDING = 2 * _MIB  # by which a cache may be too small
_MODULE_CODE = 4 * _MIB  # at most what a step takes beside its table


def _kernel(name: str, amount: int) -> str:
    """The source of a kernel. Two of them do not commute, so the result shows their order."""
    return (
        f'extern "C" __global__ void {name}(float* x) {{ x[threadIdx.x] = x[threadIdx.x] / 2 + {amount}; }}\n'
    )


def _loads_between(trial: Trial, start: float, end: float) -> list[Stage]:
    return [load for load in trial.stages(*_LOADS) if start < load.end and load.start < end]


@exercise(
    "09.handshake",
    parameters="waiter, setter, flag, seen",
    changes="flag, seen",
    cases=[()],
    fresh=Fresh(),
    why_right="The setter was loaded before the waiter started, so nothing held its launch back.",
    hints=(
        "Look at the setter's launch in the timeline. What is it doing, and what is that waiting for?",
        "Numba loads a kernel in its first launch. Let that happen while no waiter is running.",
        "Give the setter one rehearsal before the waiter starts. Which array can it write then, without "
        "setting the real flag too soon?",
    ),
)
def handshake(trial: Trial) -> None:
    def experiment(bench: Bench) -> Any:
        from numba import cuda

        from inflight.course.exercises import kernels

        waiter = cuda.jit("void(int32[::1], int32[::1])")(kernels.waiter.py_func)
        setter = cuda.jit("void(int32[::1])")(kernels.setter.py_func)
        flag, seen = (cuda.to_device(np.zeros(1, np.int32)) for _ in range(2))
        bench.call(waiter, setter, flag, seen)
        return seen

    seen = trial.run(experiment)
    writers = [
        op
        for op in trial.work
        if any(trial.array_of(access) and access.mode is not Mode.READ for access in op.accesses)
    ]
    wanted = [("waiter", {"flag", "seen"}), ("setter", {"flag"})]
    if [(op.name, trial.arrays_of(op)) for op in writers] != wanted:
        trial.fail(
            "no-handshake",
            "On the real `flag` and `seen`, launch the waiter once and then the setter once, and nothing "
            "else. A warm-up needs arrays of its own.",
            *writers,
        )
    waiter, setter = writers
    for load in _loads_between(trial, waiter.host_end, setter.host_end):
        trial.fail(
            "load",
            f"`{load.subject}` is loaded after the waiter's launch. A load can wait for all running "
            "kernels, and the waiter runs until it is answered or its time is up.",
            setter,
        )
    if not trial.may_overlap(waiter, setter):
        cause, blamed = why_in_turn(trial, waiter, setter)
        trial.fail("no-overlap", f"The setter cannot start until the waiter is over. {cause}", *blamed)
    trial.expect_values("`seen`", seen, [1])


@exercise(
    "09.fair_race",
    parameters="rivals",
    cases=[(1.25, 0.75, 1.75), (0.75,)],  # milliseconds
    fresh=Fresh(),
    why_right="Every rival had been loaded before its timing began, and was timed alone.",
    hints=(
        "Which loads lie between two clock readings? Does warming up one rival do anything for the others?",
        "Each kernel is loaded at its own first use, so each needs its own warm-up.",
        "Every rival needs one call that is not timed, and that call must have finished before the clock "
        "starts.",
    ),
)
def fair_race(trial: Trial, *lengths: float) -> None:
    def experiment(bench: Bench) -> Any:
        import cupy as cp

        x = cp.zeros(32, cp.float32)
        module = cp.RawModule(code="".join(_kernel(f"rival_{k}", 1) for k in range(len(lengths))))
        module.compile()
        spin(0)  # so that only the rivals' own kernels are still to be loaded

        def rival(k: int) -> Callable[[], None]:
            def run() -> None:
                module.get_function(f"rival_{k}")((1,), (32,), (x,))
                spin(lengths[k], name=f"rivals[{k}]")

            return run

        with bench.observed(list(map(rival, range(len(lengths))))) as call:
            return call()

    times = trial.run(experiment, races=False)
    trial.expect_type("The result", times, Is.LIST)
    if len(times) != len(lengths):
        trial.fail("values", f"There are {len(lengths)} rivals, but the result has {len(times)} times.")
    for k, ms in enumerate(times):
        trial.expect_type(f"The time for `rivals[{k}]`", ms, Is.NUMBER)
        for start, stop, *_ in expect_timed(trial, ms, f"rivals[{k}]").intervals:
            if _loads_between(trial, start.host_start, stop.host_start):
                message = f"The kernel of `rivals[{k}]` is loaded between your two readings"
                trial.fail("load", f"{message}, so its time includes the load.", start, stop)


@exercise(
    "09.load_ahead",
    parameters="module, steps, x, open_doors",
    changes="x",
    cases=[(0, 1, 0, 2, 3), (3,)],  # which of four kernels the steps name
    fresh=Fresh(),
    why_right="The kernels that were needed, and no others, were loaded before anyone could be kept waiting.",
    hints=(
        "Which call loads a kernel of a CuPy module? Does it also run it?",
        "Fetching a kernel from its module by name loads it without a launch, and you may keep what you get.",
        "Fetch every kernel that `steps` names while the doors are still closed. After they open, only "
        "launch.",
    ),
)
def load_ahead(trial: Trial, *picks: int) -> None:
    four = [int(trial.random.integers(21, 40)), 1, 40, int(trial.random.integers(2, 21))]
    amounts, values = [four[pick] for pick in picks], trial.numbers(32)
    steps = [f"add_{amount}" for amount in amounts]

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        module = cp.RawModule(code="".join(_kernel(f"add_{k}", k) for k in range(1, 41)))
        module.compile()
        x = bench.on_gpu(values)
        with bench.observed(module, steps, x, lambda: cpu_work(1, name="open_doors")) as call:
            call()
        return x

    x = trial.run(experiment, races=False)
    opening = trial.once("open_doors")
    served = [op for op in trial.work if op.name.startswith("add_") and op.id > opening.id]
    if [op.name for op in served] != steps:
        is_early = not served and any(op.name in steps for op in trial.work)
        trial.fail(
            "too-early" if is_early else "values",
            f"After `open_doors()`, the request should run {', '.join(steps)}, "
            f"but it runs {', '.join(op.name for op in served) or 'nothing'}.",
        )
    for op in served:
        if not op.launch or (prod(op.launch.grid), prod(op.launch.block)) != (1, 32):
            trial.fail("values", "Each step should be launched with one block of 32 threads.", op)
    trial.expect_in_order(served)
    for amount in amounts:
        values = values / 2 + amount
    trial.expect_values("`x`", x, values)
    for load in _loads_between(trial, opening.host_end, trial.trace.host_end):
        trial.fail("load", f"{load.subject} is loaded after `open_doors()`, while a request is waiting.")
    loaded = {load.subject for load in trial.stages(StageKind.FUNCTION)}
    if unused := {name for name in loaded if name.startswith("add_")} - set(steps):
        trial.fail("wasteful", f"{len(unused)} kernels are loaded that are not among `steps`.")


@exercise(
    "09.headroom",
    parameters="steps, spare",
    cases=[(32, (120, 60, 200)), (100, (50, 90))],  # MiB to spare, and in each step's table
    fresh=Fresh(sim="small"),
    why_right="Once every step has run, what is free is `spare` and hardly more.",
    hints=(
        "What does a step need at its first call, and where does that come from once the cache has it all?",
        "You cannot know beforehand how much a module will take. So measure after it has taken it.",
        "The subtraction is right, but the free memory is measured too early. What must every step have "
        "done by then?",
    ),
)
def headroom(trial: Trial, spare_mib: int, tables: tuple[int, ...]) -> None:
    def experiment(bench: Bench) -> Any:
        import cupy as cp

        x = cp.zeros(1, cp.float32)

        def step(mib: int, name: str) -> Callable[[], None]:
            code = f'extern "C" __global__ void {name}(float* x) {{ x[0] = table[0]; }}'
            kernel = cp.RawKernel(f"__device__ float table[{mib * _MIB // 4}];\n{code}", name)
            return lambda: kernel((1,), (1,), (x,))

        steps = list(map(step, tables, ("decode", "filter", "encode")))
        at_start = cp.cuda.Device().mem_info[0]
        with bench.observed(steps, spare_mib * _MIB) as call:
            cache = call()
            try:
                for run in steps:
                    run()
            except RuntimeError as error:
                bench.fail("out-of-memory", f"With your cache in place, a step fails: {error}.")
        cp.get_default_memory_pool().free_all_blocks()
        free = cp.cuda.Device().mem_info[0]
        if isinstance(cache, cp.ndarray):  # it is too large to send
            return cp.empty(0), free, at_start - free - cache.nbytes
        return cache, free, 0

    cache, free, beside_cache = trial.run(experiment, races=False)
    trial.expect_type("The result", cache, Is.GPU_ARRAY)
    if not 0 <= (extra := free - spare_mib * _MIB) <= _ROUNDING:
        trial.fail(
            "no-headroom" if extra < 0 else "wasteful",
            f"Once every step has run, {free:,} bytes are free, where `spare` is {spare_mib * _MIB:,}.",
        )
    if (lost := beside_cache - sum(tables) * _MIB) > len(tables) * _MODULE_CODE:
        trial.fail(
            "wasteful", f"About {lost / _MIB:,.0f} MiB are taken, but are not in the array that you return."
        )
