import cupy as cp
import numpy as np
from numba import cuda

import inflight
from support.answers import given, right, wrong


def shake(waiter, setter, flag, seen, streams=None):
    left, right = streams or (cuda.stream(), cuda.stream())
    waiter[1, 1, left](flag, seen)
    setter[1, 1, right](flag)
    cuda.synchronize()


@right("09.handshake")
def rehearses_both(waiter, setter, flag, seen):
    spare_flag, spare_seen = (cuda.to_device(np.zeros(1, np.int32)) for _ in range(2))
    setter[1, 1](spare_flag)
    waiter[1, 1](spare_flag, spare_seen)
    shake(waiter, setter, flag, seen)


@wrong("09.handshake", "load", breaks="compiled but never used", blames="setter[1, 1, right]")
def preloads_the_waiter(waiter, setter, flag, seen):
    waiter[1, 1](cuda.to_device(np.ones(1, np.int32)), cuda.device_array_like(seen))
    shake(waiter, setter, flag, seen)


@wrong("09.handshake", "no-handshake", breaks="the setter once")
def warms_up_on_the_real_flag(waiter, setter, flag, seen):
    setter[1, 1](flag)
    shake(waiter, setter, flag, seen)


@wrong("09.handshake", "no-overlap", breaks="so that the waiter sees the flag")
def shares_a_stream(waiter, setter, flag, seen):
    setter[1, 1](cuda.device_array_like(flag))
    shake(waiter, setter, flag, seen, [cuda.stream()] * 2)


@wrong("09.handshake", "no-handshake", breaks="the waiter once and then the setter")
def sets_the_flag_first(waiter, setter, flag, seen):
    setter[1, 1](flag)
    waiter[1, 1](flag, seen)


given("09.handshake", "each hold one zero")


def with_events(rival):
    start = cp.cuda.Stream.null.record()
    rival()
    stop = cp.cuda.Stream.null.record()
    stop.synchronize()
    return cp.cuda.get_elapsed_time(start, stop)


@right("09.fair_race")
def keeps_the_second_round(rivals):
    return [[with_events(rival) for rival in rivals] for _ in range(2)][1]


@wrong("09.fair_race", "wrong-interval", names=("rivals[0]", "rivals[1]"))
def gives_the_times_in_another_order(rivals):
    first, second, *others = keeps_the_second_round(rivals)
    return [second, first, *others]


@wrong("09.fair_race", "load", breaks="launches a different kernel")
def trusts_events(rivals):
    return [with_events(rival) for rival in rivals]


@wrong("09.fair_race", "includes-earlier-work", blames="start = ")
def does_not_wait_for_the_warm_up(rivals):
    times = []
    for rival in rivals:
        rival()
        start = inflight.clock()
        rival()
        cp.cuda.Device().synchronize()
        times.append(inflight.clock() - start)
    return times


@wrong("09.fair_race", "values", breaks="the time of one call")
def forgets_to_divide(rivals):
    return [[with_events(lambda rival=rival: (rival(), rival())) for rival in rivals] for _ in range(2)][1]


@wrong("09.fair_race", "wrong-interval", breaks="one call of each", names=("rivals[0]",), blames="start = ")
def starts_the_clock_once(rivals):
    for rival in rivals:
        rival()
    cuda.synchronize()
    times = []
    start = inflight.clock()
    for rival in rivals:
        rival()
        cuda.synchronize()
        times.append(inflight.clock() - start)
    return times


@wrong("09.fair_race", "values", breaks="in milliseconds")
def gives_seconds(rivals):
    return [ms / 1000 for ms in keeps_the_second_round(rivals)]


@wrong("09.fair_race", "changes-input", names=("rivals",))
def uses_up_the_rivals(rivals):
    return keeps_the_second_round([rivals.pop(0) for _ in range(len(rivals))])


given("09.fair_race", "has heard of warming up")


def serve(module, steps, x, blocks=1):
    for name in steps:
        module.get_function(name)((blocks,), (32,), (x,))


@right("09.load_ahead")
def rehearses_on_a_copy(module, steps, x, open_doors):
    serve(module, steps, x.copy())
    open_doors()
    serve(module, steps, x)


@wrong("09.load_ahead", "values", breaks="serve one request", names=("x",))
def rehearses_on_the_request(module, steps, x, open_doors):
    serve(module, steps, x)
    open_doors()
    serve(module, steps, x)


@wrong("09.load_ahead", "too-early", breaks="but not to answer")
def opens_when_all_is_done(module, steps, x, open_doors):
    serve(module, steps, x)
    open_doors()


@wrong("09.load_ahead", "wasteful", breaks="no kernel that you do not need")
def loads_everything(module, steps, x, open_doors):
    for k in range(1, 41):
        module.get_function(f"add_{k}")
    open_doors()
    serve(module, steps, x)


@right("09.load_ahead")
def keeps_a_dict(module, steps, x, open_doors):
    kernels = {s: module.get_function(s) for s in steps}
    open_doors()
    for s in steps:
        kernels[s]((1,), (32,), (x,))


@wrong("09.load_ahead", "values", breaks="run each step on `x`, in order")
def runs_a_repeated_step_once(module, steps, x, open_doors):
    keeps_a_dict(module, dict.fromkeys(steps), x, open_doors)


@wrong("09.load_ahead", "values", breaks="`kernel((1,), (32,), (x,))`", blames="(blocks,)")
def launches_two_blocks(module, steps, x, open_doors):
    serve(module, steps, x.copy())
    open_doors()
    serve(module, steps, x, blocks=2)


@wrong("09.load_ahead", "load", breaks="Nothing may be loaded after the doors open")
def only_compiles(module, steps, x, open_doors):
    module.compile()
    open_doors()
    serve(module, steps, x)


@wrong("09.load_ahead", "changes-input", names=("steps",))
def uses_up_the_steps(module, steps, x, open_doors):
    keeps_a_dict(module, steps, x, open_doors)
    steps.clear()


given("09.load_ahead", "with forty kernels")


def all_but(nbytes):
    return cp.empty(cp.cuda.runtime.memGetInfo()[0] - nbytes, cp.uint8)


@right("09.headroom")
def holds_a_placeholder(steps, spare):
    placeholder = cp.cuda.runtime.malloc(spare)
    for step in steps:
        step()
    cache = all_but(0)
    cp.cuda.runtime.free(placeholder)
    return cache


@wrong("09.headroom", "out-of-memory", breaks="Each step has a module with a large table")
def measures_before_loading(steps, spare):
    return all_but(spare)


@wrong("09.headroom", "wasteful", breaks="takes all the GPU's memory")
def leaves_a_margin(steps, spare):
    return holds_a_placeholder(steps, spare + (4 << 20))


@wrong("09.headroom", "no-headroom", breaks="must still be free")
def takes_all_that_is_left(steps, spare):
    for step in steps:
        step()
    return all_but(0)


@wrong("09.headroom", "wasteful", breaks="Return a CuPy array, the cache")
def returns_a_slice(steps, spare):
    return holds_a_placeholder(steps, spare)[:10]


@wrong("09.headroom", "changes-input", names=("steps",))
def drops_the_steps(steps, spare):
    while steps:
        steps.pop()()
    return all_but(spare)


given("09.headroom", "a small **simulated** GPU")
