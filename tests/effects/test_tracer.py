import ctypes
import sys
import textwrap
import threading
import weakref

import numpy as np
import pytest

from inflight.effects.host.observing import observing
from inflight.effects.host.tracer import trace_this_thread
from inflight.learner_code import local_variables

ESCAPES = [
    ("out[:] = p", "r0:8"),
    ("a, b = 2, 4\nout[a:b] = p[a:b]", "r2:4"),
    ("k = 1\nout[:3] = p[k * 3 : min((k + 1) * 3, len(p))]", "r3:6"),
    ("out.reshape(2, 4)[0] = p.reshape(2, -1)[1]", "r4:8"),
    ("slots = {'a': [p[:4], p[4:]]}\nfor k in range(2):\n  out[:4] = slots['a'][k % 2]", "r0:4 r4:8"),
    ("class Slot: pass\ns = Slot()\ns.host = p[:2]\nout[:2] = s.host", "r0:2"),
    ("out[:4], out[4:] = p[4:], p[:4]", "r4:8 r0:4"),
    ("out[:2] = (\n  p[:2]\n)", "r0:2"),
    ("k = 0\nout[:2] = p[:2] if k else p[2:4]", "r2:4"),
    ("k = 0\nif k: out[:] = p", ""),
    ("out[:2] = p[abs(-2) : 4]", "r0:8?"),
    ("out[0] = p[3]", "r3:4"),
    ("out[0] = p[abs(-3)]", "r3:4"),
    ("out[:2] = p[[1, 2]]", "r0:8?"),
    ("out[:] = p * 2", "r0:8"),
    ("out[:] = p.reshape(2, 4).T.ravel()", "r0:8"),
    ("p[:4] = p[4:]", "r4:8 w0:4"),
    ("d = {}\nd[0] = p", ""),
    ("np.array(p)", "r0:8"),
    ("(np\n  .array(\n  p[:2],\n  dtype=int))", "r0:2"),
    ("np.array([p[:2], p[2:4]])", "r0:2 r2:4"),
    ("k = 7\n[np.array(p[k : k + 1]) for k in range(3) if k != 1]\nassert k == 7", "r0:1 r2:3"),
    ("k = 7\nassert [(len(bytes(p[k:])), k) for k in (5, 6)] == [(24, 5), (16, 6)]", "r5:8 r6:8"),
    ("[np.array(part) for part in (p[:1], p[1:])]", "r0:1 r1:8"),
    ("bytes(p); bytearray(p[:1])", "r0:8 r0:1"),
    ("import io\nf = io.BytesIO()\nf.write(p)\nf.seek(0)\nf.readinto(p[:2])", "r0:8 w0:2"),
    ("np.asarray(p); np.frombuffer(p[:1])", "r0:8? r0:1?"),
    ("with memoryview(p): pass", "r0:8?"),
    ("rng.random(out=p)", "w0:8"),
    ("fill = rng.standard_normal\nfill(2, float, p[:2])", "w0:2"),
    ("np.random.default_rng(1).random(out=p[4:])", "w4:8"),
    ("rng.shuffle(p); p[0]", "w0:8 r0:1"),
    ("out.dot(p)", "r0:8"),
    ("import hashlib, zlib\nh = hashlib.sha256(p[:1])\nh.update(p[1:]); zlib.crc32(p)", "r0:1? r1:8? r0:8?"),
    ("import queue\nqueue.Queue().put(p); [].append(p)", ""),
    ("def f(k):\n  k and f(k - 1); out[:1] = p[k : k + 1]\n  pass\nf(1)", "r0:1 r1:2"),
    ("def parts():\n  yield np.array(p[:1])\n  yield np.array(p[1:])\nlist(parts())", "r0:1 r1:8"),
]


def in_function(source):
    return "def main():\n" + textwrap.indent(source, "    ") + "\nmain()"


@pytest.mark.parametrize("scope", [str, in_function])
@pytest.mark.parametrize(("source", "expected"), ESCAPES)
def test_each_is_reported_once(cell, scope, source, expected):
    assert cell.run(scope(f"follow()\n{source}")) == expected


def test_njit_arguments_count_as_read(cell):
    numba = pytest.importorskip("numba")
    cell.names["first"] = numba.njit(lambda array: array[0])
    assert cell.names["first"](cell.p[2:]) == 2
    assert cell.run("follow()\nfirst(p[2:])") == "r2:8?"


@pytest.mark.parametrize("scope", [str, in_function])
def test_order_within_a_line_even_when_started_from_a_c_callback(cell, scope):
    cell.names["copy"] = ctypes.CFUNCTYPE(None)(trace_this_thread)
    cell.names["sync"] = lambda: cell.seen.append("sync")
    assert cell.run(scope("copy(); out[:1] = p[:1]; sync(); out[:] = p")) == "r0:1 sync r0:8"


