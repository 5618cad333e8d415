"""cupy.RawModule and cupy.RawKernel, for the CUDA C that the simulator knows."""

from __future__ import annotations

from typing import Any

from inflight.devices.sim.cupy.pointers import MemoryPointer
from inflight.devices.sim.cupy.streams import pointer_of
from inflight.devices.sim.raw_kernels import CudaSource
from inflight.devices.sim.subset import StandIn, only_defaults


class RawKernel(StandIn):
    _real_name = "cupy.RawKernel"

    def __init__(
        self,
        code: str,
        name: str,
        options: tuple[str, ...] = (),
        backend: str = "nvrtc",
        *,
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        jitify: bool | None = None,
    ) -> None:
        only_defaults(
            self._real_name,
            backend=(backend, "nvrtc"),
            translate_cucomplex=(translate_cucomplex, False),
            enable_cooperative_groups=(enable_cooperative_groups, False),
            jitify=(bool(jitify), False),
        )
        self._source, self._name = CudaSource(code, options), name

    @property
    def name(self) -> str:
        return self._name

    def compile(self, log_stream: Any = None) -> None:
        self._source.kernel(self._name)

    def __call__(
        self, grid: Any, block: Any, args: tuple[Any, ...], *, shared_mem: int = 0, stream: Any = None
    ) -> None:
        self.compile()
        for sizes in (grid, block):
            if not isinstance(sizes, tuple):
                raise TypeError(f"A raw kernel's grid and block are tuples, such as (1,), not {sizes!r}")
        given = [arg.ptr if isinstance(arg, MemoryPointer) else arg for arg in args]
        self._source.launch(self._name, pointer_of(stream), grid, block, shared_mem, given)


class RawModule(StandIn):
    _real_name = "cupy.RawModule"

    def __init__(
        self,
        *,
        code: str | None = None,
        path: str | None = None,
        options: tuple[str, ...] = (),
        backend: str = "nvrtc",
        translate_cucomplex: bool = False,
        enable_cooperative_groups: bool = False,
        name_expressions: Any = None,
        jitify: bool | None = None,
    ) -> None:
        only_defaults(
            self._real_name,
            path=(path, None),
            backend=(backend, "nvrtc"),
            translate_cucomplex=(translate_cucomplex, False),
            enable_cooperative_groups=(enable_cooperative_groups, False),
            jitify=(bool(jitify), False),
        )
        if not isinstance(code, str):
            raise TypeError("Exactly one of `code` and `path` keyword arguments must be given.")
        self._source = CudaSource(code, options, tuple(name_expressions or ()))

    def compile(self, log_stream: Any = None) -> None:
        self._source.built()

    def get_function(self, name: str) -> RawKernel:
        kernel = RawKernel(self._source.code, name)
        kernel._source = self._source
        kernel.compile()
        return kernel
