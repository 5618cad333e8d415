"""The constants of a simulated GPU."""

from __future__ import annotations

import difflib
import io
import json
import os
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from inflight.errors import SetupError

FORMAT = 1
DEFAULT = "h100"
_SHIPPED = Path(__file__).with_name("profiles")
_SECTIONS = ("measured", "published", "assumed")
_LARGEST, _SMALLEST = 1e12, 1e-6  # beyond these, the virtual clock overflows or stops advancing
# What one block of an ordinary kernel needs, or nothing could be launched.
_LEAST = {"threads_per_multiprocessor": 1024, "context_mib": 0, "cache_bytes": 0, "mixed_call_share": 0}
# Earlier files give `mixed_call_share` as a time, for calls that take as long as four launches.
_OLDER_MIXING = "switch_call_us"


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
    loop_operations: float
    index_operations: float
    access_operations: float
    shared_access_operations: float
    double_operations: float
    block_start_ns: float
    kernel_start_us: float
    spread_us: float
    atomic_ns: float
    cublas_efficiency: float
    sort_operations: float
    sort_us: float
    memory_gbs: float
    memory_latency_ns: float
    cache_latency_ns: float
    cache_bytes: int
    cache_gbs: float
    device_copy_gbs: float
    link_gbs: float
    link_duplex_gbs: float
    duplex_copy_us: float
    host_copy_gbs: float
    host_cached_gbs: float
    page_fault_gbs: float
    pageable_gbs: float
    pageable_download_gbs: float
    pageable_inline_bytes: int
    pageable_inline_gbs: float
    staging_bytes: int
    host_cache_bytes: int
    uncached_upload_slowdown: float
    start_latency_us: float
    shortest_work_us: float
    work_gap_us: float
    graph_gap_us: float
    event_latency_us: float
    engine_switch_us: float
    wake_up_us: float
    driver_launch_us: float
    cupy_launch_us: float
    cupy_scalar_us: float
    cupy_view_us: float
    cupy_reshape_us: float
    cupy_wrapper_us: float
    cupy_asarray_us: float
    pool_us: float
    reduction_call_us: float
    cublas_call_us: float
    raw_launch_us: float
    raw_argument_us: float
    numba_launch_us: float
    numba_array_us: float
    numba_cupy_argument_us: float
    numba_view_us: float
    numba_upload_us: float
    numba_download_us: float
    copy_call_us: float
    mixed_call_share: float
    pageable_download_us: float
    graph_launch_us: float
    graph_node_us: float
    record_us: float
    wait_event_us: float
    query_us: float
    sync_us: float
    create_stream_us: float
    create_event_us: float
    enter_stream_us: float
    malloc_us: float
    pinning_gbs: float
    callback_latency_us: float
    cupy_load_ms: float
    numba_first_compile_ms: float
    numba_compile_ms: float
    cuda_version: int
    import_cupy_ms: float
    import_numba_ms: float
    driver_start_ms: float
    context_ms: float
    context_mib: int
    reset_ms: float
    fault_ms: float
    module_load_us: float
    module_kernel_us: float
    eager_function_us: float
    function_load_us: float
    function_bytes: int
    cublas_lazy_modules: int
    cublas_lazy_ms: float
    cublas_lazy_mib: int
    cublas_eager_modules: int
    cublas_eager_ms: float
    cublas_eager_mib: int
    remote_gbs: float
    remote_scattered_gbs: float
    faults_per_batch: int
    fault_batch_us: float
    empty_batch_us: float
    migration_us: float
    host_fault_us: float


def locate(profile: str | os.PathLike[str] | None) -> Path:
    if profile is None:
        profile = DEFAULT
    if not isinstance(profile, str | os.PathLike) or not str(profile).strip() or "\0" in str(profile):
        raise SetupError(f"A profile is a name, such as {DEFAULT!r}, or a file, not {profile!r}.")
    shipped = {path.stem: path for path in _SHIPPED.glob("*.toml")}
    return shipped.get(str(profile).strip().lower()) or Path(os.path.realpath(os.path.expanduser(profile)))


