import numpy as np

from support.claims import is_clean, kinds, last_wait, length, moved, overlap, work

RIGHT = "The frames are right.\n"


def busy(recording, *names):
    return sum(length(op) for name in names for op in work(recording, name))


def hidden_uploads(recording):
    kernels = work(recording, "find_motion")
    return sum(any(overlap(upload, kernel) for kernel in kernels) for upload in work(recording, "upload"))


def claim_reference(cell):
    last = cell.variables["expected"][-1]
    ball, trail, wall = (last[500:580, x - 40 : x + 40].mean() for x in (1660, 1380, 800))
    assert last.max() == 1
    assert ball > 2 * trail > 2 * wall
    assert last[:300].mean() < 0.1
    assert last[500:580, 220:300].mean() > trail
    assert not cell.variables["expected"][0].any()


def claim_measure(cell):
    assert cell.printed == RIGHT
    assert is_clean(cell.recording)
    assert {"pageable-copy", "hidden-sync"} <= kinds(cell.recording)
    assert busy(cell.recording, "find_motion") < 0.75 * cell.recording.duration


def claim_pinned(cell):
    assert cell.printed == RIGHT
    assert cell.variables["pinned"].duration < cell.variables["serial"].duration


def claim_bound(cell):
    assert cell.variables["pinned"].overlap.stage == "kernels"


def claim_three(cell):
    assert cell.printed == RIGHT
    assert is_clean(cell.recording)
    assert "hidden-sync" in kinds(cell.recording)
    assert hidden_uploads(cell.recording) == 0


def claim_on_gpu(cell):
    assert cell.recording.races
    assert all("background" in race.arrays for race in cell.recording.races)
    assert overlap(*work(cell.recording, "find_motion")[:2])
    assert cell.recording.duration < cell.variables["three"].duration


def claim_in_turn(cell):
    final, racy, three = (cell.variables[name] for name in ("final", "racy", "three"))
    assert cell.printed == RIGHT
    assert np.array_equal(cell.variables["target"], cell.variables["expected"])
    assert is_clean(final)
    assert hidden_uploads(final) >= 4
    assert racy.duration < final.overlap.bound < final.duration < three.duration


def claim_done(cell):
    assert cell.variables["final"].overlap.efficiency > 0.8


def claim_better(cell):
    final, better = cell.variables["final"], cell.variables["better"]
    assert cell.printed.startswith(RIGHT)
    assert is_clean(better)
    assert busy(better, "find_motion") < busy(final, "find_motion") / 2
    assert better.duration < final.duration
    assert last_wait(final).host_start < work(final, "find_motion")[-1].start
    assert last_wait(better).host_start < 0.75 * better.duration or not better.device.simulated


def claim_explore(cell):
    best = dict(cell.explorer._values())
    assert hidden_uploads(moved(cell, **best)) >= 4
    for undone in ({"pinned": False}, {"stream_count": 1}, {"hidden_wait": True}):
        assert hidden_uploads(moved(cell, **best | undone)) == 0
    for waits in (True, False):
        assert hidden_uploads(moved(cell, **best | {"stream_count": 1, "hidden_wait": waits})) == 0
    no_edge = best | {"edge": False}
    assert moved(cell, **no_edge).races
    assert moved(cell, **no_edge | {"pinned": False}).races
    assert not moved(cell, **no_edge | {"stream_count": 1}).races
    assert not moved(cell, **no_edge | {"hidden_wait": True}).races
