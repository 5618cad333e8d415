from dataclasses import replace
from io import BytesIO
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image
from views import scenes
from views.scenes import SCENES, sheet_of
from views.script import Script

from inflight.errors import TraceError
from inflight.trace.model import Device, Direction, Kind
from inflight.views import looks
from inflight.views.recording import Recording
from inflight.views.still.sheet import LEFT, RIGHT, WIDTH, Layer

pytestmark = pytest.mark.filterwarnings("error")


def texts(trace, **options):
    return [label.text for label in sheet_of(trace, **options).labels]


def boxes(scene, layer, colour):
    """(left, top, right, bottom) of each shape over the lanes, leaving out the legend's samples."""
    axis = next(label.y for label in scene.labels if label.text == "0" or label.text.endswith((" ms", " µs")))
    found = [
        (*np.min(shape, axis=0), *np.max(shape, axis=0))
        for pen, shapes in scene.shapes.items()
        if (
            pen.layer is layer or (layer, pen.layer, pen.fill) == (Layer.BAR, Layer.HATCH, colour)
        )  # a sliver
        and colour in (pen.fill, pen.edge)
        for shape in shapes
    ]
    return [box for box in found if box[3] < axis]


def awkward():
    script = Script()
    for index, name in enumerate(["$\\frac{$", "流 🙂\t\0\udc80", "W" * 500, "a\nb", ""]):
        script.work(name, index, 1 + index, script.stream(name, priority=-5), accesses=scenes.WRITES)
    return replace(script.trace(), device=Device("N" * 500, False))


def many_lines():
    script = Script()
    streams = [script.stream(f"s{index}") for index in range(12)]
    for line in range(600):
        script.work(f"k{line}", line, 0.1 + line % 7, streams[line % 12])
    return script.trace()


@pytest.mark.parametrize("make", [*SCENES.values(), awkward, many_lines])
def test_text_as_rendered_neither_overlaps_nor_leaves_the_picture(make):
    trace = make()
    figure = Recording(trace, "A title that costs $5 and $6 " * 9).figure()
    labels = figure.findobj(Text)
    assert any(label.get_text().startswith(trace.device.label[:20]) for label in labels)
    extents = {label: label.get_window_extent().padded(-1) for label in labels if label.get_text()}
    for label, extent in extents.items():
        assert figure.bbox.contains(*extent.p0) and figure.bbox.contains(*extent.p1), label
    for (first, one), (second, other) in combinations(extents.items(), 2):
        assert not one.overlaps(other), (first, second)


def test_bars_lie_at_their_times_and_name_their_lines():
    trace = scenes.launch_work_wait()
    scene = sheet_of(trace, window=(0, 20))
    per_ms = (RIGHT - LEFT) / 20
    (kernel,), (wait,) = (boxes(scene, Layer.BAR, look.fill) for look in (looks.KERNEL, looks.WAIT))
    assert kernel[::2] == pytest.approx((LEFT, LEFT + 10 * per_ms), abs=1.5)
    assert wait[::2] == pytest.approx((LEFT + 4 * per_ms, LEFT + 10 * per_ms), abs=1.5)
    assert wait[3] < kernel[1]
    assert {"spin, line 2", "CPU work, line 3", "waits, line 7"} <= set(texts(trace))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("wait_each_step", "waits 30 times, line 3"),
        ("full_queue", "1,100 \N{MULTIPLICATION SIGN} spin, line 2"),
        ("barrier", "your code has returned; the host is idle"),
        ("barrier", "default-stream barrier"),
        ("race", "RACE: lines 4 and 5"),
        ("possible_race", "possible race: lines 4 and 5"),
        ("early_read", "reads, line 6"),
        ("first_launch", "add_one, line 2"),
        ("first_launch", "compile add_one, line 2"),
        ("callback", "not checked for races"),
        ("events", "wait added by a library"),
        ("graph", "per-thread stream"),
        ("early_free", "frees, line 5"),
        ("early_free", "stream allocates"),
        ("threads", "4 more threads"),
        ("host_only", "no GPU work was recorded"),
        ("empty", "nothing was recorded"),
    ],
)
def test_the_picture_says_what_happened(name, expected):
    assert expected in texts(SCENES[name]())