def load_profile(profile: str | os.PathLike[str] | None) -> Profile:
    """A shipped profile, or a file. What a file leaves out comes from its `base`, or else the default."""
    path = locate(profile)
    loaded = Profile(**_with_bases(path))
    if loaded.context_mib >= loaded.memory_mib:
        raise SetupError(f"In the profile {path}, `context_mib` must be less than `memory_mib`.")
    if loaded.shared_bytes_reserved_per_block > loaded.shared_bytes_per_multiprocessor:
        raise SetupError(
            f"In the profile {path}, `shared_bytes_per_multiprocessor` must be at least "
            f"`shared_bytes_reserved_per_block` ({loaded.shared_bytes_reserved_per_block})."
        )
    return loaded


def _with_bases(path: Path) -> dict[str, Any]:
    given = _read(path)
    base = given.pop("base", DEFAULT)
    if path == locate(DEFAULT):
        return given
    if not isinstance(base, str) or locate(base).parent != _SHIPPED or not locate(base).is_file():
        raise SetupError(f"In the profile {path}, `base` must be a shipped profile's name, not {base!r}.")
    # A file that sets the memory means all of it to be usable, unless it also says what a context takes.
    usable: dict[str, Any] = {"context_mib": 0} if "memory_mib" in given else {}
    # One that sets the memory's speed is of another card, which does not have the base's cache.
    uncached: dict[str, Any] = {"cache_bytes": 0} if "memory_gbs" in given else {}
    # One figure for pageable copies serves for both directions.
    both_ways = {"pageable_download_gbs": given["pageable_gbs"]} if "pageable_gbs" in given else {}
    constants = _with_bases(locate(base)) | usable | uncached | both_ways | given
    if _OLDER_MIXING in constants:
        constants["mixed_call_share"] = constants.pop(_OLDER_MIXING) / (4 * constants["cupy_launch_us"])
    return constants


def _read(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(_text(path.read_bytes()))
    except OSError as error:
        names = ", ".join(sorted(path.stem for path in _SHIPPED.glob("*.toml")))
        raise SetupError(
            f"Cannot read the profile {path}: {error.strerror}. Shipped profiles: {names}."
        ) from None
    except ValueError as error:
        raise SetupError(f"The profile {path} is not valid TOML: {error}") from None
    if document.pop("format", None) != FORMAT:
        raise SetupError(f"The profile {path} must begin with `format = {FORMAT}`.")
    constants: dict[str, Any] = {"name": document.pop("name", path.stem)}
    if "base" in document:
        constants["base"] = document.pop("base")
    if not isinstance(constants["name"], str) or not constants["name"].strip():
        raise SetupError(f"In the profile {path}, `name` must be some text in quotes.")
    for section, values in document.items():
        if section not in _SECTIONS or not isinstance(values, dict):
            raise SetupError(
                f"The profile {path} has `{section}` outside [measured], [published] and [assumed]."
            )
        for name, value in values.items():
            if name in constants and name != "name":
                raise SetupError(f"In the profile {path}, `{name}` is given twice.")
            if problem := _problem(name, value):
                raise SetupError(f"In the profile {path}, `{name}` {problem}.")
        constants |= values
    return constants


def _text(raw: bytes) -> str:
    """Decode UTF-8, -16 or -32. Replacing bad bytes is safe: only the name and comments have any."""
    return io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw), errors="replace").read()


def _problem(name: str, value: Any) -> str | None:
    kinds = {field.name: field.type for field in fields(Profile) if field.type != "str"}
    kinds[_OLDER_MIXING] = "float"
    if name in ("format", "name", "base"):
        return "belongs at the top, before any [section]"
    if name not in kinds:
        similar = difflib.get_close_matches(name.lower(), kinds, n=1)
        return "is not a constant of the simulator" + (f" (did you mean `{similar[0]}`?)" if similar else "")
    whole = kinds[name] == "int"
    if type(value) not in ((int,) if whole else (int, float)):
        return f"must be a {'whole ' if whole else ''}number, not {value!r}"
    least = _LEAST.get(name, 1 if whole else _SMALLEST)
    least, most = (-100, 0) if name == "highest_priority" else (least, _LARGEST)
    return None if least <= value <= most else f"must be from {least:g} to {most:g}, not {value}"
