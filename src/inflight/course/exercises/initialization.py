"""Lab 08: initialization and errors. Each trial has a process of its own."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from inflight.analysis.findings.kernel_fault import unfinished_kernels
from inflight.checks.bench import Bench
from inflight.checks.comparing import Is
from inflight.checks.exercise import Fresh, exercise
from inflight.checks.trial import Rejected, Trial
from inflight.course.exercises.jobs import sum_below
from inflight.course.exercises.start_methods import forking_by_default
from inflight.session.timed import clock
from inflight.trace.model import Kind, StageKind

_NO_SUCH_DEVICE = 99
_STORE = 'extern "C" __global__ void step(float* x, const long long* at) { x[at[0]] = 1; }'
_FAR_AWAY = 1 << 40
_TWO_GPUS = Fresh(sim="h100", simulated_gpus=2)  # with one, "GPU 0" and "1 GPU" would always be right
_NO_DEVICE, _INVALID_DEVICE = _ERRORS = (
    ("cudaErrorNoDevice", "no CUDA-capable"),
    ("cudaErrorInvalidDevice", "invalid device"),
)


def _error_of(call: Callable[[], Any]) -> str | None:
    try:
        call()
    except NotImplementedError:
        raise
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def _expect_refusal(trial: Trial, case: str, error: str | None, names: tuple[str, str]) -> None:
    if error is None:
        trial.fail(
            "unchecked-status",
            f"{case}, your function returned as if all were well. The runtime's calls never raise: "
            "each returns its status, and somebody has to look at it.",
        )
    if [known for known in _ERRORS if any(name in error for name in known)] != [names]:
        trial.fail(
            "unclear-error",
            f'{case}, your function raised "{error}". Its message should name the one error that '
            f"CUDA reported, {names[0]}.",
        )


def _last_reading(trial: Trial) -> float:
    return max(op.host_start for op in trial.trace.ops if op.kind is Kind.TIMER)


def _expect_nothing_late(trial: Trial, kind: StageKind, reason: str, why: str) -> None:
    for stage in trial.stages(kind) if trial.evidence.trace else ():
        if stage.late:
            line = f"\n    line {stage.source.line}: {stage.source.text}" if stage.source else ""
            trial.fail(reason, why.format(stage.variable) + line)


@exercise(
    "08.start_gpu",
    parameters="device",
    cases=[(0, True), (0, False), (1, True, _TWO_GPUS)],  # the number, and whether a GPU can be seen
    fresh=Fresh(),
    why_right="The context is paid for in a known place, and a missing GPU is reported there, by name.",
    hints=(
        "Which calls in the lesson's widget create a context? And how would you learn that one failed?",
        "`runtime.cudaSetDevice(device)` returns a tuple, and its first item is the status.",
        "Compare the status with the one that means success. For any other, raise an exception yourself, "
        "and put the status's name into its message.",
    ),
)
def start_gpu(trial: Trial, device: int, has_gpu: bool, _: Fresh | None = None) -> None:
    def experiment(bench: Bench) -> Any:
        if not has_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = "none"
        with bench.observed(device) as call:
            if not has_gpu:
                return _error_of(call)
            call()
            if device:
                from cuda.bindings import runtime

                clock()  # marks the return
                runtime.cudaSetDevice(device)
        return _error_of(partial(bench.answer, _NO_SUCH_DEVICE))

    error = trial.run(experiment, races=False)
    if not has_gpu:
        _expect_refusal(trial, "With no GPU to be seen", error, _NO_DEVICE)
        return
    if not trial.stages(StageKind.CONTEXT):
        reached = "The driver has started, but there" if trial.stages(StageKind.DRIVER) else "There"
        trial.fail("no-context", f"{reached} is no context yet. Some later line would pay for it.")
    if device and trial.stages(StageKind.CONTEXT)[-1].start >= _last_reading(trial):
        trial.fail("no-context", f"With two GPUs and `device` at {device}, that GPU has no context yet.")
    _expect_refusal(trial, f"For device {_NO_SUCH_DEVICE}", error, _INVALID_DEVICE)


@exercise(
    "08.in_time",
    parameters="settings",
    cases=[
        {"CUDA_MODULE_LOADING": "EAGER", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"},
        {"CUDA_VISIBLE_DEVICES": "none"},
        ({}, _TWO_GPUS),
    ],
    fresh=Fresh(),
    why_right="Every variable is in place before the first call that starts the driver.",
    hints=(
        "Find the driver's start in the timeline. Which line caused it, and what comes after it?",
        "Even asking whether there is a GPU starts the driver, which then reads its variables.",
        "Only the order of the lines is wrong. The variables must be in the environment before the first "
        "line that asks CUDA anything.",
    ),
)
def in_time(trial: Trial, settings: dict[str, str], _: Fresh | None = None) -> None:
    has_gpu = "CUDA_VISIBLE_DEVICES" not in settings

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        with bench.observed(settings) as call:
            result = call()
        return (
            result,
            [os.environ.get(name) for name in settings],
            has_gpu and cp.cuda.runtime.getDeviceCount(),
        )

    result, found, gpus = trial.run(experiment, races=False)
    why = "{} is set after the driver has started. The driver reads it only then, so it has no effect."
    _expect_nothing_late(trial, StageKind.VARIABLE, "late-variable", why)
    for (name, value), got in zip(settings.items(), found, strict=True):
        if got != value:
            trial.fail("values", f"{name} should be {value!r} in `os.environ`, but is {got!r}.")
    if has_gpu and not trial.stages(StageKind.DRIVER):
        trial.fail("values", "Your function never asks CUDA, so it cannot know how many GPUs there are.")
    trial.expect_type("The result", result, Is.INT)
    trial.expect_values(f"With {settings or 'no settings'}, the number of GPUs", result, int(gpus))


@exercise(
    "08.workers",
    parameters="job, items",
    cases=[()],
    fresh=Fresh(),
    why_right="Each result comes from another process, which is no copy of this one and so can start the "
    "driver for itself.",
    hints=(
        "The parent has used the GPU before it calls your function. What does a forked child inherit?",
        "A child that is a copy of such a parent can never use CUDA. It has to start from nothing.",
        "The starter names the way in which its workers are started. The lesson has two such ways, and "
        "only one of them gives a child that can use the GPU.",
    ),
)
def workers(trial: Trial) -> None:
    small, middle, large = np.cumsum(trial.random.integers(10, 300, 3)).tolist()
    items = [middle, small, large, small, middle]

    def experiment(bench: Bench) -> Any:
        sum_below(1)
        # Functions are wrapped when handed over, and would not pickle. A partial is left as it is.
        with forking_by_default(), bench.observed(partial(sum_below), items) as call:
            return call(), os.getpid()

    why = (
        "Your function asks for a fork, by name or as Linux's default, after this process has used the GPU. "
        "A copy of such a process cannot use CUDA, and Windows cannot fork at all."
    )
    try:
        results, parent = trial.run(experiment, races=False)
    except Rejected:
        _expect_nothing_late(trial, StageKind.FORK, "late-fork", why)  # the cause of the worker's error
        raise
    trial.expect_type("The result", results, Is.LIST)
    if len(results) != len(items) or not all(isinstance(pair, list) and len(pair) == 2 for pair in results):
        trial.fail("values", "Return what `job` gave for each item, in the order of the items.")
    trial.expect_values("The list of sums", [total for total, _ in results], [n * (n - 1) / 2 for n in items])
    if parent in [process for _, process in results]:
        trial.fail("same-process", "The sums are right, but `job` ran in this process, not in a worker.")


@exercise(
    "08.find_the_fault",
    parameters="steps",
    cases=[(6, 3), (4, 0), (5, 4)],  # the number of steps, and the guilty one
    fresh=Fresh(),
    why_right="Every earlier step was known to have ended well, so the error had one possible cause.",
    hints=(
        "Does the launch of the guilty kernel itself fail? Which call is the first that could know?",
        "An error blames all that came since the last successful wait. Make that stretch one step long.",
        "The starter waits only once, when `index` has already reached the last step. Where must the wait "
        "be, so that it fails while `index` still names the guilty one?",
    ),
)
def find_the_fault(trial: Trial, count: int, guilty: int) -> None:
    def experiment(bench: Bench) -> Any:
        import cupy as cp

        arrays: list[Any] = []
        kernels = [cp.RawKernel(_STORE.replace("step", f"step_{k}"), f"step_{k}") for k in range(count)]

        def launch(index: int) -> None:
            if not arrays:  # only now, so that the answer may still set a variable
                arrays.append(cp.empty(count, cp.float32))
                arrays.append(cp.asarray([_FAR_AWAY if k == guilty else k for k in range(count)], cp.int64))
                for kernel in kernels:  # a load would wait for the step before
                    kernel.compile()
            kernels[index]((1,), (1,), (arrays[0], arrays[1][index:]))

        def step(index: int) -> Callable[[], None]:
            return lambda: launch(index)

        found = None
        with bench.observed(list(map(step, range(count)))) as call:
            found = call()
        return found

    found = trial.run(experiment, races=False)
    called = [call.function for call in trial.evidence.calls]
    if not trial.trace.fault or called != [f"steps[{k}]" for k in range(len(called))]:
        trial.fail("values", "Run the steps once each and in order, from the first, until one faults.")
    if len(unfinished := unfinished_kernels(trial.trace)) > 1:
        trial.fail(
            "unproven",
            f"When the error came, {len(unfinished)} launches had had no successful wait after them, from "
            f"{trial.describe(unfinished[0])} to {trial.describe(unfinished[-1])}. "
            "Any of them may be the cause.",
        )
    trial.expect_type("The result", found, Is.INT)
    trial.expect_values("The index", found, guilty)
