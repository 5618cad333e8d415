"""A trace's records as JSON values and back. docs/trace-format.md describes them."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import StrEnum
from typing import Any

from inflight.trace.model import (
    Access,
    Device,
    Direction,
    Finding,
    Kind,
    Launch,
    Mode,
    Op,
    Region,
    Source,
    Stream,
    StreamKind,
    Trace,
    Transfer,
)

FORMAT = 1

_MAX_TIME = 1e12  # ms; thirty years
_MAX_INT = 2**64
_MAX_BYTES = 2**63  # NumPy, which compares regions, counts in signed 64 bits
_MAX_DIMENSIONS = 63  # and needs one more for an item's bytes

Reader = Callable[[Any], Any]


class Damage(Exception):
    """What is wrong with a value. Each enclosing reader adds its step to `where`."""

    def __init__(self, problem: str, where: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.where = where

    def __str__(self) -> str:
        return f"{self.where.lstrip('.')} {self.problem}"


def encode(trace: Trace) -> dict[str, Any]:
    # Loops repeat a few sources and accesses many times over, so each is converted once.
    parts: dict[type, dict[Any, Any]] = {kind: {} for kind in (Source, Access, Transfer, Launch)}

    def plain(value: Any) -> Any:
        if not hasattr(value, "_fields"):
            return [plain(item) if isinstance(item, tuple) else item for item in value]
        known = parts.get(type(value))
        if known is None:
            return fields(value)
        if value not in known:
            known[value] = fields(value)
        return known[value]

    def fields(record: Any) -> dict[str, Any]:
        defaults = record._field_defaults
        return {
            key: plain(value) if isinstance(value, tuple) else value
            for key, value in zip(record._fields, record, strict=True)
            if value is not None and value != defaults.get(key)
        }

    return {
        "format": FORMAT,
        "device": plain(trace.device),
        "host_end": trace.host_end,
        "races_checked": trace.races_checked,
        "findings": plain(trace.findings),
        "unchecked": [
            {"op": op.id, "name": op.name, "line": op.source and op.source.line, "reason": op.unchecked}
            for op in trace.unchecked
        ],
        "streams": plain(trace.streams),
        "ops": plain(trace.ops),
    }


def decode(document: dict[str, Any]) -> Trace:
    """Raises Damage, unless the trace is safe to analyse and to draw."""
    trace: Trace = _trace(document)
    for index, stream in enumerate(trace.streams):
        if stream.id != index:
            raise Damage(f"should be {index}, its place in the list, not {stream.id}", f"streams[{index}].id")
    for index, op in enumerate(trace.ops):
        if fault := _fault(trace, index, op):
            raise Damage(fault[1], f"ops[{index}].{fault[0]}")
    for index, finding in enumerate(trace.findings):
        if any(op >= len(trace.ops) for op in finding.ops):
            raise Damage("names an operation that is not in the file", f"findings[{index}].ops")
    return trace


def _fault(trace: Trace, index: int, op: Op) -> tuple[str, str] | None:
    if op.id != index:
        return "id", f"should be {index}, its place in the list, not {op.id}"
    if op.stream is not None and op.stream >= len(trace.streams):
        return "stream", f"names stream {op.stream}, which is not in the file"
    if op.parent is not None:
        parent = trace.ops[op.parent] if op.parent < index else None
        if parent is None or parent.kind is not Kind.CALLBACK or parent.parent is not None:
            return "parent", f"should name an earlier callback, not operation {op.parent}"
    if op.host_end < op.host_start:
        return "host_end", "is before host_start"
    if op.start is not None and op.end is not None and op.end < op.start:
        return "end", "is before start"
    return None


def _expected(wanted: str, value: Any) -> Damage:
    names = {dict: "an object", list: "a list", type(None): "null"}
    found = names.get(type(value)) or ascii(value)
    return Damage(f"should be {wanted}, not {found if len(found) <= 40 else found[:37] + '...'}")


def _exactly(kind: type, wanted: str) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not kind:
            raise _expected(wanted, value)
        return value

    return read


def _whole(least: int, wanted: str) -> Reader:
    def read(value: Any) -> int:
        if type(value) is float and value.is_integer() and abs(value) < 2**53:
            value = int(value)  # some tools write 7 as 7.0
        if type(value) is not int or value < least:
            raise _expected(wanted, value)
        if value >= _MAX_INT:
            raise Damage("is too large")
        return value

    return read


def _number(limit: float, wanted: str) -> Reader:
    def read(value: Any) -> float:
        if type(value) not in (float, int) or not -limit <= value <= limit:
            raise _expected(wanted, value)
        return float(value)

    return read


def _one_of(choices: type[StrEnum]) -> Reader:
    members = {member.value: member for member in choices}

    def read(value: Any) -> StrEnum:
        if type(value) is not str or value not in members:
            raise _expected(f"one of {', '.join(members)}", value)
        return members[value]

    return read


def _list_of(reader: Reader) -> Reader:
    def read(value: Any) -> tuple[Any, ...]:
        if type(value) is not list:
            raise _expected("a list", value)
        items = []
        try:
            for item in value:
                items.append(reader(item))
        except Damage as damage:
            damage.where = f"[{len(items)}]{damage.where}"
            raise
        return tuple(items)

    return read


def _record(make: Any, **readers: Reader) -> Reader:
    """Unknown keys are skipped, and null stands for a key that is left out."""
    optional = make._field_defaults if hasattr(make, "_fields") else ("races_checked", "findings")
    required = [key for key in readers if key not in optional]

    def read(value: Any) -> Any:
        if type(value) is not dict:
            raise _expected("an object", value)
        found = {}
        try:
            for key, item in value.items():
                if item is not None and key in readers:
                    found[key] = readers[key](item)
        except Damage as damage:
            damage.where = f".{key}{damage.where}"
            raise
        for key in required:
            if key not in found:
                raise Damage("is missing", f".{key}")
        return make(**found)

    return read


def _region(value: Any) -> Region:
    region: Region = _region_fields(value)
    if len(region.shape) != len(region.strides):
        raise Damage(f"has {len(region.shape)} numbers in its shape but {len(region.strides)} in its strides")
    if len(region.shape) > _MAX_DIMENSIONS:
        raise Damage(f"has more than {_MAX_DIMENSIONS} dimensions")
    low, high = region.extent
    size = math.prod(region.shape, start=region.itemsize)
    if low < 0 or max(high, size, *map(abs, region.strides)) >= _MAX_BYTES:
        raise Damage("reaches outside the address space")
    return region


_text = _exactly(str, "text")
_flag = _exactly(bool, "true or false")
_integer = _whole(-_MAX_INT, "a whole number")
_count = _whole(0, "a whole number from 0 up")
_time = _number(_MAX_TIME, "a time in milliseconds")
_counts = _list_of(_count)

_region_fields = _record(Region, address=_count, itemsize=_count, shape=_counts, strides=_list_of(_integer))
_op = _record(
    Op,
    id=_count,
    kind=_one_of(Kind),
    name=_text,
    host_start=_time,
    host_end=_time,
    thread=_count,
    source=_record(Source, file=_text, line=_integer, text=_text),
    stream=_count,
    start=_time,
    end=_time,
    accesses=_list_of(_record(Access, region=_region, mode=_one_of(Mode), name=_text, exact=_flag)),
    event=_integer,
    ready=_flag,
    repeats=_count,
    transfer=_record(
        Transfer, direction=_one_of(Direction), nbytes=_count, pageable=_flag, synchronous=_flag
    ),
    launch=_record(Launch, grid=_counts, block=_counts, shared_bytes=_count),
    unchecked=_text,
    implicit=_flag,
    parent=_count,
    value=_number(1e300, "a number"),
    since=_integer,
    overhead=_time,
)
_finding = _record(
    Finding, kind=_text, message=_text, lines=_list_of(_integer), ops=_counts, occurrences=_count
)
_trace = _record(
    Trace,
    device=_record(Device, name=_text, simulated=_flag),
    ops=_list_of(_op),
    streams=_list_of(_record(Stream, id=_count, kind=_one_of(StreamKind), name=_text, priority=_integer)),
    host_end=_time,
    races_checked=_flag,
    findings=_list_of(_finding),
)
