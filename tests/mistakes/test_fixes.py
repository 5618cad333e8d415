"""A slip gives one finding, and following its fix gives none, with the right values.

Lines that end in `# -` are the slip, and those that end in `# +` the fix.
"""

import gc
import runpy
import textwrap
from contextlib import suppress

import cupy as cp
import numpy as np
import pytest

import inflight

START = """\
import threading, time
import cupy as cp, cupyx, inflight, numpy as np
a, b, c = (cp.cuda.Stream(non_blocking=True) for _ in range(3))
device = cp.cuda.Device()
"""
SLIPS = {
    "a graph reads a dropped array": (
        ("stale-graph", "keep-for-graph", 14),
        """
        with a:
            x, y = cp.full(4096, 3.0), cp.empty(4096)
            a.begin_capture()
            cp.add(x, x, out=y)
            graph = a.end_capture()
            x = x + 4  # -
            x += 4  # +
            other = cp.full(4096, 50.0)
            graph.launch()
            result = y.get()
        """,
    ),
    "a graph writes a dropped array": (
        ("stale-graph", "keep-for-graph", 50),
        """
        with a:
            x = cp.full(4096, 3.0)
            a.begin_capture()
            scratch = x * 2
            cp.add(scratch, 1, out=x)
            graph = a.end_capture()
            del scratch  # -
            other = cp.full(4096, 50.0)
            graph.launch()
            result = other.get()
        """,
    ),
    "a graph uploads from a dropped pinned array": (
        ("stale-graph", "keep-for-graph", 2),
        """
        host = cupyx.zeros_pinned(4096)
        host += 2
        with a:
            x = cp.empty(4096)
            a.begin_capture()
            cp.cuda.runtime.memcpyAsync(x.data.ptr, host.ctypes.data, host.nbytes, 1, a.ptr)
            graph = a.end_capture()
            del host  # -
            other = cupyx.empty_pinned(4096)
            other[:] = 9
            graph.launch()
            result = x.get()
        """,
    ),
    "a pinned array is dropped in flight": (
        ("pinned-pool-reuse", "keep-alive", 1),
        """
        with a:
            x, host = cp.empty(4096), cupyx.empty_pinned(4096)
            host[:] = 1
            x.set(host)
            del host  # -
            other = cupyx.empty_pinned(4096)
            other[:] = 2
            result = x.get()
        """,
    ),
    "one call is in the wrong stream": (
        ("stray-call", "move-the-call", 3),
        """
        with a: x = cp.ones(4096); y, z = cp.empty_like(x), cp.empty_like(x)
        with b: cp.add(x, 1, out=y)  # -
        with a: cp.add(x, 1, out=y)  # +
        with a: cp.add(y, 1, out=z)
        device.synchronize()
        result = z.get()
        """,
    ),
    "one call with two inputs is in the wrong stream": (
        ("stray-call", "move-the-call", 3),
        """
        with a: x = cp.ones(4096); y, z = cp.empty_like(x), cp.empty_like(x)
        with a: w = cp.ones(4096)
        with b: cp.add(x, w, out=y)  # -
        with a: cp.add(x, w, out=y)  # +
        with a: cp.add(y, 1, out=z)
        with a: x += 1
        device.synchronize()
        result = z.get()
        """,
    ),
    "one wait is missing before three reads": (
        ("no-wait", "host-waits", 3),
        """
        host = cupyx.empty_pinned(4096)
        with a: x = cp.ones(4096); x.get(out=host, blocking=False)
        a.synchronize()  # +
        low = host.min()
        high = host.max()
        result = low + high + host.mean()
        """,
    ),
    "a result is not waited for, and a block is reused too": (
        ("no-wait", "one-stream-or-event", 4),
        """
        with a:
            x = cp.ones(4096)
            a.synchronize()
            y = x + x
            del x
            w = cp.empty(4096)
        b.wait_event(a.record())  # +
        with b: result = cp.add(y, y, out=w).get()
        """,
    ),
    "a sleep stands in for a hand-over": (
        ("no-handover", "hand-over", 1),
        """
        x, filled = cp.empty(4096), threading.Event()
        def fill():
            with a: x.fill(1)
            a.synchronize()
            filled.set()  # +
        (thread := threading.Thread(target=fill)).start()
        time.sleep(0.02)  # -
        filled.wait()  # +
        with b: result = x.get(); b.synchronize()
        thread.join()
        """,
    ),
    "a thread polls a plain flag": (
        ("polled-flag", "hand-over", 1),
        """
        x, filled, flags = cp.empty(4096), threading.Event(), {}
        def fill():
            with a: x.fill(1)
            a.synchronize()
            flags["filled"] = True  # -
            filled.set()  # +
        (thread := threading.Thread(target=fill)).start()
        while not flags: time.sleep(0.001)  # -
        filled.wait()  # +
        with b: result = x.get()
        thread.join()
        """,
    ),
    "the wait is for an earlier event of the same stream": (
        ("wrong-event", "wait-for-record", 2),
        """
        early = a.record()
        with a: x = cp.ones(4096)
        made = a.record()
        b.wait_event(early)  # -
        b.wait_event(made)  # +
        with b: result = (x * 2).get()
        """,
    ),
    "threads with temporaries share the default stream": (
        ("shared-by-threads", "stream-per-thread", 4),
        """
        arrays, own = [cp.zeros(4096), cp.zeros(4096)], [cp.cuda.Stream(), cp.cuda.Stream()]
        def work(n):
            own[n].use()  # +
            for _ in range(4): cp.add(arrays[n] * 1, 1, out=arrays[n])
        threads = [threading.Thread(target=work, args=[n]) for n in range(2)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        result = arrays[1].get()
        """,
    ),
    "the wait is for another event": (
        ("wrong-event", "wait-for-record", 2),
        """
        with a: x = cp.ones(4096)
        made, unrelated = a.record(), c.record()
        b.wait_event(unrelated)  # -
        b.wait_event(made)  # +
        with b: result = (x * 2).get()
        """,
    ),
    "chunks share a stream": (
        ("independent-chunks", "streams-in-turn", 1),
        """
        host = cupyx.zeros_pinned((6, 1 << 20))
        x = cp.empty(host.shape)
        streams = [a]  # -
        streams = [a, b, c]  # +
        for row in range(6):
            with streams[row % len(streams)]:
                x[row].set(host[row])
                cp.add(x[row], 1, out=x[row])
                x[row].get(out=host[row], blocking=False)
        device.synchronize()
        result = host
        """,
    ),
    "threads share the default stream": (
        ("shared-by-threads", "stream-per-thread", 4),
        """
        arrays, own = [cp.zeros(4096), cp.zeros(4096)], [cp.cuda.Stream(), cp.cuda.Stream()]
        def work(n):
            own[n].use()  # +
            for _ in range(4): cp.add(arrays[n], 1, out=arrays[n])
        threads = [threading.Thread(target=work, args=[n]) for n in range(2)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        result = arrays[1].get()
        """,
    ),
    "a download misses its pinned array": (
        ("pinned-unused", "pass-out", 1),
        """
        result = cupyx.empty_pinned(4096)
        x = cp.ones(4096)
        result = x.get()  # -
        x.get(out=result)  # +
        """,
    ),
    "an upload misses its pinned array": (
        ("pinned-unused", "fill-pinned", 1),
        """
        host = cupyx.empty_pinned(4096)
        x = cp.empty(4096)
        host = np.ones(4096)  # -
        host[...] = np.ones(4096)  # +
        x.set(host)
        result = x[:1].get()
        """,
    ),
    "the timer waits for an idle stream": (
        ("waited-elsewhere", "wait-for-its-stream", 1),
        """
        began = time.perf_counter()
        with a: x = cp.ones(4096)
        b.synchronize()  # -
        a.synchronize()  # +
        took = time.perf_counter() - began
        with a: result = x.get()
        """,
    ),
    "the elapsed time is asked for too soon": (
        ("not-reached", "wait-for-end", 1),
        """
        with a:
            x, start = cp.ones(4096), a.record()
            inflight.spin(1)
            end = a.record()
            result = np.ones(1)
        end.synchronize()  # +
        cp.cuda.get_elapsed_time(start, end)
        """,
    ),
    "work goes past the capture": (
        ("other-stream", "capturing-stream", 2),
        """
        x = cp.zeros(4096)
        device.synchronize()
        a.begin_capture()
        with b: x += 1  # -
        with a: x += 1  # +
        graph = a.end_capture()
        graph.launch(a); graph.launch(a)
        device.synchronize()
        result = x.get()
        """,
    ),
}


