"""What only JupyterLab has: widgets with a kernel behind them, its themes, and saved notebooks."""

import re

import nbformat
import pytest
from support.lab import PATIENCE, open_notebook, playwright, run_all, run_new_notebook, show_cell, until
from support.live_view import LiveView, complaints_of, live_part
from views.page_scenes import on_demand

from inflight.trace import files

# As slow as the test wants: no run ends while the file `hold` exists.
SLOW = """
import time
from pathlib import Path

def slow(n=0):
    with open("runs", "a") as runs:
        print(n, file=runs)
    while Path("hold").exists():
        time.sleep(0.01)
    inflight.spin(1 + n)
    print(f"ran with {n}.")

inflight.explore(slow, n=(0, 100))
"""
FRAGILE = """
def fragile(n=0):
    inflight.spin(1 + n)
    if n == 1:
        raise ValueError(f"cannot do <{n}>")
    print(f"ran with {n}.")

inflight.explore(fragile, n=(0, 2))
"""
RESIDENCY = """
inflight.load("pages.json").residency()
"""
RACY_ANSWER = """
import cupy as cp

def diamond(split, left, right, join, stream):
    side = cp.cuda.Stream(non_blocking=True)
    with stream:
        split()
    side.wait_event(stream.record())
    with side:
        right()
    with stream:
        left()
        join()

inflight.check("06.diamond", diamond)
"""


@pytest.fixture(scope="module")
def tab(browser, server):
    with browser.new_context(viewport={"width": 1280, "height": 1000}) as context:
        context.set_default_timeout(PATIENCE * 1000)
        yield (page := context.new_page()), complaints_of(page)


@pytest.fixture
def page(tab):
    page, complaints = tab
    yield page
    page.evaluate("[...jupyterapp.shell.widgets('main')].forEach(notebook => notebook.dispose())")
    found, complaints[:] = complaints[:], []
    assert found == []


def explore_in_new_notebook(page, server, name, source, ready="ran with 0."):
    run_new_notebook(page, server, name, {"explore": f"import inflight\ninflight.setup()\n{source}"})
    output = live_part(show_cell(page, "explore"))
    playwright.expect(output).to_contain_text(ready)
    return output


def test_the_printed_address_opens_lesson_00_and_its_slider_redraws(page, server):
    page.goto(server.address)
    playwright.expect(page.get_by_role("heading", name="00 · Welcome")).to_be_visible()
    run_all(page, "notebooks/00_welcome.ipynb")

    cells = page.evaluate("jupyterapp.shell.currentWidget.content.model.toJSON().cells")
    complaints = [
        (cell["id"], output)
        for cell in cells
        for output in cell.get("outputs", [])
        if output["output_type"] == "error" or output.get("name") == "stderr"
    ]
    # The lesson ends with a check that is meant to fail.
    assert [cell_id for cell_id, _ in complaints] == ["double-all-check"], complaints

    output = live_part(show_cell(page, "explore"))
    playwright.expect(output).to_contain_text("3,907 blocks of 256 threads")
    before = LiveView(output).window
    output.locator(".noUi-handle").first.press("ArrowLeft")
    playwright.expect(output).to_contain_text("391 blocks of 256 threads")
    assert LiveView(output).window[1] < before[1]


def test_a_drag_does_not_pile_up_runs_and_the_last_value_wins(page, server):
    output = explore_in_new_notebook(page, server, "slow", SLOW)
    runs, hold = server.folder / "runs", server.folder / "hold"
    handle = output.locator(".noUi-handle")
    handle.hover()
    track = output.locator(".noUi-base").bounding_box()
    runs.write_text("")
    visited = set()

    hold.touch()
    try:
        page.mouse.down()
        for step in range(1, 41):
            page.mouse.move(track["x"] + track["width"] * step / 39, track["y"] + track["height"] / 2)
            visited.add(handle.get_attribute("aria-valuenow"))
            if step == 5:  # a slider that reported only on release would pass without proving anything
                until(runs.read_text, "a run to start during the drag")
        page.mouse.up()
    finally:
        hold.unlink()

    playwright.expect(output).to_contain_text("ran with 100.")
    # Runs that were still queued would show up among these single steps.
    for value in (99, 98):
        handle.press("ArrowLeft")
        playwright.expect(output).to_contain_text(f"ran with {value}.")
    values = [int(value) for value in runs.read_text().split()]
    assert len(visited) >= 30
    last = values.index(100)
    assert last < 5, values
    assert values[last:] == [100, 99, 98]


