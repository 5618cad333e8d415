"""Hand-overs to and from code that runs elsewhere: threads, pools, futures and event loops."""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, _base
from contextlib import suppress
from functools import partial
from multiprocessing.pool import ApplyResult, IMapIterator, IMapUnorderedIterator, ThreadPool
from typing import Any

from inflight.interpreter import patches, unseen
from inflight.interpreter.frames import blocked_in
from inflight.learner_code import learner_frame
from inflight.session.handoffs import knowledge, lost_errors
from inflight.session.handoffs.knowledge import Marks, Snapshot, receive, send, state, take
from inflight.session.handoffs.messages import Original, receiving, sending
from inflight.session.handoffs.watching import Watch
from inflight.trace.model import Gap

_NAMES_ITS_THREAD = frozenset({"get_ident", "get_native_id", "current_thread"})


def watches() -> Iterator[Watch]:
    yield Watch(threading.Thread, "start", _start)
    yield Watch(threading.Thread, "_set_native_id", _began)  # called in the new thread, as is `_delete`
    yield Watch(threading.Thread, "_delete", _ended)
    yield Watch(threading.Thread, "join", partial(_receiving_once, lambda thread: not thread.is_alive()))
    yield Watch(threading.Thread, "is_alive", _is_alive)

    yield Watch(ThreadPoolExecutor, "submit", _submit)
    yield Watch(Future, "set_result", sending)
    yield Watch(Future, "set_exception", _set_exception, lambda _: True)  # a process pool's too
    yield Watch(Future, "result", _outcome)
    yield Watch(Future, "exception", _outcome)
    yield Watch(Future, "done", receiving)
    yield Watch(Future, "add_done_callback", _add_done_callback)
    yield Watch(asyncio.BaseEventLoop, "call_soon_threadsafe", _call_soon)

    yield Watch(ThreadPool, "apply_async", _apply_async)
    yield Watch(ThreadPool, "_guarded_task_generation", _generate_tasks)
    yield Watch(ApplyResult, "wait", partial(_receiving_once, lambda result: result.ready()))
    yield Watch(ApplyResult, "ready", receiving)
    yield Watch(IMapUnorderedIterator, "_set", _arrived)
    yield Watch(IMapIterator, "next", _next)
    yield Watch(IMapIterator, "__next__", _next)


def watch_functions() -> None:
    """`wait` and `as_completed` may have been imported by name, but they look these up at each call."""
    patches.wrap(_base, "_yield_finished_futures", _each_finished)
    patches.wrap(_base.DoneAndNotDoneFutures, "__new__", _all_finished)


class _Life:
    is_followed = False
    started: Snapshot | None = None


def follow_running_threads() -> None:
    for thread in threading.enumerate():
        state(thread, _Life).is_followed = True


def _start(original: Original, thread: threading.Thread, /) -> None:
    life = state(thread, _Life)
    life.is_followed, life.started = True, send()
    original()


def _began(original: Original, thread: threading.Thread, /) -> None:
    original()
    if started := state(thread, _Life).started:
        take([started])


def _ended(original: Original, thread: threading.Thread, /) -> None:
    try:
        if (known := knowledge.current) and known.state(thread, _Life).is_followed:
            known.state(thread, Marks).update({mark.strand: mark for mark in known.strand().earlier})
            send(thread)
    finally:
        original()


def _is_alive(original: Original, thread: threading.Thread, /) -> bool:
    if not (is_alive := bool(original())):
        receive(thread)
    return is_alive


def _receiving_once(
    is_over: Callable[[Any], bool], original: Original, owner: object, /, *args: Any, **kwargs: Any
) -> Any:
    """For a wait that may time out in silence, or raise the task's own error."""
    known = knowledge.current
    since = known.now() if known else None
    try:
        return blocked_in(original, *args, **kwargs)
    finally:
        if is_over(owner):
            receive(owner, since if known is knowledge.current else None)


def _set_exception(original: Original, future: Future[Any], /, exception: BaseException | None) -> None:
    lost_errors.failed(future, exception)
    sending(original, future, exception)


