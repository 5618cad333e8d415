"""Everything that depends on CuPy's internals: what CUPTI cannot tell us about its calls."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import Any

from inflight.devices.cupti import declared_calls, live_capture, raw_launches
from inflight.devices.cupti.cupy_kernels import read_signature, short_name, signatures
from inflight.effects.host.pinned import register_unwatched
from inflight.effects.modules import module_name
from inflight.interpreter import patches

_forget_pinned: dict[int, Callable[[], None]] = {}


def install() -> None:
    import cupy
    from cupy.cuda import compiler

    declared_calls.install("cupy")
    raw_launches.install_for_cupy()
    patches.wrap(compiler, "_compile_module_with_cache", _compile)
    patches.wrap(cupy.cuda.stream._BaseStream, "launch_host_func", live_capture.queue_callback)
    patches.wrap(cupy.cuda.stream._BaseStream, "add_callback", live_capture.queue_callback)
    patches.wrap(cupy.cuda, "alloc_pinned_memory", _bare_pinned)
    patches.wrap(cupy.cuda.runtime, "hostAlloc", _host_alloc)
    patches.wrap(cupy.cuda.runtime, "freeHost", _free_host)


def install_pinned() -> None:
    import cupyx

    for name in ("empty_pinned", "empty_like_pinned", "zeros_pinned", "zeros_like_pinned"):
        patches.wrap(cupyx, name, live_capture.watch_result)


def noting_handouts() -> Any:
    """In this context, the blocks that CuPy's pool gives to this thread are recorded."""
    from cupy.cuda import MemoryHook

    class Handouts(MemoryHook):
        name = "inflight"

        def malloc_postprocess(self, **block: Any) -> None:
            live_capture.handed_out(block["mem_ptr"])

    return Handouts()


def _compile(original: Callable[..., Any], source: str, *args: Any, **kwargs: Any) -> Any:
    symbols = re.findall(r"__global__\s+void\s+(\w+)", source)
    is_cupys = bool(symbols) and symbols[-1].startswith(("cupy_", "inflight_"))
    with live_capture.compiling(short_name(symbols[-1]) if is_cupys else module_name(symbols)):
        module = original(source, *args, **kwargs)
    for symbol in symbols if "CArray" in source or is_cupys else ():  # other kernels take bare pointers
        signatures[module.ptr, symbol] = read_signature(symbol, source)
    return module


def _bare_pinned(original: Callable[..., Any], size: int) -> Any:
    memory = original(size)
    if not sys._getframe(2).f_globals.get("__name__", "").startswith("cupyx."):
        register_unwatched(memory.ptr, size, memory.mem)
    return memory


def _host_alloc(original: Callable[..., int], size: int, flags: int) -> int:
    address = original(size, flags)
    _forget_pinned[address] = register_unwatched(address, size, None)
    return address


def _free_host(original: Callable[..., None], ptr: int) -> None:
    original(ptr)
    _forget_pinned.pop(ptr, lambda: None)()