def test_a_label_is_not_put_beyond_the_next_bar():
    script = Script()
    script.call(Kind.CPU, "CPU work", 1, 10)
    script.work("first", 2, 0.5)
    script.work("second", 3, 0.01)
    script.call(Kind.CPU, "CPU work", 4, 10)
    labels = {label.text: label for label in sheet_of(script.trace()).labels}
    assert labels["first, line 2"].box.right < labels["second, line 3"].left


def test_the_legend_holds_only_what_appears():
    assert set(sheet_of(scenes.host_only()).legend) == {"CPU work", "sleep"}
    assert "download" not in sheet_of(scenes.pipeline(), window=(0, 1)).legend


def test_very_short_work_stays_visible():
    ((left, _, right, _),) = boxes(sheet_of(scenes.first_launch()), Layer.BAR, looks.KERNEL.fill)
    assert right - left >= 2


@pytest.mark.parametrize("launches", [200, 20_000])
def test_a_mostly_idle_stream_does_not_look_busy(launches):
    scene = sheet_of(scenes.tiny_launches(launches))
    area = sum((box[2] - box[0]) * (box[3] - box[1]) for box in boxes(scene, Layer.BAR, looks.KERNEL.fill))
    assert area / ((RIGHT - LEFT) * 24) == pytest.approx(2 / 8, abs=0.05)
    assert sum(map(len, scene.shapes.values())) < 700


def test_a_race_is_framed_at_both_ends_and_joined():
    scene = sheet_of(scenes.race())
    marks = boxes(scene, Layer.RACE, looks.VERMILION)
    assert len(marks) == 3
    for bar in boxes(scene, Layer.BAR, looks.KERNEL.fill):
        assert any(np.less(mark[:2], bar[:2]).all() and np.greater(mark[2:], bar[2:]).all() for mark in marks)


def test_a_race_outside_the_window_is_mentioned():
    assert "Not marked" in sheet_of(scenes.race(), window=(0, 0.005)).notes[0]


def test_folding_keeps_the_streams_that_race():
    labels = texts(scenes.many_streams())
    assert {"stream 30", "stream 35", "23 more"} <= set(labels)
    assert "stream 20" not in labels


def test_labels_on_bars_are_capped():
    assert 20 < sum("line" in text for text in texts(many_lines())) <= 50


def test_overhead_is_drawn_and_mentioned_only_when_it_matters():
    heavy, light = (sheet_of(scenes.tiny_launches(300, overhead)) for overhead in (0.008, 0.0001))
    assert "added by tracing" in heavy.legend
    assert "2.41 ms" in heavy.notes[0] and "50%" in heavy.notes[0]
    assert not light.notes and "added by tracing" not in light.legend


def test_only_the_learners_events_are_marked_and_at_the_end_of_the_work_before():
    trace = scenes.events()
    scene = sheet_of(trace, window=(0, 2))
    ((left, _, right, _),) = (box for box in boxes(scene, Layer.MARKER, looks.WHITE) if box[2] - box[0] > 8)
    assert (left + right) / 2 == pytest.approx(LEFT + trace.ops[0].end / 2 * (RIGHT - LEFT), abs=0.25)


def test_a_graph_launch_is_one_tick_and_its_edges_are_ordinary():
    scene = sheet_of(scenes.graph())
    assert len(boxes(scene, Layer.TICK, looks.INK)) == 1
    assert len(boxes(scene, Layer.ARROW, looks.INK)) == 2
    assert "wait added by a library" not in scene.legend


