"""The start-up and memory lanes, and the account in the summary."""

from dataclasses import replace

import pytest
from views import startup_scenes
from views.scenes import SCENES, sheet_of
from views.script import Script
from views.startup_scenes import MIB, Startup
from views.test_pictures import assert_legible
from views.test_recording import page
from views.test_timeline import texts

from inflight.trace.model import Finding, Kind, MemoryUse, StageKind
from inflight.views import looks
from inflight.views.comparison import compare
from inflight.views.recording import Recording
from inflight.views.stages import stalls
from inflight.views.still.sheet import LEFT, RIGHT
from inflight.views.words import size

pytestmark = pytest.mark.filterwarnings("error")


def shapes(scene, colour):
    """Those filled with the colour, without the legend's sample."""
    legend = min(label.y for label in scene.labels if label.text == next(iter(scene.legend))) - 8
    found = (shape for pen, drawn in scene.shapes.items() if pen.fill == colour for shape in drawn)
    return [shape for shape in found if shape[0][1] < legend]


def extent(scene, colour, axis=0):
    values = [point[axis] for shape in shapes(scene, colour) for point in shape]
    return min(values), max(values)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cold_start", {"start-up", "import cupy, 280 ms", "start driver, 93 ms", "create context, 95 ms"}),
        ("cold_start", {"compile scale, line 6", "load scale, 12.1 ms", "scale, line 6"}),
        ("cold_start", {"held up by start-up", "GPU memory", "0 MiB", "527 MiB", "529 MiB"}),
        ("imports_only", {"import cupy, 280 ms", "no GPU work was recorded"}),
        ("lazy", {"CUDA_MODULE_LOADING=LAZY", "load 4 modules and 1 kernel, 290 ms", "593 MiB"}),
        ("eager", {"load 1,792 modules and 1 kernel, 3.2 s", "527 MiB", "1,007 MiB"}),
        ("stalled_load", {"loading", "load setter, 400 ms: stuck until waiter ended", "waits, line 4"}),
        ("stalled_compile", {"held up by loading", "a load waits for running work"}),
        ("too_late", {"CUDA_VISIBLE_DEVICES=0", "fork", "create context, 95 ms"}),
        ("too_late", {"too late: CUDA_MODULE_LOADING=EAGER", "4 forks after CUDA started"}),
        ("reset", {"reset device, 70 ms", "2.51 GiB"}),
    ],
)
def test_the_picture_says_what_happened(name, expected):
    assert expected <= set(texts(SCENES[name]()))


@pytest.mark.parametrize(("later", "times"), [(0.001, 1), (80, 2)])
def test_an_amount_of_memory_is_named_again_only_further_on(later, times):
    uses = (MemoryUse(0, 0), MemoryUse(10, 527 * MIB), MemoryUse(10 + later, 527 * MIB + 512))
    script = Script()
    script.work("spin", 2, 100)
    script.sync(3)
    assert texts(replace(script.trace(), memory=uses)).count("527 MiB") == times


def test_memory_that_was_never_used_is_left_out():
    trace = replace(SCENES["cold_start"](), memory=(MemoryUse(0, 0),))
    assert "GPU memory" not in Recording(trace).summary()


def test_ordinary_loads_change_only_the_measures():
    trace = startup_scenes.ordinary_loads()
    loaded, plain = Recording(trace), Recording(replace(trace, stages=()))
    assert loaded.png() == plain.png()
    assert loaded.summary().partition("Overlap:")[0] == plain.summary().partition("Overlap:")[0]
    assert loaded.overlap.achieved + loaded.overlap.start_up == pytest.approx(plain.overlap.achieved)


@pytest.mark.parametrize(("kernel_ms", "is_shown"), [(10, True), (10_000, False)])
def test_a_load_in_a_launch_gets_a_lane_when_it_can_be_seen(kernel_ms, is_shown):
    script = Startup()
    script.first_launch("scale", 1, kernel_ms, load=5, kind=StageKind.MODULE)
    assert ("loading" in texts(script.trace())) is is_shown
    assert "loading" in texts(script.trace(), window=(0, 10))


def test_a_load_within_a_compilation_is_not_drawn_as_compiling():
    scene = sheet_of(SCENES["stalled_compile"](), window=(0, 500))
    compiled, loaded = (LEFT + (RIGHT - LEFT) * ms / 500 for ms in (60, 401))
    assert extent(scene, looks.COMPILE.fill) == pytest.approx((LEFT, compiled), abs=1.5)
    assert extent(scene, looks.HELD_UP.fill) == pytest.approx((compiled, loaded), abs=1.5)


@pytest.mark.parametrize("kernel_ms", [5, 500])
def test_a_load_that_does_not_end_with_the_running_kernel_is_no_stall(kernel_ms):
    script = Startup()
    script.work("other", 1, kernel_ms, script.stream("left"))
    script.first_launch("scale", 2, 0.001, load=20, kind=StageKind.MODULE)
    assert stalls(script.trace()) == []


