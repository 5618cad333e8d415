"""A faulty or unsupported kernel gives one short message that points at the learner's line."""

import inspect
import math
from types import ModuleType, SimpleNamespace

import numba
import numpy as np
import pytest

from inflight.devices.sim.kernels import monitor
from inflight.devices.sim.kernels.python.compiling import compile_kernel
from inflight.devices.sim.kernels.python.intrinsics import INTRINSICS
from inflight.errors import KernelError, NotSimulatedError, OutOfBoundsError

ONE = (1, 1, 1)
SETTINGS = {"n": 1}


def missing(name):
    raise NotSimulatedError(f"numba.cuda.{name} is not simulated.")


cuda = ModuleType("cuda")
vars(cuda).update(INTRINSICS, __getattr__=missing)


def device(function):
    return SimpleNamespace(py_func=function)


def last_line(function):
    lines, first = inspect.getsourcelines(getattr(function, "py_func", function))
    return first + len(lines) - 1


@device
def poke(row, i):
    row[i] = 1


@device
def mistyped(a):
    return a[0].length


@device
def recurses(n):
    return recurses(n)


CASES = []


def case(error, words, inside=None):
    return lambda kernel: CASES.append(pytest.param(kernel, error, words, inside, id=kernel.__name__))


@case(KernelError, "cannot return a value")
def returns(a):
    return a[0]


@case(KernelError, "an index must be an integer, not float64")
def float_index(a):
    a[math.floor(a[0])] = 1


@case(KernelError, "2 indices are too many for a 1D array of float64")
def two_indices(a):
    a[0, 0] = 1


@case(KernelError, "`sqrt` does not work on (1D array of float64)")
def wrong_operand(a):
    a[0] = math.sqrt(a)


@case(KernelError, "`<<` does not work on (float64, int")
def wrong_operator(a):
    a[0] <<= 1


@case(KernelError, "cannot create arrays")
def whole_array(a):
    a += 1


@case(KernelError, "no attribute `length`", inside=mistyped)
def nested(a):
    a[0] = mistyped(a)


@case(KernelError, "the name `nowhere` is not defined")
def undefined(a):
    a[0] = nowhere  # noqa: F821


@case(KernelError, "`SETTINGS` is a dict")
def global_dict(a):
    a[0] = SETTINGS["n"]


@case(KernelError, "@cuda.jit(device=True)")
def undecorated(a):
    missing(a)


@case(KernelError, "must be a constant")
def variable_shape(a):
    cuda.shared.array(a.size, numba.float32)


@case(KernelError, "but not of float64")
def float_cas(a):
    cuda.atomic.cas(a, 0, 0, 1)


@case(KernelError, "`row` is given values of two types")
def two_types(a):
    row = a
    if a[0]:
        row = 1
    a[0] = row


@case(KernelError, "`last` is used before it has a value")
def never_assigned(a):
    for k in range(2):
        last += k  # noqa: F821, F841


@case(NotSimulatedError, "numba.cuda.match_any_sync is not simulated")
def match_any(a):
    a[0] = cuda.match_any_sync(-1, a[0])


@case(NotSimulatedError, "recursive call of `recurses`", inside=recurses)
def recursion(a):
    recurses(1)


@case(NotSimulatedError, "`a.fill`")
def hidden_store(a):
    a.fill(0)


@case(NotSimulatedError, "`np.sin`")
def ufunc_output(a):
    np.sin(a, a)


@pytest.mark.parametrize(("kernel", "error", "words", "inside"), CASES)
def test_compile_errors(kernel, error, words, inside):
    with pytest.raises(error) as caught:
        compile_kernel(kernel, (np.zeros(4),))
    message = str(caught.value)
    assert words in message
    assert f"Kernel `{kernel.__name__}`" in message
    assert f"line {last_line(inside or kernel)} of {__file__}" in message
    rest = message.replace(__file__, "")
    assert len(rest) < 220 and "\n" not in rest and "_inflight" not in rest and "$" not in rest


def test_bad_arguments():
    def kernel(a):
        a[0] = 1

    with pytest.raises(KernelError, match=r"`a`.* list"):
        compile_kernel(kernel, ([1],))
    with pytest.raises(KernelError, match=r"\(a\).* 2"):
        compile_kernel(kernel, (1, 2))
    with pytest.raises(NotSimulatedError, match="float16"):
        compile_kernel(kernel, (np.zeros(1, "f2"),))
    with pytest.raises(KernelError, match="other types"):
        compile_kernel(kernel, (np.zeros(1),)).run(ONE, ONE, (np.zeros(1, "f4"),))


