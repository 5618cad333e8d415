"""The learner's `time.sleep`: shown on the timeline, and felt by the simulator's clock."""

from __future__ import annotations

import functools
import sys
import time

from inflight.recorder.backend import Backend
from inflight.trace.model import Kind
from inflight.trace.source import is_learners


def install(backend: Backend) -> None:
    original = time.sleep

    @functools.wraps(original)
    def sleep(seconds: float) -> None:
        caller = sys._getframe().f_back
        if caller is None or not is_learners(caller):
            original(seconds)
            return
        start = backend.clock()
        backend.sleep(seconds)
        backend.note(Kind.CPU, "sleep", start, backend.clock())

    time.sleep = sleep  # type: ignore[assignment]
