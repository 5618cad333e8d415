"""The guard, the cap and the hooks, in the real libraries.

Only where there is no driver: there a broken guard cannot allocate anything.
"""

import json
import re

import pytest
from support import without_driver
from support.processes import python, require_gpu_libraries

from inflight.session import choice
from inflight.session.needs import OVERSUBSCRIPTION_WARNING

pytestmark = pytest.mark.skipif(
    choice.driver_version() is not None, reason="with a driver, a broken guard would allocate managed memory"
)

RUNTIME = "from cuda.bindings import runtime as r; "
DRIVER = "from cuda.bindings import driver as d; "
ROUTES = [
    "from cupy_backends.cuda.api.runtime import mallocManaged; mallocManaged(8)",
    "from cupy.cuda.memory import malloc_managed; malloc_managed(size=8)",
    "import cupy; cupy.cuda.malloc_managed(8)",
    "import cupy; cupy.cuda.ManagedMemory(8)",
    "import cupy; cupy.cuda.memory.ManagedMemory(size=8)",
    "import cupy; type('Mine', (cupy.cuda.ManagedMemory,), {})(8)",
    "import cupy; cupy.cuda.runtime.mallocManaged(8)",
    "from cupy.cuda.runtime import mallocManaged; mallocManaged(8)",
    "import cupy; cupy.cuda.MemoryPool(cupy.cuda.malloc_managed).malloc(8)",
    "import cupy\nwith cupy.cuda.using_allocator(cupy.cuda.malloc_managed): cupy.empty(8)",
    "from cupy.cuda import runtime as r; r.memPoolCreate(r.MemPoolProps(2, 0, 1, 0))",
    "from numba import cuda; cuda.managed_array(8)",
    "from numba.cuda.api import managed_array; managed_array(8)",
    "from numba.cuda.cudadrv import driver; driver.Context.memallocmanaged(None, 8)",
    "from numba.cuda.cudadrv import driver; driver.NumbaCUDAMemoryManager(context=0).memallocmanaged(8, 1)",
    RUNTIME + "r.cudaMallocManaged(8, 1)",
    RUNTIME + "p = r.cudaMemPoolProps(); p.allocType = r.cudaMemAllocationType(2); r.cudaMemPoolCreate(p)",
    RUNTIME + "r.cudaMemGetDefaultMemPool(r.cudaMemLocation(), r.cudaMemAllocationType(2))",
    RUNTIME + "r.cudaMemGetMemPool(typename=r.cudaMemAllocationType(2), location=r.cudaMemLocation())",
    DRIVER + "d.cuMemAllocManaged(bytesize=8, flags=1)",
    DRIVER + "p = d.CUmemPoolProps(); p.allocType = d.CUmemAllocationType(2); d.cuMemPoolCreate(p)",
    DRIVER + "d.cuMemGetDefaultMemPool(d.CUmemLocation(), d.CUmemAllocationType(2))",
    "from cuda.bindings._v2 import driver; driver.mem_alloc_managed(8, 1)",
    "from cuda.bindings._v2 import driver; driver.mem_get_mem_pool(0, 2)",
    "from cuda.core import ManagedMemoryResource; ManagedMemoryResource()",
]
INNOCENT = [
    "import cupy; cupy.cuda.MemoryPool().malloc(8)",
    "from cupy.cuda import runtime as r; r.memPoolCreate(r.MemPoolProps(1, 2, 2, 2))",
    RUNTIME + "r.cudaMemGetDefaultMemPool(r.cudaMemLocation(), r.cudaMemAllocationType(1))",
]
STILL_TRUE = [
    "import cupy; assert isinstance(cupy.get_default_memory_pool(), cupy.cuda.MemoryPool)",
    "import cupy; assert cupy.cuda.MemoryPool().used_bytes",
    "import cupy.cuda.thrust, cupy.cuda.cub, cupy.random, cuda.core.graph",
]


def ask(question, *arguments, **variables):
    require_gpu_libraries()
    variables = {"INFLIGHT_NO_MANAGED": None, "INFLIGHT_OVERSUBSCRIBE": None, **variables}
    result = python(without_driver.__file__, question, *arguments, INFLIGHT_DEVICE="gpu", **variables)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1]), result.stderr


def is_refusal(outcome):
    return outcome.startswith("ManagedMemoryError")


def test_every_route_to_managed_memory_is_refused_before_the_driver_and_no_other_call_is():
    statements = ROUTES + INNOCENT + STILL_TRUE
    outcomes = dict(zip(statements, ask("routes", *statements, INFLIGHT_NO_MANAGED=1)[0], strict=True))
    assert {route: outcomes[route] for route in ROUTES if not is_refusal(outcomes[route])} == {}
    assert all("INFLIGHT_NO_MANAGED forbids" in outcomes[route] for route in ROUTES)
    assert all("driver" in outcomes[call].lower() or "done" in outcomes[call] for call in INNOCENT), outcomes
    assert not any(is_refusal(outcomes[call]) for call in INNOCENT)
    assert [outcomes[statement] for statement in STILL_TRUE] == ["done"] * len(STILL_TRUE)


