import time
from threading import Thread

import cupy as cp
import cupyx

import inflight
from support.answers import given, right, wrong


def marks_between(stages, record):
    marks = [record()]
    for stage in stages:
        stage()
        marks.append(record())
    cp.cuda.Device().synchronize()
    return marks


@right("05.time_one_stage")
def marks_every_stage(stages, which, stream):
    marks = marks_between(stages, stream.record)
    return cp.cuda.get_elapsed_time(marks[which], marks[which + 1])


@right("05.time_one_stage")
def subtracts_two_times_since_the_start(stages, which, stream):
    marks = marks_between(stages, stream.record)
    times = [0, *(cp.cuda.get_elapsed_time(marks[0], mark) for mark in marks[1:])]
    return times[which + 1] - times[which]


@wrong("05.time_one_stage", "wrong-stream")
def records_in_the_default_stream(stages, which, stream):
    marks = marks_between(stages, cp.cuda.Stream.null.record)
    return cp.cuda.get_elapsed_time(marks[which], marks[which + 1])


@wrong("05.time_one_stage", "wrong-interval", breaks="`stages[which]` took")
def starts_at_the_beginning(stages, which, stream):
    marks = marks_between(stages, stream.record)
    return cp.cuda.get_elapsed_time(marks[0], marks[which + 1])


@wrong(
    "05.time_one_stage",
    "waits",
    breaks="queue every stage before you wait",
    blames="stream.synchronize()",
)
def waits_at_every_mark(stages, which, stream):
    marks = marks_between(stages, lambda: stream.synchronize() or stream.record())
    return cp.cuda.get_elapsed_time(marks[which], marks[which + 1])


@right("05.time_one_stage")
def rounds_the_time(stages, which, stream):
    return round(marks_every_stage(stages, which, stream), 2)


@wrong("05.time_one_stage", "values", breaks="Run them all")
def stops_after_the_stage(stages, which, stream):
    return marks_every_stage(stages[: which + 1], which, stream)


@wrong("05.time_one_stage", "values", breaks="once each")
def warms_the_stage_up(stages, which, stream):
    stages[which]()
    return marks_every_stage(stages, which, stream)


@wrong("05.time_one_stage", "wrong-order", breaks="in order")
def runs_the_stage_first(stages, which, stream):
    return marks_every_stage([stages[which], *stages[:which], *stages[which + 1 :]], 0, stream)


@wrong("05.time_one_stage", "values", breaks="milliseconds")
def returns_seconds(stages, which, stream):
    return marks_every_stage(stages, which, stream) / 1000


@wrong("05.time_one_stage", "wrong-interval")
def misses_the_last_stage(stages, which, stream):
    return marks_every_stage(stages, min(which, len(stages) - 2), stream)


@wrong("05.time_one_stage", "no-events", breaks="Use events")
def reads_the_clock(stages, which, stream):
    marks = marks_between(stages, inflight.clock)
    return marks[which + 1] - marks[which]


@wrong("05.time_one_stage", "changes-input", names=("stages",))
def empties_the_list(stages, which, stream):
    return marks_every_stage([stages.pop(0) for _ in range(len(stages))], which, stream)


@wrong("05.time_one_stage", "no-wait", blames="get_elapsed_time")
def sleeps_until_the_events_are_reached(stages, which, stream):
    marks = [stream.record()] + [(stage(), stream.record())[1] for stage in stages]
    time.sleep(0.3)
    return cp.cuda.get_elapsed_time(marks[which], marks[which + 1])


given("05.time_one_stage", "Each function in `stages` launches")


def queue_both(first, second, stream):
    x, ready = first(), stream.record()
    second()
    return x, ready, cp.cuda.Stream(non_blocking=True)


@right("05.three_at_once")
def polls_then_downloads(first, second, out, chore, stream):
    x, ready, side = queue_both(first, second, stream)
    while not ready.done:
        pass
    x.get(stream=side, out=out, blocking=False)
    chore()
    side.synchronize()


@wrong("05.three_at_once", "race", breaks="returns its result", names=("first",), remedy="host-waits")
def downloads_without_the_event(first, second, out, chore, stream):
    x, _, side = queue_both(first, second, stream)
    x.get(stream=side, out=out, blocking=False)
    chore()
    side.synchronize()


