"""`check` and `hint`."""

from __future__ import annotations

import io
import secrets
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from functools import partial
from typing import Any

from inflight import reruns
from inflight.checks.evidence import Evidence, Request, unpack
from inflight.checks.exercise import Exercise
from inflight.checks.running import run_trial
from inflight.checks.verdict import decide
from inflight.course import verdicts
from inflight.course.exercises import EXERCISES
from inflight.course.verdicts import LastVerdict
from inflight.errors import CheckFailed, InflightError, UnknownNameError
from inflight.reruns.experiment import Rerunnable
from inflight.trace.model import WORK, Trace
from inflight.views.notebook import buttons_for_a_race, remark
from inflight.views.output import show
from inflight.views.recording import Recording
from inflight.views.words import count

_hints_given: Counter[str] = Counter()


def check(id: str, answer: Callable[..., Any]) -> None:
    """Grade one exercise: say why the answer is right, or raise `CheckFailed` to say why it is not."""
    __tracebackhide__ = True
    exercise = _find(id)

    requests: list[Request] = []

    def run(request: Request) -> Evidence:
        requests.append(request)
        with redirect_stdout(io.StringIO()) if request.is_warm_up else nullcontext():
            return run_trial(request, answer)

    verdict = decide(exercise, secrets.randbits(32), run)
    states = {None: LastVerdict.PASSED, "not-started": LastVerdict.NOT_STARTED}
    verdicts.note(id, states.get(verdict.reason, LastVerdict.FAILED))
    if verdict.trace:
        result = Recording(verdict.trace, title=f"{id}: your answer")
        if verdict.reason and not exercise.fresh:
            reruns.offer(result, Rerunnable.calling(answer, partial(_run_again, requests[-1], answer)))
        _show(result)
    if verdict.reason:
        message = f"{id} does not pass yet. {verdict.message}\nFor a hint, run inflight.hint({id!r})"
        raise CheckFailed(message, verdict.reason)
    trials = len(exercise.all_cases)
    how = "with a new process" + " for each" * (trials > 1) if exercise.fresh else "on random inputs"
    _say(f"✓ {id} passes, in {count(trials, 'trial')} {how}.\n{verdict.message}", "solid #009E73")


def hint(id: str) -> None:
    """Show the exercise's next hint, after those already given."""
    hints = _find(id).hints
    _hints_given[id] = given = min(_hints_given[id] + 1, len(hints))
    lines = [f"Hint {number} of {len(hints)}: {text}" for number, text in enumerate(hints[:given], start=1)]
    _say("\n".join(lines + ["Run this again for the next one."] * (given < len(hints))), "solid #0072B2")


def _find(id: str) -> Exercise:
    if not isinstance(id, str):
        raise InflightError(
            "The exercise's id comes first, as a string: inflight.check('00.double_all', answer)."
        )
    if id not in EXERCISES:
        raise UnknownNameError("exercise", id, EXERCISES)
    return EXERCISES[id]


def _run_again(request: Request, answer: Callable[..., Any], deliver: Callable[[Trace], None]) -> Any:
    evidence = run_trial(request, answer)
    if evidence.trace:
        deliver(evidence.trace)
    if evidence.failure:
        raise CheckFailed(evidence.failure.message, evidence.failure.reason)
    return unpack(evidence.values)


def _show(result: Recording) -> None:
    from IPython import get_ipython

    if get_ipython() is not None and (result.stages or any(op.kind in WORK for op in result.ops)):
        output = result._output(findings=False)
        show(output._replace(after=buttons_for_a_race(result.trace) + output.after))


def _say(text: str, accent: str) -> None:
    from IPython import get_ipython
    from IPython.display import display

    if get_ipython() is None:
        print(text)
    else:
        display({"text/plain": text, "text/html": remark(text, accent)}, raw=True)
