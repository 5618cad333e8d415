"""Each kind of statement: its source text beside its meaning.

None allocates device memory. Real CuPy copies an input whose bounds overlap the output's, unless the two are
one object, so inputs come from another array or are named with `:=`.
"""

from support.generated.program import DEVICE_ARRAYS, LEGACY, PINNED_ARRAYS, Does, Returns, Statement
from support.generated.slices import ANY_STEP, CONTIGUOUS, FORWARD, any_block, any_shape, any_size, pick


def _work(text, stream, reads=None, writes=None, **fields):
    return Statement(text, Does.WORK, stream, **_touching(reads, writes), **fields)


def _host(text, reads=None, writes=None):
    return Statement(text, Does.HOST_CODE, **_touching(reads, writes))


def _touching(reads, writes):
    return {name: part.elements for name, part in (("reads", reads), ("writes", writes)) if part}


def _within(stream, text):
    return text if stream == LEGACY else f"with {stream}: {text}"


def _device(rng, shape, steps=ANY_STEP):
    return pick(rng, rng.choice(DEVICE_ARRAYS), shape, steps)


def _pinned(rng, shape, steps=ANY_STEP):
    return pick(rng, rng.choice(PINNED_ARRAYS), shape, steps)


def _two(rng, shape, steps=ANY_STEP):
    return [pick(rng, array, shape, steps) for array in rng.sample(DEVICE_ARRAYS, 2)]


def _both_sides(rng):
    size = any_size(rng)
    return _device(rng, size, CONTIGUOUS), _pinned(rng, size, CONTIGUOUS)


def _number(rng):
    return rng.randrange(1, 10**6)


def scale(rng, stream):
    a, out = _two(rng, any_shape(rng))
    return _work(_within(stream, f"cp.multiply({a.text}, 3, out={out.text})"), stream, a, out)


def update(rng, stream):
    a, out = _two(rng, any_shape(rng))
    return _work(_within(stream, f"cp.subtract({a.text}, v := {out.text}, out=v)"), stream, a, out)


def reduce(rng, stream):
    (first, second), shape, axis = rng.sample(DEVICE_ARRAYS, 2), any_block(rng), rng.randrange(2)
    a, out = pick(rng, first, shape), pick(rng, second, (shape[1 - axis],), CONTIGUOUS)
    return _work(_within(stream, f"cp.sum({a.text}, axis={axis}, out={out.text})"), stream, a, out)


def fill(rng, stream):
    out, value = _device(rng, any_shape(rng)), rng.choice((0, _number(rng), _number(rng)))
    return _work(_within(stream, f"{out.text}.fill({value})"), stream, writes=out)


def memset(rng, stream):
    out = _device(rng, any_size(rng), CONTIGUOUS)
    arguments = f"{out.text}.data.ptr, {rng.choice((0, 255))}, {8 * len(out.elements)}"
    call = f"memset({arguments})" if stream == LEGACY else f"memsetAsync({arguments}, {stream}.ptr)"
    return _work(f"cp.cuda.runtime.{call}", stream, writes=out)


def copy(rng, stream):
    a, out = _two(rng, any_shape(rng), rng.choice((CONTIGUOUS, ANY_STEP)))
    return _work(_within(stream, f"{out.text} = {a.text}"), stream, a, out)


def numba_kernel(rng, stream):
    a, out = _two(rng, any_size(rng), FORWARD)
    return _work(f"fold[1, 32, numba_{stream}]({a.numba}, {out.numba})", stream, a, out)


def numba_kernel_on_cupy_arrays(rng, stream, current):
    a, out = _two(rng, any_size(rng), FORWARD)
    text = f"fold[1, 32, numba_{stream}]({rng.choice((a.text, a.numba))}, {out.text})"
    return _work(_within(current, text), stream, a, out, exported_from=current)