def test_without_the_variable_or_needs_nothing_is_refused():
    outcomes, _ = ask("routes", *ROUTES, INFLIGHT_NO_MANAGED=0)
    assert not any(map(is_refusal, outcomes))


def allocate(mib):
    return f"driver.cuMemAllocManaged({mib} * MIB, 1)"


def test_needing_managed_memory_caps_it_at_the_free_memory():
    steps = [allocate(600), allocate(400), allocate(1), "managed.popitem()", allocate(400), ROUTES[21]]
    outcomes, _ = ask("capped", "managed", *steps, "assert not plain and len(managed) == 2")
    assert [at for at, outcome in enumerate(outcomes) if outcome != "done"] == [2, 5]
    assert re.findall(r"([\d,]+) MiB", outcomes[2])[:3] == ["1", "0", "1,000"]
    assert "setup(needs=...)" in outcomes[5] and "malloc_managed" in outcomes[5]


def test_oversubscribing_warns_holds_the_card_and_allows_twice_the_rest():
    held = "assert plain == [744 * MIB]"
    steps = [held, allocate(512), allocate(128), "with current.making_room(): assert not plain", held]
    outcomes, said = ask("capped", "oversubscription", *steps, INFLIGHT_OVERSUBSCRIBE=1)
    assert [at for at, outcome in enumerate(outcomes) if outcome != "done"] == [2]
    assert " 576 MiB" in outcomes[2]
    assert OVERSUBSCRIPTION_WARNING in said and "256 MiB" in said


def test_the_page_counters_run_only_where_they_are_wanted_and_allowed():
    answers, _ = ask("counters")
    config = [[field for counter in (1, 2, 3, 4) for field in (1, counter, 0, 1)], 4]
    counted = {"calls": [config, "enable 25", "flush", "disable 25"], "unseen": None}
    assert answers["declared"] == answers["allocates"] == counted
    assert [answers[case]["calls"] for case in ("ordinary", "no driver", "forbidden")] == [[], [], []]
    assert "driver had not started" in answers["no driver"]["unseen"]
    assert "INFLIGHT_NO_MANAGED" in answers["forbidden"]["unseen"]
    assert answers["unsupported"] == {
        "calls": [config],
        "unseen": "CUPTI cannot count page traffic on this GPU",
    }


def test_numba_and_cupy_take_a_mapped_array_in_place_but_not_its_views():
    assert ask("shared_arrays")[0] == {
        "like": "NumbaSharedArray",
        "gpu_data": "Buffer",
        "whole": ["array(float32, 2d, C)", 0, [4, 6], [24, 4], False],
        "have the interface": 2 * [[True, False, False]],
        "launch on a slice": "TypeError",
        "bound": [7, 0],
        "cupy": "LookupError: CuPy asked for the interface",
    }


def test_the_real_cupy_reaches_the_declared_calls_whose_opaque_kernels_then_carry_their_effects():
    product = [None, "read 1000", "read 2000"]
    expected = {
        "a @ b": [*product, "write 4000"],
        "cupy.matmul(a, b, out=out)": [*product, "write 3000"],
        "cupy.matmul(a, b, out=out, order='C')": [*product, "write 3000"],
        "cupy.dot(a, b, out)": [*product, "write 3000"],
        "cupy.tensordot(a, b, 1)": [*product, "write 4000"],
        "a.sort()": ["sort", "update 1000", "write 4000"],
        "cupy.argsort(a)": ["sort", "read 1000", "write 4000"],
        "cupy.lexsort(keys=a)": ["sort", "read 1000", "write 4000"],
        "a.sum()": ["sum", "read 1000", "write 4000"],
        "a.sum(out=out)": ["sum", "read 1000", "write 3000"],
        "rng.random(out=out)": [None, "write 3000"],
        "cupy.random.RandomState.standard_normal(object.__new__(cupy.random.RandomState), 4)": [
            None,
            "write 4000",
        ],
    }
    assert ask("declared_calls", *expected)[0] == expected


def test_the_listener_gives_synthetic_calls_their_gpus_and_knows_watched_arguments():
    *ops, gpus = ask("listened")[0]
    assert ops == [
        ["fill", "default stream of GPU 0", False],
        ["fill", "default stream of GPU 0", True],
        ["peer copy", "default stream of GPU 1", False],
        ["copy", "per-thread stream of GPU 1", False],
        ["peer copy", "stream 1", False],
        ["prefetch", "stream 1", False],
        ["prefetch", "per-thread stream of GPU 0", False],
        ["sync", 1, False],
        ["sync", 0, False],
        ["sync", 1, False],
        ["free", 1, False],
    ]
    assert gpus == [0, 1, 1, 1, 0]
