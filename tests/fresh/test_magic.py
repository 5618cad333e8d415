"""`%%fresh` and `@inflight.fresh` in a real kernel."""

import pytest
from IPython.core.error import UsageError

from inflight.jupyter.fresh_magic import Options, parse_options

RACE = """

%%fresh raced PRICE=$kernel{1} EMPTY=

import os
import cupy as cp
print("<b>", os.environ["PRICE"], repr(os.environ["EMPTY"]))
x = cp.zeros(1000)
with cp.cuda.Stream(non_blocking=True):
    x += 1
"""


def number_of_last_cell(kernel):
    return int(kernel.printed("len(In)")) - 2


def test_a_cell_shows_its_output_timeline_and_findings_under_the_editors_lines(kernel):
    kernel.run("kernel = 'expanded'")
    cell = kernel.run(RACE)
    number = number_of_last_cell(kernel)
    assert not cell.error
    assert cell.shown().startswith("In a new process with PRICE='$kernel{1}', EMPTY=''\n<b> $kernel{1} ''\n")
    assert "&lt;b&gt;" in cell.shown("text/html") and "<img" in cell.shown("text/html")
    assert cell.seen[0].startswith("running in a new process… 0 s") and len(cell.displays) == 1
    assert kernel.printed("raced.recording.races[0].lines, raced.error, raced.value") == "(8, 10) None None"
    assert kernel.printed("raced.recording.ops[-1].source.file") == f"cell {number}"
    assert kernel.run("raced").shown() == cell.shown()


def test_a_cell_shows_its_last_expression_without_tracing_that(kernel):
    kernel.run("%%fresh last\nimport cupy as cp\ncp.ones(2)")
    assert kernel.printed("last.output.strip(), last.recording.ops[-1].kind") == "array([1., 1.]) kernel"


def test_after_a_typo_in_a_capture_the_corrected_cell_runs(kernel):
    kernel.run("import cupy as cp; s, x = cp.cuda.Stream(), cp.ones(4)")
    cell = "with s:\n    s.begin_capture()\n    x.{}(2)\n    graph = s.end_capture()"
    assert kernel.run(cell.format("fil")).error and not kernel.run(cell.format("fill")).error


def test_a_shell_line_is_no_late_fork(kernel):
    kernel.run("import cupy as cp; cp.ones(2)")
    kernel.run("%%timeline shell\n!echo hi")
    assert kernel.printed("shell.findings, shell.verdict.outcome") == "[] clean"


def test_a_failure_raises_without_our_frames_and_explains_a_missing_name(kernel):
    kernel.run("size = 3")
    cell = kernel.run("%%fresh failed\ninflight.cpu_work(1)\nprint('so far')\nprint(size)")
    what, where, advice = cell.error.splitlines()
    assert what == "NameError: name 'size' is not defined" and "`size`" in advice
    assert where == f"    line 4 of cell {number_of_last_cell(kernel)}: print(size)"
    assert (
        "so far" in cell.shown()
        and "is not defined" not in cell.shown()
        and "<img" in cell.shown("text/html")
    )
    assert kernel.printed("failed.recording.verdict.outcome") == "incomplete"
    assert kernel.printed("failed.recording.title") == "up to the error"


def test_may_fail_goes_on_quiet_draws_nothing_and_another_device_is_named(kernel):
    kernel.run("""open("toy.toml", "w").write('format = 1\\nname = "Toy"')""")
    cell = kernel.run("%%fresh --may-fail --quiet --sim toy.toml\ninflight.spin(1)\nraise KeyError('<i>')")
    assert not cell.error
    assert cell.shown().startswith("In a new process, on the simulator (Toy)\nKeyError: '<i>'\n    line 3")
    assert "<img" not in cell.shown("text/html") and "<i>" not in cell.shown("text/html")


def test_a_job_that_cannot_start_is_one_line(kernel):
    cell = kernel.run("%%fresh --sim no-such-card\npass")
    assert cell.printed.startswith("UsageError: ") and "no-such-card" in cell.printed and not cell.error


def test_a_function_takes_along_what_earlier_cells_defined(kernel):
    first = "import math as m\nSCALE = 2\n\nclass Unit:\n    ms = 1\n\n"
    kernel.run(first + "def pause(n):\n    inflight.cpu_work(Unit.ms)\n    return m.sqrt(n) * SCALE")
    helpers = number_of_last_cell(kernel)
    cell = kernel.run(
        "@inflight.fresh\ndef work(n):\n    return pause(n)\n\nSCALE = 3\ngood = work(4)\nwork(-1)"
    )
    assert (
        f"line 3 of cell {number_of_last_cell(kernel)}: return pause(n)\n"
        f"    line 9 of cell {helpers}: return m.sqrt(n) * SCALE"
    ) in cell.shown()
    assert "running" not in cell.shown() and any("running" in text for text in cell.seen)
    assert kernel.printed("good.value, *list(good.recording.ops[0].source)[:2]") == f"6.0 cell {helpers} 8"


def test_options():
    line = r"""run A=1 B= C="two words" D=C:\x#y --timeout=2.5 --sim h100 --quiet  # it's a comment"""
    variables = {"A": "1", "B": "", "C": "two words", "D": r"C:\x#y"}
    assert parse_options(line) == Options("run", variables, 2.5, "h100", {"--quiet"})


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("one two", "'two'"),
        ("A = 1", "'='"),
        ("--fast", "'--fast'"),
        ("--timeout soon", "^--timeout .*'soon'"),
        ("--sim --quiet", "^--sim "),
        ("A='open", "quotation"),
    ],
)
def test_bad_options(line, named):
    with pytest.raises(UsageError, match=named):
        parse_options(line)
