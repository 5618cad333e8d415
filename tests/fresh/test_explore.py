"""Fresh functions, and widgets around them."""

import os

import pytest
from support.processes import ROOT

import inflight
from inflight.views.browser.widget import LiveView


def test_each_change_is_one_new_process_with_the_chosen_variables(tmp_path):
    log = tmp_path / "runs"

    @inflight.fresh(env=lambda mode: {"MODE": mode})
    def work(mode="first", ms=1):
        with open(log, "a") as runs:
            print(os.getpid(), file=runs)
        print(os.environ["MODE"])
        inflight.spin(ms)  # compiles on a GPU, which would make an ordinary widget run again
        if mode == "<second>":
            raise ValueError("on purpose")

    explorer = inflight.explore(work, mode=["first", "<second>"], ms=(1, 5))
    assert (explorer.printed, explorer.error) == ("first\n", None)
    assert not explorer.controls["ms"].continuous_update

    pictures, view = [], LiveView()
    explorer._views.append(view)
    view.observe(lambda change: pictures.append(change.new.decode()), "html")
    explorer.controls["mode"].value = "<second>"
    assert "running in a new process… 0 s" in pictures[0]
    assert all(part in pictures[-1] for part in ("&lt;second&gt;", "inflight-view", "ValueError: on purpose"))
    assert explorer.error.startswith("ValueError") and explorer.recording is explorer.run.recording
    pids = log.read_text().split()
    assert len(pids) == len({*pids} - {str(os.getpid())}) == 2


def test_a_function_that_cannot_be_sent_says_so_in_the_widget():
    state = object()

    @inflight.fresh
    def work(n=1):
        return state

    explorer = inflight.explore(work, n=(1, 2))
    assert explorer.error.startswith("FreshError") and "`state`" in explorer.error
    assert "FreshError" in explorer._output.live()


def test_mistakes_are_named_before_a_process_starts():
    def work(n):
        return n

    with pytest.raises(inflight.InflightError, match=r"{'A': '1'}"):
        inflight.fresh({"A": "1"})
    with pytest.raises(inflight.InflightError, match="'long'"):
        inflight.fresh(timeout="long")
    with pytest.raises(inflight.InflightError, match="'n'"):
        inflight.fresh(work)(m=1)
    with pytest.raises(inflight.InflightError, match=r"`env`.*'mode'"):
        inflight.fresh(env=lambda mode: {})(work)(1)


def test_the_notebooks_probe_visits_each_value_once(kernel):
    start = f"import sys; sys.path.append({str(ROOT / 'tests')!r}); from support import probe"
    widget = """
@inflight.fresh
def work(word="a", loud=False):
    print(word.upper() if loud else word)

inflight.explore(work, word=["a", "b"], loud=False)
probe.drive_fresh(probe.cell.explorer, may_fail=False)
"""
    assert not kernel.run(start).error and not kernel.run(widget).error
    visits = kernel.printed("[run.output for _, run in probe.cell.visits], probe.cell.explorer.printed")
    assert visits == r"['a\n', 'b\n', 'A\n'] a"
