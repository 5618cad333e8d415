"""A raw capture: the bytes that the driver and CUPTI gave us, before any decoding.

It can be stored, so that the decoder is tested on machines without a GPU.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from inflight.effects.reach import Sweep
from inflight.trace.arrays import NamedArray
from inflight.trace.model import Access, Mode, Source, StageKind
from inflight.trace.streams import SeenStream


class Parameter(NamedTuple):
    """Where to find one array among a kernel's argument bytes."""

    name: str
    layout: str  # "cupy", "numba", or a bare pointer to "elements", "segments" or one item "per-block"
    ndim: int
    itemsize: int
    mode: Mode
    exact: bool
    slots: tuple[tuple[int, int], ...]  # (argument index, bytes), joined in this order
    sweeps: frozenset[Sweep] = frozenset()  # a Numba kernel's
    counts: tuple[str, ...] = ()  # the integer parameters that bound them, which have the last slots
    only_first: bool = False  # `out[0]` is the kernel's one use of it


def address_of(argument: bytes) -> int:
    """An array argument's address, which comes first in every layout."""
    return int.from_bytes(argument[:8], "little")


class Signature(NamedTuple):
    name: str
    parameters: tuple[Parameter, ...] = ()
    unchecked: str | None = None


@dataclass(slots=True)
class Call:
    """One driver call, or (with `api` a Kind) something that the host did. Times are nanoseconds."""

    api: str
    thread: int
    source: int | None  # index into Capture.sources
    entered: int  # when our callback began
    start: int = 0
    end: int = 0
    site: int = 0  # equal for the driver calls that one Python call makes
    correlation: int = 0
    status: int = 0
    repeats: int = 1
    params: bytes = b""
    stream: int | None = None  # index into Capture.streams
    signature: int | None = None  # index into Capture.signatures
    arguments: tuple[bytes, ...] = ()  # one for each of the signature's parameters
    result: float | None = None  # an address or a timer's reading
    pinned: tuple[str | None, ...] = ()  # whether a copy's two ends are the learner's pinned memory
    watched: tuple[int, ...] = ()  # the addresses of a kernel's arrays that lie in watched host memory
    gpu: int = 0  # the current one, or the one that a wait or a free names
    gpus: tuple[int | None, ...] = ()  # where a copy's two ends lie, if several GPUs are visible
    captured_by: int | None = None  # the driver's id for the stream capture that took this call
    graph: int | None = None  # index into Capture.graphs
    uncaptured: bool = False  # work that ran while another stream was being captured
    # Known from Python rather than from the driver:
    name: str | None = None
    library: str = ""
    accesses: tuple[Access, ...] | None = None
    ran: tuple[int, int] | None = None  # when a callback ran
    parent: int | None = None  # index of the callback's call
    token: int | None = None
    idle: bool = False
    section: tuple[int, int | None] | None = None  # see `Backend.note`

    def word(self, index: int) -> int:
        return int.from_bytes(self.params[8 * index : 8 * index + 8], "little")


class RawStage(NamedTuple):
    kind: StageKind
    name: str
    start: int
    end: int
    thread: int
    source: int | None
    late: bool = False


@dataclass
class Capture:
    device: str
    races: bool
    began: int = 0
    ended: int = 0
    cupti_offset: int = 0  # CUPTI's clock minus the host's
    calls: list[Call] = field(default_factory=list)
    activities: list[bytes] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    streams: list[SeenStream] = field(default_factory=list)
    signatures: list[Signature] = field(default_factory=list)
    host_visible: list[int] = field(default_factory=list)  # kernel arguments in mapped or managed memory
    handouts: list[tuple[int, int]] = field(default_factory=list)  # (calls so far, address) from CuPy's pool
    held: list[tuple[int, int, int, int | None]] = field(
        default_factory=list
    )  # (calls so far, low, high, stream)
    arrays: list[NamedArray] = field(default_factory=list)  # their positions count calls, not operations
    graphs: list[Capture] = field(default_factory=list)  # the calls that each replayed graph captured
    origin: int | None = None  # in a graph: the stream where its capture began
    thread: int = 0  # the one that began the recording
    stages: list[RawStage] = field(default_factory=list)
    lookups: list[tuple[int, str, int, int | None]] = field(default_factory=list)  # of kernels, by name
    memory: list[tuple[int, int]] = field(default_factory=list)  # (time, bytes in use)
    fault: str | None = None
    blocks_launches: bool = False
    managed: list[tuple[int, int]] = field(default_factory=list)  # (address, bytes), allocated beforehand
    pages_unseen: str | None = None  # why the unified-memory counters were off
