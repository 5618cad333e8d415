"""Order between host threads. `knowledge` writes it to the trace, and the other modules watch for it."""

from __future__ import annotations

import atexit
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain

from inflight.session.backend import Backend
from inflight.session.handoffs import knowledge, locks, lost_errors, messages, pipes, tasks


def install() -> None:
    """For the life of the process, as a worker may begin its wait long before a recording does."""
    for watch in (*tasks.watches(), *messages.watches(), *pipes.watches(), *locks.watches_of_classes()):
        atexit.register(watch.apply().undo)  # destructors may use a queue after our modules are gone
    tasks.watch_functions()
    pipes.watch_functions()


@contextmanager
def following_threads(backend: Backend) -> Iterator[None]:
    with knowledge.noting(backend), ExitStack() as stack:
        tasks.follow_running_threads()
        for watch in locks.watches_of_built_ins():  # they slow every lock in the process a little
            stack.enter_context(watch.apply())
        for patch in chain(pipes.patches_of_built_ins(), lost_errors.patches_for_errors()):
            stack.enter_context(patch)
        yield
