"""What one launch, copy or memset touched, from its raw arguments."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator
from math import prod
from typing import Any

from inflight.devices.cupti.activities import (
    DEVICE,
    DOWNLOAD,
    PAGEABLE,
    PEER_TO_PEER,
    PINNED,
    UPLOAD,
    Activity,
)
from inflight.devices.cupti.apis import Role
from inflight.devices.cupti.raw import Call, Parameter, Signature, address_of
from inflight.effects import unchecked
from inflight.effects.reach import Extent, Sizes, edges, reach
from inflight.trace.model import Access, Direction, Kind, Launch, Mode, Region, Transfer

_LAUNCH = struct.Struct("<8x 3I 3I I")


def _regions(call: Call, parameters: tuple[Parameter, ...]) -> Iterator[tuple[Parameter, Region]]:
    for parameter, raw in zip(parameters, call.arguments, strict=False):
        address, rest = address_of(raw), raw[8:]
        if parameter.layout in ("cupy", "numba"):  # CuPy puts the size before the shape
            skipped = 8 if parameter.layout == "cupy" else 0
            words = struct.unpack_from(f"<{2 * parameter.ndim}q", rest, skipped)
            shape, strides = words[: parameter.ndim], words[parameter.ndim :]
        else:
            blocks, count = prod(_LAUNCH.unpack_from(call.params)[:3]), int.from_bytes(rest, "little")
            length = {"elements": count, "segments": count * blocks, "per-block": blocks}[parameter.layout]
            shape, strides = (length,), (parameter.itemsize,)
        yield parameter, Region(address, parameter.itemsize, shape, strides)


class Launches:
    """Describes launches. A loop makes the same one many times over, and it is read once."""

    def __init__(self, is_host_visible: Callable[[int], bool]) -> None:
        self._is_host_visible = is_host_visible
        self._read: dict[object, tuple[Launch, tuple[Access, ...]]] = {}

    def fields(self, call: Call, signature: Signature) -> dict[str, Any]:
        key = id(signature), call.params[8 : _LAUNCH.size], call.arguments
        if (read := self._read.get(key)) is None:
            read = self._read[key] = _launch_and_accesses(call, signature)
        (launch, accesses), reason = read, signature.unchecked
        if call.accesses is not None:
            accesses, reason = call.accesses, None
        for access in accesses:
            if self._is_host_visible(address := access.region.address) and address not in call.watched:
                reason = unchecked.HOST_VISIBLE
        name = call.name or signature.name
        return {
            "kind": Kind.KERNEL,
            "name": name,
            "launch": launch,
            "accesses": accesses,
            "unchecked": reason,
        }


def _launch_and_accesses(call: Call, signature: Signature) -> tuple[Launch, tuple[Access, ...]]:
    sizes = _LAUNCH.unpack_from(call.params)
    launch, arrays = Launch(sizes[:3], sizes[3:6], sizes[6]), list(_regions(call, signature.parameters))
    shapes = {parameter.name: region.shape for parameter, region in arrays}
    accesses = []
    for (parameter, region), raw in zip(arrays, call.arguments, strict=False):
        accesses += _accesses(parameter, region, launch, shapes | _counts(parameter, raw))
    return launch, tuple(accesses)


def _accesses(parameter: Parameter, region: Region, launch: Launch, sizes: Sizes) -> list[Access]:
    whole = Access(region, parameter.mode, parameter.name, parameter.exact)
    if parameter.only_first and region.shape[0]:
        return [whole._replace(region=region._replace(shape=(1,)))]
    if not parameter.exact or not parameter.sweeps:
        return [whole]
    extent = reach(parameter.sweeps, region.shape, launch, sizes)
    # A stencil skips the edges of what it writes, but reads them as its neighbours.
    if extent is Extent.LIKELY_ALL and parameter.mode is not Mode.READ:
        inner = _within(region, edges(parameter.sweeps, region.shape, launch, sizes))
        return [whole._replace(region=inner), whole._replace(exact=False)]
    return [whole._replace(exact=extent > Extent.PART)]


def _within(region: Region, margins: list[int]) -> Region:
    address, shape = region.address, list(region.shape)
    for axis, margin in enumerate(margins):
        if shape[axis] > 2 * margin:
            address += margin * region.strides[axis]
            shape[axis] -= 2 * margin
    return region._replace(address=address, shape=tuple(shape))


def _counts(parameter: Parameter, raw: bytes) -> dict[str, int]:
    values = {}
    for name, (_, size) in zip(parameter.counts[::-1], parameter.slots[::-1], strict=False):
        raw, values[name] = raw[:-size], int.from_bytes(raw[-size:], "little")
    return values


def transfer_fields(call: Call, role: Role, activity: Activity | None) -> dict[str, Any]:
    *addresses, width = map(call.word, (0, 2, 4) if role is Role.COPY_PEER else (0, 1, 2))
    rows = call.word(3) if role is Role.COPY_2D else 1
    # CUPTI has no record of a copy between two host buffers.
    memories = (activity.target_memory, activity.source_memory) if activity else (PINNED, PINNED)
    routes = set(activity.routes if activity else ())
    is_peer = _joins_two_gpus(call, routes)
    if is_peer or role is Role.COPY_PEER:  # a staged copy's records name the driver's own host buffer
        memories = (DEVICE, DEVICE)
    to_host, from_host = (memory in (PAGEABLE, PINNED) for memory in memories)
    kind, direction = Kind.COPY, Direction.PEER if is_peer else Direction.between(from_host, to_host)
    ends = [(Mode.WRITE, to_host), (Mode.READ, from_host)]
    if role is Role.MEMSET:
        width *= int(re.findall(r"\d+", call.api)[0]) // 8
        kind, direction, ends = Kind.MEMSET, Direction.ON_HOST if to_host else Direction.ON_DEVICE, ends[:1]
    accesses = []
    for end, (mode, on_host) in enumerate(ends):
        layout = ((rows,), (call.word(4 + end),)) if role is Role.COPY_2D else ((), ())
        # Pageable memory and CuPy's staging buffers are left out: we cannot see their addresses reused.
        if not on_host or call.pinned[end]:
            accesses.append(Access(Region(addresses[end], width, *layout), mode))
    is_staged = is_peer and bool(routes & {UPLOAD, DOWNLOAD})
    gpus = tuple(gpu for gpu in call.gpus if is_peer and gpu is not None)
    transfer = Transfer(
        direction, width * rows, PAGEABLE in memories, "Async" not in call.api, is_staged, gpus
    )
    return {
        "kind": kind,
        "name": "memset" if kind is Kind.MEMSET else transfer.label,
        "transfer": transfer,
        "accesses": tuple(accesses),
        "unchecked": unchecked.UNWATCHED_PINNED if "unwatched" in call.pinned else None,
    }


def _joins_two_gpus(call: Call, routes: set[int]) -> bool:
    """Prefer `call.gpus`, since CUPTI may record a copy within one GPU as one between peers."""
    if call.gpus and None not in call.gpus:
        return call.gpus[0] != call.gpus[1]
    return PEER_TO_PEER in routes
