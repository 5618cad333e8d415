import pytest

RACE = "with a: x.fill(1)\nwith b: x.fill(2)"
KERNEL = "@cuda.jit\ndef fill(out):\n    out[cuda.grid(1)] = 7\n"


@pytest.fixture(autouse=True)
def the_next_cell_works(run_cell):
    yield
    source = "with inflight.record() as after: total = int(cp.arange(4).sum())\ntotal, len(after.ops) > 0"
    assert run_cell(source).value == "(6, True)"


@pytest.mark.parametrize(
    ("top", "lines"),
    [
        ("%%timeline t\n", [2, 3]),
        ("%%timeline t  # a comment\n\n\n# another\n", [5, 6]),
        ("\n\n%%timeline t\n", [4, 5]),
        ("%%timeline t\n%xmode Context\n", [3, 4]),
    ],
)
def test_line_numbers_are_the_editors(run_cell, top, lines):
    (shown,) = run_cell(top + RACE).displays
    assert "image/png" in shown and "with b: x.fill(2)" in shown["text/plain"]
    assert run_cell("list(t.races[0].lines)").value == str(lines)


def test_a_lane_is_named_by_an_earlier_cells_variable(run_cell):
    run_cell("pair = [cp.cuda.Stream(), cp.cuda.Stream()]")
    run_cell("%%timeline t\njobs = [(pair[k], k) for k in (0, 1)]\nfor job in jobs: inflight.spin(1, job[0])")
    assert run_cell("[stream.name for stream in t.streams]").value == "['pair[0]', 'pair[1]']"


def test_no_races_takes_times_only(run_cell):
    assert len(run_cell("%%timeline --no-races times\n" + RACE).displays) == 1
    assert run_cell("times.races, times.duration > 0").value == "([], True)"


@pytest.mark.parametrize("options", ["--races", "one two", "1st", "class"])
def test_bad_options_run_nothing(run_cell, options):
    output = run_cell(f"%%timeline {options}\nprint('it ran')")
    assert "%%timeline [NAME] [--no-races]" in output.printed and "it ran" not in output.printed


@pytest.mark.parametrize(
    ("ending", "value"),
    [("n + 1", "3"), ("n;", None), ("n;  # hush", None), ("n  # so;", "2"), ("m = n", None)],
)
def test_the_last_expression_is_shown_as_in_any_cell(run_cell, ending, value):
    assert run_cell("%%timeline\nn = 2\n" + ending).value == value


@pytest.mark.parametrize("body", ["n = 1\n\nn = (", "n = 1\n\nreturn n", "if x:\n    n = 1\n  n = 2"])
def test_a_syntax_error_shows_only_its_line(run_cell, body):
    error = run_cell("%%timeline\n" + body).error
    assert "(line 4)" in error and body.splitlines()[-1].strip() in error and len(error.splitlines()) <= 3


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("x + cp.zeros(3)", "ValueError"),
        ("inflight.spin(-1)", "ValueError: spin"),
        ("import signal; signal.raise_signal(signal.SIGINT)", "KeyboardInterrupt"),
    ],
)
def test_an_error_shows_the_learners_line_and_the_timeline_so_far(run_cell, line, said):
    output = run_cell(f"%%timeline partial\ninflight.spin(1, name='before')\n{line}")
    assert said in output.error and f"-> 3 {line}" in output.error
    assert ".py" not in output.error and "run_cell_magic" not in output.error
    assert "up to the error" in output.displays[0]["text/html"]
    assert run_cell("partial.ops[0].name").value == "'before'"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("cp.poly1d(x)", "NotSimulatedError: cupy.poly1d"),
        ("with inflight.record(): pass", "TraceError: "),
    ],
)
def test_our_own_errors_take_two_lines(run_cell, line, said):
    what, where = run_cell(f"%%timeline\n{line}").error.splitlines()
    assert said in what and where.strip() == f"line 2: {line}"


def test_too_long_a_trace_is_refused(run_cell):
    run_cell("from inflight.trace import journal\nlimit, journal.MAX_OPS = journal.MAX_OPS, 20")
    try:
        error = run_cell("%%timeline\nfor _ in range(50): x += 1").error
    finally:
        run_cell("journal.MAX_OPS = limit")
    assert error.startswith("TraceError: ") and "250,000" in error and len(error.splitlines()) == 2


def test_a_kernel_defined_in_the_cell_is_run_and_checked(run_cell):
    launches = "for s in (a, b): fill[1, 1000, cuda.external_stream(s.ptr)](x)"
    assert not run_cell(f"%%timeline t\n{KERNEL}{launches}").error
    assert run_cell("float(x[-1]), len(t.races), t.unchecked").value == "(7.0, 1, [])"


@pytest.mark.parametrize("top", ["%%timeline\n", "# no magic\n"])
def test_a_faulting_kernel_that_nothing_waits_for_is_reported_in_its_own_cell(run_cell, top):
    error = run_cell(f"{top}{KERNEL}fill[1, 1024](x)").error
    assert "index 1000" in error and "line 4" in error
    assert "run_cell_magic" not in error and len(error.splitlines()) <= 2
