"""Managed memory and several GPUs: on the timeline, in the summary, and as a residency map."""

from dataclasses import replace
from io import BytesIO

import pytest
from PIL import Image, ImageColor
from views.page_scenes import MIB, Paged, X, Y, on_demand, oversubscribed, prefetched, two_gpus, unseen
from views.scenes import race
from views.test_pictures import assert_legible, texts

from inflight.errors import TraceError
from inflight.trace.model import HOST, Finding, Kind, PageEvent, Paging, Residency
from inflight.views import looks
from inflight.views.comparison import compare
from inflight.views.recording import Recording
from inflight.views.still.sheet import LEFT, RIGHT, SHARPNESS, Layer

pytestmark = pytest.mark.filterwarnings("error")


def lane_names(trace):
    return [lane.name for lane in Recording(trace)._drawing().panels[0].lanes]


def many_arrays(name="x"):
    """The later an array, the more of it moves."""
    script = Paged()
    for at in range(8):
        script.array(X + at * 2**30, "h" * 8)
    for at in range(8):
        kernel = script.work("scale", 1, 2, accesses=script.use(X + at * 2**30, name))
        script.fault_in(kernel.start, X + at * 2**30, range(at + 1), 0)
    return script.trace()


@pytest.mark.parametrize(
    ("make", "lanes"),
    [
        (on_demand, ["default stream", "GPU faults", "pages to GPU", "pages to host", "x"]),
        (
            oversubscribed,
            ["default stream", "GPU faults", "pages to GPU", "remote access", "pages to host", "data"],
        ),
        (
            two_gpus,
            [
                "produce",
                "default stream",
                "consume",
                "pages to GPU 0",
                "GPU 1 faults",
                "pages to GPU 1",
                "image",
            ],
        ),
        (many_arrays, ["default stream", "GPU faults", "pages to GPU", "x #6", "x #7", "x #8"]),
        (unseen, ["default stream"]),
    ],
)
def test_only_lanes_with_something_to_show(make, lanes):
    assert lane_names(make()) == ["host", *lanes]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (on_demand, {"page faults, line 4", "128 batches, 3.2 ms", "32 MiB on demand", "managed, 32 MiB"}),
        (prefetched, {"prefetch to GPU, line 3", "prefetch to host, line 5", "advice", "pages on both"}),
        (oversubscribed, {"150 MiB evicted", "by GPU, 200 MiB"}),
        (two_gpus, {"GPU 0", "GPU 1", "peer copy, line 4", "waits for an event", "pages on GPU 1"}),
        (many_arrays, {"Left out: 5 managed arrays in which less moved."}),
    ],
)
def test_what_the_timeline_says(make, expected):
    assert expected <= set(texts(Recording(make())))


def test_a_host_fault_is_drawn_in_the_lane_of_the_thread_that_it_held():
    trace = on_demand()
    trace = replace(trace, ops=(*trace.ops[:-1], trace.ops[-1]._replace(thread=1)))
    (panel,) = Recording(trace)._drawing().panels
    hosts = (series for series in panel.series if panel.lanes[series.lane].role == "host")
    (series,) = (series for series in hosts if series.look == looks.PAGING[Paging.FAULT])
    (held,) = series.items
    assert panel.lanes[series.lane].caption == "thread 1"
    # The faults, and the migrations between them.
    assert panel.items.end[held] - panel.items.start[held] == pytest.approx(2.4)


def test_a_zoom_gives_no_total_for_a_bar_that_it_cuts():
    recording = Recording(on_demand()).zoom(1.05, 3.05)
    assert not any("batches," in text for text in texts(recording))
    assert_legible(recording)


def test_a_flood_of_events_costs_no_more_shapes_than_a_few():
    faults = tuple(PageEvent(Paging.FAULT, at * 1e-4, (at + 0.5) * 1e-4, 0) for at in range(60_000))
    scene = Recording(replace(on_demand(), page_events=faults))._sheet()
    assert sum(len(shapes) for pen, shapes in scene.shapes.items() if pen.layer is Layer.BAR) < 60


def test_the_dependency_graph_and_a_comparison():
    assert {"GPU 0, non-blocking", "GPU 1, legacy"} <= set(texts(Recording(two_gpus()).dependencies()))
    both = compare(Recording(on_demand()), Recording(prefetched()))
    assert texts(both).count("pages to GPU") == 2
    assert sum("addresses run upward" in text for text in texts(both)) == 1
    assert "after: faults on the GPU: 32 batches" in str(both)


