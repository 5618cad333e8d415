from itertools import cycle
from threading import Thread

import cupy as cp
import cupyx
import numpy as np
from cupy.cuda import runtime
from numba import cuda

from support.answers import given, right, wrong


def in_turn(source, result, process, parts, streams, blocking=False, x=None):
    x = cp.empty(source.shape, source.dtype) if x is None else x
    for k, part in enumerate(parts):
        with streams[k % len(streams)]:
            x[part].set(source[part])
            process(x[part])
            x[part].get(out=result[part], blocking=blocking)
    return result


def chunks_of(size, chunk):
    return [slice(start, start + chunk) for start in range(0, size, chunk)]


def streams(count):
    return [cp.cuda.Stream(non_blocking=True) for _ in range(count)]


@right("04.three_way")
def a_stream_for_each_stage(source, result, process, chunk):
    (up, run, down), x = streams(3), cp.empty(source.shape, source.dtype)
    for part in chunks_of(source.size, chunk):
        x[part].set(source[part], stream=up)
        run.wait_event(up.record())
        with run:
            process(x[part])
        down.wait_event(run.record())
        x[part].get(stream=down, out=result[part], blocking=False)
    down.synchronize()


@wrong("04.three_way", "values", breaks="need not be a multiple of `chunk`")
def drops_the_last_chunk(source, result, process, chunk):
    in_turn(source, result, process, chunks_of(source.size // chunk * chunk, chunk), streams(3))
    cuda.synchronize()


@wrong("04.three_way", "race", breaks="must be ready when you return", names=("result",), remedy="host-waits")
def returns_early(source, result, process, chunk):
    in_turn(source, result, process, chunks_of(source.size, chunk), streams(3))


@wrong("04.three_way", "no-overlap", blames=".get(")
def blocks_on_each_download(source, result, process, chunk):
    in_turn(source, result, process, chunks_of(source.size, chunk), streams(3), blocking=True)


@wrong("04.three_way", "no-overlap", breaks="can all run at once")
def has_two_streams(source, result, process, chunk):
    in_turn(source, result, process, chunks_of(source.size, chunk), streams(2))
    cuda.synchronize()


@right("04.three_way")
def a_buffer_for_each_stream(source, result, process, chunk):
    lanes = [(stream, cp.empty(chunk // 2, source.dtype)) for stream in streams(3)]
    for k, part in enumerate(reversed(chunks_of(source.size, chunk // 2))):
        stream, buffer = lanes[k % 3]
        with stream:
            piece = buffer[: source[part].size]
            piece.set(source[part])
            process(part=piece)
            piece.get(out=result[part], blocking=False)
    cuda.synchronize()


@right("04.three_way")
def a_thread_for_each_chunk(source, result, process, chunk):
    def one(part):
        with cp.cuda.Stream(non_blocking=True):
            piece = cp.asarray(source[part])
            process(piece)
            piece.get(out=result[part])

    threads = [Thread(target=one, args=(part,)) for part in chunks_of(source.size, chunk)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


@wrong("04.three_way", "too-large", breaks="at most `chunk` elements")
def takes_larger_chunks(source, result, process, chunk):
    a_stream_for_each_stage(source, result, process, chunk + 1)


@wrong("04.three_way", "values", breaks="the processed `source`")
def never_processes(source, result, process, chunk):
    a_stream_for_each_stage(source, result, lambda part: None, chunk)


@wrong("04.three_way", "changes-input", names=("source",))
def downloads_into_the_source(source, result, process, chunk):
    a_stream_for_each_stage(source, source, process, chunk)
    result[:] = source


@wrong("04.three_way", "race", remedy="own-memory")
def shares_one_buffer_among_the_streams(source, result, process, chunk):
    buffer = cp.empty(chunk, source.dtype)
    for part, stream in zip(chunks_of(source.size, chunk), cycle(streams(3))):
        with stream:
            piece = buffer[: source[part].size]
            piece.set(source[part])
            process(piece)
            piece.get(out=result[part], blocking=False)
    cuda.synchronize()


@wrong("04.three_way", "race", blames="cp.zeros", remedy="host-waits")
def clears_in_the_default_stream(source, result, process, chunk):
    in_turn(source, result, process, chunks_of(source.size, chunk), streams(3), x=cp.zeros(source.shape, "f"))
    cuda.synchronize()


given("04.three_way", "`source` and `result` are pinned")


@right("04.pin_it")
def lets_cupy_stage_the_uploads(data, process):
    result, lanes, rows = cupyx.empty_like_pinned(data), streams(len(data)), []
    for source, target, stream in zip(data, result, lanes, strict=True):
        with stream:
            rows.append(cp.asarray(source))
            process(rows[-1])
            rows[-1].get(out=target, blocking=False)
    cuda.synchronize()
    return result


@wrong("04.pin_it", "no-overlap", breaks="able to run at once", blames=".set(")
def pins_only_the_result(data, process):
    result = in_turn(data, cupyx.empty_like_pinned(data), process, range(len(data)), streams(4))
    cuda.synchronize()
    return result


@wrong("04.pin_it", "race")
def relies_on_the_blocking_that_is_gone(data, process):
    source = cupyx.empty_like_pinned(data)
    source[:] = data
    return in_turn(source, cupyx.empty_like_pinned(data), process, range(len(data)), streams(4))


def pinned(data):
    source = cupyx.empty_like_pinned(data)
    source[:] = data
    return source


def finished(source, result, process, parts=None):
    in_turn(source, result, process, parts or range(len(source)), streams(3))
    cuda.synchronize()
    return result


@right("04.pin_it")
def uses_one_pinned_array_for_both_ends(data, process):
    staging = pinned(data)
    return np.array(finished(staging, staging, process))


@wrong("04.pin_it", "no-overlap", blames=".get(")
def pins_only_the_source(data, process):
    return finished(pinned(data), np.empty_like(data), process)


@wrong("04.pin_it", "values", breaks="gives the right result")
def forgets_to_fill_the_source(data, process):
    return finished(cupyx.zeros_like_pinned(data), pinned(data), process)


@wrong("04.pin_it", "unchecked", breaks="If you need other arrays, allocate them")
def pins_the_data_in_place(data, process):
    with cuda.pinned(data):
        return finished(data, cupyx.empty_like_pinned(data), process)


@wrong("04.pin_it", "too-large", breaks="each of its rows is a chunk")
def takes_two_rows_at_a_time(data, process):
    return finished(pinned(data), pinned(data), process, chunks_of(len(data), 2))


@wrong("04.pin_it", "changes-input", names=("data",))
def returns_the_result_in_data(data, process):
    data[:] = uses_one_pinned_array_for_both_ends(data, process)
    return data


@right("04.refill")
def an_event_for_each_buffer(load, table, buffers):
    (stream,), free = streams(1), [cp.cuda.Event(), cp.cuda.Event()]
    for k, row in enumerate(table):
        free[k % 2].synchronize()
        load(k, buffers[k % 2])
        row.set(buffers[k % 2], stream=stream)
        free[k % 2].record(stream)


@wrong(
    "04.refill", "no-overlap", breaks="overlap with the loading of the next row", blames="cuda.synchronize()"
)
def waits_for_everything(load, table, buffers):
    for k, row in enumerate(table):
        cuda.synchronize()
        load(k, buffers[k % 2])
        row.set(buffers[k % 2])


@wrong("04.refill", "race", breaks="it has a race", names=("load", "buffers[0]"), remedy="host-waits")
def waits_after_loading(load, table, buffers):
    lanes = streams(2)
    for k, row in enumerate(table):
        load(k, buffers[k % 2])
        lanes[k % 2].synchronize()
        row.set(buffers[k % 2], stream=lanes[k % 2])


@right("04.refill")
def waits_between_loading_and_uploading(load, table, buffers):
    (stream,) = streams(1)
    for k, row in enumerate(table):
        load(k=k, buffer=buffers[k % 2][:])
        stream.synchronize()
        row.set(buffers[k % 2], stream=stream)
    stream.synchronize()


@wrong("04.refill", "wrong-buffer", breaks="through the two `buffers`")
def makes_a_buffer_for_each_row(load, table, buffers):
    (stream,), fresh = streams(1), [cupyx.empty_like_pinned(buffers[0]) for _ in table]
    for k, row in enumerate(table):
        load(k, fresh[k])
        row.set(fresh[k], stream=stream)
    stream.synchronize()


@wrong("04.refill", "wrong-buffer")
def uploads_a_copy_of_the_buffer(load, table, buffers):
    (stream,), copies = streams(1), []
    for k, row in enumerate(table):
        load(k, buffers[k % 2])
        copies.append(pinned(buffers[k % 2]))
        row.set(copies[-1], stream=stream)
    stream.synchronize()


@wrong("04.refill", "race", breaks="in turn", remedy="own-memory")
def uses_one_buffer(load, table, buffers):
    for k, row in enumerate(table):
        load(k, buffers[0])
        row.set(buffers[0])
    cuda.synchronize()


@wrong("04.refill", "values", breaks="sends the rows to `table`")
def drops_an_odd_row(load, table, buffers):
    waits_between_loading_and_uploading(load, table[: len(table) // 2 * 2], buffers)


given("04.refill", "`load(k, buffer)` is CPU work")


def copy_2d(image, first, count, handle):
    out, width = cp.empty((len(image), count), image.dtype), image.itemsize * count
    start = image.ctypes.data + image.itemsize * first
    runtime.memcpy2DAsync(
        out.data.ptr, width, start, image.strides[0], width, len(image), runtime.memcpyDefault, handle
    )
    return out


@right("04.some_columns")
def by_address(image, first, count, stream):
    return copy_2d(image, first, count, stream.ptr)


@wrong("04.some_columns", "race", breaks="in `stream`")
def in_the_default_stream(image, first, count, stream):
    return copy_2d(image, first, count, 0)


@wrong("04.some_columns", "wrong-copy", breaks="moves only those columns")
def uploads_everything(image, first, count, stream):
    with stream:
        return cp.asarray(image)[:, first : first + count]


@wrong("04.some_columns", "wrong-copy", breaks="straight from `image`")
def gathers_on_the_host(image, first, count, stream):
    with stream:
        return cp.asarray(image[:, first : first + count].copy())


@wrong("04.some_columns", "values", breaks="from `first`")
def starts_at_the_edge(image, first, count, stream):
    return copy_2d(image, 0, count, stream.ptr)


@wrong("04.some_columns", "values", breaks="up to `first + count`")
def drops_the_last_column(image, first, count, stream):
    return copy_2d(image, first, count - 1, stream.ptr)


@wrong("04.some_columns", "values", breaks="Return a CuPy array")
def returns_the_view(image, first, count, stream):
    return image[:, first : first + count]


@wrong("04.some_columns", "waits", breaks="do not wait", blames="stream.synchronize()")
def waits_for_the_copy(image, first, count, stream):
    out = by_address(image, first, count, stream)
    stream.synchronize()
    return out


@wrong("04.some_columns", "wrong-copy")
def gathers_into_pinned_memory(image, first, count, stream):
    return copy_2d(pinned(image[:, first : first + count]), 0, count, stream.ptr)


@wrong("04.some_columns", "changes-input", names=("image",))
def clears_the_other_columns(image, first, count, stream):
    image[:, :first] = 0
    return by_address(image, first, count, stream)


@wrong("04.some_columns", "wrong-copy", breaks="a single copy")
def copies_in_halves(image, first, count, stream):
    halves = image[: len(image) // 2], image[len(image) // 2 :]
    with stream:
        return cp.concatenate([by_address(half, first, count, stream) for half in halves])


given("04.some_columns", "`image` is a pinned 2D array")
