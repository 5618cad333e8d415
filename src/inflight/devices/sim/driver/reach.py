"""Whether a kernel's operands lie outside its GPU's own memory, and what follows if they do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from inflight.devices.sim.driver.devices import Devices
from inflight.devices.sim.driver.memory import AddressSpace, Space
from inflight.devices.sim.engine.paging.touches import Operand, Touches
from inflight.effects.host.pinned import pinned_state
from inflight.effects.host.tracer import trace_this_thread
from inflight.errors import KernelError
from inflight.trace.model import HOST

Tracker = Callable[[Sequence[Operand]], Touches]  # finds what a kernel really touches of these


class Reach(NamedTuple):
    operands: list[Operand]
    owners: list[int | None]  # as Pager.kernel takes them
    is_unwatched: bool


def reach_of(
    name: str, gpu: int, operands: Sequence[Operand], memory: AddressSpace, devices: Devices
) -> Reach:
    distant: list[Operand] = []
    owners: list[int | None] = []
    states = []
    for operand in operands:
        space, owner = memory.place_of(operand.region.address)
        if space is Space.PAGEABLE or (space is Space.DEVICE and owner == gpu):
            continue
        if space is not Space.DEVICE:
            states.append(pinned_state(operand.region.address))
        elif not devices.reaches(gpu, owner):
            raise KernelError(
                f"Kernel `{name}` is launched on GPU {gpu}, but has an array that is on GPU {owner}. On real "
                "hardware that is an illegal address. Copy the array over, or enable peer access."
            )
        distant.append(operand)
        owners.append({Space.DEVICE: owner, Space.PINNED: HOST}.get(space))
    if "watched" in states:
        trace_this_thread()
    return Reach(distant, owners, any(state != "watched" for state in states))
