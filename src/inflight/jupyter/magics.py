"""`%%timeline`, and registering our magics and hooks with IPython."""

from __future__ import annotations

import ast
import io
import keyword
import tokenize
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from IPython import get_ipython
from IPython.core.error import UsageError

from inflight import reruns
from inflight.effects.host.tracer import read_ahead
from inflight.errors import InflightError
from inflight.jupyter import cells, on_hardware
from inflight.jupyter.fresh_magic import fresh
from inflight.learner_code import describe_error, label_files_with, learners_part
from inflight.reruns.experiment import Rerunnable, between_cells
from inflight.reruns.reachable import Code, Reachable
from inflight.reruns.saved_state import StateBeforeCell
from inflight.session import current
from inflight.session.backend import Backend
from inflight.session.recording import recording
from inflight.trace.model import Trace
from inflight.views.findings import analyse
from inflight.views.output import open_view, show
from inflight.views.recording import Recording

_SLOW_TO_ANALYSE = 10_000  # operations; with more, the picture is shown before the findings


class CellSyntaxError(InflightError):
    """IPython would print a SyntaxError that a magic raises below every frame that led to it."""

    shows_line = False


def register(backend: Backend) -> None:
    shell = get_ipython()
    if shell is None or shell in cells.typed:
        return
    cells.typed[shell] = ""

    def before_cell(info: Any) -> None:
        between_cells.acquire()
        cells.typed[shell] = info.raw_cell

    def after_cell(result: Any) -> None:
        with suppress(RuntimeError):  # the cell that called setup() never acquired it
            between_cells.release()
        # End unfinished captures, so that the corrected cell does not meet a stream that is still capturing.
        if result and not result.success and backend.abandon_captures():
            print("A stream was still capturing when the cell failed. That capture has been ended.")
        try:
            backend.between_cells()
        except InflightError:  # a simulated kernel faulted after the cell's last line
            shell.showtraceback()
        else:
            if backend.device.simulated and result and result.success:
                on_hardware.show_if_recorded(cells.typed[shell])

    label_files_with(cells.namer(shell))
    shell.events.register("pre_run_cell", before_cell)
    shell.events.register("post_run_cell", after_cell)
    shell.register_magic_function(timeline, "cell")
    shell.register_magic_function(fresh, "cell")


def timeline(line: str, cell: str) -> Any:
    """%%timeline [NAME] [--no-races]

    Run the cell and draw what the host and the GPU did. With NAME, keep the recording in that variable.
    With --no-races, take times only.
    """
    __tracebackhide__ = True
    shell: Any = get_ipython()
    name, races = _options(line)
    body, last_expression, is_quiet = _compiled(shell, cell)
    read_ahead(body, last_expression)

    def run(deliver: Callable[[Trace], None]) -> Any:
        with recording(deliver, races=races):
            exec(body, shell.user_global_ns, shell.user_ns)
            return eval(last_expression, shell.user_global_ns, shell.user_ns)

    code: list[Code] = [body, last_expression]
    start = (
        StateBeforeCell(Reachable(code, shell.user_ns))
        if races and current.backend().device.simulated
        else None
    )
    traces: list[Trace] = []
    try:
        value = run(traces.append)
    except (Exception, KeyboardInterrupt) as error:
        _shorten_traceback(shell, error)
        if traces:
            _show(shell, name, traces[0], None)
        raise
    _show(shell, name, traces[0], Rerunnable(code, shell.user_ns, run, start))
    return None if is_quiet else value


def _show(shell: Any, name: str | None, trace: Trace, finished: Rerunnable | None) -> None:
    title = None if finished else "up to the error"
    view = open_view(Recording(trace, title)._first_look()) if len(trace.ops) > _SLOW_TO_ANALYSE else None
    result = Recording(analyse(trace), title)
    if name:
        shell.user_ns[name] = result
    if finished:
        reruns.offer(result, finished)
    if finished or trace.ops:
        show(result._output(), view)


def _shorten_traceback(shell: Any, error: BaseException) -> None:
    """Hide our frames from the displayed traceback. %debug still has every frame."""
    if isinstance(error, InflightError):
        if not error.shows_line:
            return
        lines = describe_error(error).splitlines()  # before the magic's caller joins the traceback
    elif (frames := learners_part(error.__traceback__)) and not hasattr(error, "_render_traceback_"):
        lines = shell.InteractiveTB.structured_traceback(type(error), error, frames, tb_offset=0)
    else:
        return
    vars(error)["_render_traceback_"] = partial(list, lines)


def _options(line: str) -> tuple[str | None, bool]:
    words = line.partition("#")[0].split()
    names = [word for word in words if word != "--no-races"]
    if len(names) > 1 or not all(name.isidentifier() and not keyword.iskeyword(name) for name in names):
        raise UsageError(f"Write %%timeline [NAME] [--no-races], with the code below it. This has {line!r}.")
    return (names[0] if names else None), "--no-races" not in words


def _compiled(shell: Any, cell: str) -> tuple[CodeType, CodeType, bool]:
    """The statements, the last expression, and whether a semicolon hides its value."""
    # Line numbers must be the editor's, and IPython drops leading blank lines.
    skipped = cells.lines_above_body(shell) + cells.leading_blank_lines(cell)
    try:
        source = "\n" * skipped + _transformed(shell, cell)
        filename = shell.compile.cache(source, cells.number(shell), raw_code=source)
        tree = ast.parse(source, filename)
        last: ast.Expression | str = "None"
        if tree.body and isinstance(statement := tree.body[-1], ast.Expr):
            last = ast.Expression(statement.value)
            tree.body.pop()
        body = compile(tree, filename, "exec", dont_inherit=True)
        tokens = tokenize.generate_tokens(io.StringIO(source).readline)
        is_quiet = [t.string for t in tokens if t.string.strip() and t.type != tokenize.COMMENT][-1:] == [";"]
        return body, compile(last, filename, "eval", dont_inherit=True), is_quiet
    except SyntaxError as error:
        raise CellSyntaxError(_described(error, source)) from None


def _transformed(shell: Any, cell: str) -> str:
    try:
        return str(shell.transform_cell(cell))
    except SyntaxError:  # let `ast.parse` raise it again, with the editor's line number
        return cell[cell.rfind("\n", 0, len(cell) - len(cell.lstrip())) + 1 :]


def _described(error: SyntaxError, source: str) -> str:
    if error.lineno and not error.text:
        error.text = (source.split("\n") + [""] * error.lineno)[error.lineno - 1]
    *place, what = traceback.format_exception_only(error)
    return f"{what.strip()} (line {error.lineno})\n{''.join(place[1:])}"
