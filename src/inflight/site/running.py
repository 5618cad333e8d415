"""Running a lesson in a kernel of its own, away from the course's files."""

from __future__ import annotations

import asyncio
import os
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook, new_raw_cell

from inflight.course.model import Lesson
from inflight.course.notebooks import Cell
from inflight.errors import CheckFailed, InflightError
from inflight.site.tidying import error_text
from inflight.trace.model import Device
from inflight.views.output import FOR_A_PAGE, HAS_CONTROLS

CELL_SECONDS = 600
_DEVICE = "application/json"
_ASK_FOR_DEVICE = f"""
import IPython.display, msgspec, inflight.session.current
device = msgspec.to_builtins(inflight.session.current.backend().device)
IPython.display.publish_display_data({{{_DEVICE!r}: device}})
"""
_ASK_FOR_SETTINGS = "__import__('importlib').import_module('inflight.site.settings').show_others({})"


class LessonRun(NamedTuple):
    cells: list[NotebookNode]  # one for each of the lesson's, with its outputs
    device: Device


def run(lesson: Lesson, after_cell: Callable[[], object]) -> LessonRun:
    with (
        tempfile.TemporaryDirectory(prefix="inflight-html-", ignore_cleanup_errors=True) as scratch,
        asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as loop,  # ZeroMQ cannot use Windows' default
    ):
        return loop.run(_run(lesson, Path(scratch), after_cell))


async def _run(lesson: Lesson, scratch: Path, after_cell: Callable[[], object]) -> LessonRun:
    notebook = new_notebook(cells=list(map(_for_kernel, lesson.cells)))
    # With no folders to search, "python3" is this Python, whatever kernels the user has installed.
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(notebook, manager, timeout=CELL_SECONDS)
    try:
        await _start(client, scratch)
        code = [(index, cell) for index, cell in enumerate(notebook.cells) if cell.cell_type == "code"]
        for number, (index, cell) in enumerate(code, 1):
            await _execute(client, index, number, lesson.name)
            if _explorers(cell):
                cell.outputs += await _ask(
                    client,
                    _ASK_FOR_SETTINGS.format(lesson.cells[index].metadata.settings),
                    cell.id,
                    number,
                    lesson.name,
                )
            after_cell()
        answer = await _ask(client, _ASK_FOR_DEVICE, "device", len(code) + 1, lesson.name)
        (device,) = (output.data[_DEVICE] for output in answer if _DEVICE in output.get("data", ()))
        return LessonRun(notebook.cells, msgspec.convert(device, Device))
    finally:
        if client.kc is not None:
            client.kc.stop_channels()
        if manager.has_kernel:
            await manager.shutdown_kernel(now=_is_interrupted())


def _for_kernel(cell: Cell) -> NotebookNode:
    if not cell.is_code:
        return new_raw_cell()
    node = new_code_cell(cell.source, metadata={"tags": list(cell.tags), "role": cell.metadata.role})
    node.id = cell.id or node.id
    return node


async def _start(client: NotebookClient, scratch: Path) -> None:
    # The user's IPython profile could print, or import CuPy too early.
    environment = {**os.environ, "IPYTHONDIR": str(scratch / "ipython"), FOR_A_PAGE: "1"}
    log = scratch / "kernel.log"
    try:
        with log.open("wb") as file:
            await client.async_start_new_kernel(cwd=str(scratch), env=environment, stdout=file, stderr=file)
        await client.async_start_new_kernel_client()
    except (OSError, RuntimeError) as error:
        said = log.read_text(encoding="utf-8", errors="replace")[-1000:]
        raise InflightError(f"Jupyter's kernel did not start: {error}\n{said}".rstrip()) from None


async def _ask(client: NotebookClient, source: str, id: str, number: int, lesson: str) -> list[NotebookNode]:
    """Run our own code and return its outputs. It stays out of the history, which numbers the cells."""
    client.nb.cells.append(new_code_cell(source, id=id))
    await _execute(client, len(client.nb.cells) - 1, number, lesson, is_counted=False)
    return list(client.nb.cells.pop().outputs)


async def _execute(
    client: NotebookClient, index: int, number: int, lesson: str, is_counted: bool = True
) -> None:
    cell = client.nb.cells[index]
    try:
        await client.async_execute_cell(cell, index, execution_count=number, store_history=is_counted)
    except CellExecutionError as error:
        problem = next(map(error_text, _errors(cell)), f"{error.ename}: {error.evalue}")
    except CellTimeoutError:
        problem = f"It did not finish in {CELL_SECONDS} s."
    except DeadKernelError:
        if _is_interrupted():  # nbclient takes any cancellation for the kernel's death
            raise asyncio.CancelledError from None
        problem = "The kernel died."
    else:
        if not (problem := _unraised_failure(cell)):
            return
    raise InflightError(
        f"Lesson {lesson} failed in cell {number} (id {cell.id}), so its page was not written.\n"
        + textwrap.indent(problem, "  ")
    )


def _unraised_failure(cell: NotebookNode) -> str:
    if "raises-exception" in cell.metadata.get("tags", ()):
        # A check's cell may raise CheckFailed, and nothing else.
        broken = (
            e for e in _errors(cell) if cell.metadata.role == "check" and e.ename != CheckFailed.__name__
        )
        return next(map(error_text, broken), "")
    # `explore` catches what its function raises, and shows that in place of the picture.
    return next((one.data["text/plain"] for one in _explorers(cell) if one.metadata[HAS_CONTROLS].failed), "")


def _explorers(cell: NotebookNode) -> list[NotebookNode]:
    return [output for output in cell.outputs if HAS_CONTROLS in output.get("metadata", ())]


def _errors(cell: NotebookNode) -> list[NotebookNode]:
    return [output for output in cell.outputs if output.output_type == "error"]


def _is_interrupted() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())
