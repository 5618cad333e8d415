"""`%%timeline`, and what else a notebook needs to be told."""

from __future__ import annotations

import ast
import keyword
from types import CodeType
from typing import Any
from weakref import WeakSet

from IPython import get_ipython
from IPython.core.error import UsageError
from IPython.display import display

from inflight.access.host import read_ahead
from inflight.analysis.findings import analyse
from inflight.errors import InflightError
from inflight.recorder.backend import Backend
from inflight.recorder.recording import recording
from inflight.trace.source import label_files_with
from inflight.views.recording import Recording

_registered: WeakSet[Any] = WeakSet()


def register(backend: Backend) -> None:
    shell = get_ipython()
    if shell is None or shell in _registered:
        return
    _registered.add(shell)

    def cell_name(filename: str) -> str:
        known = shell.compile.format_code_name(filename)
        return f"cell {known[1].strip('In[]')}" if known else filename

    def after_cell(_result: object) -> None:
        try:
            backend.between_cells()
        except InflightError:  # a simulated kernel faulted after the cell's last line
            shell.showtraceback()

    label_files_with(cell_name)
    shell.events.register("post_run_cell", after_cell)
    shell.register_magic_function(timeline, "cell")


def timeline(line: str, cell: str) -> Any:
    """%%timeline [NAME] [--no-races]

    Run the cell and draw what the host and the GPU did. With NAME, keep the recording in that variable.
    With --no-races, take times only.
    """
    __tracebackhide__ = True
    shell: Any = get_ipython()
    name, races = _options(line)
    body, last_expression = _compiled(shell, cell)
    read_ahead(body, last_expression)
    results: list[Recording] = []
    try:
        with recording(lambda trace: results.append(Recording(analyse(trace))), races=races):
            exec(body, shell.user_global_ns, shell.user_ns)
            value = eval(last_expression, shell.user_global_ns, shell.user_ns)
    except Exception:
        if results and results[0].ops:
            results[0].title = "up to the error"
            display(results[0])
        raise
    finally:
        if name and results:
            shell.user_ns[name] = results[0]
    display(results[0])
    return None if cell.rstrip().endswith(";") else value


def _options(line: str) -> tuple[str | None, bool]:
    words = line.partition("#")[0].split()
    names = [word for word in words if word != "--no-races"]
    if len(names) > 1 or not all(name.isidentifier() and not keyword.iskeyword(name) for name in names):
        raise UsageError(f"Write %%timeline [NAME] [--no-races], with the code below it. This has {line!r}.")
    return (names[0] if names else None), "--no-races" not in words


def _compiled(shell: Any, cell: str) -> tuple[CodeType, CodeType]:
    __tracebackhide__ = True
    # Line numbers must be the editor's: the magic is line 1, and IPython drops leading blank lines.
    blank_lines = cell[: len(cell) - len(cell.lstrip())].count("\n")
    source = "\n" * (1 + blank_lines) + shell.transform_cell(cell)
    number = getattr(shell.displayhook, "prompt_count", shell.execution_count)
    filename = shell.compile.cache(source, number, raw_code=source)
    tree = ast.parse(source, filename)
    ends_in_value = tree.body and isinstance(tree.body[-1], ast.Expr)
    last = ast.Expression(tree.body.pop().value) if ends_in_value else "None"
    return compile(tree, filename, "exec", dont_inherit=True), compile(
        last, filename, "eval", dont_inherit=True
    )
