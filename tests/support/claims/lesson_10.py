from inflight.trace.model import HOST
from support.claims import is_clean, kinds, length, moved, overlap, span, work

MIB = 1 << 20


def sent(recording, kind, place):
    return sum(e.nbytes for e in recording.page_events if (e.kind, e.place) == (kind, place))


def faults(recording, place):
    return [event for event in recording.page_events if (event.kind, event.place) == ("fault", place)]


def claim_on_demand(cell):
    recording = cell.recording
    assert cell.printed == "2.0\n"
    assert sent(recording, "migration", 0) == sent(recording, "migration", HOST) == 16 * MIB
    (kernel,) = work(recording)
    assert faults(recording, HOST)[0].start < kernel.start < faults(recording, HOST)[-1].start
    assert all(kernel.start <= fault.start < kernel.end for fault in faults(recording, 0))
    sizes = [e.nbytes / e.repeats for e in recording.page_events if (e.kind, e.place) == ("migration", HOST)]
    assert sizes[0] < max(sizes) <= 2 * MIB
    assert "page-faults" in kinds(recording)
    assert is_clean(recording)


def claim_twice(cell):
    first, second = work(cell.recording)
    assert length(first) > 5 * length(second)


def claim_too_early(cell):
    assert cell.printed == "at once: 4.0\nafter the wait: 5.0\n"
    assert faults(cell.recording, HOST)[0].end < work(cell.recording, "add_one")[0].start
    assert [race.lines for race in cell.recording.races] == [(3, 4)]


def claim_explore(cell):
    on_demand = moved(cell, strategy="on demand", mib=16)
    prefetched, copied = (moved(cell, strategy=strategy) for strategy in ("prefetch", "explicit copy"))
    assert not faults(prefetched, 0) + faults(prefetched, HOST)
    assert span(prefetched) < 1.5 * span(copied)
    assert on_demand.duration > 1.5 * max(prefetched.duration, copied.duration)
    assert ("page-faults" in kinds(on_demand), kinds(prefetched)) == (True, set())


def claim_both_ways(cell):
    prefetched, copied = cell.variables["prefetched"], cell.variables["copied"]
    assert [op.kind for op in work(prefetched)] == ["prefetch", "kernel", "prefetch"]
    assert [op.kind for op in work(copied)] == ["copy", "kernel", "copy"]
    assert 1 / 1.5 < prefetched.duration / copied.duration < 1.5  # the totals that the picture shows
    assert not faults(prefetched, 0) + faults(prefetched, HOST)


def claim_ping_pong(cell):
    assert sent(cell.recording, "migration", 0) == sent(cell.recording, "migration", HOST) == 4 * MIB
    assert "ping-pong" in kinds(cell.recording)


def claim_read_mostly(cell):
    assert (sent(cell.recording, "migration", 0), sent(cell.recording, "migration", HOST)) == (MIB, 0)
    assert "ping-pong" not in kinds(cell.recording)


def claim_tiles(cell):
    whole, tiled = moved(cell, tiles=1), moved(cell, tiles=8)
    assert span(tiled) < (0.6 if tiled.device.simulated else 1) * span(whole)
    assert is_clean(tiled)
    assert not faults(tiled, 0)


def claim_pen(cell):
    on_host, on_gpu = cell.variables["on_host"], cell.variables["on_gpu"]
    assert "the same picture: True" in cell.printed
    assert cell.variables["host_ms"] > 1.2 * cell.variables["gpu_ms"]
    assert faults(on_host, 0) and faults(on_host, HOST) and "ping-pong" in kinds(on_host)
    assert not faults(on_gpu, 0) + faults(on_gpu, HOST)
    assert "launch-bound" in kinds(on_gpu) or not on_gpu.device.simulated
    assert is_clean(on_host) and is_clean(on_gpu)


def claim_rotate(cell):
    rotated = cell.variables["rotated"]
    prefetches = [op for op in work(rotated) if op.kind == "prefetch"]
    assert is_clean(rotated) and not faults(rotated, 0)
    assert all(any(overlap(kernel, op) for op in prefetches) for kernel in work(rotated, "work"))
