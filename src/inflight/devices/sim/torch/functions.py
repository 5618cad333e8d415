"""What PyTorch's Python API says of devices: `device=`, `.to`, `.cuda`, `.pin_memory` and their kin."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from inflight.devices.sim.driver.arrays import DLPACK_CUDA, Capsule, hand_over
from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.driver.memory import Space, interface_of
from inflight.devices.sim.subset import refuse
from inflight.devices.sim.torch import memory, operators, streams
from inflight.effects import tensors
from inflight.interpreter import instructions

_FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor)


class _Move(torch.autograd.Function):
    """Between the host and the GPU. An asynchronous download goes to new pinned memory."""

    @staticmethod
    def forward(ctx: Any, tensor: Any, non_blocking: bool) -> Any:
        with operators.unobserved():
            on_host = Space.PINNED if non_blocking else Space.PAGEABLE
            moved = operators.new_like(tensor, on_host if memory.is_on_gpu(tensor) else Space.DEVICE)
            return operators.transfer(moved, tensor, non_blocking)

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        return _Move.apply(gradient, False), None


def _is_gpu(device: Any) -> bool:
    if isinstance(device, int) or (device is not None and torch.device(device).type == "cuda"):
        streams.require_first_gpu(device)
        return True
    return False


@instructions.paused()
def _to(tensor: Any, *args: Any, copy: bool = False, **kwargs: Any) -> Any:
    if args and isinstance(args[0], Tensor):
        args = (_device(args[0]), args[0].dtype, *args[1:])
    elif args and isinstance(args[0], int):
        args = (torch.device("cuda", args[0]), *args[1:])
    device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
    moves = device is not None and _is_gpu(device) != memory.is_on_gpu(tensor)
    converted = tensor.to(dtype=dtype, copy=copy and not moves, memory_format=layout or torch.preserve_format)
    return _Move.apply(converted, non_blocking) if moves else converted


def _on_host(tensor: Any) -> Any:
    return _to(tensor.detach(), "cpu")


def _device(tensor: Any) -> Any:
    return streams.GPU if memory.is_on_gpu(tensor) else tensor.device


def _template(tensor: Any, on_gpu: bool) -> Any:
    """One of its shape and type on that side. Its values are not needed, so nothing is copied."""
    if memory.is_on_gpu(tensor) == on_gpu:
        return tensor
    with operators.unobserved():
        return operators.new_like(tensor, Space.DEVICE if on_gpu else Space.PAGEABLE)


def _pin_memory(tensor: Any, device: Any = None) -> Any:
    if memory.is_on_gpu(tensor):
        raise RuntimeError("cannot pin a tensor that is on the GPU: only dense CPU tensors can be pinned")
    if memory.space_of(tensor) is Space.PINNED:
        return tensor
    with operators.unobserved():
        pinned = operators.new_like(tensor, Space.PINNED)
    return pinned.copy_(tensor)


def _numpy(tensor: Any, *args: Any, force: bool = False, **kwargs: Any) -> Any:
    if not force:
        raise TypeError(
            "can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy the tensor to host "
            "memory first."
        )
    return _on_host(tensor).numpy()


def _text(tensor: Any, **options: Any) -> str:
    gradient = (
        f", grad_fn=<{tensor.grad_fn.name()}>"
        if tensor.grad_fn
        else ", requires_grad=True" * tensor.requires_grad
    )
    return f"{repr(_on_host(tensor)).removesuffix(')')}, device='cuda:0'{gradient})"


def _dlpack(tensor: Any, *, stream: int | None = None, **versions: Any) -> Capsule:
    hand_over(streams.current_stream().cuda_stream, stream)
    with operators.unobserved():
        return Capsule(memory.view_of(tensor), tensor)


def _interface(tensor: Any) -> dict[str, Any]:
    """PyTorch names no stream in it, so a consumer waits for nothing."""
    with operators.unobserved():
        return interface_of(memory.view_of(tensor), None)


_FOR_ANY_TENSOR: dict[str, Any] = {
    "to": _to,
    "type_as": _to,
    "cuda": lambda tensor, device=None, non_blocking=False: _to(
        tensor, device or "cuda", non_blocking=non_blocking
    ),
    "pin_memory": _pin_memory,
    "is_pinned": lambda tensor: memory.space_of(tensor) is Space.PINNED,
}
_FOR_ONE_ON_THE_GPU: dict[str, Callable[..., Any]] = {
    "cpu": lambda tensor: _to(tensor, "cpu"),
    "device": _device,
    "is_cuda": lambda _: True,
    "is_cpu": lambda _: False,
    "get_device": lambda _: 0,
    "tolist": lambda tensor: _on_host(tensor).tolist(),
    "numpy": _numpy,
    "__array__": _numpy,
    "__repr__": _text,
    "__format__": lambda tensor, spec: _text(tensor) if tensor.dim() else format(tensor.item(), spec),
    "__cuda_array_interface__": _interface,
    "__dlpack__": _dlpack,
    "__dlpack_device__": lambda _: (DLPACK_CUDA, 0),
    "__deepcopy__": lambda tensor, memo: tensor.detach().clone().requires_grad_(tensor.requires_grad),
    "type": lambda t, dtype=None: t.type().replace(".", ".cuda.") if dtype is None else _to(t, dtype),
}


@contextmanager
def _making_in(space: Space) -> Iterator[None]:
    outer, operators.thread.target = operators.thread.target, space
    try:
        with torch.backends.mkldnn.flags(
            False, None, None, None
        ):  # its work areas are opaque to meta tensors
            yield
    finally:
        operators.thread.target = outer


class SimulatedDevices(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "__get__":
            name = getattr(func.__self__, "fget", func.__self__).__name__
        if args and isinstance(args[0], Tensor):
            if name in _FOR_ANY_TENSOR:
                return _FOR_ANY_TENSOR[name](*args, **kwargs)
            if name in _FOR_ONE_ON_THE_GPU and memory.is_on_gpu(args[0]):
                return _FOR_ONE_ON_THE_GPU[name](*args, **kwargs)
        if func in _FROM_DATA and args and isinstance(args[-1], list | tuple):
            args = (*args[:-1], tree_map_only(Tensor, _on_host, args[-1]))  # PyTorch fetches each element
        has_gpu_input = any(map(memory.is_on_gpu, tensors.tensors_in((args, kwargs))))
        device, pins = kwargs.get("device"), kwargs.get("pin_memory")
        to_gpu = has_gpu_input if device is None else _is_gpu(device)
        if not (to_gpu or has_gpu_input or pins) or func is torch._C._nn._parse_to:
            return func(*args, **kwargs)
        if torch.is_autocast_enabled("cuda"):
            refuse("torch.autocast")
        kwargs = {key: value for key, value in kwargs.items() if key not in ("device", "pin_memory")}
        if func in _FROM_DATA and hasattr(args[0], "_view"):
            args = (adopt(args[0]), *args[1:])
        elif args and isinstance(args[0], Tensor) and func not in _FROM_DATA and tensors.takes_template(name):
            args, has_gpu_input = (_template(args[0], to_gpu), *args[1:]), to_gpu
        is_direct = to_gpu and func not in _FROM_DATA and (has_gpu_input or not tensors.tensors_in(args))
        if is_direct:
            with _making_in(Space.DEVICE):
                return func(*args, **kwargs)
        needs_gradient = kwargs.pop("requires_grad", False)
        made = _to(func(*args, **kwargs), "cuda" if to_gpu else "cpu")
        made = _pin_memory(made) if pins else made
        return made.requires_grad_() if needs_gradient else made


def adopt(array: Any) -> Any:
    """By the array interface, for which PyTorch waits for nothing."""
    with operators.unobserved():
        return operators.adopted(driver().memory.described(array.__cuda_array_interface__), array)


def _bytes_of(storage: Any) -> Any:
    with operators.unobserved():
        return torch.empty(0, dtype=torch.uint8).set_(storage)


def saving(storage: Any) -> str | None:
    """The download waits, so the bytes that PyTorch then takes from the storage are the right ones."""
    if not memory.is_on_gpu(whole := _bytes_of(storage)):
        return None
    _Move.apply(whole, False)
    return str(streams.GPU)


def loading(storage: Any, location: str) -> Any:
    if location.startswith("cuda") and _is_gpu(location):
        return _Move.apply(_bytes_of(storage), False).untyped_storage()
    return None


def from_dlpack(original: Callable[..., Any], array: Any, **options: Any) -> Any:
    if not hasattr(array, "__dlpack_device__") or array.__dlpack_device__()[0] != DLPACK_CUDA:
        return original(array, **options)
    shared = array.__dlpack__(stream=streams.current_stream().cuda_stream or 1)
    with operators.unobserved():
        return operators.adopted(*shared)
