"""cuda.jit: compiling a kernel at its first launch, and what a launch does with its arguments."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from numbers import Integral
from typing import Any

import numpy as np

from inflight.devices.sim.driver import copies
from inflight.devices.sim.driver.arrays import DeviceArray
from inflight.devices.sim.driver.core import MOST_THREADS, driver
from inflight.devices.sim.driver.loading import Module
from inflight.devices.sim.driver.memory import address_of
from inflight.devices.sim.engine.kernel_time import demand, prices
from inflight.devices.sim.numba.rehearsal import KernelRun
from inflight.devices.sim.numba.streams import handle_of, owe_launches
from inflight.devices.sim.subset import StandIn, only_defaults, refuse
from inflight.effects.host.shared import SharedArray
from inflight.effects.host.watched import plain
from inflight.effects.kernels import kernel_uses
from inflight.effects.reach import Extent, reach
from inflight.interpreter import instructions
from inflight.learner_code import warn_learner
from inflight.trace.model import Access, Launch, Mode, Region

_compilations = itertools.count()
_SPEED_OPTIONS = frozenset({"fastmath", "max_registers"})


def jit(
    func_or_sig: Any = None,
    device: bool = False,
    inline: Any = "never",
    forceinline: bool = False,
    link: Any = (),
    debug: bool | None = None,
    opt: bool | None = None,
    lineinfo: bool = False,
    cache: bool = False,
    launch_bounds: Any = None,
    lto: Any = None,
    shared_memory_carveout: Any = None,
    **kws: Any,
) -> Any:
    """Options that only steer the GPU compiler's optimizer are accepted, and change nothing."""
    only_defaults("numba.cuda.jit", link=(tuple(link), ()), debug=(bool(debug), False))
    for name in kws.keys() - _SPEED_OPTIONS:
        refuse(f"numba.cuda.jit with `{name}`")
    if hasattr(func_or_sig, "__code__"):
        return CUDADispatcher(func_or_sig)
    signatures = (
        [] if func_or_sig is None or device else func_or_sig if type(func_or_sig) is list else [func_or_sig]
    )
    return lambda function: CUDADispatcher(function, signatures)


