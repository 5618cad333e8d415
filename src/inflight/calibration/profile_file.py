"""The file that a calibration leaves."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from inflight.devices.sim.profile import DEFAULT, FORMAT, load_profile
from inflight.errors import InflightError
from inflight.trace import disk

_WRITTEN_BY = "# Written by `inflight calibrate`."


def require_writable(path: Path, force: bool) -> None:
    """Creates no file, so it can be called before anything is measured."""
    if path.suffix.lower() not in ("", ".toml"):
        raise disk.wrong_suffix(path, "a profile is TOML. Use .toml")
    disk.require_replaceable(path, lambda content: _WRITTEN_BY.encode() in content)
    if os.path.lexists(path) and not force:
        raise InflightError(f"{path} exists. Add --force to replace it, or name another file with --out.")


def save(path: Path, gpu: str, measured: Mapping[str, float], force: bool) -> None:
    require_writable(path, force)  # the file may have appeared meanwhile
    context_mib = min(load_profile(DEFAULT).context_mib, int(measured["memory_mib"]) // 4)
    lines = [
        f"format = {FORMAT}",
        f"name = {_quoted(f'{gpu} model')}",
        f'base = "{DEFAULT}"',
        "",
        f"{_WRITTEN_BY} A constant that is not in this file was not measured, and is",
        "# inherited from the base: queue limits, start-up, loading and managed memory, among others.",
        "[measured]",
        *(f"{name} = {rounded(value)!r}" for name, value in measured.items()),
        "",
        "[assumed]",
        f"context_mib = {context_mib}  # the base's, up to a quarter of the memory",
    ]
    disk.write(path, "".join(f"{line}\n" for line in lines).encode())


def rounded(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.4g}")


def _quoted(text: str) -> str:
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08X}" for c in text)
    return f'"{"".join(escaped)}"'
