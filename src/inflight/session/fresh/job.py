"""What a new process is asked to do, and what comes back."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from numbers import Real
from typing import Any

from inflight.errors import FreshError
from inflight.trace.model import Device, Trace

DEFAULT_TIMEOUT = 60.0

# The two processes talk through these files in a scratch folder.
REQUEST, RESULT, TRACE, STACKS = "request.json", "result.json", "trace.json", "stacks.txt"


@dataclass(frozen=True)
class Job:
    """Run `source` as `__main__`, then `entry(*args, **kwargs)` if there is one, in one recording.

    A `harness` ("module:function") takes over instead: it is called with `(load, *args, **kwargs)`,
    where `load()` runs the source and returns the entry. In `env`, None unsets a variable.
    """

    source: str
    label: str = "script"
    entry: str | None = None
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    harness: str | None = None
    env: Mapping[str, str | None] = field(default_factory=dict)
    timeout: float = DEFAULT_TIMEOUT
    sim: str | os.PathLike[str] | None = None
    simulated_gpus: int | None = None  # where the simulator is used; else as many as this process has
    gpu: bool = False
    races: bool = True

    def __post_init__(self) -> None:
        limit: Any = self.timeout
        if isinstance(limit, bool) or not isinstance(limit, Real) or not 0 < float(limit) < math.inf:
            raise FreshError(f"The time limit must be a positive number of seconds, not {limit!r}.")
        if self.sim is not None and self.gpu:
            raise FreshError("A process has one device. Ask for a simulated profile or the GPU, not both.")


class Ending(StrEnum):
    FINISHED = "finished"
    RAISED = "raised"
    EXITED = "exited"  # by sys.exit or os._exit
    TIMED_OUT = "timed-out"
    CRASHED = "crashed"


@dataclass(frozen=True)
class JobResult:
    """`error` is None after a normal end, which includes `sys.exit(0)`."""

    output: str
    error: str | None
    ending: Ending
    value: Any
    trace: Trace | None
    device: Device
    fallback: str | None = None  # why the simulator stood in for the GPU that the job asked for
