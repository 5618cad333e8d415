"""A trace as immutable data. Times are milliseconds since the recording began."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any, Self

from msgspec import Meta, Struct, structs

from inflight.errors import TraceError

MAX_OPS = 250_000
CUBLAS, CUFFT, CURAND, CUSOLVER, CUSPARSE = "cuBLAS", "cuFFT", "cuRAND", "cuSOLVER", "cuSPARSE"
PYTORCH = "PyTorch"
WORK_AREA = "work area"  # the name of an access to the memory that an FFT's plan owns
HOST = -1  # as a place for pages, beside the GPUs' numbers

# The limits are checked when a trace is read from a file.
_LARGEST = 2**63 - 1  # NumPy, which compares regions, counts in signed 64 bits
Integer = Annotated[int, Meta(ge=-_LARGEST, le=_LARGEST)]
Count = Annotated[int, Meta(ge=0, le=_LARGEST)]
Place = Annotated[int, Meta(ge=HOST, le=_LARGEST)]
Time = Annotated[float, Meta(ge=-1e12, le=1e12)]  # thirty years


class Record(Struct, frozen=True, order=True, omit_defaults=True, gc=False):
    """Like a named tuple, but msgspec reads and writes it as a JSON object."""

    def __iter__(self) -> Iterator[Any]:
        return iter(structs.astuple(self))

    def _replace(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)


def too_many_ops() -> TraceError:
    return TraceError(
        f"A trace holds at most {MAX_OPS:,} operations, and this one has more. "
        "Record a shorter stretch: a few rounds of a loop show the same pattern."
    )


class Kind(StrEnum):
    # Work in a stream.
    KERNEL = "kernel"
    COPY = "copy"
    MEMSET = "memset"
    CALLBACK = "callback"
    PREFETCH = "prefetch"
    # Markers in a stream.
    RECORD = "record"
    WAIT = "wait"
    # The host waits for, or asks about, `event`; else `stream`; else the whole device.
    SYNC = "sync"
    QUERY = "query"
    # Driver allocations. CuPy's pool hands blocks out again without either.
    ALLOC = "alloc"
    FREE = "free"
    # The host alone.
    REPLAY = "replay"  # a graph's launch. Its work follows, as operations of its own
    ADVISE = "advise"
    HOST_ACCESS = "host-access"
    CPU = "cpu"
    COMPILE = "compile"
    TIMER = "timer"
    # One host thread hands over to another; `event` ties the two ends.
    SIGNAL = "signal"
    RESUME = "resume"


class Handover(StrEnum):
    """The name of a signal or a resume."""

    SIGNAL = "signal"
    UNLOCK = "unlock"  # a signal that ends a section under `lock`, which began after the signal `since`
    RESUME = "resume"
    TASK = "task"  # a pool's thread begins a task, which does not follow its earlier ones


WORK = frozenset({Kind.KERNEL, Kind.COPY, Kind.MEMSET, Kind.CALLBACK, Kind.PREFETCH})
QUEUED = WORK | {Kind.RECORD, Kind.WAIT}


class Mode(StrEnum):
    READ = "read"
    WRITE = "write"
    UPDATE = "update"  # both
    ATOMIC = "atomic"


class StreamKind(StrEnum):
    LEGACY = "legacy"
    BLOCKING = "blocking"
    NON_BLOCKING = "non-blocking"
    PER_THREAD = "per-thread"
    GRAPH = "graph"  # a side branch of a replayed graph

    @property
    def is_blocking(self) -> bool:
        """Whether it takes turns with the default stream."""
        return self in (StreamKind.BLOCKING, StreamKind.PER_THREAD)


class Direction(StrEnum):
    UPLOAD = "upload"
    DOWNLOAD = "download"
    ON_DEVICE = "on-device"
    ON_HOST = "on-host"
    PEER = "peer"  # from one GPU to another

    @classmethod
    def between(cls, from_host: bool, to_host: bool) -> Direction:
        if from_host:
            return cls.ON_HOST if to_host else cls.UPLOAD
        return cls.DOWNLOAD if to_host else cls.ON_DEVICE


class Spelling(StrEnum):
    """What the learner's code says of an operation."""

    # A wait that is written out.
    WAIT = "wait"
    CUPY_WAIT = "cupy-wait"
    RUNTIME_WAIT = "runtime-wait"  # cudaDeviceSynchronize
    # A wait inside a library's call.
    FETCH = "fetch"  # `get` or `asnumpy`. On a download: its own call waits for it
    VALUE = "value"  # Python needs one, as for `float` or `if`
    MASK = "mask"  # the size of a result depends on the data
    HANDOVER = "handover"  # of an array from one library to another
    UPLOAD = "upload"  # its own call waits for it
    # A free that is written out.
    FREE = "free"
    EMPTY_POOL = "empty-pool"
    # A query in the condition of a `while`.
    POLLING = "polling"
    # A clock reading.
    START = "start"  # kept under a name such as `start` or `t0`
    KEPT = "kept"  # under another name
    DIFFERENCE = "difference"  # an earlier one is subtracted from it
    DEADLINE = "deadline"  # compared in a condition

    @property
    def hides_a_wait(self) -> bool:
        return self in (Spelling.FETCH, Spelling.VALUE, Spelling.MASK, Spelling.HANDOVER, Spelling.UPLOAD)


