"""Functions as scripts that stand alone."""

import ast
import concurrent.futures
import functools
import importlib
import math
import multiprocessing
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import cupy as cp
import numpy as np
import pytest
from numba import cuda
from support.answers import ANSWERS

from inflight.errors import FreshError
from inflight.session.fresh import Job, run, source_of
from inflight.session.fresh.script import Script
from inflight.trace.model import Kind

STEP = np.float32(2)
SETTINGS = {
    "sizes": (4,),
    "limit": math.inf,
    "type": np.int16,
    "table": np.arange(4).reshape(2, 2),
    "no": set(),
}
registered = []


def register(function):
    registered.append(function)
    return function


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args):
        return 2 * function(*args)

    return wrapper


@cuda.jit(device=True)
def stepped(x):
    return x + STEP


@cuda.jit
def advance(values):
    i = cuda.grid(1)
    if i < values.size:
        values[i] = stepped(values[i])


@dataclass
class Shape:
    sides: int = 0

    def grown(self):
        return Square(4)


class Square(Shape):
    pass


@doubled
def factorial(n):
    return math.factorial(n)


def square(x):
    return x * x


halve = lambda x: x / 2  # noqa: E731
cached_square = functools.cache(square)
STEPS = [square, factorial]


def loaded(function, folder):
    """The function as its script defines it, without the cost of a process."""
    source, entry, label = source_of(function)
    namespace = {"__name__": __name__}
    Script.write(folder, source, label).run_in(namespace)
    return namespace[entry]


def test_kernels_and_spawned_helpers_work_under_their_own_lines():
    def answer(n):
        values = cp.zeros(n, cp.float32)
        advance[1, 32](values)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return values.get(), pool.map(square, [5])

    source, entry, label = source_of(answer)
    outcome = run(Job(source, label, entry, args=[2]))
    assert (outcome.error, outcome.value) == (None, [[2, 2], [25]])
    launch = next(op for op in outcome.trace.ops if op.kind is Kind.KERNEL and "advance" in op.name)
    assert tuple(launch.source)[:3] == (
        __file__,
        answer.__code__.co_firstlineno + 2,
        "advance[1, 32](values)",
    )


def test_constants_classes_wrappers_and_closures_come_along(tmp_path):
    offset, renamed = 10, square

    def answer(start=STEP):
        text = """a
        b"""
        with concurrent.futures.ThreadPoolExecutor() as pool:
            results = [pool.submit(step, 3).result() for step in (*STEPS, halve, cached_square, renamed)]
        return repr((start, offset, text, SETTINGS, Shape().grown(), results, perf_counter.__name__))

    assert loaded(answer, tmp_path)() == answer()
    assert '__import__("concurrent.futures")' in source_of(answer).source


def test_a_device_comes_along(tmp_path):
    device = cp.cuda.Device(0)

    def answer():
        return device

    assert loaded(answer, tmp_path)() == device


def test_only_what_is_used_is_imported_and_inner_imports_stay_inside():
    @register
    def answer():
        import cupy as cp

        return cp.zeros(factorial(1))

    lines = source_of(answer).source.splitlines()
    assert [line for line in lines if "import " in line] == [
        "import functools",
        "import math",
        "        import cupy as cp",
    ]
    assert not any("register" in line for line in lines)


def test_a_wrapped_entry_keeps_its_decorator(tmp_path):
    assert loaded(factorial, tmp_path)(3) == 12


def test_every_known_answer_can_be_shipped():
    for file in (Path(__file__).parents[1] / "support" / "answers").glob("lab_*.py"):
        importlib.import_module(f"support.answers.{file.stem}")
    functions = [answer.function for answer in ANSWERS if answer.function.__name__ != "<lambda>"]
    assert functions
    for function in functions:
        source, entry, _ = source_of(function)
        definitions = {
            node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)
        }
        assert definitions[entry].decorator_list == []


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: cp.zeros(3), "GPU"),
        (lambda: [cp.cuda.Stream()], "Stream"),
        (lambda: np.zeros(200_000), "200,000 float64"),
    ],
)
def test_state_is_refused_by_name(make, named):
    state = make()

    def helper():
        return state

    def answer():
        return helper()

    with pytest.raises(FreshError, match=f"`helper`.*`state`.*{named}.*`state`"):
        source_of(answer)


@pytest.mark.parametrize("function", [halve, len, Shape().grown, functools.partial(square, 2), 5])
def test_only_a_def_can_be_the_entry(function):
    with pytest.raises(FreshError, match="`def`"):
        source_of(function)


def test_one_name_cannot_mean_two_things():
    STEP = 7

    def answer():
        return STEP, stepped

    with pytest.raises(FreshError, match="`STEP`"):
        source_of(answer)
