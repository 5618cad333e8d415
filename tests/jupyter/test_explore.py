import math

import ipywidgets as widgets
import numpy as np
import pytest

import inflight
from inflight.jupyter.controls import controls_for, labelled


def control(given, default=None):
    return controls_for(lambda n=default: None, {"n": given})["n"]


@pytest.mark.parametrize(
    ("given", "default", "kind", "value"),
    [
        ((1, 8), 4, widgets.IntSlider, 4),
        ((2, 8, 2), 99, widgets.IntSlider, 2),
        ((np.int64(1), np.int64(8)), np.int64(3), widgets.IntSlider, 3),
        ((0.5, 2), 1, widgets.FloatSlider, 1.0),
        ([1, 10, 100], 10, widgets.SelectionSlider, 10),
        ([0.5, 1.0], 1, widgets.SelectionSlider, 1.0),
        (range(3, 9), None, widgets.SelectionSlider, 3),
        (2 ** np.arange(4), 4, widgets.SelectionSlider, 4),
        (["a", "b"], "b", widgets.ToggleButtons, "b"),
        (list("abcde"), None, widgets.Dropdown, "a"),
        ({"small": 1, "large": 2}, 2, widgets.ToggleButtons, 2),
        (True, None, widgets.Checkbox, True),
    ],
)
def test_each_kind_of_control_and_where_it_starts(given, default, kind, value):
    made = control(given, default)
    assert type(made) is kind and made.value == value


def test_a_widget_is_used_as_it_is():
    text = widgets.Text("mine")
    assert control(text) is text


def test_labels_tell_the_choices_apart():
    assert [label for label, _ in control([min, max]).options] == ["min", "max"]
    slider = control((0.001, 0.005, 0.001))
    assert format(0.001, slider.readout_format) != format(0.002, slider.readout_format)


@pytest.mark.parametrize(
    "given",
    [
        *(5, "text", None, [], (1,), ("a", "b"), (False, True), range(10**9), {"a": np.zeros(2)}),
        *((8, 1), (1, 1), (1, 8, 0), (1, 8, 100), (0, math.inf), (0, math.nan)),
    ],
    ids=repr,
)
def test_bad_controls_are_refused(given):
    with pytest.raises(inflight.InflightError, match="explore"):
        control(given)


@pytest.mark.parametrize(
    ("function", "named"), [(lambda: None, "'n'"), (lambda n, other: None, "'other'"), (None, "None")]
)
def test_the_function_must_fit_the_controls(function, named):
    with pytest.raises(inflight.InflightError, match=named):
        inflight.explore(function, n=(1, 2))


def test_an_error_is_shown_in_place_and_cleared_and_text_is_escaped():
    def run(**values):
        print("<b>printed</b>")
        if values["<i>"] == 2:
            raise ValueError("<b>two</b>")
        inflight.spin(0.1)

    explorer = inflight.explore(run, **{"<i>": (1, 3)})
    assert "&lt;i&gt;" in labelled("<i>", explorer.controls["<i>"]).children[0].value
    explorer.controls["<i>"].value = 2
    shown = explorer._output.live()
    assert "ValueError: &lt;b&gt;two" in shown and "&lt;b&gt;printed" in shown
    assert "<b>" not in shown and "inflight-view" not in shown
    explorer.controls["<i>"].value = 3
    assert explorer.error is None and explorer.printed == "<b>printed</b>\n"
    assert "inflight-view" in explorer._output.live() and "ValueError" not in explorer._output.live()


def test_changes_during_a_redraw_are_folded_into_one():
    seen = []

    def run(n):
        seen.append(n)
        if n == 2:
            for dragged in (3, 4, 5):
                explorer.controls["n"].value = dragged

    explorer = inflight.explore(run, n=(1, 9))
    explorer.controls["n"].value = 2
    assert seen == [1, 2, 5]


def test_an_interrupted_redraw_leaves_no_old_picture_and_the_next_works():
    def run(n):
        if n == 2:
            raise KeyboardInterrupt

    explorer = inflight.explore(run, n=(1, 3))
    with pytest.raises(KeyboardInterrupt):
        explorer.controls["n"].value = 2
    assert "Interrupted" in explorer._output.live() and "inflight-view" not in explorer._output.live()
    explorer.controls["n"].value = 3
    assert "inflight-view" in explorer._output.live()


@pytest.mark.parametrize("cell", ["{}", "{};", "e = {}", "e = {}\ne"])
def test_it_is_shown_once_with_a_picture_for_readers_without_widgets(run_cell, cell):
    output = run_cell(cell.format("inflight.explore(lambda ms: inflight.spin(ms), ms=(1, 3))"))
    (shown,) = output.displays
    assert output.widgets == 1 and "image/png" in shown and "<img" in shown["text/html"]
    assert (output.value, output.printed, output.error) == (None, "", "")


def test_a_later_cell_shows_it_again_as_it_is_now(run_cell):
    run_cell("e = inflight.explore(lambda n: print('n is', n), n=(1, 3))")
    (shown,) = run_cell("e.controls['n'].value = 3\ne").displays
    assert "n is 3" in shown["text/plain"]
