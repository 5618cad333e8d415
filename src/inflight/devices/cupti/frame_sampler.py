"""Finding when the driver's initialization began, since CUPTI reports only its end.

Until then, a thread samples the current frame of every other thread each millisecond.
"""

from __future__ import annotations

import select
import sys
import threading
from time import perf_counter_ns
from types import FrameType

from inflight.interpreter.frames import current_frames

THREAD = "inflight frame sampler"
_LOOK_EVERY_SECONDS = 0.001
_Place = tuple[int, int, int] | None


class FrameSampler:
    def __init__(self) -> None:
        self._looked_at = perf_counter_ns()
        self._places: dict[int, tuple[_Place, int]] = {}  # by thread: where it is, and since when
        self._is_stopped = False  # not an Event, whose lock a fork may inherit while it is held
        threading.Thread(target=self._keep_looking, name=THREAD, daemon=True).start()

    def stop(self) -> None:
        self._is_stopped = True

    def call_began(self) -> int:
        """For the call from which the driver has called back into this thread."""
        looked_at = self._looked_at
        place, since = self._places.get(threading.get_ident(), (None, 0))
        # A call that holds the interpreter's lock is never seen, and began just after the last look.
        return since if place == _place(sys._getframe()) else looked_at

    def _keep_looking(self) -> None:
        while not self._is_stopped:
            select.select((), (), (), _LOOK_EVERY_SECONDS)  # time.sleep would be recorded
            self._look()

    def _look(self) -> None:
        for thread, frame in current_frames().items():
            place = _place(frame)
            if self._places.get(thread, (None, 0))[0] != place:
                self._places[thread] = place, self._looked_at
        self._looked_at = perf_counter_ns()


def _place(frame: FrameType | None) -> _Place:
    """Our own callback may be running on top of the call, and may have called further."""
    outside = frame
    while frame is not None:
        if (
            frame.f_code.co_name == "on_call"
            and frame.f_globals.get("__name__") == "inflight.devices.cupti.listener"
        ):
            outside = frame.f_back
            break
        frame = frame.f_back
    return None if outside is None else (id(outside), id(outside.f_code), outside.f_lasti)
