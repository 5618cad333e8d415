"""A new process's device and environment variables."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

from inflight.devices.cupti.managed_rules import NO_MANAGED, is_forbidden
from inflight.devices.sim.environment import INHERITED_PROFILE
from inflight.devices.sim.profile import load_profile, locate
from inflight.errors import FreshError
from inflight.session import choice, current
from inflight.session.children.register import FOLDER
from inflight.session.choice import INHERITED_CHOICE, Choice
from inflight.session.fresh.job import Job
from inflight.trace.model import Device

_DEVICE_VARIABLES = ("INFLIGHT_DEVICE", INHERITED_CHOICE, INHERITED_PROFILE)


class ChildDevice(NamedTuple):
    device: Device
    choice: Choice
    profile: str | None = None
    fallback: str | None = None


def place(job: Job) -> ChildDevice:
    if job.sim is not None:
        device = Device(load_profile(job.sim).name, simulated=True)
        return ChildDevice(device, Choice(None, "this process was started on it"), str(locate(job.sim)))
    parent = current.start()
    if not parent.backend.device.simulated:
        return ChildDevice(parent.backend.device, parent.choice)
    profile = os.environ.get(INHERITED_PROFILE)
    if not job.gpu:
        return ChildDevice(parent.backend.device, parent.choice, profile)
    found = choice.choose() if choice.requested_device() == "sim" else _gpu()
    if found.gpu is None:
        return ChildDevice(parent.backend.device, found, profile, fallback=found.reason)
    return ChildDevice(
        Device(found.gpu, simulated=False), found._replace(managed_cap=parent.choice.managed_cap)
    )


@cache
def _gpu() -> Choice:
    return choice.look_for_gpu()


def checked_variables(variables: Any) -> dict[str, str | None]:
    """Whole numbers and paths become text."""
    if not isinstance(variables, Mapping):
        raise FreshError(f"env must be a dict of environment variables, not {variables!r:.60}.")
    return {name: _checked(name, value) for name, value in variables.items()}


def _checked(name: Any, value: Any) -> str | None:
    if not isinstance(name, str) or not name or "=" in name or "\0" in name:
        raise FreshError(f"{name!r} cannot be the name of an environment variable.")
    if isinstance(value, Integral | os.PathLike) and not isinstance(value, bool):
        value = str(value)
    if value is not None and (not isinstance(value, str) or "\0" in value):
        raise FreshError(f"The value of {name} must be text, or None to unset it, not {value!r:.60}.")
    known_as = name.upper() if os.name == "nt" else name
    if known_as in _DEVICE_VARIABLES:
        raise FreshError(f"{name} cannot be set here. Choose the device with the sim or the gpu option.")
    if known_as == NO_MANAGED and is_forbidden() and value != os.environ[NO_MANAGED]:
        raise FreshError(
            f"{NO_MANAGED} is set, to protect a shared GPU, and a new process cannot change or remove it."
        )
    return value


def environment_for(variables: Mapping[str, str | None], placement: ChildDevice) -> dict[str, str]:
    merged = {
        **os.environ,
        "PYTHONUNBUFFERED": "1",  # keeps stdout and stderr in order, in grandchildren too
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        "MPLBACKEND": "agg",  # Jupyter's own would import IPython
        **variables,
        **placement.choice.variables,
        INHERITED_PROFILE: placement.profile,
        FOLDER: None,  # it makes its own recording
    }
    return {name: value for name, value in merged.items() if value is not None}
