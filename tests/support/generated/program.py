"""An abstract program: what each line does, in CUDA's terms and with no addresses."""

from dataclasses import dataclass
from enum import Enum, auto

LEGACY = "legacy"
BLOCKING = ("blocking0", "blocking1", "per_thread")
NON_BLOCKING = ("free0", "free1", "free2")
STREAMS = (LEGACY, *BLOCKING, *NON_BLOCKING)
EVENTS = ("e0", "e1", "e2")
DEVICE_ARRAYS = ("d0", "d1", "d2")
PINNED_ARRAYS = ("p0", "p1")
SIDE = 8  # each array is also seen as a square table
LENGTH = SIDE * SIDE

Elements = frozenset[tuple[str, int]]  # (array, index)


class Does(Enum):
    WORK = auto()
    RECORD = auto()
    STREAM_WAIT = auto()
    HOST_WAIT = auto()  # for `event`, else `stream`, else the device
    HOST_CODE = auto()


class Returns(Enum):
    AT_ONCE = auto()
    AFTER_EARLIER_WORK = auto()
    WHEN_DONE = auto()


@dataclass(frozen=True)
class Statement:
    text: str
    does: Does
    stream: str | None = None
    event: str | None = None
    reads: Elements = frozenset()
    writes: Elements = frozenset()
    returns: Returns = Returns.AT_ONCE
    exported_from: str | None = None  # CuPy's current stream, when a Numba kernel takes a CuPy array


Program = tuple[Statement, ...]  # statement i is on line i + 1


def source(program):
    return "".join(f"{statement.text}\n" for statement in program)


def listing(program):
    return "\n".join(f"{line:3}  {statement.text}" for line, statement in enumerate(program, 1))
