"""What a PyTorch operator reads and writes, from its schema. Both devices use it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from inflight.effects.host import pinned, reports
from inflight.effects.host.watched import WatchedArray
from inflight.effects.library_calls import LibraryCall, leaves
from inflight.interpreter import patches
from inflight.interpreter.array_names import region_of_tensor
from inflight.trace.model import PYTORCH, Access, Mode, Region

# These schemas leave out that the running statistics change.
_BATCH_NORMS = ("native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm")
_OVERWRITING = ("copy_", "fill_", "zero_", "normal_", "uniform_", "random_", "bernoulli_")
_INDEXING = ("index", "index_select", "gather", "take", "embedding", "index_put_", "_index_put_impl_")
_INDEXING += ("scatter_", "scatter_add_", "index_add_", "index_copy_", "index_fill_")  # type: ignore[assignment]


class Operators(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Or the first operator would import the compiler, which takes seconds."""
        return False


@cache
def row_of(operator: Any) -> LibraryCall | None:
    """None if it touches no element, as a view does."""
    schema, name = operator._schema, operator._opname
    is_view = operator.is_view or torch.Tag.inplace_view in operator.tags
    if is_view or name.startswith(
        ("empty", "new_empty", "is_", "_has_", "sym_", "record_stream", "_unsafe_view")
    ):
        return None
    names = tuple(argument.name for argument in schema.arguments)
    changed = [one for one in schema.arguments if one.alias_info and one.alias_info.is_write]
    writes = tuple(one.name for one in changed if one.is_out or name in _OVERWRITING)
    updates = tuple(one.name for one in changed if one.name not in writes)
    if name in _BATCH_NORMS:
        updates += ("running_mean", "running_var")
    partly = names[:1] if name in _INDEXING else ()
    return LibraryCall(name, names, writes, updates, partly, library=PYTORCH, kernel=name.strip("_"))


def takes_template(name: str) -> bool:
    """Whether its first tensor gives only a shape, a type or a device."""
    return name.endswith("_like") or name.startswith("new_")


def operands(row: LibraryCall, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[Any, Any]:
    """The arguments whose elements count, by name."""
    named = row.named(args, kwargs)
    if takes_template(row.name):
        del named["self"]
    if row.name in _BATCH_NORMS and not named["training"]:
        named |= {f"{name} ": named.pop(name) for name in row.updates}  # only read
    return named


def tensors_in(value: Any) -> list[Any]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def is_watched(tensor: Any) -> bool:
    return tensor.layout is torch.strided and pinned.pinned_state(tensor.data_ptr()) == "watched"


def watch(tensor: Any) -> None:
    """From now on, the host's use of this pinned tensor counts."""
    storage = tensor.untyped_storage()
    pinned.register(storage.data_ptr(), storage.data_ptr() + storage.nbytes(), "watched", storage)


def report_host_use(row: LibraryCall, named: Mapping[Any, Any]) -> None:
    def region_of(value: Any) -> Any:
        return region_of_tensor(value) if isinstance(value, torch.Tensor) and is_watched(value) else None

    for access in row.accesses(named, (), region_of) if reports.is_heard() else ():
        reports.deliver(access)


def watch_conversions() -> None:
    """These read a tensor without an operator."""

    def as_watched(original: Callable[..., Any], tensor: Any, *args: Any, **kwargs: Any) -> Any:
        array = original(tensor, *args, **kwargs)
        return array.view(WatchedArray) if pinned.pinned_state(array.ctypes.data) == "watched" else array

    def reading(original: Callable[..., Any], tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if is_watched(tensor) and (region := region_of_tensor(tensor)):
            reports.deliver(Access(region, Mode.READ))
        return original(tensor, *args, **kwargs)

    def saving(storage: Any) -> None:
        if pinned.pinned_state(storage.data_ptr()) == "watched":
            reports.deliver(Access(Region(storage.data_ptr(), storage.nbytes()), Mode.READ))

    patches.wrap(torch.Tensor, "numpy", as_watched)
    for name in ("tolist", "__array__", "__dlpack__"):
        patches.wrap(torch.Tensor, name, reading)
    hear_of_files(saving, lambda storage, location: None)


def hear_of_files(saving: Callable[[Any], str | None], loading: Callable[[Any, str], Any]) -> None:
    """PyTorch asks for each storage's device just before it saves the bytes, or after it loads them."""
    known = torch.serialization._package_registry
    patches.replace(torch.serialization, "_package_registry", [(-len(known), saving, loading), *known])


def hold_for(tensor: Any, stream: int, tell: Callable[[int, int, int], None]) -> None:
    """PyTorch will not reuse this block until the stream has done what it holds when the tensor is dropped.

    That follows `record_stream`, or an asynchronous copy of a pinned tensor. `tell` hears of the drop.
    """
    storage = tensor.untyped_storage()
    streams = vars(storage).setdefault("_inflight_held_for", set())
    if stream not in streams:
        streams.add(stream)
        low = storage.data_ptr()
        weakref.finalize(storage, tell, low, low + storage.nbytes(), stream).atexit = False