class CUDADispatcher(StandIn):
    _real_name = "numba.cuda.CUDADispatcher"

    def __init__(self, py_func: Callable[..., Any], signatures: Any = ()) -> None:
        functools.update_wrapper(self, py_func)
        self.py_func = py_func
        self._compiled: dict[Hashable, Any] = {}
        self._modules: dict[object, Module] = {}
        self._declared = [examples_of(signature) for signature in signatures]
        for examples in self._declared:
            self._compile(examples)

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        raise ValueError(
            "Kernel launch configuration was not specified. Use the syntax: "
            f"{self.py_func.__name__}[blocks, threads](arguments)"
        )

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        if not isinstance(configuration, tuple) or len(configuration) not in (2, 3, 4):
            raise ValueError("must specify at least the griddim and blockdim")
        grid, block, stream, shared_bytes = (*configuration, 0, 0)[:4]
        launch = Launch(_dimensions("griddim", grid), _dimensions("blockdim", block), shared_bytes)
        handle_of(stream)
        return functools.partial(self._launch, launch, stream)

    def forall(self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Callable[..., None]:
        if ntasks < 0:
            raise ValueError(f"Can't create ForAll with negative task count: {ntasks}")
        owe_launches(0 if tpb else 1.3)  # it asks the driver for the best size of block
        threads = tpb or MOST_THREADS
        return self[-(-ntasks // threads), threads, stream, sharedmem] if ntasks else lambda *args: None

    def _compile(self, args: tuple[Any, ...]) -> Any:
        # LLVM is slow to import, and many programs have no kernel of their own.
        from inflight.devices.sim.kernels.arguments import signature_of
        from inflight.devices.sim.kernels.python.compiling import compile_kernel

        signature = signature_of(args)
        if signature not in self._compiled:
            cuda, module = driver(), Module(self.py_func.__name__)
            kernel, profile = compile_kernel(self.py_func, args), cuda.profile
            ms = profile.numba_compile_ms if next(_compilations) else profile.numba_first_compile_ms
            with cuda.loader.compiling(module.name, ms):
                if cuda.lifecycle.loads_modules_eagerly:
                    cuda.loader.load_module(module)
            self._compiled[signature], self._modules[kernel] = kernel, module
        return self._compiled[signature]

    @instructions.paused()
    def _launch(self, launch: Launch, stream: Any, *args: Any) -> None:
        cuda, handle = driver(), handle_of(stream)
        values = self._as_declared(tuple(_mapped(_unwrapped, arg) for arg in args))
        kernel = self._compile(values)
        with ExitStack() as afterwards:
            on_device = [_mapped(lambda leaf: _prepared(leaf, handle, afterwards), arg) for arg in args]
            values = self._as_declared(tuple(on_device))
            grid, block, dynamic_bytes = launch
            used, unsure = self._used(values, launch)
            written = [array for array, access in used if access.mode is not Mode.READ]
            profile, accesses = cuda.profile, tuple(access for _, access in used)
            run = KernelRun(kernel, launch, values, written, unsure)
            priced, arrays = prices(profile, of_numba=True), len(list(_arrays_in(values)))
            # The usual launch has an array and a scalar, which costs half as much.
            further = max(arrays + sum(np.isscalar(value) for value in values) / 2 - 1.5, -0.5)
            cuda.launch(
                handle,
                self.py_func.__name__,
                launch._replace(shared_bytes=dynamic_bytes + kernel.shared_bytes),
                lambda: demand(
                    profile, kernel.estimate(grid, block, values, dynamic_bytes, priced), accesses
                ),
                run.perform,
                cost_us=profile.numba_launch_us + further * profile.numba_array_us,
                kind_of_call="Numba kernel",
                accesses=accesses,
                load=lambda: cuda.loader.load_function(self._modules[kernel], self.py_func.__name__),
                polls=kernel.sleeps,
                # A kernel that sleeps may be polling for other work, so it cannot be rehearsed.
                tracker=None if kernel.sleeps else run.rehearse,
            )

    def _as_declared(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        """With signatures, scalars are converted to the declared types and arrays must have them."""
        for examples in self._declared:
            pairs = list(zip(values, examples, strict=False))
            if len(values) == len(examples) and all(_matches(value, example) for value, example in pairs):
                return tuple(
                    value if np.ndim(example) else example.dtype.type(value) for value, example in pairs
                )
        if len(self._declared) == 1:
            raise TypeError(
                f"{self.py_func.__name__} is declared for {_types(self._declared[0])}, and is given "
                f"{_types(values)}. On a GPU, Numba does not check this, and the kernel would misread them."
            )
        if self._declared:
            raise TypeError(f"No matching definition of {self.py_func.__name__} for these argument types")
        return values

    def _used(
        self, values: tuple[Any, ...], launch: Launch
    ) -> tuple[list[tuple[np.ndarray, Access]], list[Region]]:
        """The arrays with their accesses, and the regions of which it may touch only a part."""
        named = dict(zip(kernel_uses(self.py_func), values, strict=False))
        shapes = {name: value.shape for name, value in named.items() if isinstance(value, np.ndarray)}
        uses = kernel_uses(self.py_func, {name: len(shape) for name, shape in shapes.items()})
        sizes = shapes | {name: int(value) for name, value in named.items() if isinstance(value, Integral)}
        used, unsure = [], []
        for name, value in named.items():
            if (use := uses[name]).mode is None:
                continue
            for array in _arrays_in(value):
                reached = reach(use.sweeps, array.shape, launch, sizes) if use.exact else Extent.PART
                used.append(
                    (array, Access(region := Region.of(array), use.mode, name, reached > Extent.PART))
                )
                unsure += [region] * (reached < Extent.ALL)
        return used, unsure


def _dimensions(name: str, given: Any) -> tuple[int, ...]:
    sizes = list(given) if isinstance(given, tuple | list) else [given]
    if len(sizes) > 3 or not all(isinstance(size, Integral) for size in sizes):
        raise TypeError(f"{name} must be a sequence of integers, three at most, got {sizes}")
    padded = (*map(int, sizes), 1, 1, 1)[:3]
    if min(padded) < 1:
        raise ValueError(f"{name} values must be >= 1 (got {padded})")
    return padded


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    return tuple(_mapped(function, item) for item in value) if isinstance(value, tuple) else function(value)


def _arrays_in(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _arrays_in(item)


def _unwrapped(value: Any) -> Any:
    return value._view if isinstance(value, DeviceArray) else plain(value)


def _prepared(value: Any, stream: int, afterwards: ExitStack) -> Any:
    if isinstance(value, DeviceArray):
        value._export_to(stream)
    elif isinstance(value, SharedArray):
        value._require_whole()
    elif isinstance(value, np.ndarray):
        return _round_trip(plain(value), stream, afterwards)
    return _unwrapped(value)


def _round_trip(host: np.ndarray, stream: int, afterwards: ExitStack) -> np.ndarray:
    """A NumPy argument is uploaded, and downloaded again whether or not the kernel writes it."""
    from numba.core.errors import NumbaPerformanceWarning

    if stream:
        raise RuntimeError("NumPy only supports stream=None. To launch in a stream, pass device arrays.")
    if not host.flags.forc:
        refuse("A kernel argument that is a NumPy array and not contiguous")
    message = "Host array used in CUDA kernel will incur copy overhead to/from device."
    warn_learner(NumbaPerformanceWarning(message))
    cuda = driver()
    address = cuda.allocate(host.nbytes, stream=0)
    copies.copy(0, address, address_of(host), host.nbytes)
    afterwards.callback(cuda.free, address, stream=0)
    afterwards.callback(cuda.synchronize, 0)
    afterwards.callback(copies.copy, 0, address_of(host), address, host.nbytes, synchronous=True)
    return cuda.memory.array(address, host.shape, host.dtype, host.strides)


def examples_of(signature: Any, *, with_result: bool = False) -> tuple[Any, ...]:
    """Arguments of the types that a signature declares."""
    from numba.core import sigutils, types
    from numba.np.numpy_support import as_dtype

    examples, (kinds, result) = [], sigutils.normalize_signature(signature)
    for kind in (*kinds, result) if with_result else kinds:
        if isinstance(kind, types.Array):
            examples.append(
                np.zeros((2,) * kind.ndim, as_dtype(kind.dtype), "F" if kind.layout == "F" else "C")
            )
        elif isinstance(kind, types.Number | types.Boolean):
            examples.append(as_dtype(kind).type(0))
        else:
            refuse(f"A kernel signature with {kind}")
    return tuple(examples)


def _types(values: tuple[Any, ...]) -> str:
    names = (
        f"{one.dtype}[{', '.join(':' * one.ndim)}]" if isinstance(one, np.ndarray) else type(one).__name__
        for one in values
    )
    return f"({', '.join(names)})"


def _matches(value: Any, example: Any) -> bool:
    if isinstance(value, np.ndarray):
        return bool((value.ndim, value.dtype) == (np.ndim(example), example.dtype))
    return not np.ndim(example)
