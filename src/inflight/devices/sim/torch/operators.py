"""Queuing PyTorch's operators: the results' shapes now, from meta tensors, and their values later."""

from __future__ import annotations

import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map, tree_map_only

from inflight.devices.sim import library_kernels
from inflight.devices.sim.driver import copies
from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.driver.memory import Space, address_of
from inflight.devices.sim.subset import refuse
from inflight.devices.sim.torch import memory, streams
from inflight.effects import tensors
from inflight.effects.library_calls import LibraryCall
from inflight.interpreter.array_names import region_of_tensor
from inflight.trace.model import PYTORCH

_aten = torch.ops.aten
_PRODUCTS = ("mm", "addmm", "bmm", "baddbmm", "convolution", "convolution_backward")
_TAKE_HOST_INDICES = ("index", "index_put_", "index_put", "_index_put_impl_")
seeds = [np.random.default_rng()]


class _Thread(threading.local):
    """Below the Python API, every tensor's device is the CPU. So this says where new ones belong."""

    target = Space.PAGEABLE

    def __init__(self) -> None:
        self.forward_streams = [(0, 0)]  # autograd's number for a node, and the stream from there on


thread = _Thread()


@contextmanager
def unobserved() -> Iterator[None]:
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction(), torch.no_grad():
        yield


def _meta(tensor: Any) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def new_like(tensor: Any, space: Space) -> Any:
    like = tensor if tensor.is_meta else torch.empty_like(_meta(tensor))
    if space is Space.PAGEABLE:
        return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype)
    return memory.allocate(like, space, streams.current_stream().cuda_stream)


class SimulatedOperators(tensors.Operators):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            if torch.is_inference_mode_enabled():  # which leaves composite operators whole
                with self:
                    if (result := func.decompose(*args, **kwargs or {})) is not NotImplemented:
                        return result
            return _dispatch(func, args, kwargs or {})


def _dispatch(operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    row, given = tensors.row_of(operator), tensors.tensors_in((args, kwargs))
    is_on_gpu = any(map(memory.is_on_gpu, given)) if given else thread.target is Space.DEVICE
    is_on_gpu &= operator.namespace == "aten"
    if row is None:
        if not (is_on_gpu and "empty" in operator._opname):
            return operator(*args, **kwargs)
        return new_like(_on_meta(operator, args, kwargs), Space.DEVICE)
    if not is_on_gpu:
        tensors.report_host_use(row, tensors.operands(row, args, kwargs))
        return operator(*args, **kwargs)
    if operator is _aten._local_scalar_dense.default:
        return fetched(args[0]).item()
    if operator is _aten.copy_.default and not all(map(memory.is_on_gpu, args[:2])):
        return transfer(*args, **kwargs)
    if "sparse" in row.name:
        refuse("A sparse tensor on the GPU")
    if any(
        one.dim() and not memory.is_on_gpu(one)
        for one in (given[:1] if row.name in _TAKE_HOST_INDICES else given)
    ):
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but found cuda:0 and cpu, in {row.name}"
        )
    return _queue(operator, row, args, kwargs)


