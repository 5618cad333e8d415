import linecache
import math
import sys
import textwrap
from itertools import count
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

from inflight.effects.kernels import Use, function_ast, kernel_uses
from inflight.effects.reach import Extent, edges, reach
from inflight.trace.model import Launch, Mode

cuda = ModuleType("numba.cuda")
MODES = {None: "-", Mode.READ: "r", Mode.WRITE: "w", Mode.UPDATE: "u", Mode.ATOMIC: "a"}
cells = count()


def run_cell(source, **names):
    filename = f"<kernel cell {next(cells)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    namespace = {"gpu": cuda, "math": math, "np": np, "TILE": 16, **names}
    exec(compile(source, filename, "exec"), namespace)
    return namespace


def uses_in(body, ndims=None, **names):
    source = "def kernel(a, b, lo, n):\n    i = gpu.grid(1)\n" + textwrap.indent(body, "    ")
    return kernel_uses(run_cell(source, **names)["kernel"], ndims)


def summary(body, ndims=None, **names):
    """The uses of `a` and `b`, with a question mark where one is inexact."""
    uses = uses_in(body, ndims, **names)
    return " ".join(MODES[uses[name].mode] + "?" * (not uses[name].exact) for name in "ab")


WHOLE = [
    ("b[i] = a[i]", "r w"),
    ("if i < a.size: b[i] += math.sqrt(a[i]) * n", "r u"),
    ("if i < n: b[i] = a.shape[0] + len(a)", "- w"),
    ("if i >= n: return\nb[i] = np.float32(a[i])", "r w"),
    ("j = gpu.blockIdx.x * gpu.blockDim.x + gpu.threadIdx.x\nb[j] = a[int(j)]", "r w"),
    ("for j in range(i, a.size, gpu.gridsize(1)): b[j] = a[j]", "r w"),
    ("step = gpu.gridDim.x * gpu.blockDim.x\nwhile i < n:\n  b[i] = a[i]\n  i += step", "r w"),
    ("while i < n:\n  b[i] = a[i]\n  i = i + gpu.gridsize(1)", "r w"),
    ("x, y = gpu.grid(2)\nh, w = a.shape\nif x < h and y < w: b[y, x] = a[x, y]", "r w"),
    ("x, y = gpu.grid(2)\nb[y * n + x] = a[x][y]", "r w"),
    ("if 0 < i < n - 1: b[i] = a[i - 1] + a[i + 1]", "r w"),
    ("if i < 1 or i >= a.size - 1: return\nb[i] = a[max(i - 1, 0)] + a[min(i + 1, n - 1)]", "r w"),
    ("b[i] = a[a.size - 1 - i]", "r w"),
    ("if i == 0: b[0] = a[0]", "r w"),
    ("gpu.atomic.add(b, 0, a[i])", "r a"),
    ("gpu.nanosleep(a[0])\ngpu.atomic.exch(b, 0, 1)", "r a"),
    (
        "for _ in range(n):\n  if gpu.atomic.add(a, 0, 0):\n    b[0] = 1\n    return\n  gpu.nanosleep(9)",
        "a w",
    ),
    ("gpu.atomic.add(b, 0, a[i])\nb[0] = 1", "r u"),
    ("if a[i] > 0: b[i] = 1\nelse: b[i] = 2", "r w"),
    ("if i == 0: b[i] = 0\nelif i == n - 1: b[i] = 1\nelse: b[i] = a[i - 1]", "r w"),
    ("v = a[i]\nv += 1\nb[i] = v", "r w"),
    ("v = a[i]\nfor _ in range(n):\n  v = v * v\n  if v > 4: break\nb[i] = v", "r w"),
    ("row = a[i]\nfor j in range(row.size): row[j] = 1", "w -"),
    ("x, y = b, a\nx[i] = y[i]", "r w"),
    ("t = 0\nfor v in a: t += v\nb[0] = t", "r w"),
    ("for j, v in enumerate(a): b[j] = v", "r w"),
    ("for x, y in zip(a, b): y[i] = x[i]", "r w"),
    ("for t in (a, b): t[i] = 0", "w w"),
    ("for t in a: t[i] = 0", "w -"),
    ("t = a\nt = b\nt[i] = 0", "- w"),
    ("b[i, :] = a[i, :]", "r w"),
    ("b[:] = a", "r w"),
    ("for k in range(0, n, TILE): b[i] += a[k + gpu.threadIdx.x]", "r u"),
    ("for j in range(i * n, (i + 1) * n): b[j] = a[j]", "r w"),
    (
        "s = gpu.shared.array(TILE, np.float32)\nt = gpu.threadIdx.x\ns[t] = a[i] if i < n else 0\n"
        "gpu.syncthreads()\nk = gpu.blockDim.x // 2\nwhile k > 0:\n  if t < k: s[t] += s[t + k]\n  k //= 2\n"
        "if t == 0: b[gpu.blockIdx.x] = s[0]",
        "r w",
    ),
]
PARTIAL = [
    ("b[lo + i] = a[i]", "r w?"),
    ("i += lo\nif i < n: b[i] = a[i]", "r? w?"),
    ("if lo <= i < n: b[i] = a[i]", "r? w?"),
    ("if i >= lo and i < n: b[i] = a[i]", "r? w?"),
    ("if i < lo or i >= n: return\nb[i] = a[i]", "r? w?"),
    ("inside = lo <= i\nif inside: b[i] = 1", "- w?"),
    ("if not i < lo: b[i] = 1", "- w?"),
    ("if i // TILE == lo: b[i] = 1", "- w?"),
    ("if gpu.blockIdx.x == lo: b[i] = 1", "- w?"),
    ("if lo <= i < n: gpu.atomic.add(b, 0, a[i])", "r? a"),
    ("for j in range(lo + i, n, gpu.gridsize(1)): b[j] = a[j]", "r? w?"),
    ("for j in range(lo, n): b[j] = 0", "- w?"),
    ("for j in range(n):\n  if j < lo: continue\n  b[j] = 0", "- w?"),
    ("b[lo, i] = a[lo][i]", "r? w?"),
    ("b[lo * n + i] = 0", "- w?"),
    ("part = b[lo:n]\npart[i] = 0", "- w?"),
    ("b[a[i]] = 0", "r w?"),
    ("gpu.atomic.add(b, a[i], 1)", "r a?"),
    ("b[2 * i] = a[2 * i + 1]", "r? w?"),
    ("for j in range(1, n, 2): b[j] = 0", "- w?"),
    ("if i % 2: b[i] = 0", "- w?"),
    ("if i % 2 == 0: a[i] = 0\nelse: b[i] = 0", "w? w?"),
    ("if i % n != 0: b[i] = 0", "- w?"),
    ("if i % n == lo: return\nb[i] = 0", "- w?"),
    ("if i < a.size // 2: b[i] = a[i + a.size // 2]", "r? w?"),
    ("b[i + 512] = 0", "- w?"),
    ("b[1] = a[0, i]", "r? w?"),
    ("b[0] = 0\nb[1] = 0", "- w?"),
    ("b[i, i] = 0", "- w?"),
    ("if a[i] > 0: b[i] = 0", "r w?"),
    ("b[2 * i] = b[i]", "- u?"),
    ("t = a if lo else b\nt[i] = 0", "w? w?"),
    ("for _ in range(n):\n  b[i] = a[i]\n  a, b = b, a", "u? u?"),
    ("r = a[i]\nr.x = b[i]['y']", "w? r?"),
    ("mystery(a)\nb.fill(0)", "u? u?"),
    ("def inner(): a[i] = 0\ninner()", "u? -"),
    ("def inner(): return a\nt = inner()\nt[i] = 0", "u? -"),
    ("np.sin(a, b)", "u? u?"),
]