def test_the_account_counts_nested_time_once():
    recording = Recording(startup_scenes.nested_start())
    account = (
        "imports 660 ms · driver 93 ms · context 95 ms · compiling 100 ms · loading 1 module 20 ms · "
        "GPU memory 529 MiB"
    )
    assert recording.summary().splitlines()[1:3] == ["Start-up:", f"  {account}"]
    assert page(recording).findtext("div/ul/li") == account


def test_the_account_tells_of_a_stall_and_of_memory_given_back():
    assert "it was stuck until `waiter` (line 3) ended" in str(Recording(startup_scenes.stalled_load()))
    assert "GPU memory 2.51 GiB at most, 527 MiB at the end" in str(Recording(startup_scenes.reset()))


def test_a_stage_holds_up_only_its_own_thread():
    script = Startup()
    script.stage(StageKind.CONTEXT, "create context", 1, 100, thread=1)
    scene = sheet_of(script.trace())
    top, bottom = extent(scene, looks.HELD_UP.fill, axis=1)
    assert top < next(label.y for label in scene.labels if label.text == "thread 1") < bottom


def test_thousands_of_stages_make_few_shapes():
    script = Startup()
    script.start()
    for index in range(20_000):
        script.stage((StageKind.MODULE, StageKind.FUNCTION)[index % 2], f"load {index}", 5, 0.05, mib=0.02)
        script.now += 0.1
    scene = sheet_of(script.trace())
    assert sum(len(shape) for drawn in scene.shapes.values() for shape in drawn) < 5000
    assert "load 10,000 modules and 10,000 kernels, 1 s" in [label.text for label in scene.labels]


def test_lazy_and_eager_share_both_scales():
    picture = compare(Recording(SCENES["lazy"]()), Recording(SCENES["eager"]()), labels=("lazy", "eager"))
    curves = ([y for _, y in curve] for curve in shapes(picture._sheet(), looks.MEMORY.pale))
    lazy, eager = (max(heights) - min(heights) for heights in curves)
    assert lazy / eager == pytest.approx(593 / 1007, abs=0.01)
    assert "eager: imports 580 ms · driver 93 ms · context 95 ms · loading 1,792 modules" in str(picture)


@pytest.mark.parametrize("name", ["cold_start", "eager", "too_late", "reset", "cold_fault"])
@pytest.mark.parametrize("window", [(0, 20_000), (570, 800), (767.9, 769)])
def test_zooms_are_legible(name, window):
    assert_legible(Recording(SCENES[name]()).zoom(*window))


def test_a_zoom_starts_with_the_memory_then_in_use():
    assert {"527 MiB"} == {text for text in texts(SCENES["cold_start"](), window=(800, 900)) if "MiB" in text}


def test_users_text_stays_text():
    script = Startup()
    for index in range(30):
        script.stage(StageKind.VARIABLE, f"CUDA_{index}=$\\frac{{$\0" + "W" * 500, 1, late=index > 9)
        script.call(Kind.CPU, "sleep", 2, 10, idle=True)
    script.work("waiter", 3, 400, script.stream("left"))
    script.first_launch("<script>", 4, 1, load=400.3, kind=StageKind.MODULE)
    recording = Recording(replace(script.trace(), fault="<script>$\\frac{$" * 99))
    assert_legible(recording)
    root = page(recording)
    assert root.find(".//script") is None and root.findtext("div/ul/li/code") == "load <script>"


def test_late_forks_and_variables_are_errors_and_come_before_notes():
    trace = startup_scenes.too_late()
    recording = Recording(replace(trace, findings=(Finding("timing", "Text.", ()), *trace.findings)))
    assert [title.text for title in page(recording).findall("div/div/strong")] == [
        "Found 1 fork after CUDA started and 1 variable set too late. "
        "There was no GPU work, so there was nothing to check for races. There is 1 note on performance.",
        "A fork after CUDA started (4 times)",
        "A variable set too late",
        "A timing that may mislead",
    ]


def test_a_recording_gives_its_stages_memory_and_fault():
    recording = Recording(SCENES["cold_fault"]())
    assert [stage.kind for stage in recording.stages] == ["import", "import", "driver", "context"]
    assert recording.memory == (MemoryUse(0, 0), MemoryUse(768, 527 * MIB))
    assert recording.fault == startup_scenes.ILLEGAL


def test_sizes():
    sizes = [size(nbytes) for nbytes in (0, 512, 3 * MIB // 2, 527 * MIB, 1024 * MIB - 1)]
    assert sizes == ["0 MiB", "1 KiB", "1.5 MiB", "527 MiB", "1.00 GiB"]
