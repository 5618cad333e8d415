"""Known answers: wrong ones with the reason that they must fail for, and other designs that must pass."""

from collections.abc import Callable
from typing import NamedTuple


class Answer(NamedTuple):
    exercise: str
    function: Callable
    reason: str | None = None
    says: str = ""


ANSWERS: list[Answer] = []


def right(exercise):
    return lambda function: ANSWERS.append(Answer(exercise, function))


def wrong(exercise, reason, says=""):
    return lambda function: ANSWERS.append(Answer(exercise, function, reason, says))