def _on_meta(operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    args, kwargs = tree_map_only(
        torch.Tensor, lambda t: _meta(t) if t.dim() or memory.is_on_gpu(t) else t, (args, kwargs)
    )
    if any(argument.name == "device" for argument in operator._schema.arguments):
        kwargs |= {"device": torch.device("meta")}
    return operator(*args, **kwargs)


def _depends_on_values(operator: Any, args: Any) -> bool:
    if operator is _aten.index.Tensor:
        return any(index.dtype is torch.bool for index in tensors.tensors_in(args[1]))
    return bool({torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & set(operator.tags))


def _queue(operator: Any, row: LibraryCall, args: Any, kwargs: dict[str, Any]) -> Any:
    named = tensors.operands(row, args, kwargs)
    later_args, later_kwargs = tree_map(memory.alias, (args, kwargs))
    seed = int(seeds[0].integers(2**63)) if torch.Tag.nondeterministic_seeded in operator.tags else None

    def compute() -> Any:
        with unobserved(), torch.inference_mode(), torch.random.fork_rng([], enabled=seed is not None):
            if seed is not None:
                torch.default_generator.manual_seed(seed)
            return operator(*later_args, **later_kwargs)

    if _depends_on_values(operator, args):
        values: list[Any] = []
        status = new_like(torch.empty((), dtype=torch.int32), Space.DEVICE)
        launch(LibraryCall("scan"), lambda: values.append(compute()), named, status)
        fetched(status)
        shapes, finish = values[0], lambda: values[0]
    else:
        shapes, finish = _on_meta(operator, args, kwargs), compute
    if any(one.alias_info for one in operator._schema.returns):
        changed = [named[name] for name in (*row.writes, *row.updates)]
        if [one.shape for one in tensors.tensors_in(changed)] != [
            one.shape for one in tensors.tensors_in(shapes)
        ]:
            refuse(f"torch.{row.name} with an `out` that it must resize")
        launch(row, finish, named, ())
        return changed[0] if len(changed) == 1 else tuple(changed)
    results = tree_map_only(torch.Tensor, lambda like: new_like(like, Space.DEVICE), shapes)
    targets = tree_map(memory.alias, results)
    launch(row, lambda: tree_map(_store, targets, finish()), named, results)
    return results


def _store(target: Any, value: Any) -> None:
    if isinstance(target, torch.Tensor) and value is not None and value.numel() * target.numel():
        if value.numel() != target.numel():
            refuse("An operator whose results have other shapes on the CPU")
        with unobserved(), torch.inference_mode():
            target.copy_(value)


def _region_on_gpu(value: Any) -> Any:
    return region_of_tensor(value) if memory.is_on_gpu(value) else None


def launch(row: LibraryCall, effect: Callable[[], object], named: dict[Any, Any], results: Any) -> None:
    stream = streams.current_stream().cuda_stream
    _require_stream_of_forward_pass(stream)
    sizes = [tensor.numel() for tensor in tensors.tensors_in((named, results))]
    cost = library_kernels.rough_cost(row.name in _PRODUCTS, sizes)
    library_kernels.launch(row, stream, effect, named, results, cost, _region_on_gpu)


def _require_stream_of_forward_pass(stream: int) -> None:
    """On a GPU, each step of the backward pass runs in the stream of its forward step."""
    known = thread.forward_streams
    if (node := torch._C._current_autograd_node()) is None:
        if known[-1][1] != stream:
            known.append((torch.autograd._get_sequence_nr() - torch.is_grad_enabled(), stream))
    elif (
        not hasattr(node, "variable")
        and known[bisect_right(known, node._sequence_nr(), key=lambda one: one[0]) - 1][1] != stream
    ):
        refuse("A backward pass in another stream than its forward pass")


def transfer(target: Any, source: Any, non_blocking: bool = False) -> Any:
    """Between the host and the GPU. A type or a layout is converted first, on the source's side."""
    stream, is_upload = streams.current_stream().cuda_stream, memory.is_on_gpu(target)
    dense = (
        target
        if torch.empty_like(_meta(target)).stride() == target.stride()
        else new_like(target, Space.DEVICE if is_upload else Space.PAGEABLE)
    )
    if (source.dtype, source.shape, source.stride()) != (dense.dtype, dense.shape, dense.stride()):
        converted = new_like(dense, Space.PAGEABLE if is_upload else Space.DEVICE)
        source = _dispatch(_aten.copy_.default, (converted, source), {})
    copies.copy(stream, dense.data_ptr(), source.data_ptr(), dense.nbytes, library=PYTORCH)
    if non_blocking:
        memory.hold_for(source if is_upload else dense, stream)
    else:
        driver().synchronize(stream)
    return target if dense is target else _dispatch(_aten.copy_.default, (target, dense), {})


def fetched(tensor: Any) -> Any:
    return transfer(new_like(tensor, Space.PAGEABLE), tensor)


def adopted(view: np.ndarray, owner: object) -> Any:
    """A tensor over another library's array."""
    like = torch.from_numpy(view)
    rest = driver().memory.rest_from(address_of(view))
    buffer = np.ctypeslib.as_ctypes(rest)
    vars(buffer)["owner"] = owner
    return memory.over(buffer, like)
