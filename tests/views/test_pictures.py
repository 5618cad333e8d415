"""The dependency graph and the comparison."""

import re
from base64 import b64decode
from dataclasses import replace
from itertools import combinations

import pytest
from matplotlib.text import Text
from views import scenes
from views.scenes import SCENES

from inflight.errors import TraceError
from inflight.trace.model import Device, Kind
from inflight.views import looks
from inflight.views.comparison import compare
from inflight.views.recording import Recording
from inflight.views.still.sheet import LEFT, Layer

pytestmark = pytest.mark.filterwarnings("error")

FLAWED = [
    (scenes.diamond(without="edges"), "missing"),
    (scenes.diamond(without="merge"), "missing"),
    (scenes.diamond(extra=Kind.WAIT), "needless"),
    (scenes.diamond(extra=Kind.SYNC), "needless"),
    (scenes.double_buffer(guarded=False), "missing"),
    (scenes.double_buffer(30, guarded=False), "missing"),
]
SLOW, FAST = Recording(scenes.diamond(extra=Kind.WAIT)), Recording(scenes.diamond())


def texts(picture):
    return [label.text for label in picture._sheet().labels]


def assert_legible(picture):
    figure = picture.figure()
    extents = {label: label.get_window_extent().padded(-1) for label in figure.findobj(Text)}
    for label, extent in extents.items():
        assert figure.bbox.contains(*extent.p0) and figure.bbox.contains(*extent.p1), label
    for (first, one), (second, other) in combinations(extents.items(), 2):
        assert not one.overlaps(other), (first, second)


@pytest.mark.parametrize("make", SCENES.values())
def test_no_text_overlaps(make):
    recording = Recording(make())
    assert_legible(recording.dependencies())
    assert_legible(compare(recording.highlight_critical_path(), FAST, labels=("W" * 99, "$x$")))


@pytest.mark.parametrize(("trace", "word"), FLAWED)
def test_a_flawed_edge_is_labelled_in_the_picture_and_the_text(trace, word):
    picture = Recording(trace).dependencies()
    assert texts(picture).count(word) == 1
    assert f"1 {word} edge" in str(picture)
    assert_legible(picture)


def test_boxes_carry_a_name_its_turn_and_its_lines():
    assert {"blur", "lines 4\N{EN DASH}5", "simulated (H100)"} <= set(texts(FAST.dependencies()))
    assert "upload #4" in texts(Recording(scenes.double_buffer()).dependencies())


def test_a_long_graph_says_that_it_is_cut_and_scrolls():
    picture = Recording(scenes.double_buffer(30)).dependencies()
    assert any(text.startswith("Only the first 40 boxes") for text in texts(picture))
    assert "overflow-x:auto" in picture._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("picture", [FAST.dependencies(), compare(SLOW, FAST)])
def test_it_shows_and_saves_itself(picture, tmp_path):
    bundle = picture._repr_mimebundle_()
    assert b64decode(bundle["image/png"]) == picture.png()
    assert "simulated (H100)" in bundle["text/plain"] and bundle["image/png"] in bundle["text/html"]
    picture.save(tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_bytes().startswith(b"<?xml")
    with pytest.raises(TraceError, match=r"use \.png"):
        picture.save(tmp_path / "a.json")


def test_both_timelines_have_one_scale_one_axis_and_one_legend():
    picture = compare(SLOW, FAST)
    shapes = picture._sheet().shapes
    waits = next(
        found for pen, found in shapes.items() if (pen.layer, pen.fill) == (Layer.BAR, looks.WAIT.fill)
    )
    slow, fast = (max(x for x, _ in wait) - LEFT for wait in waits[:2])
    assert slow / fast == pytest.approx(SLOW.duration / FAST.duration, abs=0.01)
    assert [texts(picture).count(text) for text in ("simulated (H100)", "kernel", "1 ms")] == [2, 1, 1]


def test_the_sentence():
    assert "took 5.06 ms and “after” took 4.05 ms" in str(compare(SLOW, FAST))
    assert "“after” is 1.25 times as fast" in str(compare(SLOW, FAST))
    assert "“b” takes 1.25 times as long" in str(compare(FAST, SLOW, labels=("a", "b")))
    assert "the same time" in str(compare(FAST, FAST))
    assert compare(Recording(SCENES["empty"]()), FAST).ratio is None


def test_no_ratio_between_simulated_and_measured():
    mixed = compare(SLOW, Recording(replace(FAST.trace, device=Device("T4", False))))
    assert mixed.ratio is None and "times as" not in str(mixed)
    assert {"simulated (H100)", "measured on T4"} <= set(texts(mixed))


@pytest.mark.parametrize(
    ("before", "after", "labels", "cause"),
    [
        ("run.json", FAST, ("a", "b"), "first .* str"),
        (FAST, None, ("a", "b"), "second .* NoneType"),
        (FAST, Recording(), ("a", "b"), "second .*`with`"),
        *(
            (SLOW, FAST, labels, f"`labels`.*{re.escape(repr(labels))}")
            for labels in ("ab", ("a",), (1, 2), None)
        ),
    ],
)
def test_bad_arguments(before, after, labels, cause):
    with pytest.raises(TraceError, match=cause):
        compare(before, after, labels=labels)
