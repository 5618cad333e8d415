"""Runs a Numba CUDA kernel's Python function on the CPU, compiled."""

from inflight.sim.compiler.kernel import CompiledKernel, compile_kernel
from inflight.sim.compiler.markers import INTRINSICS
from inflight.sim.compiler.sampling import Work
from inflight.sim.compiler.signatures import signature_of

__all__ = ["INTRINSICS", "CompiledKernel", "Work", "compile_kernel", "signature_of"]
