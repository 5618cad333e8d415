"""`%%fresh`."""

from __future__ import annotations

import keyword
import re
import shlex
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from IPython import get_ipython
from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand

from inflight.errors import FreshError, InflightError
from inflight.jupyter import cells
from inflight.jupyter.fresh_functions import fresh_run
from inflight.session.fresh import Job
from inflight.session.fresh.job import DEFAULT_TIMEOUT
from inflight.views.fresh import FreshRun
from inflight.views.output import show
from inflight.views.progress import showing_progress

_USAGE = (
    "%%fresh [NAME] [VAR=value ...] [--timeout S] [--sim PROFILE | --gpu] [--may-fail] [--quiet] [--no-races]"
)
_SWITCHES = ("--gpu", "--may-fail", "--quiet", "--no-races")
_MISSING_NAME = re.compile(r"NameError: name '(\w+)' is not defined")
# A `#` begins a comment only at the start of a word, as in a shell.
_BEFORE_COMMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|(?<=\S)#|[^#])*""")


class FreshCellFailed(FreshError):
    """Shown as the new process's error text alone, with no traceback."""

    shows_line = False


@dataclass
class Options:
    name: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    timeout: float = DEFAULT_TIMEOUT
    sim: str | None = None
    switches: set[str] = field(default_factory=set)


@no_var_expand
def fresh(line: str, cell: str) -> None:
    """%%fresh [NAME] [VAR=value ...] [--timeout S] [--sim PROFILE | --gpu] [--may-fail] [--quiet]

    Run the cell in a new process, which sees none of the notebook's variables, and draw what it did.
    With NAME, keep the run in that variable. --may-fail lets the notebook go on after a failure,
    --quiet leaves the timeline out, and --no-races takes times only.
    """
    shell: Any = get_ipython()
    options = parse_options(line)
    run = _run(shell, options, "\n" * cells.lines_above_body(shell) + cell)
    if run.error and (missing := _MISSING_NAME.match(run.error)) and missing[1] in shell.user_ns:
        run.error += (
            f"\nThe notebook has `{missing[1]}`, but a new process starts with nothing except `inflight`. "
            "Import or create it in this cell."
        )
    if options.name:
        shell.user_ns[options.name] = run
    may_fail = "--may-fail" in options.switches
    show(run._output(timeline="--quiet" not in options.switches, error=may_fail))
    if run.error and not may_fail:
        raise FreshCellFailed(run.error)


def _run(shell: Any, options: Options, source: str) -> FreshRun:
    printed = ""
    try:
        job = Job(
            source,
            f"cell {cells.number(shell)}",
            env=options.variables,
            timeout=options.timeout,
            sim=options.sim,
            gpu="--gpu" in options.switches,
            races="--no-races" not in options.switches,
        )
        with showing_progress(owns_cell=True) as report:

            def on_progress(seconds: float, output: str) -> None:
                nonlocal printed
                printed = output
                if report:
                    report(seconds, output)

            return fresh_run(job, on_progress)
    except InflightError as error:
        raise UsageError(str(error)) from None
    except KeyboardInterrupt as interrupt:
        print(printed, end="")
        vars(interrupt)["_render_traceback_"] = partial(list, ["Interrupted. The new process was stopped."])
        raise


def parse_options(line: str) -> Options:
    options, words = Options(), iter(_words(line))
    for word in words:
        key, equals, value = word.partition("=")
        if key == "--sim":
            options.sim = value if equals else next(words, "")
            if not options.sim or options.sim.startswith("--"):
                raise _misuse("--sim needs a profile, such as h100")
        elif key == "--timeout":
            options.timeout = _seconds(value if equals else next(words, ""))
        elif word in _SWITCHES:
            options.switches.add(word)
        elif equals and key.isidentifier():
            options.variables[key] = value
        elif word.isidentifier() and not keyword.iskeyword(word) and options.name is None:
            options.name = word
        else:
            raise _misuse(f"{word!r} does not fit here")
    return options


def _words(line: str) -> list[str]:
    code = _BEFORE_COMMENT.match(line)
    lexer = shlex.shlex(code[0] if code else line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""  # a backslash may be Windows's
    try:
        return list(lexer)
    except ValueError:
        raise _misuse("A quotation mark is not closed") from None


def _seconds(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise _misuse(f"--timeout needs a number of seconds, not {word!r}") from None


def _misuse(problem: str) -> UsageError:
    return UsageError(f"{problem}. Write {_USAGE}, with the code below it.")
