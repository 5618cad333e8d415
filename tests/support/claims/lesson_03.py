from itertools import combinations

from pytest import approx

from inflight.analysis.edges import Reason, edges
from inflight.analysis.findings.base import Fix
from inflight.analysis.holders import Hold, holders
from inflight.analysis.index import TraceIndex
from support.claims import arrows, is_clean, kinds, moved, named, numbers, overlap, span, work


def why_late(recording):
    """What the view's "Why did this start only now?" answers, by the id of the operation."""
    trace = recording.trace
    return {op.id: found.hold for op, found in holders(TraceIndex(trace), edges(trace))}


def claim_two_streams(cell):
    a, b, c = named(cell.recording, "A", "B", "C")
    assert (overlap(a, b), overlap(a, c), overlap(b, c)) == (False, True, True)
    assert cell.printed.split()[3::4] == ["False", "True"]
    assert why_late(cell.recording)[b.id] is Hold.STREAM


def claim_lucky(cell):
    assert numbers(cell) == [1000]
    assert [race.lines for race in cell.recording.races] == [(3, 5)]


def claim_barrier(cell):
    assert not overlap(*named(cell.recording, "A", "C"))
    assert arrows(cell.recording) == [("A", "memset", Reason.BARRIER), ("memset", "C", Reason.BARRIER)]
    assert why_late(cell.recording)[work(cell.recording, "C")[0].id] is Hold.DEFAULT_STREAM
    assert "default-stream" in kinds(cell.recording)


def claim_non_blocking(cell):
    assert overlap(*named(cell.recording, "A", "C"))
    assert not arrows(cell.recording)


def claim_numba(cell):
    assert is_clean(cell.recording)
    assert (len(cell.recording.streams), numbers(cell)) == (1, [4])


def claim_too_short(cell):
    assert all(first.end <= second.start for first, second in combinations(work(cell.recording), 2))
    assert why_late(cell.recording)[work(cell.recording)[-1].id] is Hold.LAUNCH


def claim_gpu_full(cell):
    assert span(cell.recording) == approx(10, abs=1)
    assert why_late(cell.recording)[work(cell.recording, "B")[0].id] is Hold.FULL_GPU
    assert "gpu-full" in kinds(cell.recording)
    assert not arrows(cell.recording)


def claim_explore(cell):
    def rounds(**values):
        return round(span(moved(cell, **values)) / 5)

    assert [rounds(streams=streams) for streams in (1, 2, 4, 8)] == [8, 4, 2, 2]
    assert rounds(percent_of_gpu=100) == 8
    assert rounds(percent_of_gpu=25, stray_fill=True) <= 4
    assert rounds(kind="blocking") == 8


def claim_no_priority(cell):
    long, short = named(cell.recording, "long", "short")
    assert short.start > long.end - 2.5
    assert "gpu-full" in kinds(cell.recording)


def claim_priority(cell):
    long, short = named(cell.recording, "long", "short")
    assert short.start - long.start == approx(2, abs=0.5)
    assert Fix.HIGHER_PRIORITY not in [finding.fix for finding in cell.recording.findings]


def claim_side_by_side(cell):
    in_turn, at_once = cell.variables["in_turn"], cell.variables["at_once"]
    assert is_clean(in_turn) and is_clean(at_once)
    assert not any(overlap(*pair) for pair in combinations(work(in_turn), 2))
    assert all(overlap(*pair) for pair in combinations(work(at_once), 2))
    assert in_turn.duration > 2 * at_once.duration


def claim_swings(cell):
    late_swings = abs(cell.variables["angles"].get()[:, 100:, -1]).max(axis=1).tolist()
    assert late_swings == sorted(late_swings, reverse=True)
    assert late_swings[0] == approx(32 * 0.09, abs=0.05)


def claim_priority_range(cell):
    assert cell.variables["greatest"] < cell.variables["least"] == 0