def test_the_callback_runs_first_and_finds_the_line(cell):
    lines = []
    cell.run("follow()\nout[:] = p", lambda _: lines.append((_line_of_cell(), cell.names["out"].sum())))
    assert lines == [(2, 0)]


def _line_of_cell():
    frame = sys._getframe()
    while not frame.f_code.co_filename.startswith("<host cell"):
        frame = frame.f_back
    return frame.f_lineno


def test_learner_code_inside_the_callback_is_followed(cell):
    def run_stream_callback(access):
        cell.note(access)
        if len(cell.seen) == 1:
            cell.names["later"]()

    source = "def later(): np.array(p[:1])\nfollow()\nout[:] = p\nbytes(p[1:])"
    assert cell.run(source, run_stream_callback) == "r0:8 r0:1 r1:8"


def test_no_code_of_the_learners_runs_twice(cell):
    source = """
class Holder:
    calls = 0
    @property
    def array(self):
        Holder.calls += 1
        return p
    def __getitem__(self, key):
        return self.array
    def __index__(self):
        return len(self.array)
h = Holder()
follow()
out[:] = h.array
out[:] = h[0]
out[:] = p[:h]
"""
    cell.run(source)
    assert cell.names["Holder"].calls == 3


@pytest.mark.parametrize("look", ["pass", "look()"])
def test_dropped_locals_die(cell, look):
    cell.names |= {"weakref": weakref, "look": lambda: len(local_variables(sys._getframe(1)))}
    lines = ["x = np.zeros(8)", "ref = weakref.ref(x)", "follow()", "x[:] = p", look, "y = 1", "del x"]
    assert cell.run(in_function("\n".join([*lines, "assert ref() is None and y"]))) == "r0:8"


def test_errors_are_the_learners_own_or_the_callbacks(cell):
    with pytest.raises(ValueError, match="broadcast"):
        cell.run("follow()\nout[:2] = p")
    with pytest.raises(ZeroDivisionError):
        cell.run("follow()\nout[:] = p", lambda _: 1 / 0)
    assert cell.run("follow()\nout[:] = p") == "r0:8"


def test_off_until_asked_and_after_observing(cell):
    trace_this_thread()
    assert cell.run("out[:] = p") == ""
    cell.run("follow()")
    assert sys.gettrace() is None
    assert sys._getframe().f_trace is None


def test_other_threads_stop_too(cell):
    turn, tracers = threading.Barrier(2, timeout=5), []

    def work():
        trace_this_thread()
        np.array(cell.p)
        turn.wait()
        turn.wait()
        (lambda: np.array(cell.p))()
        tracers.append(sys.gettrace())

    thread = threading.Thread(target=work)
    with observing(cell.note):
        thread.start()
        turn.wait()
    turn.wait()
    thread.join()
    assert (cell.seen, tracers) == (["r0:8"], [None])


def test_threads_that_share_code_miss_nothing(cell):
    source = """
from concurrent.futures import ThreadPoolExecutor
def work(_):
    follow()
    for _ in range(200):
        out[:] = p
        pass
follow()
with ThreadPoolExecutor(3) as pool:
    list(pool.map(work, range(3)))
"""
    assert cell.run(source).split() == ["r0:8"] * 600


def test_the_same_code_is_followed_in_a_later_block(cell):
    assert cell.run("def copy(): out[:] = p\nfollow()\ncopy()") == "r0:8"
    assert cell.run("copy()\nfollow()\ncopy()") == "r0:8"


def test_code_that_ran_only_while_followed_is_followed_again(cell):
    assert cell.run("def copy(): out[:] = p\nfollow()\ncopy()") == "r0:8"
    assert cell.run("follow()\ncopy()") == "r0:8"


def test_a_generator_that_began_earlier_is_followed(cell):
    source = "def copies():\n    yield\n    out[:] = p\n    yield\nsteps = copies()\nnext(steps)"
    assert cell.run(f"{source}\nfollow()\nnext(steps)") == "r0:8"


def test_another_tracer_still_gets_every_line(cell):
    lines = []

    def debugger(frame, event, _):
        if event == "line" and frame.f_globals is cell.names:
            lines.append(frame.f_lineno)
        return debugger

    sys.settrace(debugger)
    assert cell.run("follow()\ndef copy():\n    out[:] = p\ncopy()") == "r0:8"
    assert (sys.gettrace(), lines) == (debugger, [1, 2, 4, 3])


def test_an_njit_function_that_stores_may_write(cell):
    numba = pytest.importorskip("numba")

    def put(value, array):
        array[0] = value[0]

    cell.names["put"] = numba.njit(put)
    cell.names["put"](cell.p[:1], cell.p[:1])
    assert cell.run("follow()\nput(p[:2], p[2:])") == "r0:2? u2:8?"