class Source(Record, frozen=True, cache_hash=True):
    """A line of the learner's code. `file` is a path, or "cell N" in a notebook."""

    file: str
    line: Integer
    text: str = ""
    callers: tuple[Source, ...] = ()  # the learner's lines that led here, innermost first

    @property
    def stack(self) -> tuple[Source, ...]:
        """The line alone, and then its callers."""
        return self._replace(callers=()), *self.callers

    def without_repeats(self) -> Source:
        """The source with each line of its stack once. Recursion and comprehensions repeat lines."""
        return self._replace(callers=tuple(dict.fromkeys(self.stack))[1:])


class Region(Record, frozen=True):
    """The bytes of a strided array. With no shape, `itemsize` bytes in a row."""

    address: Count
    itemsize: Count
    shape: Annotated[tuple[Count, ...], Meta(max_length=63)] = ()  # NumPy's 64th is for an item's bytes
    strides: tuple[Integer, ...] = ()

    @classmethod
    def of(cls, array: Any) -> Region:
        """The bytes of a NumPy array."""
        return cls(array.__array_interface__["data"][0], array.itemsize, array.shape, array.strides)

    @property
    def extent(self) -> tuple[int, int]:
        """The first byte, and the one after the last."""
        if 0 in self.shape:
            return self.address, self.address
        low, high = self.address, self.address + self.itemsize
        for length, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                low += (length - 1) * stride
            else:
                high += (length - 1) * stride
        return low, high


class Access(Record, frozen=True):
    region: Region
    mode: Mode
    name: str = ""  # a kernel's parameter
    exact: bool = True  # False: perhaps only a part of the region, chosen by offsets or data
    fresh: bool = False  # the first use of a block from one of CuPy's pools, which may be a reused one
    array: str = ""  # the learner's expression for the array in which it lies
    held: bool = False  # PyTorch gives the block to no new tensor until this work is over


class Transfer(Record, frozen=True):
    """What a copy or a memset moved."""

    direction: Direction
    nbytes: Count
    pageable: bool = False
    synchronous: bool = False  # made by a call without "Async" in its name
    staged: bool = False  # a peer copy that goes by way of the host
    gpus: tuple[Count, ...] = ()  # a peer copy's target and source
    holds_source: bool = False  # the library keeps the pinned source alive until the copy is over

    @property
    def label(self) -> str:
        """The name of the copy."""
        if self.direction is Direction.PEER:
            return "staged peer copy" if self.staged else "peer copy"
        return "copy" if self.direction in (Direction.ON_DEVICE, Direction.ON_HOST) else self.direction.value


