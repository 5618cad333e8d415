"""`ask`: the buttons under a lesson's question."""

from __future__ import annotations

from typing import Any

from inflight.course import quiz, verdicts
from inflight.course.built_in import built_in_course
from inflight.course.quiz import Question
from inflight.errors import InflightError, UnknownNameError
from inflight.views.notebook import in_notebook, remark
from inflight.views.output import WIDGET_VIEW

_RIGHT, _WRONG = "solid #009E73", "solid #D55E00"


def ask(id: str, letter: str | None = None) -> None:
    """Show a button for each choice of a question, or answer it with `letter`. The first answer is kept."""
    known = {question.id: question for each in built_in_course().questions.values() for question in each}
    if (question := known.get(id)) is None:
        raise UnknownNameError("question", str(id), known)
    if letter is not None:
        print(_answer(question, str(letter).strip().upper()))
        return
    how = f"Answer with inflight.ask({id!r}, 'A'), or with another letter."
    if not in_notebook():
        print(how)
        return
    from IPython.display import display

    # Where widgets cannot be shown, as in a saved notebook, the text stands in.
    view = {"model_id": _buttons(question).model_id, "version_major": 2, "version_minor": 0}
    display({"text/plain": how, WIDGET_VIEW: view}, raw=True)


def _answer(question: Question, letter: str) -> str:
    if (choice := question.lettered.get(letter)) is None:
        raise InflightError(f"The choices are {', '.join(question.lettered)}, and not {letter!r}.")
    if workspace := verdicts.workspace_of_kernel():
        quiz.note_answer(workspace / verdicts.RECORDS, question, choice)
    return f"✓ {letter} is right. {choice.why}" if choice.right else f"✗ Not {letter}. {choice.why}"


def _buttons(question: Question) -> Any:
    import ipywidgets as widgets

    reply = widgets.HTML()

    def pressed(button: Any) -> None:
        is_right = question.lettered[button.description].right
        button.button_style = "success" if is_right else "warning"
        reply.value = remark(_answer(question, button.description), _RIGHT if is_right else _WRONG)

    buttons = [widgets.Button(description=letter, layout={"width": "3.5em"}) for letter in question.lettered]
    for button in buttons:
        button.on_click(pressed)
    return widgets.VBox([widgets.HBox([widgets.Label("Your answer:"), *buttons]), reply])
