"""Copies and memsets. Whether the host waits depends on the call and on the kind of memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.driver.memory import Space
from inflight.devices.sim.engine.paging.touches import Operand
from inflight.devices.sim.engine.simulation import Effect, Leg, Span, Steps
from inflight.devices.sim.status import CudaError, CudaStatus
from inflight.devices.sim.subset import refuse
from inflight.effects import unchecked
from inflight.effects.host.pinned import pinned_state
from inflight.effects.host.tracer import trace_this_thread
from inflight.trace.model import Access, Direction, Kind, Mode, Region, Transfer


class Rows(NamedTuple):
    """What makes a copy two-dimensional."""

    height: int
    target_pitch: int
    source_pitch: int


def copy(
    stream: int,
    target: int,
    source: int,
    nbytes: int,
    *,
    rows: Rows | None = None,
    synchronous: bool = False,
    staged: np.ndarray | None = None,
    keep_alive: object = None,
    library: str = "",
) -> None:
    """`nbytes` is for each row. `staged` is a library's own pinned buffer at `source`."""
    cuda, count = driver(), rows.height if rows else 1
    if not nbytes * count:
        return
    regions = [Region(target, nbytes), Region(source, nbytes)]
    if rows:
        regions = [Region(r.address, nbytes, (count,), (p,)) for r, p in zip(regions, rows[1:], strict=True)]
    spaces = cuda.memory.space_of(target), cuda.memory.space_of(source) if staged is None else Space.PINNED
    to_host, from_host = (space in (Space.PINNED, Space.PAGEABLE) for space in spaces)
    direction = Direction.between(from_host, to_host)
    gpus = cuda.memory.place_of(target)[1], cuda.memory.place_of(source)[1]
    if is_peer := spaces == (Space.DEVICE, Space.DEVICE) and gpus[0] != gpus[1]:
        direction = Direction.PEER
    pageable = Space.PAGEABLE in spaces and direction is not Direction.ON_HOST
    transfer = Transfer(direction, nbytes * count, pageable, synchronous, gpus=gpus if is_peer else ())
    transfer = transfer._replace(holds_source=keep_alive is not None)
    into, data = _bytes_of(regions[0]), _bytes_of(regions[1]) if staged is None else staged

    blocks = pageable or direction is Direction.ON_HOST or (synchronous and (to_host or from_host))
    if pageable and direction is Direction.UPLOAD and transfer.nbytes <= cuda.profile.pageable_inline_bytes:
        data, blocks = data.copy(), synchronous
    if cuda.queues[stream].capture and (pageable or direction is Direction.ON_HOST):
        refuse("Capturing a copy with pageable memory, or between host buffers,")

    def effect(_until_now: object = keep_alive) -> None:
        np.copyto(into, data)

    ends = [(Access(regions[0], Mode.WRITE), to_host), (Access(regions[1], Mode.READ), from_host)]
    _queue(stream, Kind.COPY, transfer, ends, effect, blocks, library)


def memset(stream: int, target: int, value: int, nbytes: int, *, synchronous: bool = False) -> None:
    if not nbytes:
        return
    space, region = driver().memory.space_of(target), Region(target, nbytes)
    if space is Space.PAGEABLE:
        raise CudaError(CudaStatus.cudaErrorInvalidValue, "memset needs device or pinned memory")
    into, on_host = _bytes_of(region), space is Space.PINNED
    transfer = Transfer(Direction.ON_HOST if on_host else Direction.ON_DEVICE, nbytes, False, synchronous)
    ends = [(Access(region, Mode.WRITE), on_host)]
    _queue(stream, Kind.MEMSET, transfer, ends, lambda: into.fill(value & 0xFF), synchronous and on_host)


def _bytes_of(region: Region) -> np.ndarray:
    low, high = region.extent
    flat = driver().memory.view(low, high - low)
    return as_strided(flat, (*region.shape, region.itemsize), (*region.strides, 1)) if region.shape else flat


def _legs(direction: Direction, gpus: list[int]) -> list[Leg]:
    """Without peer access, a copy between two GPUs goes down to the host and up again."""
    target, source = gpus[0], gpus[-1]
    down, up = (source, Direction.DOWNLOAD), (target, Direction.UPLOAD)
    if direction is Direction.PEER:
        devices = driver().devices
        return (
            [[down, up]]
            if devices.reaches(source, target) or devices.reaches(target, source)
            else [[down], [up]]
        )
    return [{Direction.DOWNLOAD: [down], Direction.UPLOAD: [up]}.get(direction, [])]


def _queue(
    stream: int,
    kind: Kind,
    transfer: Transfer,
    ends: list[tuple[Access, bool]],
    effect: Effect,
    blocks: bool,
    library: str = "",
) -> None:
    cuda = driver()
    states = [pinned_state(access.region.address) if on_host else "device" for access, on_host in ends]
    if any(pinned_state(access.region.address) for access, _ in ends):
        trace_this_thread()
    queue, target = cuda.queues[stream], ends[0][0].region
    legs = _legs(transfer.direction, [cuda.memory.place_of(access.region.address)[1] for access, _ in ends])
    transfer = transfer._replace(staged=len(legs) > 1)
    name = "memset" if kind is Kind.MEMSET else transfer.label
    is_managed = cuda.memory.space_of(target.address) is Space.MANAGED
    stalls = cuda.stalls_of(name, queue.gpu, [Operand(target, True)])[0] if is_managed else None

    def work(span: Span) -> Steps:
        began = cuda.engine.now
        if stalls:
            yield from stalls()
        yield from cuda.engine.transfer(span, transfer, effect, legs, kind is Kind.MEMSET)
        if stalls:
            span.start = began

    if transfer.pageable and transfer.direction is Direction.DOWNLOAD:
        cuda.host.owe_us(cuda.profile.pageable_download_us)
    with cuda.call():
        done, op = cuda.enqueue(
            queue,
            kind,
            name,
            cuda.profile.copy_call_us * (0.55 if kind is Kind.MEMSET else 1),
            work,
            kind_of_call=(kind, transfer.direction),
            transfer=transfer,
            library=library,
            # As on the GPU, pageable memory and staging buffers are left out.
            accesses=tuple(access for (access, _), state in zip(ends, states, strict=True) if state),
            unchecked=unchecked.UNWATCHED_PINNED if "unwatched" in states else None,
        )
        if blocks and done:
            cuda.block_in_call(done, op)
        if transfer.pageable:
            cuda.host.owe_copy_us(0, transfer.nbytes)  # its time is in the transfer's