def test_an_exception_shows_in_place_and_clears_again(page, server):
    output = explore_in_new_notebook(page, server, "fragile", FRAGILE)
    handle, picture = output.locator(".noUi-handle"), output.locator(".inflight-stage")

    handle.press("ArrowRight")
    playwright.expect(output).to_contain_text("ValueError: cannot do <1>")
    playwright.expect(picture).to_have_count(0)  # the old one would not match the slider

    page.set_viewport_size({"width": 1000, "height": 1000})  # the next picture starts at the last one's width
    handle.press("ArrowRight")
    playwright.expect(output).to_contain_text("ran with 2.")
    playwright.expect(output).not_to_contain_text("ValueError")
    playwright.expect(picture).to_be_visible()
    fits = "stage => stage.querySelector('canvas').clientWidth === stage.clientWidth"
    page.wait_for_function(fits, arg=output.locator(".inflight-stage").element_handle())
    page.set_viewport_size({"width": 1280, "height": 1000})


def test_the_residency_slider_moves_the_cursor_from_end_to_start(page, server):
    files.save(on_demand(), server.folder / "pages.json")
    output = explore_in_new_notebook(page, server, "residency", RESIDENCY, "50% on the host, 50% on the GPU")
    output.get_by_role("slider").press("Home")
    playwright.expect(output).to_contain_text("x (32 MiB): all on the host")
    assert LiveView(output).read("state.cursor") == 0
    for key, has_moved in (("ArrowRight", True), ("ArrowLeft", False)):  # JupyterLab has uses for these
        output.get_by_role("slider").press(key)
        assert (LiveView(output).read("state.cursor") > 0.01) == has_moved


def test_a_failed_check_can_be_made_to_fail_and_shows_its_picture_without_a_kernel(page, server):
    output = explore_in_new_notebook(page, server, "check", RACY_ANSWER, "Make it fail")
    still = show_cell(page, "explore").locator(".inflight-understudy img")
    playwright.expect(still).to_be_hidden()
    output.get_by_role("button", name="Make it fail").press("Enter")
    playwright.expect(output.locator(".inflight-failure")).to_contain_text("values differ")

    view = LiveView(output)
    light = view.colour_at_the_corner()
    page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    playwright.expect(view.root).to_have_attribute("data-theme", "dark")
    assert (light, view.colour_at_the_corner()) == ("rgb(255, 255, 255)", "rgb(22, 25, 29)")

    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    saved = nbformat.read(server.folder / "check.ipynb", 4)
    nbformat.write(saved, server.folder / "reopened.ipynb")
    with page.context.new_page() as other:  # JupyterLab itself logs the widget that it cannot find
        open_notebook(other, server, "reopened")
        playwright.expect(other.locator(".inflight-understudy img")).to_be_visible()
        playwright.expect(other.get_by_text("Error displaying widget")).to_be_attached()
        playwright.expect(other.get_by_text("Error displaying widget")).to_be_hidden()


def test_a_questions_buttons_answer_it(page, server):
    run_new_notebook(page, server, "ask", {"ask": 'import inflight\ninflight.ask("01.together")'})
    cell = show_cell(page, "ask")
    cell.get_by_role("button", name="B", exact=True).click()
    playwright.expect(cell.get_by_role("button", name="B", exact=True)).to_have_class(
        re.compile("mod-warning")
    )
    playwright.expect(cell).to_contain_text("✗")
