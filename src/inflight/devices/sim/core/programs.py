"""cuda.core's `Program` and `launch`, for the CUDA C that the simulator knows."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from inflight.devices.sim.core.memory import Buffer
from inflight.devices.sim.core.streams import handle_of, options_of
from inflight.devices.sim.driver.arrays import DeviceArray
from inflight.devices.sim.raw_kernels import CudaSource
from inflight.devices.sim.subset import StandIn, only_defaults, refuse

_HARMLESS_OPTIONS = {"name", "std", "arch", "lineinfo", "use_fast_math", "fma", "max_register_count"}


class ProgramOptions:
    def __init__(self, define_macro: Any = (), **others: Any) -> None:
        for name in others.keys() - _HARMLESS_OPTIONS:
            refuse(f"cuda.core.ProgramOptions with `{name}`")
        macros = define_macro if isinstance(define_macro, list) else [define_macro] if define_macro else []
        self._flags = tuple(f"-D{one if isinstance(one, str) else '='.join(one)}" for one in macros)


class Kernel(StandIn):
    _real_name = "cuda.core.Kernel"

    def __init__(self, source: CudaSource, name: str) -> None:
        source.kernel(name)
        self._source, self._name = source, name


class ObjectCode(StandIn):
    _real_name = "cuda.core.ObjectCode"

    def __init__(self, source: CudaSource) -> None:
        source.built()
        self._source = source

    def get_kernel(self, name: str) -> Kernel:
        return Kernel(self._source, name)


class Program(StandIn):
    _real_name = "cuda.core.Program"

    def __init__(self, code: str, code_type: str, options: Any = None) -> None:
        only_defaults(self._real_name, code_type=(code_type.lower(), "c++"))
        self._source = CudaSource(code, options_of(ProgramOptions, options)._flags)

    def compile(
        self, target_type: str, name_expressions: Any = (), logs: Any = None, *, cache: Any = None
    ) -> ObjectCode:
        return ObjectCode(self._source._replace(name_expressions=tuple(name_expressions)))

    def close(self) -> None:
        """It holds nothing to give back."""


class LaunchConfig:
    def __init__(
        self,
        grid: Any = None,
        cluster: Any = None,
        block: Any = None,
        shmem_size: int | None = None,
        **others: Any,
    ) -> None:
        for name in [name for name, value in {"cluster": cluster, **others}.items() if value]:
            refuse(f"cuda.core.LaunchConfig with `{name}`")
        self.grid, self.block = ((*np.atleast_1d(sizes).tolist(), 1, 1)[:3] for sizes in (grid, block))
        self.shmem_size = shmem_size or 0


def launch(stream: Any, config: LaunchConfig, kernel: Kernel, *kernel_args: Any) -> None:
    if any(isinstance(arg, DeviceArray | np.ndarray) for arg in kernel_args):
        raise TypeError("the argument is of unsupported type: pass an array's address, such as `x.data.ptr`")
    args = [np.array(arg)[()] if isinstance(arg, ctypes._SimpleCData) else arg for arg in kernel_args]
    addresses = [arg.handle if isinstance(arg, Buffer) else arg for arg in args]
    sizes = {arg.handle: arg.size for arg in args if isinstance(arg, Buffer)}
    source, handle = kernel._source, handle_of(stream)
    source.launch(kernel._name, handle, config.grid, config.block, config.shmem_size, addresses, sizes)
