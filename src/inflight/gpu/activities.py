"""CUPTI's activity records (cupti_activity.h). Newer versions only append fields to the ones read here."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import NamedTuple

RECORD_BYTES = 96

_MEMCPY, _MEMSET, _KERNEL = 1, 2, 10
PAGEABLE, PINNED = 1, 2

# Every record has its start and end at the same place.
_COMMON = struct.Struct("<I x BB x 8x QQ")
_DEVICE_AND_CORRELATION = {
    _MEMCPY: struct.Struct("<32x I 8x I"),
    _MEMSET: struct.Struct("<32x I 8x I"),
    _KERNEL: struct.Struct("<40x I 48x I"),
}
_MEMSET_TARGET = struct.Struct("<50x H")


class Activity(NamedTuple):
    start: int
    end: int
    device: int
    source_memory: int = 0
    target_memory: int = 0


def by_correlation(records: Iterable[bytes]) -> dict[int, Activity]:
    """What the device did for each driver call. Several records of one call merge into one span."""
    found: dict[int, Activity] = {}
    for record in records:
        kind, source, target, start, end = _COMMON.unpack_from(record)
        if kind not in _DEVICE_AND_CORRELATION or not end:
            continue
        device, correlation = _DEVICE_AND_CORRELATION[kind].unpack_from(record)
        if kind != _MEMCPY:
            source, target = 0, _MEMSET_TARGET.unpack_from(record)[0] if kind == _MEMSET else 0
        if other := found.get(correlation):
            start, end = min(start, other.start), max(end, other.end)
        found[correlation] = Activity(start, end, device, source, target)
    return found
