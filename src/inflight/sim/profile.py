"""The constants of a simulated GPU."""

from __future__ import annotations

import math
import os
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from inflight.errors import SetupError

FORMAT = 1
DEFAULT = "h100"
_SHIPPED = Path(__file__).with_name("profiles")
_SECTIONS = ("measured", "published")


@dataclass(frozen=True)
class Profile:
    """profiles/h100.toml explains each constant."""

    name: str
    multiprocessors: int
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    shared_bytes_per_multiprocessor: int
    shared_bytes_reserved_per_block: int
    memory_mib: int
    highest_priority: int
    concurrent_kernels: int
    queue_depth: int
    operations_per_ns: float
    operation_latency_ns: float
    memory_gbs: float
    device_copy_gbs: float
    link_gbs: float
    link_duplex_gbs: float
    pageable_gbs: float
    pageable_inline_bytes: int
    start_latency_us: float
    shortest_work_us: float
    work_gap_us: float
    wake_up_us: float
    driver_launch_us: float
    cupy_launch_us: float
    raw_launch_us: float
    numba_launch_us: float
    numba_cupy_argument_us: float
    copy_call_us: float
    record_us: float
    wait_event_us: float
    query_us: float
    sync_us: float
    create_stream_us: float
    malloc_us: float
    pinning_gbs: float
    callback_latency_us: float
    cupy_load_ms: float
    numba_first_compile_ms: float
    numba_compile_ms: float


def locate(profile: str | os.PathLike[str] | None) -> Path:
    shipped = {path.stem: path for path in _SHIPPED.glob("*.toml")}
    return shipped.get(str(profile or DEFAULT).lower()) or Path(profile or DEFAULT).expanduser().resolve()


def load_profile(profile: str | os.PathLike[str] | None) -> Profile:
    """A shipped profile, or a file. What a file leaves out comes from the default profile."""
    return Profile(**(_read(locate(DEFAULT)) | _read(locate(profile))))


def _read(path: Path) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
        document = tomllib.loads(
            raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        )
    except OSError as error:
        names = ", ".join(sorted(path.stem for path in _SHIPPED.glob("*.toml")))
        raise SetupError(
            f"Cannot read the profile {path}: {error.strerror}. Shipped profiles: {names}."
        ) from None
    except ValueError as error:
        raise SetupError(f"The profile {path} is not valid TOML: {error}") from None
    if document.pop("format", None) != FORMAT:
        raise SetupError(f"The profile {path} must begin with `format = {FORMAT}`.")
    constants: dict[str, Any] = {"name": str(document.pop("name", path.stem))}
    for section, values in document.items():
        if section not in _SECTIONS or not isinstance(values, dict):
            raise SetupError(f"The profile {path} has `{section}` outside [measured] and [published].")
        for name, value in values.items():
            if problem := _problem(name, value):
                raise SetupError(f"In the profile {path}, `{name}` {problem}.")
        constants |= values
    return constants


def _problem(name: str, value: Any) -> str | None:
    kind = {field.name: field.type for field in fields(Profile)}.get(name)
    if kind not in ("int", "float"):
        return "is not a constant of the simulator"
    if type(value) not in ((int,) if kind == "int" else (int, float)) or not math.isfinite(value):
        return f"must be a {'whole ' if kind == 'int' else ''}number, not {value!r}"
    if name == "highest_priority":
        return "must not be above 0" if value > 0 else None
    return "must be above 0" if value <= 0 else None