@wrong("05.three_at_once", "no-overlap", breaks="with `second`, the download", names=("second",))
def records_after_both(first, second, out, chore, stream):
    x, _, side = queue_both(first, second, stream)
    side.wait_event(stream.record())
    x.get(stream=side, out=out, blocking=False)
    chore()
    side.synchronize()


@wrong("05.three_at_once", "no-overlap", breaks="the chore all able to run at the same time", blames="x.get(")
def blocks_before_the_chore(first, second, out, chore, stream):
    x, ready, side = queue_both(first, second, stream)
    side.wait_event(ready)
    x.get(stream=side, out=out)
    chore()


@right("05.three_at_once")
def waits_before_it_launches_second(first, second, out, chore, stream):
    x, side = first(), cp.cuda.Stream(non_blocking=True)
    stream.synchronize()
    x.get(stream=side, out=out, blocking=False)
    second()
    chore()
    cp.cuda.Device().synchronize()


@right("05.three_at_once")
def does_the_chore_in_a_thread(first, second, out, chore, stream):
    x, ready, side = queue_both(first, second, stream)
    (thread := Thread(target=chore)).start()
    ready.synchronize()
    x.get(stream=side, out=out)
    thread.join()


@wrong("05.three_at_once", "race", breaks="before you return", names=("out",), remedy="host-waits")
def returns_early(first, second, out, chore, stream):
    x, ready, side = queue_both(first, second, stream)
    ready.synchronize()
    x.get(stream=side, out=out, blocking=False)
    chore()


@wrong("05.three_at_once", "values", breaks="into the pinned array `out`")
def downloads_elsewhere(first, second, out, chore, stream):
    polls_then_downloads(first, second, cupyx.empty_like_pinned(out), chore, stream)


@wrong("05.three_at_once", "values", breaks="Call each function once", names=("chore",))
def does_the_chore_twice(first, second, out, chore, stream):
    polls_then_downloads(first, second, out, lambda: (chore(), chore()), stream)


@wrong("05.three_at_once", "no-overlap")
def downloads_between_the_kernels(first, second, out, chore, stream):
    first().get(stream=stream, out=out, blocking=False)
    second()
    chore()
    stream.synchronize()


@wrong("05.three_at_once", "no-overlap")
def does_the_chore_before_the_download(first, second, out, chore, stream):
    x, ready, side = queue_both(first, second, stream)
    chore()
    ready.synchronize()
    x.get(stream=side, out=out)


given("05.three_at_once", "`second()` launches a longer", "`chore()` is CPU work")


@right("05.one_event_each")
def stays_one_frame_ahead(render, show, count, stream):
    image, ready = render(0), stream.record()
    for index in range(1, count + 1):
        following = (render(index), stream.record()) if index < count else None
        ready.synchronize()
        show(image)
        image, ready = following or (None, None)


@wrong(
    "05.one_event_each", "race", breaks="the pinned array that will receive it", names=("render(0)", "show")
)
def records_before_rendering(render, show, count, stream):
    for ready, image in [(stream.record(), render(index)) for index in range(count)]:
        ready.synchronize()
        show(image)


@wrong("05.one_event_each", "no-overlap", breaks="while the next can still be rendering")
def one_frame_at_a_time(render, show, count, stream):
    for index in range(count):
        image = render(index)
        stream.synchronize()
        show(image)


@right("05.one_event_each")
def needs_no_event(render, show, count, stream):
    image = render(0)
    for k in range(1, count + 1):
        stream.synchronize()
        following = render(k) if k < count else None
        show(image)
        image = following


def show_each(frames, show):
    for image, ready in frames:
        ready.synchronize()
        show(image)


@wrong(
    "05.one_event_each",
    "no-overlap",
    breaks="none is shown until the last is rendered",
    blames="ready.synchronize()",
)
def has_a_list_of_one_event(render, show, count, stream):
    events = [cp.cuda.Event()] * count
    show_each([(render(k), stream.record(events[k])) for k in range(count)], show)


@wrong("05.one_event_each", "values", breaks="Show each")
def drops_the_last_frame(render, show, count, stream):
    show_each([(render(k), stream.record()) for k in range(count)][:-1], show)


@wrong("05.one_event_each", "values", breaks="The frames come out right")
def runs_backwards(render, show, count, stream):
    show_each([(render(k), stream.record()) for k in reversed(range(count))], show)


given("05.one_event_each", "`show(image)` is CPU work")
