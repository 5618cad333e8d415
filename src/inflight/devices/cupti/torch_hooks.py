"""While a PyTorch operator runs, the kernels that it launches carry what its schema says."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from inflight.devices.cupti import live_capture
from inflight.devices.cupti.apis import Role
from inflight.effects import tensors
from inflight.effects.host.pinned import pinned_state
from inflight.interpreter import patches
from inflight.interpreter.array_names import region_of_tensor
from inflight.trace.model import PYTORCH, Region


def install() -> None:
    patches.wrap(torch.Tensor, "record_stream", _record_stream)
    tensors.watch_conversions()


@contextmanager
def following_operators() -> Iterator[None]:
    """Modes belong to a thread. The backward pass stays on the caller's, to have the learner's line."""

    def in_new_thread(original: Callable[..., None], thread: Any) -> None:
        with _TracedOperators(), torch.autograd.set_multithreading_enabled(False):
            original(thread)

    with (
        _TracedOperators(),
        torch.autograd.set_multithreading_enabled(False),
        patches.wrap(threading.Thread, "_bootstrap_inner", in_new_thread),
    ):
        yield


def _record_stream(original: Callable[..., None], tensor: Any, stream: Any) -> None:
    original(tensor, stream)
    tensors.hold_for(tensor, stream.cuda_stream, live_capture.held)


def _region_on_gpu(value: Any) -> Region | None:
    return region_of_tensor(value) if isinstance(value, torch.Tensor) and value.is_cuda else None


def _is_pinned(tensor: Any) -> bool:
    """A pinned tensor is watched from then on."""
    if not tensor.is_cpu or tensor.layout is not torch.strided:
        return False
    if pinned_state(tensor.data_ptr()) == "watched":
        return True
    if torch.cuda.is_initialized() and tensor.is_pinned():
        tensors.watch(tensor)
        return True
    return False


class _TracedOperators(tensors.Operators):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, listener = kwargs or {}, live_capture.listener
        if listener is None or func.is_view:
            return func(*args, **kwargs)
        row, given = tensors.row_of(func), tensors.tensors_in((*args, *kwargs.values()))
        pinned = [*filter(_is_pinned, given)]
        if row and pinned and not _involves_a_gpu(given, kwargs):
            tensors.report_host_use(row, tensors.operands(row, args, kwargs))
        start = live_capture.position()
        result = func(*args, **kwargs)
        made = tensors.tensors_in(result) if _makes_its_results(func) else []
        made_pinned = [*filter(_is_pinned, made)]
        listener.capture.handouts += [(start, one.data_ptr()) for one in made if one.layout is torch.strided]
        launches = live_capture.opaque_launches(start) if row else []
        if live_capture.position() > start + len(launches):
            _note_polls_and_copies(start, pinned, made_pinned)
        if row and launches and all(tensor.layout is torch.strided for tensor in given + made):
            for launch in launches:
                launch.name, launch.accesses, launch.library = row.label, (), PYTORCH
            named = tensors.operands(row, args, kwargs)
            live_capture.attach(launches[-1], row.accesses(named, made, _region_on_gpu))
        return result


@cache
def _makes_its_results(operator: Any) -> bool:
    return not any(one.alias_info for one in operator._schema.returns)


def _involves_a_gpu(given: list[Any], kwargs: dict[str, Any]) -> bool:
    return any(tensor.is_cuda for tensor in given) or getattr(kwargs.get("device"), "type", "") == "cuda"


def _note_polls_and_copies(start: int, pinned: list[Any], made_pinned: list[Any]) -> None:
    for _, poll in live_capture.calls_since(start, Role.QUERY):  # by an allocator, of its own events
        poll.library = PYTORCH
    for _, copy in live_capture.calls_since(start, Role.COPY):
        copy.library = PYTORCH
        if made_pinned:  # it was not known to be pinned when the copy was made
            copy.pinned = ("watched", *copy.pinned[1:])
        for tensor in pinned + made_pinned:
            tensors.hold_for(tensor, torch.cuda.current_stream().cuda_stream, live_capture.held)
