"""From a raw capture to a trace. Needs neither a GPU nor its libraries."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from math import prod
from typing import Any

from inflight.access import unchecked
from inflight.gpu.activities import PAGEABLE, PINNED, Activity, by_correlation
from inflight.gpu.apis import NOT_READY, Api, Role, api_named, base_name
from inflight.gpu.raw import Call, Capture, Parameter
from inflight.trace.journal import Journal
from inflight.trace.model import Access, Device, Direction, Kind, Launch, Mode, Region, Trace, Transfer

_LAUNCH = struct.Struct("<8x 3I 3I I")
_EVENT_KINDS = {Role.RECORD: Kind.RECORD, Role.WAIT: Kind.WAIT, Role.SYNC: Kind.SYNC, Role.QUERY: Kind.QUERY}


def decode(capture: Capture) -> Trace:
    return _Decoder(capture).run()


def regions(call: Call, parameters: tuple[Parameter, ...]) -> Iterator[tuple[Parameter, Region]]:
    for parameter, raw in zip(parameters, call.arguments, strict=False):
        address, rest = int.from_bytes(raw[:8], "little"), raw[8:]
        if parameter.layout in ("cupy", "numba"):  # CuPy puts the size before the shape
            words = struct.unpack_from(
                f"<{2 * parameter.ndim}q", rest, 8 if parameter.layout == "cupy" else 0
            )
            shape, strides = words[: parameter.ndim], words[parameter.ndim :]
        else:
            blocks, count = prod(_LAUNCH.unpack_from(call.params)[:3]), int.from_bytes(rest, "little")
            length = {"elements": count, "segments": count * blocks, "per-block": blocks}[parameter.layout]
            shape, strides = (length,), (parameter.itemsize,)
        yield parameter, Region(address, parameter.itemsize, shape, strides)


def _word(call: Call, index: int) -> int:
    return int.from_bytes(call.params[8 * index : 8 * index + 8], "little")


class _Decoder:
    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.journal = Journal(Device(capture.device, simulated=False), capture.races)
        self.activities = by_correlation(capture.activities)
        self.host_visible = set(capture.host_visible)
        self.first_gpu = min((activity.device for activity in self.activities.values()), default=0)
        self.op_ids: dict[int, int] = {}  # by the index of the call
        self.events: dict[int, tuple[object, bool]] = {}  # handle: (identity, whether a library's own)

    def run(self) -> Trace:
        for index, call in enumerate(self.capture.calls):
            api = api_named(call.api)
            if call.status not in (0, NOT_READY):
                continue
            fields = self._driver_call(index, call, api) if api else self._host_note(call)
            if fields is not None:
                self.op_ids[index] = self._add(call, fields)
        return self.journal.finish(self._ms(self.capture.ended))

    def _ms(self, nanoseconds: int) -> float:
        return (nanoseconds - self.capture.began) / 1e6

    def _add(self, call: Call, fields: dict[str, Any]) -> int:
        if call.stream is not None:
            fields["stream"] = self.journal.stream(
                call.stream, lambda: self.capture.streams[call.stream or 0]
            )
        return self.journal.add(
            host_start=self._ms(call.start),
            host_end=self._ms(call.end),
            overhead=(call.start - call.entered) / 1e6,
            thread=call.thread,
            source=None if call.source is None else self.capture.sources[call.source],
            **fields,
        )

    def _host_note(self, call: Call) -> dict[str, Any]:
        return {
            "kind": Kind(call.api),
            "name": call.name,
            "accesses": call.accesses or (),
            "parent": None if call.parent is None else self.op_ids.get(call.parent),
            "event": None if call.token is None else ("token", call.token),
            "value": call.result,
        }

    def _driver_call(self, index: int, call: Call, api: Api) -> dict[str, Any] | None:
        if api.is_work:
            return self._work(call, api)
        if api.role in _EVENT_KINDS:
            return self._ordering(index, call, api)
        if api.role is Role.ELAPSED and call.status == 0:
            since, event = (self._event(_word(call, word))[0] for word in (1, 2))
            return {
                "kind": Kind.TIMER,
                "name": "elapsed time",
                "value": call.result,
                "since": since,
                "event": event,
            }
        if api.role is Role.ALLOC:
            region = Region(int(call.result or 0), _word(call, 1))
            return {"kind": Kind.ALLOC, "name": "allocate", "accesses": (Access(region, Mode.WRITE),)}
        if api.role is Role.FREE and _word(call, 0):
            return {"kind": Kind.FREE, "name": "free"}
        if api.role is Role.DESTROY_EVENT:  # the driver reuses handles
            self.events.pop(_word(call, 0), None)
        return None

    def _event(self, handle: int) -> tuple[object, bool]:
        return self.events.get(handle) or (("older", handle), False)

    def _ordering(self, index: int, call: Call, api: Api) -> dict[str, Any] | None:
        kind = _EVENT_KINDS[api.role]
        fields: dict[str, Any] = {"kind": kind, "name": str(kind), "repeats": call.repeats}
        if api.event is not None:
            handle = _word(call, api.event)
            if kind is Kind.RECORD:
                follows_work = self._shares_python_call(index, -1, lambda other: other.is_work)
                is_awaited = self._shares_python_call(index, +1, lambda other: other.role is Role.WAIT)
                identity = self.events[handle][0] if handle in self.events else ("recorded", index)
                self.events[handle] = (identity, follows_work or is_awaited)
                if follows_work and not is_awaited:  # CuPy's marker for a staging buffer
                    return None
            fields["event"], fields["implicit"] = self._event(handle)
            # A library's lucky poll of its own event must not hide a race.
            if kind is Kind.QUERY and (fields["implicit"] or handle not in self.events):
                return None
        if kind is Kind.QUERY:
            fields["ready"] = call.status == 0
        return fields

    def _shares_python_call(self, index: int, step: int, wanted: Any) -> bool:
        """Whether the same thread's neighbouring driver call is a wanted one from the same Python call."""
        calls = self.capture.calls
        for other in range(index + step, len(calls) if step > 0 else -1, step):
            if calls[other].thread == calls[index].thread:
                api = api_named(calls[other].api)
                return api is not None and calls[other].site == calls[index].site and wanted(api)
        return False

    def _work(self, call: Call, api: Api) -> dict[str, Any] | None:
        activity = self.activities.get(call.correlation)
        if activity:
            span = (activity.start - self.capture.cupti_offset, activity.end - self.capture.cupti_offset)
        elif api.role in (Role.LAUNCH, Role.LAUNCH_EX) or (
            api.role is not Role.CALLBACK and self._is_empty(call, api)
        ):
            return None  # it never ran: captured into a graph, or of no size
        else:
            span = call.ran or (call.start, call.end)
        # The two clocks agree to a few microseconds, which must not put work before its own launch.
        early = max(0, call.start - span[0])
        fields: dict[str, Any] = {"start": self._ms(span[0] + early), "end": self._ms(span[1] + early)}

        if call.signature is not None:
            fields |= self._kernel(call, call.signature)
        elif api.role in (Role.COPY, Role.MEMSET):
            fields |= _transfer(call, api, activity)
        elif api.role is Role.CALLBACK:
            reason = None if call.ran else unchecked.UNKNOWN_CALL
            fields |= {"kind": Kind.CALLBACK, "name": call.name or "callback", "unchecked": reason}
        else:
            reason = unchecked.GRAPH if "Graph" in call.api else unchecked.UNKNOWN_CALL
            fields |= {"kind": Kind.KERNEL, "name": base_name(call.api), "unchecked": reason}
        if activity and activity.device != self.first_gpu:
            fields["unchecked"] = unchecked.SEVERAL_GPUS
        return fields

    @staticmethod
    def _is_empty(call: Call, api: Api) -> bool:
        return api.role is Role.MEMSET or (api.role is Role.COPY and not _word(call, 2))

    def _kernel(self, call: Call, index: int) -> dict[str, Any]:
        signature, sizes = self.capture.signatures[index], _LAUNCH.unpack_from(call.params)
        accesses, reason = call.accesses, None
        if accesses is None:
            reason = signature.unchecked
            accesses = tuple(
                Access(region, parameter.mode, parameter.name, parameter.exact)
                for parameter, region in regions(call, signature.parameters)
            )
        if any(access.region.address in self.host_visible for access in accesses):
            reason = unchecked.HOST_VISIBLE
        return {
            "kind": Kind.KERNEL,
            "name": call.name or signature.name,
            "launch": Launch(sizes[:3], sizes[3:6], sizes[6]),
            "accesses": accesses,
            "unchecked": reason,
        }


