"""Made-up traces in the shape of the lessons', for the tests of views and of trace files."""

from dataclasses import replace

from views.page_scenes import PAGE_SCENES
from views.script import Script
from views.startup_scenes import ILLEGAL, STARTUP_SCENES

from inflight.trace.model import (
    HOST,
    Access,
    Advice,
    Child,
    Direction,
    Finding,
    Kind,
    Launch,
    MemoryUse,
    Mode,
    Op,
    PageEvent,
    Pages,
    Paging,
    PinnedArray,
    Region,
    Residency,
    Source,
    Spelling,
    Stage,
    StageKind,
    StreamKind,
    Transfer,
    Unseen,
)
from inflight.views.recording import Recording

ARRAY = Region(0x7F00_0000_0000, 4, (1024,), (4,))
READS, WRITES = (Access(ARRAY, Mode.READ, "x"),), (Access(ARRAY, Mode.WRITE, "out"),)


def launch_work_wait():
    script = Script()
    script.call(Kind.TIMER, "clock", 1, 0, value=12.5)
    script.work("spin", 2, 10, launch=Launch((4, 1, 1), (256, 1, 1)))
    script.call(Kind.CPU, "CPU work", 3, 4)
    script.sync(7)
    script.call(Kind.TIMER, "clock", 8, 0, value=22.5)
    return script.trace()


def tiny_launches(count=200, overhead=0.0):
    script = Script(overhead)
    for _ in range(count):
        script.work("add_one", 2, 0.002)
    script.sync(3)
    return script.trace()


def full_queue():
    script = Script()
    for index in range(1100):
        held = script.ops[index - 1024].end - script.now if index >= 1024 else 0
        script.work("spin", 2, 1, length=max(held, 0.008))
    script.sync(3)
    return script.trace()


def wait_each_step():
    script = Script()
    for _ in range(30):
        script.work("step", 2, 0.2)
        script.sync(3, 0)
        script.call(Kind.CPU, "CPU work", 4, 0.08)
    return script.trace()


def barrier():
    script = Script()
    left, right = (script.stream(name, StreamKind.BLOCKING) for name in ("left", "right"))
    urgent = script.stream("urgent", priority=-5)
    script.work("spin", 4, 2, left)
    script.work("fill", 5, 1, 0)
    script.work("spin", 6, 2, right)
    script.work("spin", 7, 3, urgent)
    return script.trace()


def race(exact=True):
    script = Script()
    script.work("produce", 4, 0.005, script.stream("producer"), accesses=(WRITES[0]._replace(exact=exact),))
    script.work("consume", 5, 0.005, script.stream("consumer"), accesses=READS)
    script.sync(6)
    return script.trace()


def early_read():
    script = Script()
    stream = script.stream("stream")
    script.work("scale", 3, 2, stream)
    script.copy(Direction.DOWNLOAD, 4, 0.7, stream, accesses=WRITES)
    script.call(Kind.CPU, "sleep", 5, 1, idle=True)
    script.call(Kind.HOST_ACCESS, "read", 6, 0, accesses=READS)
    return script.trace()


def pipeline():
    script = Script()
    streams = [script.stream(f"streams[{index}]") for index in range(3)]
    for chunk in range(8):
        stream = streams[chunk % 3]
        script.copy(Direction.UPLOAD, 5, 0.6, stream)
        script.work("blur", 6, 0.7, stream, engine="SMs")
        script.copy(Direction.DOWNLOAD, 7, 0.6, stream)
    script.sync(8)
    return script.trace()


def first_launch():
    script = Script()
    script.call(Kind.COMPILE, "compile add_one", 2, 400)
    script.work("add_one", 2, 0.01)
    script.sync(3)
    return script.trace()


def callback():
    script = Script()
    stream = script.stream("stream")
    script.call(Kind.HOST_ACCESS, "write", 1, 0, accesses=WRITES)
    script.call(Kind.CPU, "CPU work", 1, 0.3)
    script.work("memset", 2, 0.4, stream, Kind.MEMSET)
    script.work("matmul", 3, 1.5, stream, unchecked="cuBLAS is out of sight")
    done = script.work("report", 4, 0.8, stream, Kind.CALLBACK)
    inside = Op(len(script.ops), Kind.CPU, "CPU work", done.start, done.end, thread=1, parent=done.id)
    script.ops.append(inside)
    script.sync(5, stream)
    return script.trace()