def test_a_stream_ordered_free_is_marked_and_framed_where_its_stream_reaches_it():
    scene = sheet_of(scenes.early_free())
    fill, _ = boxes(scene, Layer.BAR, looks.KERNEL.fill)
    _, (left, top, right, bottom) = boxes(scene, Layer.MARKER, looks.WHITE)
    assert left < fill[2] < right and fill[1] < top < bottom < fill[3]
    assert any(
        mark[0] < left and right < mark[2] < right + 9 for mark in boxes(scene, Layer.RACE, looks.VERMILION)
    )


def test_highlighting_fades_the_bars_off_the_critical_path_also_in_a_zoom():
    scene = Recording(scenes.pipeline()).highlight_critical_path().zoom(0, 7)._sheet()
    shades = (looks.KERNEL.fill, looks.KERNEL.pale, looks.UPLOAD.fill, looks.UPLOAD.pale)
    assert [len(boxes(scene, Layer.BAR, shade)) for shade in shades] == [8, 0, 1, 7]


def test_what_ran_in_a_callback_is_not_on_the_host():
    trace = scenes.callback()
    assert sum(op.kind is Kind.CPU for op in trace.ops) == 2
    assert len(boxes(sheet_of(trace), Layer.BAR, looks.CPU.fill)) == 1
    assert texts(trace).count("host") == 1


def test_a_deep_zoom_has_distinct_ticks_and_stays_in_the_frame():
    scene = sheet_of(scenes.first_launch(), window=(399.99, 400.03))
    assert {"400.00 ms", "400.01 ms"} <= {label.text for label in scene.labels}
    points = np.concatenate([shape for shapes in scene.shapes.values() for shape in shapes])
    assert points.min() >= 0 and points[:, 0].max() <= WIDTH


@pytest.mark.parametrize(
    ("window", "cause"),
    [
        (5, r"\(start, end\).* 5"),
        ((1, 2, 3), r"\(start, end\).*\(1, 2, 3\)"),
        (("0", "1"), "'0'"),
        ((0, float("nan")), " nan"),
        ((0, 10**400), " 10{400}"),
        ((2, 1), " 2 .* 1 ms"),
        ((1, 1 + 1e-9), "1e-09 ms"),
        ((50, 60), r" 0 .* 10\.0"),
    ],
)
def test_bad_windows(window, cause):
    with pytest.raises(TraceError, match=cause):
        sheet_of(scenes.launch_work_wait(), window=window)


def test_the_png_is_opaque_and_the_same_under_any_style():
    plain = Recording(awkward(), "$x$").png()
    image = Image.open(BytesIO(plain))
    assert (image.getextrema()[3], image.width, image.getpixel((0, 0))) == ((255, 255), 1800, (255,) * 4)
    style = {
        "figure.facecolor": "black",
        "text.usetex": True,
        "font.family": "serif",
        "figure.autolayout": True,
    }
    with matplotlib.rc_context(style):
        before = matplotlib.rcParams.find_all("^(?!backend)")
        assert Recording(awkward(), "$x$").png() == plain
        assert matplotlib.rcParams.find_all("^(?!backend)") == before


def test_the_png_shows_the_same_as_the_figure():
    canvas = Recording(scenes.pipeline(), "Title").figure().canvas
    canvas.draw()
    quick = Image.open(BytesIO(Recording(scenes.pipeline(), "Title").png()))
    pair = (quick, Image.fromarray(np.asarray(canvas.buffer_rgba())))
    one, other = (np.asarray(image.convert("L").reduce(16), float) for image in pair)
    assert np.abs(one - other).max() < 64


def test_a_racing_sliver_is_named_even_where_the_races_line_leaves_no_room():
    script = Script()
    script.work("long", 2, 10)
    script.copy(Direction.DOWNLOAD, 3, 0.002, 0, accesses=scenes.WRITES)
    script.call(Kind.HOST_ACCESS, "read", 4, 0, accesses=scenes.READS)
    assert [text for text in texts(script.trace()) if "download, line 3" in text] == ["download, line 3"]
