"""Making a race fail: running its code again on the simulator, with the racing pair reversed."""

from __future__ import annotations

from functools import partial
from typing import cast

from inflight.errors import InflightError
from inflight.reruns.experiment import Rerunnable, reverse
from inflight.trace.model import RACES, Finding
from inflight.views.recording import Recording
from inflight.views.rerun import Effect, Rerun

_ON_A_GPU = (
    "A real GPU chooses its own schedule. Restart the kernel and use the simulator: "
    '`inflight.setup(profile="h100")`.'
)
_latest: list[Recording] = []  # the last one that was offered with a race


def offer(recording: Recording, program: Rerunnable) -> None:
    """Say how to run a recording's code again. Only one with a race keeps that."""
    if _races(recording):
        if recording.device.simulated:
            recording._rerun = partial(reverse, program, recording.trace)
        _latest[:] = [recording]


def make_it_fail(recording: Recording | None = None, race: Finding | None = None) -> Rerun:
    """Run racing code again under another schedule that CUDA permits, and show what changes.

    By default, this takes the first race of the latest `%%timeline` cell, widget or check that had one.
    """
    if recording is None and not _latest:
        raise InflightError("No %%timeline cell, `explore` or `check` has had a race yet.")
    recording = _latest[0] if recording is None else recording
    if not isinstance(recording, Recording):
        raise InflightError(f"make_it_fail() takes a recording or nothing, not `{type(recording).__name__}`.")
    if not (races := _races(recording)):
        raise InflightError("This recording has no race in its own process, so there is no pair to reverse.")
    if race is not None and race not in races:
        raise InflightError("`race` is one of the recording's races, such as `recording.races[1]`.")
    if not recording.device.simulated:
        return Rerun(Effect.NOT_REVERSED, _ON_A_GPU)
    if recording._rerun is None:
        raise InflightError(
            "This recording's code cannot be run again. Put it in a %%timeline cell, or in a function "
            "for `inflight.explore`."
        )
    return cast(Rerun, recording._rerun(race or races[0]))


def _races(recording: Recording) -> list[Finding]:
    found = [finding for finding in recording.findings if finding.kind in RACES and finding.ops]
    return sorted(found, key=lambda finding: RACES.index(finding.kind))