def run(folder, source, left_out):
    lines = [line for line in textwrap.dedent(source).splitlines() if not line.endswith(left_out)]
    (path := folder / f"without_{ord(left_out[-1])}.py").write_text(START + "\n".join(lines))
    for _ in range(2):  # the first compiles
        variables = {}
        gc.collect(0)
        cp.get_default_pinned_memory_pool().free_all_blocks()
        not_ready = suppress(RuntimeError)  # from an elapsed time
        with cp.cuda.using_allocator(cp.cuda.MemoryPool().malloc), inflight.record() as recording, not_ready:
            variables = runpy.run_path(str(path))
    return recording, variables.get("result")


@pytest.mark.parametrize("name", SLIPS)
def test_the_slip_is_one_finding_and_its_fix_works(name, tmp_path):
    (cause, fix, right), source = SLIPS[name]
    slip, _ = run(tmp_path, source, "# +")
    assert [(found.cause, found.fix) for found in slip.findings] == [(cause, fix)], slip.summary()
    mended, result = run(tmp_path, source, "# -")
    assert (mended.verdict.outcome, mended.findings) == ("clean", []), mended.summary()
    np.testing.assert_array_equal(result, right)


@pytest.mark.sim  # a driver need not reuse the handle
def test_a_dropped_streams_blocks_go_to_the_stream_that_gets_its_handle(tmp_path):
    source = """
        x, sums, kept = cp.ones(4096), [], []
        device.synchronize()
        for k in range(3):
            kept.clear()  # -
            kept.append(cp.cuda.Stream(non_blocking=True))
            with kept[-1]: sums.append((x * k).sum())
        device.synchronize()
        result = [int(total) for total in sums]
        """
    slip, _ = run(tmp_path, source, "# +")
    assert [(race.cause, race.fix) for race in slip.races] == [("pool-reuse", "keep-stream")]
    mended, result = run(tmp_path, source, "# -")
    assert (mended.verdict.outcome, result) == ("clean", [0, 4096, 8192])


