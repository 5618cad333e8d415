"""Each standard way to run work in other threads orders the host. Only a stream's wait orders the GPU."""

import asyncio
import multiprocessing
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from multiprocessing.pool import ThreadPool

import cupy as cp
import pytest
from support.tracing import independent_streams, on_device, traced


def in_threads(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def under(lock):
    def run(step):
        def guarded():
            with lock:
                step()

        in_threads(guarded, guarded, guarded)

    return run


def across_a_barrier(step):
    barrier = threading.Barrier(2)
    in_threads(lambda: (step(), barrier.wait()), lambda: (barrier.wait(), step()))


def through(make, tell, hear):
    """The step runs before a message and after it. Two more messages go first, and say nothing of it."""

    def run(step, heard=3):
        here, there = make()
        in_threads(
            lambda: (tell(there), tell(there), step(), tell(there)),
            lambda: (time.sleep(0.01), [hear(here) for _ in range(heard)], step()),
        )
        for end in (here, there):
            os.close(end) if isinstance(end, int) else end.close()

    return run


def after_an_event(step):
    event = multiprocessing.Event()
    in_threads(lambda: (step(), event.set()), lambda: (event.wait(), step()))


PIPES = {
    "Pipe": through(multiprocessing.Pipe, lambda end: end.send("go"), lambda end: end.recv()),
    "os.pipe": through(lambda: os.pipe(), lambda end: os.write(end, b"go"), lambda end: os.read(end, 2)),
    "socketpair": through(
        lambda: socket.socketpair(), lambda end: end.sendall(b"go"), lambda end: end.recv(2)
    ),
}


def by_pool(use):
    def run(step):
        with ThreadPool(2) as pool:
            use(pool, lambda _=None: step())
            step()

    return run


def by_executor(use):
    def run(step):
        with ThreadPoolExecutor(2) as pool:
            use(pool, lambda _=None: step())
            step()

    return run


def by_asyncio(step):
    async def main():
        await asyncio.to_thread(step)
        await asyncio.get_running_loop().run_in_executor(None, step)
        step()

    asyncio.run(main())


WAYS = {
    "lock": under(threading.Lock()),
    "re-entrant lock": under(threading.RLock()),
    "semaphore": under(threading.Semaphore()),
    "condition": under(threading.Condition()),
    "barrier": across_a_barrier,
    "multiprocessing's lock": lambda step: under(multiprocessing.Lock())(step),
    "multiprocessing's event": after_an_event,
    **PIPES,
    "apply": by_pool(lambda pool, step: pool.apply(step)),
    "map": by_pool(lambda pool, step: pool.map(step, [0])),
    "imap_unordered": by_pool(lambda pool, step: list(pool.imap_unordered(step, [0]))),
    "executor's map": by_executor(lambda pool, step: list(pool.map(step, [0]))),
    "as_completed": by_executor(lambda pool, step: list(as_completed([pool.submit(step)]))),
    "asyncio": by_asyncio,
}


def outcome(run, waits):
    total, streams = on_device([0.0] * 64), independent_streams(16)

    def step():
        with streams.pop() as stream:
            kept.append(stream)
            cp.add(total, 1, out=total)
            if waits:
                stream.synchronize()

    kept = []
    return traced(lambda: run(step)).verdict.outcome


@pytest.mark.parametrize("waits", [True, False])
@pytest.mark.parametrize("way", WAYS)
def test_it_orders_only_work_that_was_waited_for(way, waits):
    assert outcome(WAYS[way], waits) == ("clean" if waits else "race")


def two_tasks(step):
    with ThreadPoolExecutor(2) as pool:
        pool.submit(step)
        pool.submit(step)


def two_locks(step):
    in_threads(lambda: under(threading.Lock())(step), lambda: under(threading.Lock())(step))


@pytest.mark.parametrize("run", [under(threading.Semaphore(2)), two_tasks, two_locks])
def test_what_only_happens_to_take_turns_is_a_race(run):
    assert outcome(run, waits=True) == "race"


@pytest.mark.parametrize("way", PIPES)
def test_a_message_that_was_not_read_orders_nothing(way):
    assert outcome(lambda step: PIPES[way](step, heard=2), waits=True) == "race"


def fail(*_):
    raise KeyError


def in_an_executor(use):
    with ThreadPoolExecutor(1) as pool:
        use(pool)


def in_a_pool(use):
    with ThreadPool(1) as pool:
        use(pool).wait()


def in_a_loop(is_asked):
    async def failing():
        fail()

    async def main():
        await asyncio.wait([task := asyncio.create_task(failing())])
        assert not is_asked or task.exception()

    asyncio.run(main())


def fetched(result):
    with pytest.raises(KeyError):
        result.get()
    return result


FAILURES = {
    "future": (lambda: in_an_executor(lambda pool: pool.submit(fail)), "incomplete"),
    "future, asked": (lambda: in_an_executor(lambda pool: pool.submit(fail).exception()), "clean"),
    "callback": (lambda: in_an_executor(lambda pool: pool.submit(int).add_done_callback(fail)), "incomplete"),
    "map": (lambda: in_a_pool(lambda pool: pool.map_async(fail, [0, 1])), "incomplete"),
    "map, asked": (lambda: in_a_pool(lambda pool: fetched(pool.map_async(fail, [0, 1]))), "clean"),
    "task": (lambda: in_a_loop(is_asked=False), "incomplete"),
    "task, asked": (lambda: in_a_loop(is_asked=True), "clean"),
}


@pytest.mark.parametrize("name", FAILURES)
def test_an_error_that_nobody_asks_for_is_a_gap(name):
    program, expected = FAILURES[name]
    assert traced(program).verdict.outcome == expected
