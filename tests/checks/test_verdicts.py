"""Each known answer gets its stated verdict, on whichever device the tests use."""

import importlib
import pkgutil

import pytest
from support import answers

import inflight
from inflight.checks.labs import EXERCISES

for module in pkgutil.iter_modules(answers.__path__):
    importlib.import_module(f"support.answers.{module.name}")


@pytest.mark.parametrize("answer", answers.ANSWERS, ids=lambda a: f"{a.exercise}-{a.function.__name__}")
def test_verdict(answer, capsys):
    if answer.reason is None:
        inflight.check(answer.exercise, answer.function)
        assert EXERCISES[answer.exercise].why_right in capsys.readouterr().out
        return
    with pytest.raises(inflight.CheckFailed) as failure:
        inflight.check(answer.exercise, answer.function)
    assert failure.value.reason == answer.reason, failure.value
    assert answer.says in str(failure.value)


@pytest.mark.parametrize("id", EXERCISES)
def test_an_exercise_has_tiered_hints_two_wrong_answers_and_a_second_design(id):
    reasons = [answer.reason for answer in answers.ANSWERS if answer.exercise == id]
    assert len(EXERCISES[id].hints) >= 3
    assert None in reasons
    assert len([reason for reason in reasons if reason]) >= 2