def events():
    script = Script(overhead=0.04)
    first, second, third = (script.stream(name) for name in ("first", "second", "third"))
    script.work("add", 3, 1, first, accesses=WRITES)
    script.record(4, first, 1)
    script.work("subtract", 5, 1, first)
    script.wait(6, second, 1)
    script.work("add_two", 7, 0.6, second, accesses=READS)
    script.record(8, second, 2, implicit=True)
    script.wait(8, third, 2, implicit=True)
    script.work("cupy_sum", 8, 0.05, third)
    script.sync(9)
    return script.trace()


def many_streams(count=40):
    script = Script()
    streams = [script.stream(f"stream {index + 1}") for index in range(count)]
    for stream in streams:
        script.work("spin", 3, 0.3, stream, accesses=WRITES if stream in (30, 35) else ())
    script.sync(4)
    return script.trace()


def host_only():
    script = Script()
    script.call(Kind.CPU, "CPU work", 1, 1500)
    script.call(Kind.CPU, "sleep", 2, 1000, idle=True)
    return script.trace()


def threads():
    trace = pipeline()
    return replace(trace, ops=tuple(op._replace(thread=op.id % 7) for op in trace.ops))


def graph():
    script = Script()
    main, side = (
        script.stream("per-thread stream", StreamKind.PER_THREAD),
        script.stream("branch", StreamKind.GRAPH),
    )
    with script.replay(12):
        script.work("load", 3, 0.05, main)
        script.record(4, main, 1, implicit=True)
        script.wait(5, side, 1, implicit=True)
        script.work("blur", 6, 0.06, main)
        script.work("edges", 7, 0.1, side)
        script.record(8, side, 2, implicit=True)
        script.wait(9, main, 2, implicit=True)
        script.work("merge", 10, 0.05, main)
    script.sync(13)
    return script.trace()


def early_free():
    script = Script()
    owner, user = script.stream("owner"), script.stream("user")
    script.call(Kind.ALLOC, "allocate", 2, stream=owner)
    script.work("fill", 3, 1, owner)
    use = script.work("use", 4, 2, user)
    free = script.call(Kind.FREE, "free", 5, stream=owner)
    return script.trace(Finding("race", "Text.", (4, 5), (use.id, free.id)))


def touch(reads=(), writes=()):
    """Accesses to arrays that are named by small numbers."""
    modes = [*((array, Mode.READ) for array in reads), *((array, Mode.WRITE) for array in writes)]
    return tuple(Access(Region(4096 * (1 + array), 64), mode) for array, mode in modes)


def diamond(without=None, extra=None):
    """`without` is the stage whose wait is left out, and `extra` the kind of a wait too many."""
    script = Script()
    left, right = script.stream("left"), script.stream("right")

    def stage(name, line, ms, stream, reads, writes):
        first = script.work(name, line, ms, stream)
        script.work("cupy_add", line + 1, 0.01, stream, accesses=touch(reads, [writes]))
        script.record(line + 2, stream, name)
        return first

    stage("load", 1, 1, left, [], 0)
    blur = stage("blur", 4, 1, left, [0], 1)
    if without != "edges":
        script.wait(7, right, "load")
    wait = script.wait(8, right, "blur") if extra is Kind.WAIT else script.sync(8, left) if extra else None
    edges = stage("edges", 9, 2, right, [0], 2)
    if without != "merge":
        script.wait(12, left, "edges")
    stage("merge", 13, 1, left, [1, 2], 3)
    script.sync(16)
    script.ops = [op._replace(event=op.event and op.event.encode()[0]) for op in script.ops]
    return script.trace(
        *([Finding("needless-sync", "Text.", (8,), (wait.id, blur.id, edges.id))] if wait else [])
    )


