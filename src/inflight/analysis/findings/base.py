"""What every finding has: a kind, operations, arrays, a cause and a fix."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache
from typing import ClassVar, TypeVar

from msgspec import Struct, structs

from inflight.trace.model import FindingKind, Op, Source

IGNORE = re.compile(r"#\s*inflight:\s*ignore\[([\w-]+)\][\s:,-]*(\w.*)")  # a kind, and the reason


class Cause(StrEnum):
    """Saved traces hold these values, and those of `Fix`."""

    # Races.
    NO_WAIT = "no-wait"
    UNKNOWN_ELEMENTS = "unknown-elements"
    POOL_REUSE = "pool-reuse"
    PINNED_POOL_REUSE = "pinned-pool-reuse"
    TENSOR_REUSE = "tensor-reuse"
    SHARED_PLAN = "shared-plan"
    STALE_GRAPH = "stale-graph"
    STRAY_CALL = "stray-call"
    NO_HANDOVER = "no-handover"
    POLLED_FLAG = "polled-flag"
    WRONG_EVENT = "wrong-event"
    WRONG_GPU = "wrong-gpu"
    NEVER_RECORDED = "never-recorded"
    RECORDED_TOO_EARLY = "recorded-too-early"
    RECORDED_AGAIN = "recorded-again"
    MANAGED_MEMORY = "managed-memory"
    TWO_DEFAULT_STREAMS = "two-default-streams"
    # Faults and start-up.
    KNOWN_KERNEL = "known-kernel"
    SEVERAL_KERNELS = "several-kernels"
    UNKNOWN_KERNEL = "unknown-kernel"
    LATE_FORK = "late-fork"
    LATE_VARIABLE = "late-variable"
    # Timing and first launches.
    STOPS_EARLY = "stops-early"
    STARTS_EARLY = "starts-early"
    WRONG_STREAM = "wrong-stream"
    WAITED_ELSEWHERE = "waited-elsewhere"
    NOT_REACHED = "not-reached"
    TIMED_LOAD = "timed-load"
    LOAD_WAITS = "load-waits"
    # The default stream, and waits.
    NUMBA_IGNORES_WITH = "numba-ignores-with"
    BARRIER = "barrier"
    HANDOVER_BARRIER = "handover-barrier"
    TAKES_TURNS = "takes-turns"
    SHARED_BY_THREADS = "shared-by-threads"
    NO_DEPENDENCY = "no-dependency"
    PAGEABLE_MEMORY = "pageable-memory"
    PINNED_UNUSED = "pinned-unused"
    HANDOVER = "handover"
    BLOCKING_UPLOAD = "blocking-upload"
    MASK = "mask"
    BLOCKING_FETCH = "blocking-fetch"
    PYTHON_VALUE = "python-value"
    NUMPY_ARGUMENT = "numpy-argument"
    SYNCHRONOUS_COPY = "synchronous-copy"
    FREE = "free"
    LIBRARY_FREE = "library-free"
    FULL_QUEUE = "full-queue"
    # An idle or a full GPU.
    SHORT_KERNELS = "short-kernels"
    INDEPENDENT_CHUNKS = "independent-chunks"
    OTHER_STREAM = "other-stream"
    NO_ROOM = "no-room"
    # Pages and peers.
    DEMAND_PAGING = "demand-paging"
    FIRST_TOUCH = "first-touch"
    UNORDERED_PREFETCH = "unordered-prefetch"
    EVICTION = "eviction"
    FALSE_SHARING = "false-sharing"
    BOTH_READ = "both-read"
    TWO_GPUS = "two-gpus"
    HOST_READS = "host-reads"
    HOST_WRITES = "host-writes"
    NO_PEER_ACCESS = "no-peer-access"


class Fix(StrEnum):
    # Races.
    JOIN_THREAD = "join-thread"
    HAND_OVER = "hand-over"
    HOST_WAITS = "host-waits"
    WAIT_BEFORE_FETCH = "wait-before-fetch"
    WAIT_IN_CAPTURE = "wait-in-capture"
    ONE_STREAM_OR_EVENT = "one-stream-or-event"
    WAIT_FOR_EVENT = "wait-for-event"
    KEEP_ALIVE = "keep-alive"
    KEEP_STREAM = "keep-stream"
    RECORD_STREAM = "record-stream"
    OWN_PLAN = "own-plan"
    KEEP_FOR_GRAPH = "keep-for-graph"
    MOVE_THE_CALL = "move-the-call"
    WAIT_FOR_RECORD = "wait-for-record"
    WAIT_FOR_GPU = "wait-for-gpu"
    RECORD_THEN_WAIT = "record-then-wait"
    OWN_EVENT = "own-event"
    # Faults and start-up.
    CHECK_INDICES = "check-indices"
    BLOCK_LAUNCHES = "block-launches"
    SPAWN = "spawn"
    SET_EARLIER = "set-earlier"
    # Timing and first launches.
    WAIT_BEFORE_READINGS = "wait-before-readings"
    WAIT_BEFORE_START = "wait-before-start"
    RECORD_IN_STREAM = "record-in-stream"
    WAIT_FOR_ITS_STREAM = "wait-for-its-stream"
    WAIT_FOR_END = "wait-for-end"
    WARM_UP = "warm-up"
    # The default stream, and waits.
    NAME_THE_STREAM = "name-the-stream"
    CUPY_STREAM = "cupy-stream"
    OWN_STREAM = "own-stream"
    STREAM_PER_THREAD = "stream-per-thread"
    DELETE_WAIT = "delete-wait"
    WAIT_IN_LAST_ROUND = "wait-in-last-round"
    PIN_MEMORY = "pin-memory"
    PASS_OUT = "pass-out"
    FILL_PINNED = "fill-pinned"
    QUEUE_UPLOAD = "queue-upload"
    CONVERT_ONCE = "convert-once"
    FIXED_SHAPE = "fixed-shape"
    FETCH_LATER = "fetch-later"
    KEEP_ON_GPU = "keep-on-gpu"
    DEVICE_ARRAY = "device-array"
    ASYNCHRONOUS_COPY = "asynchronous-copy"
    KEEP_POOL = "keep-pool"
    FREE_LATER = "free-later"
    DEFER_FREES = "defer-frees"
    # An idle or a full GPU.
    LARGER_KERNELS = "larger-kernels"
    STREAMS_IN_TURN = "streams-in-turn"
    CAPTURING_STREAM = "capturing-stream"
    FEWER_BLOCKS = "fewer-blocks"
    HIGHER_PRIORITY = "higher-priority"
    # Pages and peers.
    PREFETCH = "prefetch"
    ORDER_PREFETCH = "order-prefetch"
    TILES = "tiles"
    OWN_ALLOCATION = "own-allocation"
    READ_MOSTLY = "read-mostly"
    ONE_GPU = "one-gpu"
    READ_ONCE = "read-once"
    STEP_IN_KERNEL = "step-in-kernel"
    ENABLE_PEER_ACCESS = "enable-peer-access"


class Diagnosis(Struct, frozen=True, kw_only=True):
    """A finding before it is put into words. Each kind adds its operations as named fields."""

    blamed: ClassVar[int | None] = 1  # how many of `ops` give the finding its lines. None for all
    kind: FindingKind
    cause: Cause
    fix: Fix
    occurrences: int = 1

    @property
    def ops(self) -> tuple[Op, ...]:
        return tuple(value for value in structs.astuple(self) if isinstance(value, Op))

    @property
    def pairs(self) -> tuple[tuple[Op, Op], ...]:
        """The operations that must be in order after the fix."""
        return ()

    @property
    def sources(self) -> list[Source]:
        return [op.source for op in self.ops[: self.blamed] if op.source]

    @property
    def arrays(self) -> tuple[str, ...]:
        """The learner's names, where they were found."""
        names = (access.array for op in self.ops[: self.blamed] for access in op.accesses)
        return tuple(dict.fromkeys(filter(None, names)))


_Kind = TypeVar("_Kind", bound=Diagnosis)
_without_repeats = lru_cache(maxsize=4096)(Source.without_repeats)


def one_per_call(found: Iterable[_Kind]) -> list[_Kind]:
    """Keep the first diagnosis from each call stack, and count the rest as its occurrences."""
    groups: dict[object, list[_Kind]] = {}
    for diagnosis in found:
        groups.setdefault(call_path(diagnosis.ops[0]), []).append(diagnosis)
    return [structs.replace(group[0], occurrences=len(group)) for group in groups.values()]


def one_per_call_with_its_repeats(found: Iterable[_Kind], ops: Iterable[Op]) -> list[_Kind]:
    """Count each call's last round too, which delays nothing. The picture shows that, and must agree."""
    if not (firsts := one_per_call(found)):
        return []
    names = {one.ops[0].name for one in firsts}
    rounds = Counter((call_path(op), op.name) for op in ops if op.name in names)
    return [
        structs.replace(one, occurrences=rounds[call_path(one.ops[0]), one.ops[0].name]) for one in firsts
    ]


def call_path(op: Op) -> object:
    """Equal for operations from the same line by way of the same calls, at any depth of recursion."""
    return _without_repeats(op.source) if op.source else op.name
