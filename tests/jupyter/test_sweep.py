import math
import re

import numpy as np
import pytest
from support.refusals import refused
from views.test_pictures import assert_legible, texts

import inflight
from inflight.views.still.sheet import Layer

FACTORS = [0.5, 0.75, 1, 1.25, 1.5, 2]


def bandwidth(factor, pattern, strategy):
    return 900 if factor <= 1 else pattern / factor if strategy == "faulting" else 12


def lesson():
    patterns = {"grid": 5, "block": 5, "random": 0.01}
    strategies = ["faulting", "zero-copy", "split"]
    return inflight.sweep(
        bandwidth, factor=FACTORS, pattern=patterns, strategy=strategies, unit="GB/s", log=True
    )


def test_values_are_keyed_by_labels_in_the_order_of_the_axes():
    result = lesson()
    assert len(result.values) == 54 and result.values[2, "random", "faulting"] == 0.005
    rows = [row.split() for row in result.summary().splitlines()]
    assert ["faulting", "random", "900", "900", "900", "0.008", "0.00667", "0.005"] in rows


def test_the_plot_names_its_device_and_its_lines_and_spans_the_values():
    result = lesson()
    assert {result.device.label, "grid", "split", "0.001", "1,000", "0.75", "GB/s"} <= set(texts(result))
    assert_legible(result)


def test_lines_that_coincide_are_painted_ever_thinner():
    shapes = lesson()._sheet().shapes
    widths = [pen.width for pen in shapes if pen.layer is Layer.BAR]
    assert len(widths) == 3 and widths[0] > widths[1] > widths[2]


def test_labels_come_from_dicts_names_and_arrays():
    result = inflight.sweep(lambda n, pick: np.float32(pick(n, 2)), n={"one": 1, "three": 3}, pick=[min, max])
    assert result.values == {("one", "min"): 1, ("one", "max"): 2, ("three", "min"): 2, ("three", "max"): 3}
    doubling = inflight.sweep(lambda n: np.array(n), n=2 ** np.arange(8))
    assert doubling.values[(128,)] == 128 and "n (logarithmic)" in texts(doubling)


def test_the_function_may_record():
    def length(ms):
        with inflight.record() as recording:
            inflight.spin(ms)
        return recording.duration

    short, long = inflight.sweep(length, ms=[1, 50]).values.values()
    assert short > 0 and long >= 50


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("values", [[0], [math.nan, 1], [-5, 3], [1e-90, 1e90], [2e8, 7e8], [1e-5, 2e-5]])
def test_awkward_values_and_names_stay_legible_text(values, log):
    name = "$\\frac{<b>" + "W" * 99
    result = inflight.sweep(
        lambda x, **_: values[x], x=range(len(values)), line=[name], panel=[name, 2], unit=name, log=log
    )
    assert_legible(result)
    assert "<b>" not in result._repr_mimebundle_()["text/html"]
    gaps = sum(math.isnan(value) or (log and value <= 0) for value in values)
    assert any(text.startswith("Left out") for text in texts(result)) == bool(gaps)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({}, r" 0\."),
        ({name: [1] for name in "xabc"}, r" 4\."),
        ({"y": [1]}, "'[xy]'"),
        *(({"x": bad}, f"^sweep: x .*{re.escape(repr(bad))}") for bad in (3, "abc", [], {1, 2})),
        *(({"x": bad}, f" x .*{re.escape(repr(bad)[:6])}") for bad in (["a"], [math.nan], [True], [10**400])),
        ({"x": [1, 1.0]}, " x .*label"),
        ({"x": [1], "a": [np.zeros(2)]}, " a .*ndarray"),
        ({"x": [1], "a": range(9)}, " a .* 9 .* 8 "),
        ({"x": [1], "unit": [1]}, r"`unit`.*\[1\]"),
        ({"x": [1], "log": "yes"}, "`log`.*'yes'"),
    ],
)
def test_bad_arguments_are_refused_before_any_call(arguments, named):
    with pytest.raises(inflight.InflightError, match=named):
        inflight.sweep(lambda x, a=0: pytest.fail("called"), **arguments)


@pytest.mark.parametrize("result", [None, "3", math.inf, True, [1], 1j])
def test_a_result_that_is_no_number_names_the_call(result):
    with refused(inflight.InflightError, "x=4", repr(result)):
        inflight.sweep(lambda x: result, x=[4])


def test_an_error_in_the_function_names_the_call():
    with pytest.raises(ZeroDivisionError, match="with x=0"):
        inflight.sweep(lambda x: 1 / x, x=[1, 0])


def test_progress_is_shown_on_a_terminal_and_wiped(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    inflight.sweep(lambda n: n, n=[1, 2])
    lines = [line.strip() for line in capsys.readouterr().err.split("\r") if line]
    assert lines == ["running 1 of 2: n=1", "running 2 of 2: n=2", ""]


def test_in_a_kernel_it_shows_a_status_line_and_then_its_plot(run_cell):
    _status, plot = run_cell("display(inflight.sweep(lambda n: n * n, n=[1, 2]))").displays
    assert "image/png" in plot and "simulated" in plot["text/plain"]
