"""A notebook that shows each thing that the live view can do."""

CELLS = {
    "setup": """
import inflight
inflight.setup(profile="h100")
import cupy as cp, cupyx, numpy as np
one, two = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
a, b = cp.zeros(1000), cp.zeros(1000)
rows = [cp.zeros(1000) for _ in range(40)]
host = cupyx.zeros_pinned(1 << 20)
big = cp.zeros(1 << 20)

def scale(row):
    row *= 2

def prepare(row, stream):
    with stream:
        inflight.spin(0.2, name="prepare")
        row += 1
        scale(row)

def finish(row, stream):
    with stream:
        inflight.spin(0.1, name="finish")
        row -= 1

prepare(b, one), finish(b, one), b.fill(0), cp.add(b, 1, out=b);
""",
    "chain": """
%%timeline
with one:
    inflight.spin(4, name="produce")
    ready = one.record()
    inflight.spin(3, name="tidy")
two.wait_event(ready)
with two:
    big.set(host, stream=two)
    inflight.spin(2, name="计算 <img src=x onerror=alert(1)>")
inflight.cpu_work(1)
two.synchronize()
""",
    "crowd": """
%%timeline
for row in rows[:23]:
    prepare(row, one)
    finish(row, one)
prepare(rows[23], one)
finish(rows[23], two)
for row in rows[24:]:
    prepare(row, one)
    finish(row, one)
""",
    "lucky": """
%%timeline
with one:
    a.fill(1)
with two:
    inflight.spin(2, name="slow")
    cp.add(a, 1, out=b)
cp.cuda.Device().synchronize()
print("the answer is", b.get()[0])
""",
    "pipeline": """
%%timeline
for stream in (one, two) * 4:
    with stream:
        inflight.spin(2, name="a_rather_long_name")
        cp.add(a if stream is one else b, 1), cp.zeros(8), cp.ones(8) * 2 - 1
        inflight.spin(0.4, name="another_name")
cp.cuda.Device().synchronize()
""",
    "compare": """
with inflight.record() as before:
    prepare(a, one), finish(a, two)
with inflight.record() as after:
    prepare(a, one), finish(a, one)
inflight.compare(before, after)
""",
    "explore": """
def wait(ms=2):
    inflight.spin(ms, name="first")
    inflight.spin(1, name="second")
    print(f"ran with {ms}.")

inflight.explore(wait, ms=(1, 5))
""",
}
