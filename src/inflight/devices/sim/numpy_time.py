"""The host's time for NumPy's work on pinned, managed and downloaded arrays. Any other is free."""

from __future__ import annotations

import math
import sys
from contextlib import suppress

import numpy as np

from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.engine.copy_time import HOST_CACHED_BYTES, host_copy_us
from inflight.effects.host import reports, unhooked
from inflight.effects.host.operands import resolve
from inflight.effects.host.watched import WatchedType
from inflight.interpreter.frames import keeps_snapshot
from inflight.learner_code import is_learners, learner_frame


def install() -> None:
    reports.on_use = charge
    WatchedType.__hash__ = _looked_up  # type: ignore[assignment, method-assign]


def charge(nbytes: int) -> None:
    driver().host.owe_copy_us(host_copy_us(driver().profile, nbytes), nbytes)


def charge_if_stored(downloaded: np.ndarray) -> None:
    """`result[part] = x.get()` copies a second time."""
    frame = learner_frame() if downloaded.nbytes > HOST_CACHED_BYTES else None
    if frame and not keeps_snapshot(frame):
        with suppress(Exception):
            uses = unhooked.find(frame.f_code).at_offset.items()
            store = next(use for at, use in uses if at > frame.f_lasti and isinstance(use, unhooked.Store))
            is_this_line = store.value.lineno <= frame.f_lineno <= (store.value.end_lineno or 0)
            if is_this_line and type(resolve(store.container, frame)) is np.ndarray:
                charge(downloaded.nbytes)


def _looked_up(kind: type) -> int:
    """`out[:] = pinned` calls no method of the array, but NumPy does look its class up in a dictionary."""
    frame = sys._getframe(1)
    if is_learners(frame) and not keeps_snapshot(frame):
        with suppress(Exception):  # the learner's line must run, or fail, as it would without us
            use = unhooked.find(frame.f_code).at_offset.get(frame.f_lasti)
            regions = (
                [access.region for access in unhooked.accesses(use, frame) if access.exact] if use else []
            )
            charge(max((region.itemsize * math.prod(region.shape) for region in regions), default=0))
    return type.__hash__(kind)
