"""Plain NumPy arrays in pinned memory: races are found, and none is ruled out."""

import runpy

import pytest

import inflight

PROGRAM = """\
import contextlib, cupy as cp, numpy as np
from numba import cuda
stream, x, other, kept = cp.cuda.Stream(non_blocking=True), cp.empty(32), np.ones(64), [None]
{pin}
with pinning:
    x.get(stream, out=host[:32], blocking=False)
    {use}
    stream.synchronize()
"""
PINS = [
    "host = np.zeros(64); pinning = cuda.pinned(host)",
    "host = np.frombuffer(cp.cuda.alloc_pinned_memory(512), float, 64); pinning = contextlib.nullcontext()",
]
RACY = [
    *("host[:] = 2", "host[3] += 1", "host *= 2", "other[:] = host", "host.sum()", "host.fill(0)"),
    *(
        "1 + host * 2",
        "host[0] > 0",
        "float(host[31])",
        "np.add(other, 1, out=host)",
        "np.copyto(other, host)",
    ),
]
HARMLESS = ["host[32:] = 2", "host[40:].sum()", "host.reshape(8, 8)", "kept[0] = host", "len(host) + 1"]


@pytest.mark.parametrize("use", RACY + HARMLESS)
@pytest.mark.parametrize("pin", PINS, ids=["in place", "from a buffer"])
def test_a_use_beside_a_download(pin, use, tmp_path):
    (path := tmp_path / "program.py").write_text(PROGRAM.format(pin=pin, use=use))
    with inflight.record() as recording:
        runpy.run_path(str(path))
    found = recording.verdict.outcome, [race.lines for race in recording.races]
    assert found == (("race", [(6, 7)]) if use in RACY else ("incomplete", []))


ALIASED = """\
import cupy as cp, cupyx, numpy as np
stream, x, host = cp.cuda.Stream(non_blocking=True), cp.empty(32), cupyx.zeros_pinned(64)
early = {early}
x.get(stream, out=host[:32], blocking=False)
stream.synchronize()
late = np.asarray(host)
stream.synchronize()
"""
ALIASES = ["np.asarray(host)", "host.view(np.ndarray)[8:]", "memoryview(host)", "[np.frombuffer(host)]"]


@pytest.mark.parametrize("early", [*ALIASES, "np.asarray(host[32:])", "np.array(host)[:8]"])
def test_a_plain_alias_is_a_gap_while_the_gpu_uses_its_bytes(early, tmp_path):
    (path := tmp_path / "program.py").write_text(ALIASED.format(early=early))
    with inflight.record() as recording:
        runpy.run_path(str(path))
    gaps = [(gap.kind, gap.source.line) for gap in recording.verdict.unseen]
    assert gaps == [("plain-alias", 4)] * (early in ALIASES)