@pytest.mark.parametrize(("body", "expected"), WHOLE + PARTIAL)
def test_uses(body, expected):
    assert summary(body) == expected


@pytest.mark.parametrize(
    ("body", "ndims", "expected"),
    [
        ("v = a[i]\nv += 1", {"a": 1}, "r -"),
        ("v = a[i]\nv += 1", {"a": 2}, "u -"),
        ("a += 1", {"a": 1}, "u -"),
        ("mystery(a[i], b)", {"a": 1}, "r -"),
        ("mystery(a[i])", {"a": 2}, "u? -"),
        ("a[i].x += 1", {"a": 1}, "u? -"),
        ("a[1][i] = 0", {}, "w? -"),
        ("b[i] = a[i] if i < n else lo", {"a": 1, "b": 1}, "r w"),
        ("v = lo\nif i < n: v = a[i]\nb[i] = v", {"a": 1, "b": 1}, "r w"),
        ("a[()] = 1", {"a": 0}, "w -"),
    ],
)
def test_ranks_tell_views_from_scalars(body, ndims, expected):
    assert summary(body, ndims) == expected


def test_scalars_are_untouched():
    def kernel(a, n, scale):
        n -= 1
        a[cuda.grid(1)] = max(n, 2) * scale

    assert kernel_uses(kernel) == {"a": Use(Mode.WRITE, True), "n": Use(None, True), "scale": Use(None, True)}


