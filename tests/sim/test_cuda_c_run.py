"""CUDA C kernels compute what C says, and their estimates change nothing."""

import functools
import math

import numpy as np
import pytest
from pytest import approx

from inflight.devices.sim.kernels.cuda_c import unit
from inflight.devices.sim.kernels.cuda_c.unit import scan

ONE = (1, 1, 1)
INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"


class Launch:
    def __init__(self, source, args, grid=ONE, block=ONE):
        self.kernel, values = source.bind(args)
        self.run = functools.partial(self.kernel.run, grid, block, values)
        self.estimate = functools.partial(self.kernel.estimate, grid, block, values)


def bound(parameters, body, *args, blocks=1, threads=1):
    kernel = scan(f'extern "C" __global__ void k({parameters}) {{ {INDEX} {body} }}').kernels["k"]
    return Launch(kernel, args, (blocks, 1, 1), (threads, 1, 1))


ARITHMETIC = [
    ("-seven / 2", -3),
    ("-seven % 2", -1),
    ("seven / -2", -3),
    ("seven / 2.0", 3.5),
    ("-1 < 0u", 0),
    ("-1L < 0u", 1),
    ("seven - 8u", 2**32 - 1),
    ("blockIdx.x - 1", 2**32 - 1),
    ("2147483640 + seven + 1", -(2**31)),
    ("2147483648 + seven", 2**31 + 7),
    ("0xFFFFFFFF + seven", 6),
    ("010 + 0x10 + 0", 24),
    ("1LL << 40 | seven", 2**40 + 7),
    ("-seven >> 1u", -4),
    ("~seven & 0xF ^ 1", 9),
    ("(unsigned char)(seven + 250) + (char)200", -55),
    ("(unsigned char)200 * (unsigned char)2", 400),
    ("16777210 + seven + 0.0f", 16777216),
    ("16777210 + seven + 0.0", 16777217),
    ("0.1f", float(np.float32(0.1))),
    ("(int)(-seven / 2.f)", -3),
    ("(int)(seven * 1e20)", 2**31 - 1),
    ("(unsigned)(-1.f * seven)", 0),
    ("(int)sqrtf(-seven)", 0),
    ("(seven > 1) + (bool)0.5 + !seven + true", 3),
    ("seven ? -1 : 1u", 2**32 - 1),
    ("seven / 0.f", math.inf),
    ("sqrtf(seven)", float(np.sqrt(np.float32(7)))),
    ("sqrt(seven)", math.sqrt(7)),
    ("sqrt(7.f)", float(np.sqrt(np.float32(7)))),
    ("roundf(seven - 9.5f)", -3),
    ("min(seven, 3) + max(seven, 7.5f) + abs(-seven)", 17.5),
    ("fminf(sqrtf(-1), seven) + fabsf(-2) + fmaf(seven, 2, 1) + powf(2, seven)", 152),
    ("erf(seven / 7.) + atan2(seven, 1.) + rsqrt(4.)", approx(math.erf(1) + math.atan(7) + 0.5)),
    ("(seven++, seven *= 2.5, seven)", 20),
    ("seven-- * 10", 70),
    ("--seven", 6),
]


@pytest.mark.parametrize("seven", ["7", "given"])  # LLVM works out the first, and the CPU the second
def test_arithmetic(seven):
    expressions, out = dict(ARITHMETIC), np.zeros(len(ARITHMETIC))
    body = "".join(f"{{ int seven = {seven}; out[{k}] = {each}; }}" for k, each in enumerate(expressions))
    bound("double* out, int given", body, out, 7).run()
    assert dict(zip(expressions, out.tolist(), strict=True)) == expressions


def test_a_module_of_generated_kernels_is_parsed_one_at_a_time(monkeypatch):
    parsed, parse = [], unit.parse
    monkeypatch.setattr(unit, "parse", lambda text, site: parsed.append(site.kernel) or parse(text, site))
    template = (
        'extern "C" __global__ void step_%d(float* x, int n) { %s if (i < n) x[i] = x[i] * 1.5f + %d; }'
    )
    module = scan("\n".join(template % (k, INDEX, k) for k in range(1000)))
    kernel, x = module.kernels["step_17"], np.full(100_001, 2, np.float32)
    assert (len(module.kernels), parsed) == (1000, [])
    launches = [Launch(kernel, (x, 100_000), (400, 1, 1), (256, 1, 1)) for _ in range(2)]
    assert parsed == ["step_17"]
    assert launches[0].estimate()[:3] == approx((400_000, 4, 800_000), rel=0.05)  # one is fused
    assert (x == 2).all()
    launches[0].run()
    assert (x[:-1] == 20).all()
    assert x[-1] == 2


