"""Device memory in use by this process. CUDA counts every process's, so we subtract what was there before."""

from __future__ import annotations

import re
import subprocess

from cuda.bindings import driver


class MemoryGauge:
    """Make it before the context exists."""

    def __init__(self) -> None:
        self._used_before = _used_by_uuid()
        self._context: driver.CUcontext | None = None
        self._others = 0

    def follow(self, context: int, device: int) -> None:
        self._context = driver.CUcontext(context)
        status, uuid = driver.cuDeviceGetUuid(driver.CUdevice(device))
        self._others = 0 if status else self._used_before.get(bytes(uuid.bytes).hex(), 0)

    def forget(self) -> None:
        self._context = None

    def read(self) -> int | None:
        if self._context is None or driver.cuCtxPushCurrent(self._context)[0]:
            return None
        status, free, total = driver.cuMemGetInfo()
        driver.cuCtxPopCurrent()
        return None if status else total - free - self._others


def _used_by_uuid() -> dict[str, int]:
    """Asked of another process: once NVML has run in this one, a fork crashes at its first CUDA call."""
    command = ["nvidia-smi", "--query-gpu=uuid,memory.used", "--format=csv,noheader,nounits"]
    try:
        table = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return {uuid.replace("-", ""): int(mib) << 20 for uuid, mib in re.findall(r"GPU-(\S+), (\d+)", table)}