def upload(rng, stream):
    out, a = _both_sides(rng)
    by_cupy = f"{out.text}.set({a.text}, stream={stream})"
    by_numba = f"{out.numba}.copy_to_device({a.text}, stream=numba_{stream})"
    return _work(rng.choice((by_cupy, by_cupy, by_numba)), stream, a, out)


def download(rng, stream):
    a, out = _both_sides(rng)
    by_cupy = f"{a.text}.get(stream={stream}, out={out.text}, blocking=False)"
    by_numba = f"{a.numba}.copy_to_host({out.text}, stream=numba_{stream})"
    return _work(rng.choice((by_cupy, by_cupy, by_numba)), stream, a, out)


def blocking_get(rng, stream):
    a, out = _both_sides(rng)
    if rng.random() < 0.5:
        text = f"{a.text}.get(stream={stream}, out={out.text})"
        return _work(text, stream, a, out, returns=Returns.WHEN_DONE)
    text = f"see({_number(rng)}, {a.text}.get(stream={stream}).tolist())"
    return _work(text, stream, a, returns=Returns.WHEN_DONE)


def synchronous_copy(rng, _stream):
    device, pinned = _both_sides(rng)
    match rng.randrange(4):
        case 0:
            text = f"{device.numba}.copy_to_host({pinned.text})"
            return _work(text, LEGACY, device, pinned, returns=Returns.WHEN_DONE)
        case 1:
            text = f"{device.numba}.copy_to_device({pinned.text})"
            return _work(text, LEGACY, pinned, device, returns=Returns.WHEN_DONE)
        case 2:
            text = f"{device.numba}.copy_to_device(plain[:{len(device.elements)}])"
            return _work(text, LEGACY, writes=device, returns=Returns.AFTER_EARLIER_WORK)
    a, out = _two(rng, any_size(rng), CONTIGUOUS)
    return _work(f"{out.numba}.copy_to_device({a.numba})", LEGACY, a, out)


def callback(rng, stream):
    part, number = _pinned(rng, any_shape(rng)), _number(rng)
    if rng.random() < 0.5:
        text = f"{stream}.launch_host_func(lambda _: see({number}, {part.text}.tolist()), None)"
        return _work(text, stream, reads=part)
    return _work(
        f"{stream}.launch_host_func(lambda _: {part.text}.fill({number}), None)", stream, writes=part
    )


def spin(rng, stream):
    return _work(f"inflight.spin({rng.choice((0.1, 0.3, 1))}, {stream})", stream)


def cpu_work(rng, _stream):
    return _host(f"inflight.cpu_work({rng.choice((0.02, 0.2))})")


def host_read(rng, _stream):
    if rng.random() < 0.4:
        a = _pinned(rng, any_size(rng))
        return _host(f"plain[:{len(a.elements)}] = {a.text}", reads=a)
    a = _pinned(rng, any_shape(rng))
    return _host(f"see({_number(rng)}, {a.text}.{rng.choice(('tolist', 'sum'))}())", reads=a)


def host_write(rng, _stream):
    shape = any_shape(rng)
    a, out = (pick(rng, array, shape) for array in rng.sample(PINNED_ARRAYS, 2))
    if rng.random() < 0.3:
        return _host(f"{out.text} = {a.text}", a, out)
    return _host(f"{out.text} {rng.choice(('=', '+='))} {_number(rng)}", writes=out)


def record(stream, event):
    return Statement(f"{event}.record({stream})", Does.RECORD, stream, event)


def stream_wait(stream, event):
    return Statement(f"{stream}.wait_event({event})", Does.STREAM_WAIT, stream, event)


def host_wait(rng, *, stream=None, event=None):
    subject = event or stream
    text = f"while not {subject}.done: pass" if rng.random() < 0.3 else f"{subject}.synchronize()"
    return Statement(text, Does.HOST_WAIT, stream, event)


def device_wait(rng):
    return Statement(rng.choice(("cuda.synchronize()", "cp.cuda.Device().synchronize()")), Does.HOST_WAIT)