@pytest.mark.parametrize(
    ("make", "phrases"),
    [
        (on_demand, ["lost 2.4 ms to page faults", "faults on the GPU: 128 batches, 3.2 ms"]),
        (prefetched, ["moved to the GPU: 8 MiB on demand, 32 MiB prefetched", "2 prefetches"]),
        (
            oversubscribed,
            ["moved to the host: 150 MiB evicted", "remotely by the GPU, without moving: 200 MiB"],
        ),
        (two_gpus, ["GPU 0 was busy for 3.8 ms, GPU 1 for 2.5 ms", "`consume` on GPU 1", "1 peer copy"]),
        (unseen, ["not seen: CUPTI has no"]),
    ],
)
def test_the_summary(make, phrases):
    summary = Recording(make()).summary()
    assert [phrase for phrase in ("Managed memory:", *phrases) if phrase not in summary] == []


def test_page_findings_are_notes_with_titles():
    summary = Recording(replace(on_demand(), findings=(Finding("page-faults", "Prefetch.", (2,)),))).summary()
    assert "Pages came one fault at a time: Prefetch." in summary and "1 note on performance" in summary


def test_the_map_gives_the_state_at_its_cursor():
    residency = Recording(on_demand()).residency()
    assert residency.at(0).shares == {"x": {"host": 1}}
    assert residency.at(1.65).shares == {"x": {"host": 0.75, "GPU": 0.25}}
    assert "`x` (32 MiB): 75% on the host, 25% on the GPU" in residency.at(1.65).summary()
    assert residency.shares == {"x": {"host": 0.5, "GPU": 0.5}}
    assert Recording(two_gpus()).residency().shares == {"image": {"GPU 0": 0.5, "GPU 1": 0.5}}


def test_the_painted_map_has_low_addresses_at_the_bottom_and_time_to_the_right():
    residency = Recording(on_demand()).residency()
    ((panel, _),) = residency._sheet().images
    image = Image.open(BytesIO(residency.png()))

    def state(x, height):
        colour = image.getpixel((SHARPNESS * x, SHARPNESS * (panel.bottom - height * panel.height)))
        return next(cell for cell, known in looks.CELLS.items() if ImageColor.getrgb(known) == colour[:3])

    xs = (LEFT + 5, (LEFT + RIGHT) / 2, RIGHT - 5)
    assert [state(x, 0.1) + state(x, 0.9) for x in xs] == ["hh", "0h", "h0"]


def test_an_address_that_is_used_again_is_another_allocation():
    script = Paged()
    for name in ("old", "new"):
        script.array(X, "hh")
        script.work("scale", 1, 1, accesses=script.use(X, name))
        script.sync(2)
        script.snapshots.append(Residency(script.now, X, 2 * MIB, ""))
        script.call(Kind.CPU, "sleep", 3, 1, idle=True)
    residency = Recording(script.trace()).residency()
    assert residency.at(0.5).shares == {"old": {"host": 1}, "new": {}}
    assert "`old` (2 MiB): freed\n`new` (2 MiB): not allocated yet" in residency.at(1.5).summary()


def test_without_accesses_an_array_shows_if_its_pages_move():
    trace = on_demand()
    trace = replace(trace, ops=tuple(op._replace(accesses=()) for op in trace.ops))
    assert list(Recording(trace).residency().shares) == ["array"]


@pytest.mark.parametrize("make", [prefetched, two_gpus, lambda: many_arrays("$\\frac{<b>" + "W" * 300)])
def test_the_map_is_legible_at_both_ends(make):
    residency = Recording(make()).residency()
    assert_legible(residency)
    assert_legible(residency.at(0))
    assert "<b>" not in residency._repr_mimebundle_()["text/html"]


def test_the_map_follows_a_zoom_and_saves_as_vectors(tmp_path):
    residency = Recording(on_demand()).zoom(1, 2).residency()
    assert residency.time == 2
    residency.save(tmp_path / "map.svg")
    assert b"<image" in (tmp_path / "map.svg").read_bytes()


@pytest.mark.parametrize("time", [-1, 99, float("nan"), "1", True, None])
def test_a_bad_time(time):
    with pytest.raises(TraceError, match=r" 0 .* 8\.91"):
        Recording(on_demand()).residency().at(time)


@pytest.mark.parametrize(
    ("trace", "cause"),
    [
        (race(), "uses no managed memory"),
        (replace(race(), residency=(Residency(0, Y, MIB, "h"),)), "uses no managed memory"),
        (
            replace(race(), page_events=(PageEvent(Paging.REMOTE, 0, 1, 0, HOST, MIB),)),
            "Mapped pinned memory",
        ),
        (unseen(), "CUPTI has no unified-memory counters"),
    ],
)
def test_no_map_says_why(trace, cause):
    with pytest.raises(TraceError, match=cause):
        Recording(trace).residency()
