"""A lesson's questions, from `questions/NAME.toml`, and the learner's first answer to each."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Literal

import msgspec

from inflight.errors import InflightError
from inflight.trace import disk


class Option(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    text: str
    why: str  # it is right, or it is wrong
    right: bool = False


class Question(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Its texts are Markdown."""

    id: Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.-]*\Z")]
    kind: Literal["prediction", "review"]
    prompt: str
    choices: Annotated[tuple[Option, ...], msgspec.Meta(min_length=2, max_length=6)]

    def __post_init__(self) -> None:
        if sum(choice.right for choice in self.choices) != 1:
            raise ValueError(f"exactly one choice of {self.id} must have `right = true`")

    @property
    def lettered(self) -> dict[str, Option]:
        return dict(zip(ascii_uppercase, self.choices, strict=False))


class _QuestionFile(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal[1]
    questions: tuple[Question, ...]


def read(path: Path) -> tuple[Question, ...]:
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=_QuestionFile).questions
    except (OSError, ValueError) as error:
        raise InflightError(f"Cannot read the questions in {path}: {error}") from None


class FirstAnswer(msgspec.Struct):
    format: Literal[1]
    choice: str  # its text, as the letters may change
    right: bool


def first_answer(records: Path, question: Question) -> FirstAnswer | None:
    return disk.read_record(_file(records, question), FirstAnswer)


def note_answer(records: Path, question: Question, choice: Option) -> None:
    """Only the first counts, since it shows the answer."""
    with suppress(InflightError):
        if not (path := _file(records, question)).exists():
            disk.write(path, msgspec.json.encode(FirstAnswer(1, choice.text, choice.right)))


def _file(records: Path, question: Question) -> Path:
    return records / "answers" / f"{question.id}.json"
