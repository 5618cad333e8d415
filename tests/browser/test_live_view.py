"""Each thing that the live view does, in JupyterLab and in a page of `inflight html`."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import nbformat
import pytest
from support.lab import PATIENCE, notebook_of, playwright, run_new_notebook, show_cell, until
from support.live_view import LiveView, complaints_of, live_part
from support.view_cells import CELLS

from inflight.course.model import Course
from inflight.site.build import build

WIDE, PHONE = {"width": 1280, "height": 1000}, {"width": 390, "height": 800}


@pytest.fixture(scope="module", params=["JupyterLab", "page"])
def surface(request, browser, tmp_path_factory):
    """The page, a way to a cell's output, and the page's complaints."""
    with browser.new_context(viewport=WIDE, has_touch=True) as context:
        context.set_default_timeout(PATIENCE * 1000)
        complaints = complaints_of(page := context.new_page())
        if request.param == "JupyterLab":
            run_new_notebook(page, request.getfixturevalue("server"), "views", CELLS)
            yield page, lambda id: live_part(show_cell(page, id)), complaints
        else:
            folder, lesson = tmp_path_factory.mktemp("site"), notebook_of(CELLS)
            (folder / "notebooks").mkdir()
            lesson.cells.insert(0, nbformat.v4.new_markdown_cell("# 00 · Views"))
            nbformat.write(lesson, folder / "notebooks" / "00_views.ipynb")
            with ThreadPoolExecutor() as pool:  # Playwright's event loop has this thread
                pool.submit(build, Course(folder, "inflight.course.exercises"), folder / "site", ()).result()
            page.goto((folder / "site" / "notebooks" / "00_views.html").as_uri())
            yield page, lambda id: page.locator(f"#cell-{id} .output"), complaints


@pytest.fixture
def view_of(surface):
    _, output_of, complaints = surface
    opened = []
    yield lambda id: opened.append(LiveView(output_of(id))) or opened[-1]
    for view in opened[-1:]:
        view.reset()
    assert complaints == []


def length(view):
    start, end = view.window
    return end - start


def texts(view):
    return [label["text"] for label in view.labels]


def test_pointing_tells_of_a_bar_and_clicking_gives_its_stack(view_of):
    view = view_of("chain")
    view.page.mouse.move(*view.point("upload"))
    told = view.root.locator(".inflight-tooltip").inner_text()
    assert all(
        part in told for part in ("upload, line 8", "8 MiB", "writes big", "reads host", "µs, from 4.0")
    )
    view.page.mouse.click(*view.point("计算"))
    assert view.selected == ["计算 <img src=x onerror=alert(1)>"] and not view.root.locator("img").count()
    assert view.details.get_by_role("listitem").locator("span").all_inner_texts() == ["cell 2, line 9"]


def test_wheel_drag_keys_and_touch_zoom_and_pan(view_of):
    view = view_of("chain")
    whole, (x, y) = length(view), view.point("upload")
    view.page.mouse.click(x, y)
    view.page.mouse.wheel(0, -200)
    until(lambda: length(view) < whole / 2, "the wheel to zoom")
    assert view.point("upload")[0] == pytest.approx(x, abs=2)
    view.drag((x, y), (x - 100, y))
    assert view.point("upload")[0] == pytest.approx(x - 100, abs=2)
    before = view.window
    view.stage.press("a")
    assert view.window == pytest.approx([edge - 0.2 * length(view) for edge in before])
    view.stage.press("0")
    assert length(view) == whole
    view.touch(((x - 20, y), (x - 60, y)), ((x + 20, y), (x + 60, y)))
    until(lambda: length(view) == pytest.approx(whole / 3, rel=0.05), "a pinch to zoom")
    view.touch(((x, y), (x + 80, y)))
    until(lambda: view.point("upload")[0] == pytest.approx(x + 80, abs=8), "a finger to pan")


def test_labels_appear_as_there_is_room(view_of):
    view = view_of("crowd")
    before = texts(view).count("prepare, line 15 of cell 1")
    for _ in range(4):
        view.press("Zoom in")
    assert before == 0 < texts(view).count("prepare, line 15 of cell 1")


def test_busy_streams_share_a_few_labels_and_no_name_is_cut_to_a_stump(view_of):
    labels = texts(view_of("pipeline"))
    on_stems = [text.partition(" \N{MULTIPLICATION SIGN} ")[2] for text in labels]
    on_stems = [text for text in on_stems if text]
    assert "a_rather_long_name" in labels and not any("a_rather" in text for text in on_stems)
    assert 0 < len(on_stems) == len(set(on_stems)) <= 5
    assert not any(text.endswith("…") for text in labels)


def test_measuring_snaps_to_the_ends_of_bars(view_of):
    view = view_of("chain")
    view.press("Measure")
    view.drag(view.point("produce", 0.005), view.point("produce", 0.99))
    start, end = view.read("state.measured")
    assert end - start == pytest.approx(4.0, abs=0.01) and "4 ms" in texts(view)


def test_the_wrong_call_among_200_is_two_clicks_from_its_finding(view_of):
    view = view_of("crowd")
    assert view.read("state.scene.panels[0].operations") >= 200
    view.press("Show in the timeline")
    assert len(view.selected) == 2 and length(view) < view.read("state.extent[1]")
    assert sum("called from line" in text for text in texts(view)) >= 2
    view.details.get_by_role("button", name="(two)").click()
    marked = view.details.locator("[aria-current=true]")
    assert marked.locator("*").all_inner_texts() == ["cell 3, line 6", "finish(rows[23], two)"]


def test_why_names_the_holder_and_selecting_shades_the_rest(view_of):
    view = view_of("chain")
    view.page.mouse.click(*view.point("upload"))
    shades = view.details.locator(".inflight-legend > span").all_inner_texts()
    assert shades == ["guaranteed before: 1", "guaranteed after: 2", "not ordered with it: 2"]
    view.press("Why did this start only now?")
    assert view.details.locator(".inflight-why strong").inner_text().strip() == "An event."
    view.details.get_by_role("button", name="produce").click()
    assert view.selected == ["produce"]


def test_stepping_shows_the_hosts_line_and_the_queues(view_of):
    view = view_of("chain")
    stepper = view.root.locator(".inflight-stepper")

    def standing():
        lines = stepper.locator("[aria-current=true] code").all_inner_texts()
        return (
            lines,
            stepper.locator(".inflight-running").count(),
            stepper.locator(".inflight-queued").count(),
        )

    view.press("Step through")
    assert standing() == (['inflight.spin(4, name="produce")'], 0, 1)
    view.page.mouse.click(*view.point("produce", 0.6))
    assert standing() == (["two.synchronize()"], 1, 4)
    before = view.read("state.cursor")
    view.press("Play")
    until(lambda: view.read("state.cursor") > before, "it to play")
    stepper.get_by_role("slider").press("End")
    assert standing() == ([], 0, 0)


def test_make_it_fail_shows_both_answers_and_both_timelines(view_of):
    view = view_of("lucky")
    view.press("Make it fail")
    result = view.output.locator(".inflight-failure")
    playwright.expect(result.locator("pre")).to_contain_text(["the answer is 2.0", "the answer is 1.0"])
    assert LiveView(result).read("state.scene.panels.map((panel) => panel.operations > 0)") == [True, True]


def test_a_comparisons_findings_open(view_of):
    view = view_of("compare")
    view.output.locator("summary", has_text="before:").click()
    view.press("Show in the timeline")
    assert len(view.selected) == 2


def test_the_keyboard_reaches_every_bar_and_the_text_lists_them(view_of):
    view = view_of("chain")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        view.stage.press(key)
    assert view.selected == ["tidy"]
    assert view.details.locator(".inflight-why strong").inner_text().strip() == "Its stream."
    view.press("As text")
    playwright.expect(view.root.get_by_role("row", name="tidy, line 5").last).to_contain_text("3 ms")
    assert "No race found" in view.stage.get_attribute("aria-label")


def test_an_explorer_shows_the_same_view_at_another_setting(view_of):
    view = view_of("explore")
    assert length(view) == pytest.approx(3, abs=0.1)
    if view.output.locator(".noUi-handle").count():
        view.output.locator(".noUi-handle").press("End")
        playwright.expect(view.output).to_contain_text("ran with 5.")
    else:
        view.output.get_by_text("ms = 5").click()
        view = LiveView(view.output.locator("details.setting[open]"))
    assert length(view) == pytest.approx(6, abs=0.1)


@pytest.mark.parametrize("size", [PHONE, WIDE])
def test_labels_are_legible_and_clear_of_each_other(surface, view_of, size):
    page = surface[0]
    page.evaluate("window.jupyterapp?.shell.collapseLeft()")
    page.set_viewport_size(size)
    for id in ("chain", "crowd", "lucky"):
        view = view_of(id)
        until(
            lambda view=view: size["width"] / 3 < view.read("figure.layout.width") < size["width"],
            "the new width",
        )
        labels, width = view.read("[figure.labels.filter((one) => one.text), figure.layout.width]")
        assert len(labels) > 8 and min(label["size"] for label in labels) >= 10.5
        assert all(0 <= label["box"]["left"] < label["box"]["right"] <= width for label in labels)
        for one, other in combinations((label["box"] for label in labels), 2):
            across = min(one["right"], other["right"]) - max(one["left"], other["left"])
            assert across <= 0 or min(one["bottom"], other["bottom"]) - max(one["top"], other["top"]) < 1
