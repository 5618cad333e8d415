import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import cupy as cp
from cuda.bindings import runtime

from support.answers import given, right, wrong


@right("08.start_gpu")
def lets_cupy_check(device):
    cp.cuda.Device(device).use()


@wrong("08.start_gpu", "no-context", breaks="that GPU must have its context")
def only_counts(device):
    if device >= cp.cuda.runtime.getDeviceCount():
        raise RuntimeError("cudaErrorInvalidDevice")


@wrong("08.start_gpu", "unchecked-status", breaks="raise an exception")
def ignores_the_status(device):
    runtime.cudaSetDevice(device)


@wrong("08.start_gpu", "unclear-error", breaks="a process that sees no GPU at all")
def always_blames_the_number(device):
    if runtime.cudaSetDevice(device)[0]:
        raise RuntimeError("cudaErrorInvalidDevice")


@wrong("08.start_gpu", "unclear-error", breaks="CUDA's name for the error")
def names_every_error(device):
    if runtime.cudaSetDevice(device)[0]:
        raise RuntimeError("cudaErrorInvalidDevice or cudaErrorNoDevice")


@wrong("08.start_gpu", "no-context", breaks="that GPU must have its context", names=("device",))
def starts_the_first_gpu(device):
    only_counts(device)
    cp.cuda.Device(0).use()


given("08.start_gpu", "Try it with `runtime`")


@right("08.in_time")
def sets_them_after_a_harmless_call(settings):
    runtime.cudaRuntimeGetVersion()
    for name, value in settings.items():
        os.environ[name] = value
    return runtime.cudaGetDeviceCount()[1] or 0


@wrong("08.in_time", "late-variable", breaks="so that they take effect")
def counts_first(settings):
    count = runtime.cudaGetDeviceCount()[1]
    os.environ.update(settings)
    return count


@wrong("08.in_time", "values", breaks="Put them into `os.environ`")
def goes_round_os_environ(settings):
    for name, value in settings.items():
        os.putenv(name, value)
    return runtime.cudaGetDeviceCount()[1] or 0


@wrong("08.in_time", "values", breaks="the number of GPUs that it then has")
def counts_to_one(settings):
    os.environ.update(settings)
    return int(cp.is_available())


@wrong("08.in_time", "values", breaks="which may be 0")
def asks_but_does_not_listen(settings):
    os.environ.update(settings)
    cp.is_available()
    return cp.cuda.runtime.getDeviceCount() if cp.is_available() else 1


@wrong("08.in_time", "changes-input", names=("settings",))
def uses_up_the_settings(settings):
    while settings:
        os.environ.update([settings.popitem()])
    return runtime.cudaGetDeviceCount()[1] or 0


given("08.in_time", "`settings` is a dict")


@right("08.workers")
def uses_a_fork_server(job, items):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return list(pool.map(job, items))


@wrong("08.workers", "late-fork", breaks="so has this process already")
def forks_through_an_executor(job, items):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return list(pool.map(job, items))


@wrong("08.workers", "late-fork", breaks="must work on Linux too")
def trusts_the_default(job, items):
    with multiprocessing.Pool(1) as pool:
        return pool.map(job, items)


@wrong("08.workers", "same-process", breaks="in other processes")
def uses_threads(job, items):
    with ThreadPoolExecutor(1) as pool:
        return list(pool.map(job, items))


@wrong("08.workers", "values", breaks="a list of its results for `items`")
def drops_repeated_items(job, items):
    return uses_threads(job, dict.fromkeys(items))


@wrong("08.workers", "changes-input", names=("items",))
def sorts_the_items(job, items):
    items.sort()
    return uses_threads(job, items)


def first_to_raise(steps):
    for index, step in enumerate(steps):
        try:
            step()
        except RuntimeError:
            return index


@right("08.find_the_fault")
def makes_launches_block(steps):
    os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    return first_to_raise(steps)


@wrong("08.find_the_fault", "unproven", breaks="the trace must prove it")
def makes_launches_block_too_late(steps):
    cp.cuda.Device().use()
    os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    return first_to_raise(steps)


@wrong("08.find_the_fault", "values", breaks="the index of the guilty step")
def waits_before_each_step(steps):
    return first_to_raise([lambda step=step: (cp.cuda.Device().synchronize(), step()) for step in steps])


@wrong("08.find_the_fault", "values", breaks="Run them in order")
def starts_from_the_end(steps):
    return len(steps) - 1 - makes_launches_block(steps[::-1])


@wrong("08.find_the_fault", "changes-input", names=("steps",))
def uses_up_the_steps(steps):
    return makes_launches_block(steps.pop(0) for _ in range(len(steps)))


given("08.find_the_fault", "Each of `steps` is a function", "You get one try")