class Launch(Record, frozen=True):
    grid: tuple[Count, ...]
    block: tuple[Count, ...]
    shared_bytes: Count = 0


class Advice(StrEnum):
    """In the order of cudaMemoryAdvise, which counts from 1."""

    READ_MOSTLY = "read-mostly"
    UNSET_READ_MOSTLY = "unset-read-mostly"
    PREFERRED_LOCATION = "preferred-location"
    UNSET_PREFERRED_LOCATION = "unset-preferred-location"
    ACCESSED_BY = "accessed-by"
    UNSET_ACCESSED_BY = "unset-accessed-by"


class Pages(Record, frozen=True):
    """What a prefetch or an advice is about. Neither reads nor writes it."""

    address: Count
    nbytes: Count
    place: Place | None = None  # HOST or a GPU. Read-mostly has none
    advice: Advice | None = None


class Op(Record, frozen=True):
    """One operation. `id` is its place in issue order."""

    id: Count
    kind: Kind
    name: str
    host_start: Time
    host_end: Time
    thread: Count = 0
    source: Source | None = None
    stream: Count | None = None
    start: Time | None = None  # when work in a stream ran
    end: Time | None = None
    accesses: tuple[Access, ...] = ()
    event: int | None = None
    ready: bool | None = None  # a query's answer. False for a timer whose events were not yet reached
    repeats: Count = 1  # a run of fruitless queries is one operation
    transfer: Transfer | None = None
    launch: Launch | None = None
    unchecked: str | None = None  # why its reads and writes are not all known
    implicit: bool = False  # an event call that a library made for its own ends
    parent: Count | None = None  # the callback that this ran in
    replay: Count | None = None  # the graph launch that queued this; `source` is where it was captured
    value: Annotated[float, Meta(ge=-1e300, le=1e300)] | None = None  # a timer's reading
    since: int | None = None  # a timer between two events runs from `since` to `event`
    overhead: Time = 0.0  # time that tracing added just before `host_start`
    pages: Pages | None = None
    gpu: Count = 0  # the one meant by a wait for the whole device, or by a free
    stable_id: str = ""  # unlike `id`, the same in each run of the same code
    spelling: Spelling | None = None
    subject: str = ""  # the kernel or module that is compiled
    idle: bool = False  # the host sleeps, and does no work
    lock: Count | None = None  # the one that an unlock lets go of
    captured_at: Count = 0  # for a replay: how many operations came before the end of its graph's capture
    uncaptured: bool = False  # work that ran while another stream was being captured
    rough: bool = False  # its simulated time follows from its arrays' sizes alone
    library: str = ""  # PYTORCH for its work, whose fixes are spelled differently

    @property
    def is_download(self) -> bool:
        return self.transfer is not None and self.transfer.direction is Direction.DOWNLOAD

    @property
    def only_reads(self) -> bool:
        return all(access.mode is Mode.READ for access in self.accesses)

    @property
    def is_cpu_work(self) -> bool:
        return self.kind is Kind.CPU and not self.idle and self.parent is None

    @property
    def is_hidden_wait(self) -> bool:
        return self.kind is Kind.SYNC and self.spelling is not None and self.spelling.hides_a_wait

    @property
    def location(self) -> tuple[str, int] | None:
        """Its file and line, whoever called that."""
        return None if self.source is None else (self.source.file, self.source.line)

    @property
    def device_ms(self) -> float:
        return (self.end or 0) - (self.start or 0)


class StageKind(StrEnum):
    IMPORT = "import"
    DRIVER = "driver"
    CONTEXT = "context"
    MODULE = "module"  # loaded
    FUNCTION = "function"  # one kernel of a module, loaded
    RESET = "reset"
    # These two take no time, and matter by coming before or after the driver's start.
    FORK = "fork"
    VARIABLE = "variable"