def _transfer(call: Call, api: Api, activity: Activity | None) -> dict[str, Any]:
    target, source, nbytes = (_word(call, index) for index in range(3))
    # CUPTI has no record of a copy between two host buffers.
    memories = (activity.target_memory, activity.source_memory) if activity else (PINNED, PINNED)
    to_host, from_host = (memory in (PAGEABLE, PINNED) for memory in memories)
    ends = [(target, Mode.WRITE, to_host), (source, Mode.READ, from_host)]
    if api.role is Role.MEMSET:
        nbytes *= int(re.findall(r"\d+", call.api)[0]) // 8
        kind, direction, ends = Kind.MEMSET, Direction.ON_HOST if to_host else Direction.ON_DEVICE, ends[:1]
    else:
        kind, direction = Kind.COPY, Direction.between(from_host, to_host)
    # Pageable memory and CuPy's staging buffers are left out: their addresses are reused behind our back.
    accesses = tuple(
        Access(Region(address, nbytes), mode)
        for (address, mode, on_host), learners in zip(ends, call.pinned, strict=False)
        if learners or not on_host
    )
    return {
        "kind": kind,
        "name": "memset" if kind is Kind.MEMSET else direction.label,
        "transfer": Transfer(direction, nbytes, PAGEABLE in memories, "Async" not in call.api),
        "accesses": accesses,
        "unchecked": unchecked.UNWATCHED_PINNED if "unwatched" in call.pinned else None,
    }
