"""Faulty or unsupported CUDA C gives one short message with its line."""

import re

import numpy as np
import pytest

from inflight.devices.sim.kernels import monitor
from inflight.devices.sim.kernels.cuda_c.unit import scan
from inflight.errors import KernelError, NotSimulatedError, OutOfBoundsError

ONE = (1, 1, 1)


def kernel(statement, parameters="float* x, int n"):
    """The statement is on line 5."""
    head = f'/* two\nlines */ __constant__ int fixed[2];\nextern "C" __global__ void k({parameters})'
    return scan(f"{head} {{\nint i = blockIdx.x * blockDim.x + threadIdx.x;\n{statement}\n}}").kernels["k"]


def bind(statement):
    return kernel(statement).bind((np.zeros(4, np.float32), 4))


def run(statement, threads):
    compiled, args = bind(statement)
    compiled.run(ONE, (threads, 1, 1), args)


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ('printf("%s", "a");', '"a"'),
        ("atomicAdd(&i, 1);", "the variable `i`"),
        ("float* p;", "float *p"),
        ("float t[2]; float* p = x; p = t;", "another array"),
        ("__syncthreads_count(i);", "__syncthreads_count"),
        ("x[0] = erfinvf(1);", "erfinvf"),
        ("int v = {1};", "initializer in braces"),
        ("float4 v;", "float4"),
        ("auto v = 1;", "auto"),
        ("float& v = x[0];", "float&"),
        ("static int calls;", "static int calls"),
        ("long double v;", "long double"),
        ("x[0] = 'a';", "'a'"),
        ("switch (i) { default: break; }", "switch"),
        ("goto end; end: ;", "goto"),
    ],
)
def test_what_is_outside_the_subset_is_named(statement, named):
    with pytest.raises(NotSimulatedError, match=f"Kernel `k`, line 5: .*{re.escape(named)}"):
        bind(statement)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("x[0] = ;", "syntax error"),
        ("x[0] = 1 x[1] = 2;", "syntax error"),
        ("x[0] = (1 + 2;", "syntax error"),
        ("flot y = 1;", "syntax error"),
        ("int = 3;", "syntax error"),
        ("x[0] = 1 @ 2;", "syntax error"),
        ("if (false) x[0] = y;", "`y` is not defined"),
        ("{ int y; } y = 1;", "`y` is not defined"),
        ("x[0] = sine(1);", "`sine` is not defined"),
        ("i = threadidx.x;", "`threadidx` is not defined"),
        ("i = threadIdx.w;", "no member `w`"),
        ("x[0] = sinf(1, 2);", "takes 1 argument, not 2"),
        ("x[0.5f] = 1;", "must be an integer"),
        ("x[0] %= 2;", "needs integers"),
        ("n[0] = 1;", "`n` is not a pointer"),
        ("fixed[0] = 1;", "`fixed` is constant"),
        ("const int c = 1; c++;", "`c` is constant"),
        ("int n;", "declared twice"),
        ("return 1;", "cannot return a value"),
        ("break;", "not in a loop"),
    ],
)
def test_a_mistake_is_found_before_the_run(statement, words):
    with pytest.raises(KernelError, match=f"Kernel `k`, line 5: .*{re.escape(words)}"):
        bind(statement)


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ("#include <cub/cub.cuh>", NotSimulatedError, "#include"),
        ("#if 0", NotSimulatedError, "#if"),
        ("#define JOIN(a, b) a##b", NotSimulatedError, "JOIN"),
        ("struct Pair { int a, b; };", NotSimulatedError, "struct Pair"),
        ("template <int N> __device__ void f() {}", NotSimulatedError, "template"),
        ("__device__ float table[4][4];", NotSimulatedError, "table[4][4]"),
        ("__device__ __managed__ int flag;", NotSimulatedError, "__managed__"),
        ("__device__ float table[N];", KernelError, "`N` is not defined"),
        ("__device__ float table[threadIdx.x];", KernelError, "not a constant"),
        ("__device__ float table[65536 * 65536];", KernelError, "positive integer"),
        ("__device__ int a[1] = {1, 2};", KernelError, "more initial values"),
        ("__device__ int a, a;", KernelError, "defined twice"),
        ('__device__ int a[2]\nextern "C" __global__ void k() {}', KernelError, "lacks a `;`"),
        ('extern "C" __global__ int k() {}', KernelError, "__global__ void"),
        ('extern "C" __global__ void k() {', KernelError, "closing"),
        ('extern "C" {', KernelError, "closing"),
        ("}", KernelError, "closes nothing"),
    ],
)
def test_problems_outside_kernels_are_found_by_the_scan(source, error, words):
    with pytest.raises(error, match=f"line 3: .*{re.escape(words)}"):
        scan(f"#define ONE \\\n 1\n{source}")


@pytest.mark.parametrize(
    ("parameter", "args", "words"),
    [
        ("float a", (1.5,), "Pass np.float32("),
        ("float a", (1,), "Pass np.float32("),
        ("double a", (np.float32(1),), "Pass np.float64("),
        ("int a", (1.0,), "Pass np.int32("),
        ("long long a", (np.int32(1),), "Pass np.int64("),
        ("int a", (np.zeros(1, np.int32),), "got an array"),
        ("int a", (1 << 40,), "cannot hold"),
        ("size_t a", (1 << 70,), "too large"),
        ("float* a", (1.5,), "Pass a CuPy array of float32"),
        ("float* a", (np.zeros(9, np.uint8)[1:],), "multiple of 4"),
        ("int a, int b", (1,), "takes 2 arguments (a, b), but got 1"),
    ],
)
def test_arguments_that_a_gpu_would_misread(parameter, args, words):
    with pytest.raises(KernelError, match=re.escape(words)):
        kernel("", parameter).bind(args)


@pytest.mark.parametrize(
    ("statement", "words", "distance"),
    [
        ("x[i] = 1;", "thread 4 of block 0 used index 4 of `x`", 4),
        ("if (i == 1) n = x[i - 3];", "thread 1 of block 0 used index -2 of `x`", 8),
        ("n = fixed[2];", "index 2 of `fixed`", 4),
        ("x[i == 2 ? 1LL << 40 : i] = 1;", f"thread 2 of block 0 used index {1 << 40}", ((1 << 40) - 3) * 4),
        ("x[i == 3 ? 1LL << 40 : 4] = 1;", f"thread 3 of block 0 used index {1 << 40}", ((1 << 40) - 3) * 4),
        ("x[blockIdx.x - 1] = 1;", f"index {2**32 - 1}", (2**32 - 4) * 4),
    ],
)
def test_a_bad_index_faults_in_the_run(statement, words, distance):
    with pytest.raises(OutOfBoundsError, match=f"Kernel `k`, line 5: .*{words}") as caught:
        run(statement, 5)
    assert caught.value.distance == distance


@pytest.mark.parametrize(
    ("statement", "words"), [("n /= i;", "divided by zero"), ("for (;;);", "still in this loop")]
)
def test_other_errors_of_the_run(statement, words, monkeypatch):
    monkeypatch.setattr(monitor, "BLOCK_SECONDS", 0.01)
    with pytest.raises(KernelError, match=f"line 5: .*{words}"):
        run(statement, 1)
