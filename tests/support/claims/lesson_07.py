from inflight.views.timeline.moments import moments
from support.claims import is_clean, kinds, moved, overlap, span, waiting_lines, work


def claim_one_by_one(cell):
    assert "launch-bound" in kinds(cell.recording)


def claim_capture(cell):
    assert cell.printed == "100.0\n"


def claim_replay(cell):
    replayed = cell.variables["replayed"]
    assert (cell.printed, len(work(replayed))) == ("300.0 after two replays\n", 100)
    assert 2 * span(replayed) < span(cell.variables["one_by_one"])
    assert not replayed.findings


def claim_explore(cell):
    def gain(**values):
        return span(moved(cell, replay=False, **values)) / span(moved(cell, replay=True))

    assert gain(launches=200, kernel_us=1) > 2
    assert gain(kernel_us=100) < 1.3


def claim_staged_runs(cell):
    assert cell.printed.endswith("True\n")
    assert cell.variables["replay_ms"] < cell.variables["calls_ms"]
    if cell.variables["replayed"].device.simulated:
        calls_ms, replay_ms = in_fewer_chunks(**cell.variables)
        assert replay_ms <= calls_ms < 1.1 * replay_ms
        assert calls_ms < cell.variables["replay_ms"]


def in_fewer_chunks(*, staged, timed, stages, source, on_gpu, result, cp, **_):
    def by_calls():
        staged(source, on_gpu, result, 16, lambda chunk: cp.add(chunk, chunk, out=chunk))

    stages[0].begin_capture()
    by_calls()
    graph = stages[0].end_capture()
    return timed(by_calls), timed(lambda: graph.launch(stages[0]))


def claim_addresses(cell):
    assert cell.variables["y"].tolist() == [2] * 4


def claim_feed(cell):
    assert cell.variables["y"].tolist() == [20] * 4


def claim_two_replays(cell):
    assert is_clean(cell.recording)
    assert [
        overlap(*pair)
        for pair in zip(work(cell.recording, "left"), work(cell.recording, "right"), strict=True)
    ] == [True] * 2


def claim_wait_inside(cell):
    assert "cudaErrorStreamCaptureUnsupported" in cell.printed
    assert "cudaErrorStreamCaptureInvalidated" in cell.printed


def claim_peek_inside(cell):
    assert "transfers are disallowed" in cell.printed
    assert "survives" in cell.printed


def claim_unjoined(cell):
    assert "cudaErrorStreamCaptureUnjoined" in cell.printed


def claim_same_stream(cell):
    assert is_clean(cell.recording)
    assert not waiting_lines(cell.recording)
    (add,), free = work(cell.recording, "add"), next(op for op in cell.recording.ops if op.kind == "free")
    assert add.end <= moments(list(cell.recording.ops))[free.id]


def claim_other_stream(cell):
    (race,) = cell.recording.races
    assert cell.recording.ops[race.ops[1]].kind == "free"


def claim_wave_runs(cell):
    assert cell.variables["plain_ms"] > 2 * cell.variables["graph_ms"]
    assert "the same frames: True" in cell.printed


def claim_wave_picture(cell):
    frames = cell.variables["graph_frames"]
    assert frames[0].min() > -0.05
    assert frames[0, :60].max() > 0.4 < frames[0, 60:].max()  # two halves
    assert frames[-1, :60].min() < -0.4 < 0.4 < frames[-1, 60:].max()  # the left one has turned over
