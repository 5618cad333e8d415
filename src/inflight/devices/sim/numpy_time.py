"""The host's time for NumPy's work on pinned and managed arrays. That on others is unseen, and free."""

from __future__ import annotations

import math
import sys
from contextlib import suppress

from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.engine.copy_time import host_copy_us
from inflight.effects.host import reports, unhooked
from inflight.effects.host.watched import WatchedType
from inflight.interpreter.frames import keeps_snapshot
from inflight.learner_code import is_learners


def install() -> None:
    reports.on_use = _charge
    WatchedType.__hash__ = _looked_up  # type: ignore[assignment, method-assign]


def _charge(nbytes: int) -> None:
    driver().host.owe_us(host_copy_us(driver().profile, nbytes))


def _looked_up(kind: type) -> int:
    """`out[:] = pinned` calls no method of the array, but NumPy does look its class up in a dictionary."""
    frame = sys._getframe(1)
    if is_learners(frame) and not keeps_snapshot(frame):
        with suppress(Exception):  # the learner's line must run, or fail, as it would without us
            use = unhooked.find(frame.f_code).at_offset.get(frame.f_lasti)
            regions = (
                [access.region for access in unhooked.accesses(use, frame) if access.exact] if use else []
            )
            _charge(max((region.itemsize * math.prod(region.shape) for region in regions), default=0))
    return type.__hash__(kind)
