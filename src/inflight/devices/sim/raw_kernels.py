"""Compiling and launching CUDA C, for CuPy and cuda.core."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache, partial
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from inflight.devices.sim.driver.arrays import DeviceArray
from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.driver.loading import Module
from inflight.devices.sim.engine.kernel_time import demand, prices
from inflight.devices.sim.engine.paging.touches import Operand
from inflight.devices.sim.status import CudaError, CudaStatus
from inflight.devices.sim.subset import refuse
from inflight.effects import unchecked
from inflight.effects.modules import module_name
from inflight.effects.raw_kernels import accesses_of
from inflight.interpreter.array_names import region_behind
from inflight.trace.model import Access, Launch, Mode, Region

if TYPE_CHECKING:
    from inflight.devices.sim.kernels.cuda_c.unit import KernelSource, Unit

# These steer the GPU's compiler, and change at most the last bits.
_HARMLESS_OPTION = re.compile(
    r"--?(std|arch|gpu-architecture|use_fast_math|fmad|O\d|lineinfo|maxrregcount)\b.*"
)


class CudaSource(NamedTuple):
    code: str
    options: tuple[str, ...] = ()
    name_expressions: tuple[str, ...] = ()

    def built(self) -> tuple[Unit, Module]:
        return _built(self)

    def kernel(self, name: str) -> KernelSource:
        unit, module = self.built()
        if name not in unit.kernels:
            raise CudaError(
                CudaStatus.cudaErrorSymbolNotFound,
                f'CUDA_ERROR_NOT_FOUND: the module has no extern "C" kernel called {name}',
            )
        driver().loader.load_function(module, name)
        return unit.kernels[name]

    def launch(
        self,
        name: str,
        stream: int,
        grid: Any,
        block: Any,
        dynamic_bytes: int,
        args: Sequence[Any],
        sizes: Mapping[int, int] = {},
    ) -> None:
        """`sizes` are those of the buffers whose addresses are among the arguments."""
        cuda, grid, block = driver(), _dimensions(grid), _dimensions(block)
        cuda.check_launch(name, Launch(grid, block, dynamic_bytes))
        source = self.built()[0].kernels[name]
        given = [_as_array(arg) if is_pointer else arg for arg, is_pointer in source.paired(args)]
        kernel, values = source.bind([getattr(arg, "_view", arg) for arg in given])
        accesses = accesses_of(self.code, name, args, partial(region_behind, sizes=sizes))
        regions = [Region.of(value) for value in values if value.ndim]
        used = accesses or tuple(Access(region, Mode.UPDATE) for region in regions)
        # The text tells too little of its bounds, so the run decides wherever threads and elements differ.
        spare = [(one, prod(grid) * prod(block) - prod(one.region.shape)) for one in accesses or ()]
        unsure = [one.region for one, threads in spare if not (one.exact and 0 <= threads < prod(block))]
        priced = prices(cuda.profile, of_numba=False)
        cuda.launch(
            stream,
            name,
            Launch(grid, block, dynamic_bytes + kernel.shared_bytes),
            lambda: demand(cuda.profile, kernel.estimate(grid, block, values, dynamic_bytes, priced), used),
            lambda: kernel.run(grid, block, values, dynamic_bytes, None, cuda.open_regions(unsure)),
            cost_us=cuda.profile.raw_launch_us + len(args[1:]) * cuda.profile.raw_argument_us,
            accesses=accesses or (),
            unchecked=unchecked.FOREIGN_KERNEL if accesses is None else None,
            operands=[Operand(access.region, access.mode is not Mode.READ) for access in used],
        )


@cache  # as in CuPy, one text is compiled and loaded once
def _built(source: CudaSource) -> tuple[Unit, Module]:
    from inflight.devices.sim.kernels.cuda_c.unit import scan  # with LLVM, which is slow to import

    defined = {}
    for option in source.options:
        if found := re.fullmatch(r"-D\s*(\w+)(?:=(.*))?", option):
            defined[found[1]] = found[2] or "1"
        elif not _HARMLESS_OPTION.fullmatch(option):
            refuse(f"Compiling with `{option}`")
    cuda, unit = driver(), scan(source.code, defined, source.name_expressions)
    module = Module(module_name(list(unit.kernels)), len(unit.kernels), unit.data_bytes)
    with cuda.loader.compiling(module.name, cuda.profile.cupy_load_ms):
        cuda.loader.load_module(module)
    return unit, module


def _dimensions(sizes: Sequence[int]) -> tuple[int, int, int]:
    x, y, z, *_ = *map(int, sizes), 1, 1, 1
    return x, y, z


def _as_array(argument: Any) -> Any:
    """An address reaches to the end of the learner's array, or else to that of its allocation."""
    if isinstance(argument, DeviceArray) or type(argument) is not int or not argument:
        return argument
    memory, region = driver().memory, region_behind(argument)
    return memory.view(argument, region.extent[1] - argument) if region else memory.rest_from(argument)
