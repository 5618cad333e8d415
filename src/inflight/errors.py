"""The errors that In Flight raises. Each message stands alone, so notebooks show it without a traceback."""

import difflib
import textwrap
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from inflight.learner_code import describe_error

COULD_NOT_RUN = 2  # the exit status of a command that ends in an error


class InflightError(Exception):
    """The base of every error of ours."""

    shows_line = True  # whether a notebook adds the class's name and the learner's line to the message

    def _render_traceback_(self) -> list[str]:
        # IPython shows these lines in place of a traceback.
        return (describe_error(self) if self.shows_line else str(self)).splitlines()

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickling would otherwise pass the message to an `__init__` that takes fields.
        return type(self).__new__, (type(self), *self.args), vars(self)


@contextmanager
def introduced_by(sentence: str) -> Iterator[None]:
    """Put `sentence` before the message of an error of ours, which keeps its class and its fields."""
    try:
        yield
    except InflightError as error:
        error.args = (f"{sentence} {error}",)
        raise


class UnknownNameError(InflightError):
    """A lab, an exercise or the like is asked for by a name that none has."""

    def __init__(self, kind: str, given: str, known: Collection[str]) -> None:
        self.kind, self.given, self.known = kind, given, list(known)
        self.nearest = next(iter(difflib.get_close_matches(given, known, n=1)), None)
        advice = (
            f"Did you mean {self.nearest!r}?" if self.nearest else f"The {kind}s are: {', '.join(known)}."
        )
        super().__init__(f"There is no {kind} {given!r}. {advice}")


class SetupError(InflightError):
    """The device that was asked for cannot be used."""


class NoGpuError(SetupError):
    """`asker`, such as an option or a command, needs a real GPU, and there is none for this `reason`."""

    def __init__(self, asker: str, reason: str, remedy: str) -> None:
        self.asker, self.reason = asker, reason
        super().__init__(f"{asker} asks for a real GPU, but {reason}. {remedy}".rstrip())


class ManagedMemoryError(InflightError):
    """Managed memory is forbidden on this real GPU, or there would be too much of it."""


class TraceError(InflightError):
    """A trace cannot be recorded, read or written."""


class FileError(TraceError):
    """A file cannot be used. `errno` gives the cause as the system would, also where we refuse."""

    def __init__(self, action: str, path: object, errno: int | None, cause: str) -> None:
        self.path, self.errno = path, errno
        super().__init__(f"Cannot {action} {path}: {cause}.")


class DeviceFaultError(TraceError):
    """A kernel has faulted, which ends this process's use of the GPU."""

    def __init__(self, fault: str) -> None:
        super().__init__(
            f"The GPU reports {fault}. A kernel has faulted, and this process cannot use the GPU again. "
            "Restart it (in Jupyter: Kernel > Restart Kernel)."
        )


class CuptiRefusedError(TraceError):
    """CUPTI, NVIDIA's tracing library, refused to trace this process."""

    remedy = (
        "It serves one tool at a time, so leave any other profiler (Nsight, torch.profiler). "
        "Some virtual GPUs and containers switch it off; there, set INFLIGHT_DEVICE=sim."
    )

    def __init__(self, cause: object) -> None:
        self.problem = f"CUPTI refused to trace ({cause})"
        super().__init__(f"{self.problem}. {self.remedy}")


class NotSimulatedError(InflightError, NotImplementedError):
    """The call exists in the real library, but lies outside the simulator's subset."""


class KernelError(InflightError):
    """A simulated kernel could not be compiled, or faulted."""


class OutOfBoundsError(KernelError, IndexError):
    """A simulated kernel indexed past the end of an array.

    `distance` is how many bytes outside the array the access reached: 4 for the float just past the end,
    and 0 if a bad index on one axis still gave an address within the array.
    """

    def __init__(self, message: str = "", distance: int = 0) -> None:
        super().__init__(message)
        self.distance = distance
        # A GPU faults only on an unmapped address. We take one 4 GiB from its array to be unmapped.
        self.is_fatal = distance >= 1 << 32


class CheckFailed(InflightError, AssertionError):
    """An answer did not pass. `reason` is a short code for the kind of failure."""

    shows_line = False

    def __init__(self, message: str, reason: str = "failed") -> None:
        super().__init__(message)
        self.reason = reason

    def _render_traceback_(self) -> list[str]:
        # JupyterLab would break long lines in the middle of a word.
        return [part for line in f"✗ {self}".splitlines() for part in textwrap.wrap(line, 100)]


class FreshError(InflightError):
    """Code cannot be sent to a new process, or failed in it."""
