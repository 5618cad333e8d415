"""Compiling and loading: what each costs in time and device memory, and when the driver does it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from inflight.devices.sim.driver.host import Host
from inflight.devices.sim.driver.lifecycle import Lifecycle
from inflight.devices.sim.driver.memory import AddressSpace
from inflight.devices.sim.driver.queues import Queues
from inflight.trace.model import Kind, StageKind

_PAGE = 2 << 20  # the driver takes memory for code in pages. The context comes with the first


@dataclass(eq=False)
class Module:
    name: str
    kernels: int = 1
    data_bytes: int = 0
    is_loaded: bool = False
    functions: set[str] = field(default_factory=set)  # those loaded one by one


class Loader:
    def __init__(self, host: Host, lifecycle: Lifecycle, memory: AddressSpace, queues: Queues) -> None:
        self._host, self._lifecycle, self._memory, self._queues = host, lifecycle, memory, queues
        self._profile = host.engine.profile
        self._code_bytes = 0
        self._has_cublas = False

    @contextmanager
    def compiling(self, name: str, ms: float) -> Iterator[None]:
        """A library's compile step. Any load that it does eagerly goes inside the block."""
        self._lifecycle.require_context()
        with self._host.turn() as start:
            self._host.spend(ms)
            try:
                yield
            finally:
                self._host.note(Kind.COMPILE, f"compile {name}", start, subject=name)

    def load_module(self, module: Module) -> None:
        """This waits for the work that is running. That is a stall, and orders nothing."""
        if module.is_loaded:
            return
        profile, eager = self._profile, self._lifecycle.loads_functions_eagerly
        each_us = profile.module_kernel_us + eager * profile.eager_function_us
        with self._loading(StageKind.MODULE, module.name):
            self._host.block(self._queues.tails())
            self._take_memory(module.kernels * eager, module.data_bytes, module.name)
            self._host.spend_us(profile.module_load_us + module.kernels * each_us)
        module.is_loaded = True

    def load_function(self, module: Module, name: str) -> None:
        self.load_module(module)
        if not self._lifecycle.loads_functions_eagerly and name not in module.functions:
            with self._loading(StageKind.FUNCTION, name):
                self._take_memory(1, 0, name)
                self._host.spend_us(self._profile.function_load_us)
            module.functions.add(name)

    def load_cublas(self) -> None:
        """Load cuBLAS at its first call. Its modules are modelled as equal in size."""
        if self._has_cublas:
            return
        profile = self._profile
        count, ms, mib = (
            (profile.cublas_eager_modules, profile.cublas_eager_ms, profile.cublas_eager_mib)
            if self._lifecycle.loads_functions_eagerly
            else (profile.cublas_lazy_modules, profile.cublas_lazy_ms, profile.cublas_lazy_mib)
        )
        self._lifecycle.require_context()
        self._memory.require_room(mib << 20, "while loading cuBLAS")
        for _ in range(count):
            with self._loading(StageKind.MODULE, "a module"):
                self._host.block(self._queues.tails())
                self._memory.reserve((mib << 20) // count)
                self._host.spend(ms / count)
        self._has_cublas = True

    @contextmanager
    def _loading(self, kind: StageKind, name: str) -> Iterator[None]:
        self._lifecycle.require_context()
        with self._host.turn():
            with self._host.stage(kind, f"load {name}", name):
                yield
            self._host.note_memory(self._memory.used)

    def _take_memory(self, functions: int, data_bytes: int, name: str) -> None:
        code_bytes = self._code_bytes + functions * self._profile.function_bytes
        nbytes = (code_bytes // _PAGE - self._code_bytes // _PAGE + data_bytes // _PAGE) * _PAGE
        self._memory.require_room(nbytes, f"while loading {name}")
        self._memory.reserve(nbytes)
        self._code_bytes = code_bytes
