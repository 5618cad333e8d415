"""The life of a CUDA process: the driver's start, the context, and what ends their use."""

from __future__ import annotations

import os

from inflight.devices.sim.driver.devices import Devices
from inflight.devices.sim.driver.host import Host
from inflight.devices.sim.driver.memory import AddressSpace
from inflight.devices.sim.environment import OUTER_VISIBLE_DEVICES
from inflight.devices.sim.status import CudaError, CudaStatus
from inflight.interpreter import patches
from inflight.trace.model import StageKind

CUDA_12 = 12000
_LAZY_BY_DEFAULT = 12020


class Lifecycle:
    def __init__(self, host: Host, memory: AddressSpace, devices: Devices) -> None:
        self.is_started = False
        self.contexts: set[int] = set()
        self._devices = devices
        # Read from the environment once, at the driver's start; `blocks_launches` at context creation.
        self.loads_functions_eagerly = self.loads_modules_eagerly = self.blocks_launches = False
        self.driver_error: CudaStatus | None = None  # a permanent error that every call returns
        self._context_error: CudaStatus | None = None  # the same, for the calls that need a context
        self._host, self._memory, self._profile = host, memory, host.engine.profile
        patches.at_fork("after_in_child", self._after_fork)

    @property
    def has_context(self) -> bool:
        return self._devices.current in self.contexts

    @property
    def is_forked(self) -> bool:
        return self._context_error is CudaStatus.cudaErrorInitializationError

    @property
    def is_usable(self) -> bool:
        return self.has_context and not self._context_error and not self._host.engine.sticky

    def start(self) -> None:
        """Start the driver if it is not running. A failure shows in `driver_error`."""
        with self._host.turn():
            if self.is_started:
                return
            self.is_started = True
            self._read_variables()
            with self._host.stage(StageKind.DRIVER, "start driver"):
                self._host.spend(self._profile.driver_start_ms)

    def is_available(self) -> bool:
        self.start()
        return not self.driver_error and not self.is_forked

    def require_driver(self) -> None:
        if not self.is_started:
            self.start()
        if self.driver_error:
            raise CudaError(self.driver_error)

    def require_device(self, device: int) -> int:
        self.require_driver()
        if not 0 <= device < self._devices.count:
            raise CudaError(CudaStatus.cudaErrorInvalidDevice)
        return int(device)

    def create_context(self) -> None:
        """Unlike `require_context`, this does not mind a context that has faulted."""
        self.require_driver()
        if self._context_error:
            raise CudaError(self._context_error)
        with self._host.turn():
            if self.has_context:
                return
            self._memory.reserve(self._profile.context_mib << 20)
            self.contexts.add(self._devices.current)
            self.blocks_launches = os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"
            with self._host.stage(StageKind.CONTEXT, "create context"):
                if len(self.contexts) == 1:
                    self._host.note_memory(0, is_first=True)
                self._host.spend(self._profile.context_ms)
            self._host.note_memory(self._memory.used)

    def require_context(self) -> None:
        if not self.is_usable:
            self.create_context()
            if status := self._host.engine.sticky:
                raise CudaError(status)

    def destroy_context(self) -> None:
        with self._host.turn(), self._host.stage(StageKind.RESET, "reset device"):
            self._host.spend(self._profile.reset_ms)
            self._memory.invalidate()
            self.contexts.clear()
            if self._host.engine.sticky:
                self._context_error = CudaStatus.cudaErrorDevicesUnavailable
        self._host.note_memory(0)

    def _read_variables(self) -> None:
        default = "LAZY" if self._profile.cuda_version >= _LAZY_BY_DEFAULT else "EAGER"
        mode = _mode("CUDA_MODULE_LOADING", default)
        self.loads_functions_eagerly = mode == "EAGER"
        self.loads_modules_eagerly = _mode("CUDA_MODULE_DATA_LOADING", mode) == "EAGER"
        if _hides_the_device(os.environ.get("CUDA_VISIBLE_DEVICES")):
            self.driver_error = CudaStatus.cudaErrorNoDevice

    def _after_fork(self) -> None:
        if self.is_started and not self.driver_error:
            self._context_error = CudaStatus.cudaErrorInitializationError


def _mode(variable: str, default: str) -> str:
    value = os.environ.get(variable)
    return value if value in ("LAZY", "EAGER") else default


def _hides_the_device(visible: str | None) -> bool:
    # A value from the user's shell is about the machine's real GPUs, and may be why they are simulating.
    if visible is None or repr(visible) == os.environ.get(OUTER_VISIBLE_DEVICES):
        return False
    first = visible.partition(",")[0].strip()
    return first != "0" and not first.startswith("GPU-")