def test_linkage_comments_and_macros():
    module = scan("""
        #define STEP -1  // a comment }
        #define TWICE (STEP * \\
                       2)
        __global__ void mangled(int* x) {}
        extern "C" {
        /* __global__ void hidden() { */
        __global__ void first(int* __restrict__ x);
        __global__ void __launch_bounds__(32) first(int* __restrict__ x) { *x = -STEP + 10 * TWICE; };
        }
        #undef STEP
        extern "C"
        __global__ void second(void) { int STEP = 0; }
    """)
    x = np.zeros(1, np.int32)
    Launch(module.kernels["first"], (x,)).run()
    assert (list(module.kernels), x[0]) == (["first", "second"], -19)
    assert Launch(module.kernels["second"], ()).estimate().nbytes == 0


def test_module_data_lasts_and_an_estimate_leaves_it_alone():
    module = scan("""
        __device__ float table[64 * 1024 * 1024];
        __device__ int calls;
        __constant__ double weights[] = {0.5, -2};
        extern "C" __global__ void k(float* out) {
            table[5000000] += weights[1];
            *out = table[5000000] * ++calls;
        }
    """)
    assert module.data_bytes == 2**28 + 4 + 16
    out, seen = np.zeros(1, np.float32), []
    launch = Launch(module.kernels["k"], (out,))
    for step in (launch.run, launch.run, launch.estimate, launch.run):
        step()
        seen.append(out[0])
    assert seen == [-2, -8, -8, -18]


def test_threads_evaluate_only_their_own_branch():
    x, out = np.array([0, 2, 0, 5], np.int32), np.zeros(8, np.int32)
    body = """
        if (i == 7) return;
        int v = i < 4 && x[i] ? 10 / x[i] : -1, copy = v;
        if (i >= 4 || !*(x + i)) { int v = 100; copy += v; } else if (i == 1) v++; else return;
        (out + 1)[i - 1] = v + copy;
    """
    bound("const int* x, int out[]", body, x, out, threads=8).run()
    assert out.tolist() == [98, 11, 98, 0, 98, 98, 98, 0]


def test_loops_with_break_continue_and_return():
    def expected(i):
        total = 0
        for j in range(i):
            if j % 3 == 0:
                continue
            if total > 40 + i:
                break
            total += j + max(j // 2, 1)
        return -1 if i == 5 else total

    body = """
        int total = 0;
        #pragma unroll
        for (int j = 0; j < i; ++j) {
            if (j % 3 == 0) continue;
            if (total > 40 + i) break;
            int k = 0;
            while (true) { if (i == 5) return; if (k++ == j) break; total++; }
            do total++; while ((k -= 2) > 2);
        }
        out[i] = total;
    """
    out = np.full(40, -1, np.int32)
    bound("int* out", body, out, blocks=5, threads=8).run()
    assert out.tolist() == [expected(i) for i in range(40)]


@pytest.mark.parametrize("blocks", [1, 30, 4000])
def test_a_grid_stride_loop(blocks):
    x, body = np.zeros(100_000, np.float32), "for (; i < n; i += blockDim.x * gridDim.x) x[i] += 1;"
    launch = bound("float* x, size_t n", body, x, x.size, blocks=blocks, threads=128)
    assert launch.estimate().nbytes == approx(8 * x.size, rel=0.2)
    launch.run()
    assert (x == 1).all()


def test_an_estimate_follows_a_loop_that_waits_for_its_own_stores():
    x = np.zeros(4, np.int32)
    assert bound("int* x", "while (x[i] < 10) x[i]++;", x, threads=4).estimate().longest_thread == 2 + 11 + 10
    assert not x.any()


def test_a_loops_indices_are_free_and_so_is_the_counter_of_a_short_constant_one():
    def operations(limit):
        body = f"float s = 0; for (int k = 0; k < {limit}; ++k) s += x[2 * k + i];"
        return bound("float* x, int n", body, np.zeros(16, np.float32), 8).estimate().operations

    assert (operations("8"), operations("n")) == (2 + 8, 2 + 8 + 9 + 8)


def test_three_dimensions():
    source = """extern "C" __global__ void k(int* x) {
        int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
        x[block * blockDim.x * blockDim.y * blockDim.z + thread] = 10 * blockIdx.y + threadIdx.z;
    }"""
    x = np.zeros((4, 3, 2, 7, 6, 5), np.int32)
    Launch(scan(source).kernels["k"], (x,), (2, 3, 4), (5, 6, 7)).run()
    assert (x == 10 * np.indices(x.shape)[1] + np.indices(x.shape)[3]).all()


def test_a_pointer_ignores_the_arrays_type_and_strides():
    x, bits = np.arange(6, dtype=np.float32), np.zeros((), np.uint32)
    bound("unsigned* x, unsigned* bits", "*bits = x[1]; x[1] = 0;", x[::2], bits).run()
    assert (int(bits), x[1]) == (0x3F800000, 0)


def test_scalars_arrive_as_cupy_sends_them():
    out = np.zeros(1)
    parameters = "double* out, int a, unsigned b, float c, double d, bool e, long long f"
    args = -3, np.int32(-1), np.float32(0.5), 0.25, True, 1 << 40
    bound(parameters, "*out = d + a + b + c + e + f;", out, *args).run()
    assert out[0] == 0.25 - 3 + 2**32 - 1 + 0.5 + 1 + 2**40
