"""A trace under construction. Both devices write one, so both number things in the same way."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from itertools import count
from typing import Any

from msgspec import structs

from inflight.trace.arrays import NamedArray, name_accesses, plain_aliases
from inflight.trace.model import (
    MAX_OPS,
    WORK,
    Access,
    Device,
    Kind,
    MemoryUse,
    Op,
    PageEvent,
    Residency,
    Source,
    Stage,
    Trace,
    too_many_ops,
)
from inflight.trace.streams import SeenStream, name_streams

_USES = WORK | {Kind.HOST_ACCESS}


class Journal:
    def __init__(self, device: Device, races: bool) -> None:
        self.device = device
        self.races = races
        self.ops: list[Op] = []
        self.fault: str | None = None
        self.page_events: list[PageEvent] = []
        self.residency: list[Residency] = []
        self.pages_unseen: str | None = None
        self.arrays: list[NamedArray] = []
        self._stages: list[Stage] = []
        self._memory: list[MemoryUse] = []
        self._streams: dict[Hashable, int] = {}
        self._seen: list[SeenStream] = []
        self._threads: dict[int, int] = {}
        # A thread that only ever listens, such as a pool's idle worker, stays out of the trace.
        self._unused_resumes: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
        self._events: dict[Hashable, int] = {}
        self._held: list[tuple[range, range, int | None]] = []  # operations, addresses and a stream
        self._unused_blocks: set[int] = set()
        self._allocated: defaultdict[int, list[int]] = defaultdict(list)  # see `name_accesses`
        self._stable_ids: dict[tuple[Kind, Source | None], Iterator[str]] = {}
        self._stable_ids_by_stem: dict[str, Iterator[str]] = {}

    def stream(self, key: Hashable, describe: Callable[[], SeenStream]) -> int:
        if key not in self._streams:
            self._streams[key] = len(self._seen)
            self._seen.append(describe())
        return self._streams[key]

    def handed_out(self, address: int) -> None:
        """One of CuPy's pools gave out the block at this address."""
        self._unused_blocks.add(address)
        self._allocated[address].append(len(self.ops))

    def held(self, low: int, high: int, stream: Hashable) -> None:
        """A block is dropped, and will not be reused until the stream has done its work so far."""
        since = self._allocated[low][-1] if self._allocated.get(low) else 0
        self._held.append((range(since, len(self.ops)), range(low, high), self._streams.get(stream)))

    def captured(self) -> int:
        """A capture has ended. Only blocks that are handed out after it count as new to that graph."""
        self._unused_blocks.clear()
        return len(self.ops)

    @property
    def stream_count(self) -> int:
        return len(self._seen)

    def add(self, **fields: Any) -> int:
        """Append an operation and return its id. `thread`, `event` and `since` may be any keys."""
        return self.add_fields(fields)

    def add_fields(self, fields: dict[str, Any]) -> int:
        """Like `add`, but takes the fields as a dict, which it modifies."""
        if (parent := fields.get("parent")) is not None:
            callback = self.ops[parent]
            fields["thread"], fields["source"] = callback.thread, fields.get("source") or callback.source
        elif (thread := fields["thread"]) not in self._threads and fields["kind"] is Kind.RESUME:
            self._unused_resumes[thread].append(fields)
            return -1
        else:
            fields["thread"] = self._threads.setdefault(thread, len(self._threads))
            for resume in self._unused_resumes.pop(thread, ()):
                self.add_fields(resume)
        for name in ("event", "since"):
            if fields.get(name) is not None:
                fields[name] = self._events.setdefault(fields[name], len(self._events))
        if not self.races:
            fields["accesses"], fields["unchecked"] = (), None
        elif self._unused_blocks and fields.get("accesses") and fields["kind"] in _USES:
            fields["accesses"] = tuple(map(self._marked_if_from_pool, fields["accesses"]))
        op = Op(len(self.ops), **fields)
        if not op.ready and op.kind is Kind.QUERY and self.ops and _same_poll(last := self.ops[-1], op):
            self.ops[-1] = last._replace(host_end=op.host_end, repeats=last.repeats + op.repeats)
            return last.id
        if op.id >= MAX_OPS:
            raise too_many_ops()
        if op.kind is Kind.ALLOC and op.accesses:
            self._allocated[op.accesses[0].region.address].append(op.id)
        self.ops.append(structs.replace(op, stable_id=self._next_stable_id(op)))
        return op.id

    def _next_stable_id(self, op: Op) -> str:
        """Such as "kernel@12>3#0": the first kernel from line 3, as called from line 12."""
        if (ids := self._stable_ids.get((op.kind, op.source))) is None:
            # Without the files, as a cell gets a new number each time it is run.
            lines = ">".join(str(call.line) for call in reversed(op.source.stack if op.source else ()))
            stem = f"{op.kind}@{lines}#"
            ids = self._stable_ids_by_stem.setdefault(stem, map(f"{stem}{{}}".format, count()))
            self._stable_ids[op.kind, op.source] = ids
        return next(ids)

    def add_again(
        self, like: int, host_start: float, host_end: float, start: float, end: float, overhead: float
    ) -> int:
        """Append a copy of a piece of work, with other times. It is several times quicker than `add`."""
        number = len(self.ops)
        if number >= MAX_OPS:
            raise too_many_ops()
        again = structs.replace(
            self.ops[like],
            id=number,
            stable_id=self._next_stable_id(self.ops[like]),
            host_start=host_start,
            host_end=host_end,
            start=start,
            end=end,
            overhead=overhead,
        )
        self.ops.append(again)
        return number

    def add_stage(self, stage: Stage) -> None:
        """`stage.thread` may be any key."""
        if len(self._stages) >= MAX_OPS:
            raise too_many_ops()
        self._stages.append(stage._replace(thread=self._threads.setdefault(stage.thread, len(self._threads))))

    def add_memory(self, time: float, nbytes: int) -> None:
        if not self._memory or self._memory[-1].nbytes != nbytes:
            self._memory.append(MemoryUse(time, nbytes))

    def _marked_if_from_pool(self, access: Access) -> Access:
        if access.region.address not in self._unused_blocks:
            return access
        self._unused_blocks.remove(access.region.address)
        return access._replace(fresh=True)

    def finish(self, host_end: float) -> Trace:
        for ids, addresses, stream in self._held:
            for op in (self.ops[at] for at in ids if stream is not None and self.ops[at].stream == stream):
                accesses = (
                    one._replace(held=one.held or one.region.address in addresses) for one in op.accesses
                )
                self.ops[op.id] = op._replace(accesses=tuple(accesses))
        arrays = self.arrays if self.races else []
        name_accesses(self.ops, [array for array in arrays if not array.is_plain], self._allocated)
        return Trace(
            self.device,
            tuple(self.ops),
            name_streams(self._seen),
            host_end,
            self.races,
            stages=tuple(sorted(self._stages, key=lambda stage: stage.start)),
            memory=tuple(self._memory),
            fault=self.fault,
            page_events=tuple(sorted(self.page_events, key=lambda event: event.start)),
            residency=tuple(sorted(self.residency, key=lambda state: state.time)),
            pages_unseen=self.pages_unseen,
            unseen=tuple(dict.fromkeys(plain_aliases(arrays, self.ops))),
        )


def _same_poll(first: Op, second: Op) -> bool:
    return all(
        getattr(first, name) == getattr(second, name)
        for name in ("kind", "ready", "source", "stream", "event", "thread")
    )