def test_silencing_one_of_two_reads_leaves_the_other(tmp_path):
    source = """
        host = cupyx.empty_pinned(4096)
        with a: x = cp.ones(4096); x.get(out=host, blocking=False)
        host.min()  # inflight: ignore[race] only for a progress bar
        host.max()
        """
    recording, _ = run(tmp_path, source, "# -")
    assert [race.lines for race in recording.races] == [(7, 9)]


def test_a_graphs_scratch_memory_may_serve_others_between_replays(tmp_path):
    source = """
        with a:
            x = cp.zeros(4096)
            a.begin_capture()
            cp.add(x * 2, 1, out=x)
            graph = a.end_capture()
            for _ in range(3):
                graph.launch()
                cp.add(x * 1, 0, out=x)
            result = x.get()
        """
    recording, result = run(tmp_path, source, "# -")
    assert (recording.verdict.outcome, result[0]) == ("clean", 7)


def test_asarray_keeps_its_pinned_source_from_the_pool_until_the_copy_is_over(tmp_path):
    source = """
        uploaded = []
        with a:
            for value in range(4):
                host = cupyx.empty_pinned(4096)
                host[:] = value
                host[0] = value
                uploaded.append(cp.asarray(host))
            result = [int(x.max()) for x in uploaded]
        """
    recording, result = run(tmp_path, source, "# -")
    assert (recording.verdict.outcome, result) == ("clean", [0, 1, 2, 3])