def test_device_functions_are_followed():
    def put(array, at, value=0):
        array[at] = value

    def row(array):
        return array[cuda.grid(1)]

    def forever(array):
        forever(array)

    helpers = ModuleType("helpers")
    helpers.put = SimpleNamespace(py_func=put)
    assert summary("helpers.put(b, i, value=a[i])", helpers=helpers) == "r w"
    assert summary("if i >= lo: put(b, i)", put=put) == "- w?"
    assert summary("put(b, i + lo)", put=put) == "- w?"
    assert summary("row(b)[:] = row(a)", row=row) == "r w"
    assert summary("forever(a)", forever=forever) == "u? -"


def test_names_imported_from_cuda(monkeypatch):
    module = ModuleType("numba.cuda")
    module.grid, module.atomic = lambda ndim: None, object()
    monkeypatch.setitem(sys.modules, "numba.cuda", module)
    assert summary("atomic.add(b, 0, a[grid(1)])", grid=module.grid, atomic=module.atomic) == "r a"


def test_without_source_everything_may_be_touched():
    namespace = {}
    exec("def kernel(a, n): pass", namespace)
    assert function_ast(namespace["kernel"]) is None
    assert kernel_uses(namespace["kernel"]) == dict.fromkeys("an", Use(Mode.UPDATE, False))


@pytest.mark.parametrize("first_line", ["pass", "%magic"])
def test_function_ast_keeps_lines_and_strings(first_line):
    source = (
        'pass\nif True:\n    @(lambda f: f)\n    def kernel(a):\n        """one\ntwo"""\n        a[0] = 1\n'
    )
    kernel = run_cell(source)["kernel"]
    linecache.getlines(kernel.__code__.co_filename)[0] = first_line + "\n"
    tree = function_ast(kernel)
    assert (tree.lineno, tree.body[1].lineno, tree.body[0].value.value) == (4, 7, "one\ntwo")
    tree.body.clear()
    assert len(function_ast(kernel).body) == 2


