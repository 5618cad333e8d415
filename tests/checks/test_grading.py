import sys

import cupy as cp
import pytest
from support.refusals import refused

import inflight
from inflight.errors import UnknownNameError

ID = "01.fewer_launches"


def failure_of(answer, id=ID):
    with pytest.raises(inflight.CheckFailed) as failure:
        inflight.check(id, answer)
    return failure.value


def raises_not_implemented(table, weights):
    raise NotImplementedError


def has_only_a_docstring(table, weights):
    """To do."""


def has_an_ellipsis(table, weights): ...


@pytest.mark.parametrize("answer", [raises_not_implemented, has_only_a_docstring, has_an_ellipsis])
def test_an_unstarted_exercise_says_so(answer):
    assert failure_of(answer).reason == "not-started"


def test_an_error_names_the_learners_line_and_no_frame_of_ours():
    def answer(table, weights):
        return len(table) / 0

    shown = "\n".join(failure_of(answer)._render_traceback_())
    assert "ZeroDivisionError" in shown
    assert "return len(table) / 0" in shown
    assert ".py" not in shown


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "None"),
        (lambda table: None, "(table, weights)"),
        (lambda table, weights: sys.exit(), "SystemExit"),
    ],
)
def test_a_misshapen_answer_gets_a_clear_failure(answer, message):
    assert message in str(failure_of(answer))


def test_a_mistyped_id_gets_a_suggestion():
    with refused(UnknownNameError, "01.fewer_lanches", ID, nearest=ID):
        inflight.hint("01.fewer_lanches")
    with refused(inflight.InflightError, "inflight.check('"):
        inflight.check(print, ID)


def test_a_failed_check_leaves_the_stream_and_the_recorder_as_they_were():
    def answer(table, weights):
        cp.cuda.Stream().use()
        raise ValueError

    failure_of(answer)
    assert cp.cuda.get_current_stream() == cp.cuda.Stream.null
    with inflight.record() as recording:
        inflight.spin(0)
    assert len(recording.ops) == 1


def test_inputs_are_fresh_each_time():
    seen = []
    for _ in range(2):
        failure_of(lambda table, weights: seen.append(float(weights[0])))
    assert len(set(seen)) == len(seen)


def test_hints_come_one_at_a_time_and_then_stay(capsys):
    counts = []
    for _ in range(4):
        inflight.hint("03.two_libraries")
        counts.append(capsys.readouterr().out.count("Hint "))
    assert counts == [1, 2, 3, 3]
