"""Keeping Python's cycle collector from searches that would find nothing."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """A pass makes a few tuples for each operation, and no garbage worth a search.

    Their number alone would set off full collections, each of which walks through the whole trace.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def end_start_up() -> None:
    """For a process of ours that began with the collector off. What it has loaded is never searched."""
    gc.freeze()
    gc.enable()