def deadline_of(moment: str) -> StageKind:
    """The stage that a fork or a `NAME=value` must come before."""
    by_context = moment.startswith(("CUDA_LAUNCH_BLOCKING=", "CUDA_DEVICE_MAX_CONNECTIONS="))
    return StageKind.CONTEXT if by_context else StageKind.DRIVER


class Stage(Record, frozen=True):
    """A step in the life of the process. It may lie within an operation's call, or within another stage."""

    kind: StageKind
    name: str
    start: Time
    end: Time
    thread: Count = 0
    source: Source | None = None
    late: bool = False  # a fork or a variable that came after its deadline
    subject: str = ""  # the kernel or module that is loaded

    @property
    def variable(self) -> str:
        """The name of the variable that it sets."""
        return self.name.partition("=")[0]


class MemoryUse(Record, frozen=True):
    """Device memory in use from `time` on."""

    time: Time
    nbytes: Count


class Paging(StrEnum):
    FAULT = "fault"  # `place` is held up by pages that it cannot reach
    # Pages travel from `origin` to `place`, because of a fault, a prefetch, or a full GPU.
    MIGRATION = "migration"
    PREFETCH = "prefetch"
    EVICTION = "eviction"
    REMOTE = "remote"  # `place` uses memory at `origin`, which stays there


class PageEvent(Record, frozen=True):
    """Traffic in managed or mapped memory. One may stand for a run of its kind."""

    kind: Paging
    start: Time
    end: Time
    place: Place
    origin: Place | None = None
    nbytes: Count = 0
    repeats: Count = 1  # batches of faults, or transfers


class Residency(Record, frozen=True):
    """Where a managed allocation's pages are, from `time` on.

    `cells` cuts it into equal parts: "h" on the host, a digit on that GPU, "b" in several places at
    once, "." nowhere yet, "?" unknown. It is empty once the allocation is freed.
    """

    time: Time
    address: Count
    nbytes: Count
    cells: Annotated[str, Meta(pattern=r"\A[hb.?0-9]*\Z", max_length=4096)]
    name: str = ""  # the learner's variable, where one was found


class PinnedArray(Record, frozen=True):
    """One that a variable of the learner's got, or let go of, during the recording."""

    name: str
    address: Count
    nbytes: Count


class Stream(Record, frozen=True):
    id: Count
    kind: StreamKind
    name: str  # the learner's variable where one was found
    priority: Integer = 0
    gpu: Count = 0

    @property
    def has_variable(self) -> bool:
        """The names that we make up, such as "stream 1", all have a space."""
        return " " not in self.name


class Device(Record, frozen=True):
    name: str
    simulated: bool

    @property
    def label(self) -> str:
        return f"simulated ({self.name})" if self.simulated else f"measured on {self.name}"


class FindingKind(StrEnum):
    FAULT = "fault"
    RACE = "race"
    POSSIBLE_RACE = "possible-race"
    LATE_FORK = "late-fork"
    LATE_VARIABLE = "late-variable"
    HIDDEN_SYNC = "hidden-sync"
    PAGEABLE_COPY = "pageable-copy"
    DEFAULT_STREAM = "default-stream"
    NEEDLESS_SYNC = "needless-sync"
    TIMING = "timing"
    FIRST_LAUNCH = "first-launch"
    LAUNCH_BOUND = "launch-bound"
    GPU_FULL = "gpu-full"
    PAGE_FAULTS = "page-faults"
    PING_PONG = "ping-pong"
    THRASHING = "thrashing"
    STAGED_PEER_COPY = "staged-peer-copy"
    ONE_STREAM = "one-stream"
    NOT_CAPTURED = "not-captured"


RACES = (FindingKind.RACE, FindingKind.POSSIBLE_RACE)


