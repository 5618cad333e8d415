from inflight.analysis.order import Order
from inflight.trace.model import Kind
from support.claims import is_clean, kinds, length, moved, named, numbers, overlap, work


def host_waits(recording):
    return [op for op in recording.ops if op.kind is Kind.SYNC]


def cpu_work(recording):
    return [op for op in recording.ops if op.is_cpu_work]


def free_uploads(recording, step):
    """How many steps a later upload may overlap. A traced host on a real GPU may queue it too late."""
    order, uploads = Order(recording.trace), work(recording, "upload")
    return sum(any(order.concurrent(op, upload) for upload in uploads) for op in work(recording, step))


def uploading(recording):
    return sum(map(length, work(recording, "upload")))


def claim_item(cell):
    each_time, at_the_end = cell.variables["each_time"], cell.variables["at_the_end"]
    assert (len(host_waits(each_time)), len(host_waits(at_the_end))) == (3, 1)
    for kernel, cpu in zip(work(each_time, "spin"), cpu_work(each_time), strict=True):
        assert kernel.end <= cpu.host_start
    assert at_the_end.duration < each_time.duration


def claim_pinned(cell):
    for name, waits in (("blocking", True), ("free", False)):
        kernel, upload, cpu = named(cell.variables[name], "spin", "upload", "CPU work")
        assert kernel.end <= upload.start
        assert (cpu.host_start > kernel.end) == waits


def claim_early_read(cell):
    early, late = (line.split()[-1] for line in cell.printed.splitlines())
    assert early != late == "2.0"
    assert cell.recording.races


def claim_wait_stream(cell):
    produce, later, consume = named(cell.recording, "produce", "later work", "consume")
    assert produce.end <= consume.start and overlap(later, consume)
    assert numbers(cell) == [2000] and is_clean(cell.recording)


def claim_dropped(cell):
    assert numbers(cell) == [7] and cell.recording.races


def claim_recorded(cell):
    assert numbers(cell) == [1] and is_clean(cell.recording)
    assert work(cell.recording, "full")[-1].end < work(cell.recording, "spin")[0].end


def claim_model(cell):
    assert len(host_waits(cell.recording)) == 12
    assert free_uploads(cell.recording, "more layers") == 0
    assert "hidden-sync" in kinds(cell.recording)
    hidden = [finding.lines[0] for finding in cell.recording.findings if finding.kind == "hidden-sync"]
    assert hidden == [17, 19] or not cell.recording.device.simulated


def claim_same_stream(cell):
    plain, unblocked = cell.variables["plain"], cell.variables["unblocked"]
    assert len(host_waits(unblocked)) == 1 and is_clean(unblocked)
    assert free_uploads(unblocked, "more layers") == 0
    assert uploading(unblocked) < uploading(plain)


def claim_prefetch(cell):
    plain, unblocked, ahead = numbers(cell)
    recording = cell.variables["ahead"]
    assert free_uploads(recording, "more layers") >= 3 and is_clean(recording)
    assert ahead < plain
    assert ahead < unblocked or not recording.trace.device.simulated


def claim_learnt(cell):
    history, guesses, places = (cell.variables[name] for name in ("history", "guesses", "places"))
    assert history[-1] < history[0] / 10
    assert (guesses - places[:3]).norm(dim=1).max() < 0.15


def claim_explore(cell):
    first = dict(cell.explorer._values())
    best = moved(cell, **first)
    assert free_uploads(best, "step") >= 3 and is_clean(best)
    for second_stream in (True, False):
        assert free_uploads(moved(cell, item_each_step=True, second_stream=second_stream), "step") == 0
    pageable = moved(cell, **first | {"pin_memory": False})
    assert uploading(pageable) > uploading(best) and "pageable-copy" in kinds(pageable)
