"""Controls that run a function again and redraw its timeline."""

from __future__ import annotations

import io
import threading
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from IPython import get_ipython

from inflight import reruns
from inflight.jupyter.controls import controls_for, labelled
from inflight.jupyter.fresh_functions import FreshFunction
from inflight.learner_code import describe_error
from inflight.reruns.experiment import Rerunnable
from inflight.session import current
from inflight.session.recording import recording
from inflight.trace.model import Kind, Trace
from inflight.views.browser.widget import LiveView
from inflight.views.findings import analyse
from inflight.views.fresh import ERROR_STYLE, FreshRun, block, progress
from inflight.views.output import HAS_CONTROLS, Output, open_view, show_still
from inflight.views.progress import showing_progress
from inflight.views.recording import Recording

_SETTLE_SECONDS = 0.02  # Jupyter's thread is still sending widget updates, and would delay launches
_MOST_PRINTED = 4000
_ONE_OFF = (Kind.COMPILE, Kind.ALLOC)


def explore(fn: Callable[..., Any], /, **controls: Any) -> Explorer:
    """Show a control for each keyword, and the timeline of `fn` called with their values.

    A control is `(low, high)`, `(low, high, step)`, a list or dict of choices, a bool, or a widget.
    A function under `@inflight.fresh` runs in a new process each time.
    """
    kind = FreshExplorer if isinstance(fn, FreshFunction) else Explorer
    explorer = kind(fn, controls_for(fn, controls))
    explorer._show()
    return explorer


class Explorer:
    """`controls` maps names to widgets. `recording`, `printed` and `error` are from the latest run."""

    def __init__(self, function: Callable[..., Any], controls: dict[str, Any]) -> None:
        self.controls = controls
        self.recording: Recording | None = None
        self.printed = ""
        self.error: str | None = None
        self._function = function
        self._output = Output("")
        self._views: list[LiveView] = []
        self._shown_in: int | None = None
        self._drawing = threading.Lock()
        self._is_stale = False
        self._redraw()
        for control in controls.values():
            control.observe(self._redraw, "value")

    def _redraw(self, _change: object = None) -> None:
        # While this runs, the browser holds a dragged slider's moves back and then sends only the last.
        # Changes from another thread, or from the function itself, are folded in the same way.
        self._is_stale = True
        while self._is_stale and self._drawing.acquire(blocking=False):
            try:
                self._is_stale = False
                self._measure()
                self._draw()
            except KeyboardInterrupt:  # replace the old picture, which no longer fits the controls
                self.error = "Interrupted. Move a control to run again."
                self._draw()
                raise
            finally:
                self._drawing.release()

    def _measure(self) -> None:
        self._run()
        # Compiling or first allocations would fill the picture, and are not what the control changed.
        if not self.error and self.recording and any(op.kind in _ONE_OFF for op in self.recording.ops):
            self._run()

    def _values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def _run(self) -> None:
        if not current.backend().device.simulated:
            time.sleep(_SETTLE_SECONDS)
        values = self._values()

        def run(deliver: Callable[[Trace], None]) -> Any:
            with recording(deliver):
                return self._function(**values)

        self.recording, self.error, printed = None, None, io.StringIO()
        try:
            with redirect_stdout(printed):
                run(self._keep)
        except (Exception, SystemExit) as error:  # JupyterLab would show nothing
            self.error = describe_error(error)
        self.printed = printed.getvalue()
        if self.recording and not self.error:
            reruns.offer(self.recording, Rerunnable.calling(self._function, run))

    def _keep(self, trace: Trace) -> None:
        self.recording = Recording(analyse(trace))

    def _draw(self) -> None:
        shown = self.recording._output() if self.recording and not self.error else Output("")
        printed = self.printed if len(self.printed) < _MOST_PRINTED else self.printed[:_MOST_PRINTED] + "…"
        text = "\n".join(filter(None, [printed.rstrip(), self.error]))
        self._put(shown.under(text, block(printed) + block(self.error, ERROR_STYLE)))

    def _put(self, output: Output) -> None:
        self._output = output
        for view in self._views:
            view.put(output)

    def _show(self) -> None:
        if (shell := get_ipython()) is None:
            print(self._output.text)
            return
        self._shown_in = shell.execution_count
        if view := open_view(self._output, [labelled(*named) for named in self.controls.items()]):
            self._views.append(view)
        show_still(self._output, view, **{HAS_CONTROLS: {"failed": bool(self.error)}})

    def _ipython_display_(self) -> None:
        shell: Any = get_ipython()
        if self._shown_in != shell.execution_count:  # `explore` is usually its cell's last line too
            self._show()


class FreshExplorer(Explorer):
    """`run` is the latest `FreshRun`. There is no warming up: one-off costs are what it is there to show."""

    _function: FreshFunction

    def __init__(self, function: Callable[..., Any], controls: dict[str, Any]) -> None:
        self.run: FreshRun | None = None
        for control in controls.values():
            if control.has_trait("continuous_update"):
                control.continuous_update = False
        super().__init__(function, controls)

    def _measure(self) -> None:
        self.run, self.recording, self.printed, self.error = None, None, "", None
        try:
            job = self._function._job((), self._values())
            if self._views:
                self.run = self._function._run(job, self._show_progress)
            else:  # the first run, before the widget is on the page
                with showing_progress() as on_progress:
                    self.run = self._function._run(job, on_progress)
        except Exception as error:  # JupyterLab would show nothing
            self.error = describe_error(error)
        else:
            self.recording, self.printed, self.error = self.run.recording, self.run.output, self.run.error

    def _show_progress(self, seconds: float, output: str) -> None:
        self._put(Output("", progress(seconds, output)["text/html"]))

    def _draw(self) -> None:
        if self.run is None:
            super()._draw()
        else:
            self._put(self.run._output())