class Finding(Record, frozen=True):
    """As users get it and files hold it. A later version's may have other kinds, causes and fixes."""

    kind: str
    message: str
    lines: tuple[Integer, ...]
    ops: tuple[Count, ...] = ()  # the first occurrence
    occurrences: Count = 1
    cause: str = ""
    fix: str = ""
    arrays: tuple[str, ...] = ()
    pairs: tuple[tuple[Count, Count], ...] = ()  # operations that must be in order after the fix
    process: str = ""  # the child in which it was found. `ops` is then empty
    reason: str = ""  # the user's, for silencing it


class Gap(StrEnum):
    """Why part of a program was not checked."""

    STOPPED_EARLY = "stopped-early"
    THREAD_FAILED = "thread-failed"  # or a stream callback
    THREAD_RUNNING = "thread-running"
    REFUSED_CALL = "refused-call"
    CHILD_NOT_FOLLOWED = "child-not-followed"
    CHILD_UNFINISHED = "child-unfinished"
    PLAIN_ALIAS = "plain-alias"
    # These are not stored, as they follow from the rest of a trace.
    UNCHECKED_WORK = "unchecked-work"
    FAULT = "fault"
    TIMES_ONLY = "times-only"


class Unseen(Record, frozen=True):
    kind: str  # a `Gap`, or a later version's
    subject: str = ""  # the error, call, thread, process or array
    source: Source | None = None
    reason: str = ""  # of unchecked work
    occurrences: Count = 1
    process: str = ""  # the child in which it happened


class Child(Record, frozen=True):
    """A process that was followed: a child, or a child's descendant."""

    name: str
    trace: Trace


@dataclass(frozen=True)
class Trace:
    device: Device
    ops: tuple[Op, ...]
    streams: tuple[Stream, ...]
    host_end: Time  # when the recorded code returned; the device may run on after it
    races_checked: bool = True
    findings: tuple[Finding, ...] = ()
    stages: tuple[Stage, ...] = ()
    memory: tuple[MemoryUse, ...] = ()
    fault: str | None = None  # the sticky error from a kernel's fault; later work has no times
    page_events: tuple[PageEvent, ...] = ()
    residency: tuple[Residency, ...] = ()
    pages_unseen: str | None = None  # why managed memory was used, but its traffic is not known
    pinned: tuple[PinnedArray, ...] = ()
    unseen: tuple[Unseen, ...] = ()
    children: tuple[Child, ...] = ()
    silenced: tuple[Finding, ...] = ()
    polls: tuple[Source, ...] = ()  # loops in which one of several threads may wait for a plain value

    @cached_property
    def duration(self) -> float:
        """Until both the host and the device were done."""
        return max([self.host_end, *(op.end for op in self.ops if op.end is not None)])

    @property
    def unchecked(self) -> tuple[Op, ...]:
        return tuple(op for op in self.ops if op.unchecked)

    @property
    def home_file(self) -> str | None:
        """The file or cell that a bare line number means: that of the first outermost call."""
        return next((op.source.stack[-1].file for op in self.ops if op.source), None)

    @cached_property
    def numbers_gpus(self) -> bool:
        """Whether "the GPU" would be unclear."""
        return any(stream.gpu for stream in self.streams)

    def owner(self, op: Op) -> Op:
        """The callback that `op` ran in, or else `op` itself."""
        return op if op.parent is None else self.ops[op.parent]

    def stream_of(self, op: Op) -> int | None:
        """None for the host."""
        return self.owner(op).stream

    def gpu_of(self, op: Op) -> int:
        return op.gpu if op.stream is None else self.streams[op.stream].gpu

    def barrier_gpus(self, op: Op) -> tuple[int, ...]:
        """The GPUs in whose default stream `op` counts. A peer copy in one counts in those of its ends."""
        if not self.is_default(op.stream):
            return ()
        return tuple({self.gpu_of(op), *op.transfer.gpus}) if op.transfer else (self.gpu_of(op),)

    def is_default(self, stream: int | None) -> bool:
        return stream is not None and self.streams[stream].kind is StreamKind.LEGACY