def _outcome(original: Original, future: Future[Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        return _receiving_once(lambda _: future.done(), original, future, *args, **kwargs)
    finally:
        if future.done():
            lost_errors.asked(future)


class _Task:
    """A function for another thread. It follows this moment, and leaves its end in `ends`."""

    def __init__(self, function: Original, pool: Any = None, ends: Marks | None = None) -> None:
        self.function, self.submitted, self.ends = function, send(), ends
        self._is_for_any_worker = pool is not None and not _has_own_workers(pool)
        self._globals = frame.f_globals if self._is_for_any_worker and (frame := learner_frame()) else {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.run(None, self.submitted, *args, **kwargs)

    def run(self, index: int | None, submitted: Snapshot | None, /, *args: Any, **kwargs: Any) -> Any:
        known = knowledge.current
        if known and self._is_for_any_worker and not _keeps_state_by_thread(self.function, self._globals):
            known.begin_task(submitted)
        take([submitted])
        try:
            return self.function(*args, **kwargs)
        finally:
            if self.ends is not None and (mark := send()):
                self.ends[-1 - mark.strand if index is None else index] = mark


def _has_own_workers(pool: Any) -> bool:
    """Whether a task can count on its worker: there is only one, or each was set up by the learner."""
    return bool(pool._initializer) or (vars(pool).get("_max_workers") or pool._processes) == 1


def _keeps_state_by_thread(function: Any, module: dict[str, Any]) -> bool:
    """Whether tasks may share a buffer because they share a worker, and never otherwise."""
    while isinstance(function, partial):
        function = next((one for one in function.args[:1] if inspect.isroutine(one)), function.func)
    values = [*module.values(), *getattr(getattr(function, "__self__", None), "__dict__", {}).values()]
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # it is empty
            values.append(cell.cell_contents)
    names = function.__code__.co_names if hasattr(function, "__code__") else ()
    return not _NAMES_ITS_THREAD.isdisjoint(names) or any(threading.local in type(v).__mro__ for v in values)


def _submit(original: Original, pool: Any, function: Original, /, *args: Any, **kwargs: Any) -> Any:
    return original(_Task(function, pool) if knowledge.current else function, *args, **kwargs)


def _after(ends: Marks, callback: Original | None, is_awaited: bool = True) -> Original | None:
    """A callback that follows this moment and `ends`. A pool's result awaits it, but not a future's."""
    if callback is None or not knowledge.current:
        return callback

    def call(*args: Any) -> Any:
        take(ends.values())
        try:
            return callback(*args)
        except Exception as error:  # a future would only log it
            unseen.note_error(Gap.THREAD_FAILED, error)
            raise

    return _Task(call, ends=ends if is_awaited else None)


def _add_done_callback(original: Original, future: Future[Any], /, fn: Original) -> None:
    original(_after(state(future, Marks), fn, is_awaited=False))


def _call_soon(original: Original, loop: Any, /, callback: Original, *args: Any, **kwargs: Any) -> Any:
    return original(_Task(callback) if knowledge.current else callback, *args, **kwargs)


def _each_finished(original: Original, /, *args: Any, **kwargs: Any) -> Iterator[Future[Any]]:
    return map(_received, original(*args, **kwargs))  # a loop's variable would keep a result alive


def _received(future: Future[Any]) -> Future[Any]:
    receive(future)
    return future


def _all_finished(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    result = original(*args, **kwargs)
    take([mark for future in result.done for mark in list(state(future, Marks).values())])
    return result


def _apply_async(
    original: Original,
    pool: ThreadPool,
    /,
    func: Original,
    args: Any = (),
    kwds: Any = None,
    callback: Original | None = None,
    error_callback: Original | None = None,
) -> Any:
    ends = Marks()  # the task may end before its result is returned
    task = _Task(func, pool, ends) if knowledge.current else func
    result = original(task, args, kwds or {}, _after(ends, callback), _after(ends, error_callback))
    if known := knowledge.current:
        known.keep(result, ends)
    return result


def _generate_tasks(original: Original, pool: Any, /, job: int, function: Original, items: Any) -> Any:
    """Every kind of map makes its tasks here. The pool's own thread then draws them from `items`."""
    if not knowledge.current or (result := pool._cache.get(job)) is None:
        return original(job, function, items)
    task = _Task(function, pool, ends := state(result, Marks))
    if isinstance(result, ApplyResult):
        for name in ("_callback", "_error_callback"):
            setattr(result, name, _after(ends, getattr(result, name)))

    def generate() -> Iterator[Any]:
        take([task.submitted])
        for _, index, call, args, kwargs in original(job, function, items):
            yield job, index, partial(task.run, index, send()) if call is function else call, args, kwargs

    return generate()


class _Arrivals(deque[int]):
    """The indices of an unordered map's results, as they come."""


def _arrived(original: Original, results: Any, /, index: int, outcome: Any) -> None:
    state(results, _Arrivals).append(index)
    original(index, outcome)


def _next(original: Original, results: Any, /, *args: Any, **kwargs: Any) -> Any:
    def count_taken() -> int:
        with results._cond:
            return int(results._index - len(results._items))

    index = count_taken()
    try:
        return blocked_in(original, *args, **kwargs)
    finally:
        if count_taken() > index:  # a result, or a task's error
            arrivals = state(results, _Arrivals)
            take([state(results, Marks).get(arrivals.popleft() if arrivals else index)])