def double_buffer(chunks=4, guarded=True):
    script = Script()
    up, compute, down = (script.stream(name) for name in ("up", "compute", "down"))
    for chunk in range(chunks):
        buffer, result = chunk % 2, 2 + chunk
        if guarded and chunk >= 2:
            script.wait(3, up, 2 * (chunk - 2) + 1)
        script.copy(Direction.UPLOAD, 4, 0.5, up, accesses=touch(writes=[buffer]))
        script.record(5, up, 2 * chunk)
        script.wait(6, compute, 2 * chunk)
        script.work("blur", 7, 1, compute, accesses=touch([buffer], [result]))
        script.record(8, compute, 2 * chunk + 1)
        script.wait(9, down, 2 * chunk + 1)
        script.copy(Direction.DOWNLOAD, 10, 0.25, down, accesses=touch([result]))
    script.sync(11)
    return script.trace()


def every_field():
    trace = callback()
    launch = Op(len(trace.ops), Kind.REPLAY, "graph launch", 0.0, 0.0)
    trace = replace(trace, ops=(*trace.ops, launch))
    op = Op(
        id=len(trace.ops),
        kind=Kind.COPY,
        name="größe \udc80 🙂",
        host_start=0.1 + 0.2,
        host_end=1 / 3,
        thread=2,
        source=Source("C:\\a.py", 3, 'print("x")', (Source("cell 2", 9, "show()"),)),
        stream=0,
        start=0.0,
        end=1e-9,
        accesses=(
            Access(
                Region(2**47, 4, (3, 0), (-8, 4)), Mode.ATOMIC, "x", exact=False, fresh=True, array="xs[0]"
            ),
        ),
        event=0,
        ready=False,
        repeats=9,
        transfer=Transfer(Direction.ON_HOST, 0, pageable=True, synchronous=True, staged=True),
        launch=Launch((), (1,), 48),
        unchecked="",
        implicit=True,
        parent=4,
        replay=launch.id,
        value=0.0,
        since=2**64 - 1,
        overhead=0.25,
        pages=Pages(2**47, 2**21, 0, Advice.ACCESSED_BY),
        gpu=1,
        stable_id="copy@9>3#0",
        spelling=Spelling.FETCH,
        subject="scale",
        idle=True,
        uncaptured=True,
        rough=True,
        library="PyTorch",
        captured_at=1,
        lock=3,
    )
    finding = Finding("a-later-kind", "Text.", (), (0,), 3, "a-later-cause", "a-later-fix", ("xs[0]",))
    findings = (finding._replace(pairs=((0, 1),), process="worker"),)
    stages = (
        Stage(StageKind.CONTEXT, "create context", 0.0, 0.1 + 0.2),
        Stage(StageKind.VARIABLE, "GRÖSSE=$1", 1.0, 1.0, 2, op.source, late=True, subject="scale"),
    )
    trace = replace(trace, stages=stages, memory=(MemoryUse(0.0, 0), MemoryUse(1 / 3, 2**37)), fault=ILLEGAL)
    trace = replace(
        trace,
        streams=(*trace.streams[:-1], trace.streams[-1]._replace(gpu=1)),
        page_events=(
            PageEvent(Paging.FAULT, 0.0, 0.1, 0),
            PageEvent(Paging.EVICTION, 0.1, 0.2, HOST, 0, 4096, 2),
        ),
        residency=(Residency(0.0, 2**47, 2**21, "h01b.?", "x"), Residency(0.2, 2**47, 2**21, "", "x")),
        pages_unseen="the counters overflowed",
        pinned=(PinnedArray("out", 2**46, 4096),),
        unseen=(Unseen("a-later-gap", "helper", op.source, "why", 2, "worker"),),
        children=(Child("worker", race()),),
        silenced=(Finding("race", "a race", (3, 4), reason="both write 1"),),
        polls=(Source("main.py", 9, "while not ready:"),),
    )
    return replace(trace, ops=(*trace.ops, op), races_checked=False, findings=findings)


SCENES = {
    make.__name__: make
    for make in (
        *(launch_work_wait, tiny_launches, full_queue, wait_each_step, barrier, race, early_read, pipeline),
        *(first_launch, callback, events, many_streams, host_only, threads, graph, early_free),
        *(diamond, double_buffer),
    )
} | {
    "possible_race": lambda: race(exact=False),
    "crowded": lambda: tiny_launches(2000, overhead=0.004),
    "empty": lambda: Script().trace(),
    **STARTUP_SCENES,
    **PAGE_SCENES,
}


def sheet_of(trace, title=None, window=None):
    return Recording(trace, title, window)._sheet()