ALL, LIKELY_ALL, PART = Extent.ALL, Extent.LIKELY_ALL, Extent.PART
# With `a` of 64 by 64, `b` of 32, `lo` = 32 and `n` = 64.
REACHES = [
    ("if i < n: a[i] = 1", (64,), ALL),
    ("if i < n: a[i] = 1", (32,), PART),
    ("if i >= lo: return\na[i] = 1", (64,), PART),
    ("if i < TILE: a[i] = 1", (64,), PART),
    ("if i < len(b): a[i] = 1", (64,), PART),
    ("if i < a.size: a[i] = 1", (64,), ALL),
    ("if i < lo: a[i] = 1\nelse: a[i] = 2", (64,), ALL),
    ("if i < lo: b[i] = 1\nif i < n: a[i] = 1", (64,), ALL),
    ("for j in range(i, n, gpu.gridsize(1)): a[j] = 1", (8,), ALL),
    ("for j in range(i, lo, gpu.gridsize(1)): a[j] = 1", (8,), PART),
    ("while i < lo:\n  a[i] = 1\n  i += gpu.gridsize(1)", (8,), PART),
    ("for k in range(lo): a[i, k] = 1", (64,), PART),
    ("x, y = gpu.grid(2)\nh, w = a.shape\nif y < h and x < w: a[y, x] = 1", (64, 64), ALL),
    ("x, y = gpu.grid(2)\na[y, x] = 1", (64, 32), PART),
    ("if 0 < i < n - 1: a[i] = 1", (64,), LIKELY_ALL),
    ("a[0] = 1", (64,), LIKELY_ALL),
    ("for k in range(i * lo, (i + 1) * lo): a[k] = 1", (1,), PART),
    ("for k in range(i * lo, (i + 1) * lo): a[k] = 1", (2,), LIKELY_ALL),
    ("for k in range(i * lo, min(i * lo + lo, n)): a[k] = 1", (1,), PART),
    ("top = i * lo\nfor k in range(top, top + lo): a[k] = 1", (2,), ALL),
    ("top = i * lo\nfor k in range(top, min(top + lo, n)): a[k] = 1", (2,), ALL),
    ("top = i * lo\nfor k in range(top, min(top + lo, n)): a[k] = 1", (1,), PART),
    ("top = i * lo\nfor k in range(top, min(top + lo, len(b))): a[k] = 1", (2,), PART),
    ("top = i * lo\nfor k in range(top + 1, top + lo): a[k] = 1", (2,), LIKELY_ALL),
    ("top = i * lo\nfor k in range(top, top + lo - 1): a[k] = 1", (2,), LIKELY_ALL),
    ("for k in range(4): a[4 * i + k] = 1", (8,), PART),
    ("for k in range(4): a[4 * i + k] = 1", (16,), LIKELY_ALL),
    ("x, y = gpu.grid(2)\na[y * lo + x] = 1", (32, 1), PART),
]


@pytest.mark.parametrize("body", ["a.reshape(4, 4)[0] = 1", "a.view(np.int64)[0] = 1"])
def test_the_first_element_of_a_reshaped_array_is_not_the_arrays_own(body):
    assert summary(body, {"a": 1}) == "w? -"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if 0 < x < n - 1 and y < n: a[y, x] = 1", [0, 1]),
        ("if x < 2 or y <= 2 or x >= n - 2 or y >= n - 3: return\na[y, x] = 1", [3, 2]),
        ("for k in range(4, n - 4): a[k, x] = 1", [4, 0]),
        ("if x < 60: a[y, x] = 1", [0, 4]),
    ],
)
def test_the_edges_that_a_launch_may_skip(body, expected):
    sweeps = uses_in("x, y = gpu.grid(2)\n" + body)["a"].sweeps
    assert edges(sweeps, (64, 64), Launch((64, 64, 1), (1, 1, 1)), {"n": 64}) == expected


@pytest.mark.parametrize(("body", "grid", "expected"), REACHES)
def test_a_launch_reaches_as_far_as_its_bounds_and_its_grid(body, grid, expected):
    launch, sizes = Launch((*grid, 1, 1)[:3], (1, 1, 1)), {"a": (64, 64), "b": (32,), "lo": 32, "n": 64}
    assert reach(uses_in(body)["a"].sweeps, sizes["a"], launch, sizes) is expected