@pytest.mark.parametrize(
    "use",
    [lambda: cuda.grid(1), lambda: cuda.threadIdx.x, lambda: cuda.atomic.add(0), lambda: 2 * cuda.laneid],
)
def test_intrinsics_refuse_host_code(use):
    with pytest.raises(KernelError, match="only inside a kernel"):
        use()


def test_out_of_bounds_touches_nothing_and_says_where():
    def kernel(a, sign):
        poke(a, sign * cuda.grid(1))

    base = np.zeros(30)
    compiled = compile_kernel(kernel, (base[10:20], 1))
    for sign, words in [(1, "thread 2 of block 2 used index 10"), (-1, "thread 3 of block 2 used index -11")]:
        with pytest.raises(OutOfBoundsError, match=f"{words} of `row`, which has size 10\\.") as caught:
            compiled.run((4, 1, 1), (4, 1, 1), (base[10:20], sign))
        assert f"Kernel `kernel`, in `poke`, line {last_line(poke)} " in str(caught.value)
    assert base.tolist() == [0] * 10 + [1] * 10 + [0] * 10


def test_each_axis_is_checked_after_a_barrier_too():
    def kernel(a):
        cuda.syncthreads()
        cuda.atomic.add(a, cuda.grid(2), 1)

    args = (np.zeros((9, 3)),)
    with pytest.raises(OutOfBoundsError, match=r"thread \(0, 3\) of block 0 .* size 3 along axis 1"):
        compile_kernel(kernel, args).run(ONE, (2, 4, 1), args)


def test_errors_of_control_flow(monkeypatch):
    def kernel(flag, mode):
        assert mode != 0
        while mode == 1 and flag[0] == 0:
            pass
        while mode == 2:
            cuda.syncthreads()
        for _ in range(0, 1, mode - 3):
            pass
        if cuda.threadIdx.x:
            cuda.syncthreads()
        else:
            cuda.syncthreads()

    monkeypatch.setattr(monitor, "BLOCK_SECONDS", 0.05)
    flag, first = np.zeros(1), kernel.__code__.co_firstlineno
    compiled = compile_kernel(kernel, (flag, 0))
    expected = [
        (1, "assert mode != 0"),
        (2, "still in"),
        (4, "still in"),
        (6, "step of zero"),
        (9, "same one"),
    ]
    for mode, (line, words) in enumerate(expected):
        with pytest.raises(KernelError, match=f"line {first + line} of .*{words}"):
            compiled.run(ONE, (2, 1, 1), (flag, mode))


def test_a_long_launch_outlives_the_limit_on_a_block_but_not_its_own(monkeypatch):
    def kernel(count):
        count[0] += 1

    args = (np.zeros(1, int),)
    compiled = compile_kernel(kernel, args)
    monkeypatch.setattr(monitor, "BLOCK_SECONDS", 0.0)
    compiled.run((10_000, 1, 1), (1024, 1, 1), args)
    assert args[0][0] == 10_240_000
    monkeypatch.setattr(monitor, "LAUNCH_SECONDS", 0.05)
    with pytest.raises(KernelError, match="blocks done"):
        compiled.run((2**31 - 1, 1, 1), (1024, 1, 1), args)


def test_a_bad_index_says_how_far_outside_the_array_it_reached():
    def scatter(a, where):
        a[where[0], where[1]] = 1

    table = np.zeros((10, 8), np.float32)[:, ::2]
    kernel = compile_kernel(scatter, (table, np.zeros(2, np.int64)))

    def distance(array, *index):
        with pytest.raises(OutOfBoundsError) as caught:
            kernel.run(ONE, ONE, (array, np.array(index)))
        return caught.value.distance

    assert distance(table, 9, 4) == 8
    assert distance(table, 0, 4) == 0
    assert distance(table, -11, 0) == 32
    assert distance(table[::-1], 10, 0) == 32
    assert distance(table, 1 << 40, 3) == ((1 << 40) - 9) * 32
    assert distance(table, 1 << 62, 0) == pytest.approx(1 << 67)
    assert OutOfBoundsError("no distance").distance == 0
