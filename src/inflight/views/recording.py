"""The object that a learner holds: a trace that shows, explains and saves itself."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy

from inflight.analysis.critical_path import CriticalPath
from inflight.analysis.index import TraceIndex
from inflight.analysis.overlap import Overlap
from inflight.errors import TraceError
from inflight.interpreter.collector import collector_paused
from inflight.trace import files, perfetto
from inflight.trace.disk import PathLike
from inflight.trace.model import (
    Device,
    Finding,
    FindingKind,
    Kind,
    MemoryUse,
    Op,
    PageEvent,
    Stage,
    StageKind,
    Stream,
    Trace,
)
from inflight.trace.verdict import RaceVerdict, verdict_of
from inflight.views import notebook, timeline
from inflight.views.dependencies import Dependencies
from inflight.views.measures import critical_path_of, overlap_of
from inflight.views.output import Output, Showable
from inflight.views.picture import PAGES, PICTURES, Picture, suffix_of
from inflight.views.residency import ResidencyMap
from inflight.views.summary import summarise
from inflight.views.timeline.scene import Scene
from inflight.views.window import Window, checked, whole
from inflight.views.words import count, duration, printable, short

_NOT_TRACES = ("jpg", "jpeg", "gif", "webp", "bmp", "tif", "tiff", "eps", "ipynb", "py")


class Recording(Picture):
    """What the host and the GPU did. As a cell's last line, it shows its timeline and findings.

    Times are milliseconds since the recording began. `title` and `window` affect only the picture.
    """

    def __init__(
        self, trace: Trace | None = None, title: str | None = None, window: Window | None = None
    ) -> None:
        self._trace = trace
        self.title = title
        self.window = None if window is None else checked(window, trace)
        self._chain: tuple[int, ...] = ()  # the operations that the picture emphasises
        self._rerun: Callable[[Finding], Showable] | None = None  # see `reruns`

    def _finish(self, trace: Trace) -> None:
        self._trace = trace

    @property
    def trace(self) -> Trace:
        if self._trace is None:
            raise TraceError("This recording has not finished. Use it after its `with` block, not inside it.")
        return self._trace

    @property
    def device(self) -> Device:
        return self.trace.device

    @property
    def ops(self) -> tuple[Op, ...]:
        """Every operation, in the order in which it was issued."""
        return self.trace.ops

    @property
    def streams(self) -> tuple[Stream, ...]:
        return self.trace.streams

    @property
    def stages(self) -> tuple[Stage, ...]:
        """Imports, the driver's start, contexts, loads, resets, forks and variables, earliest first."""
        return self.trace.stages

    @property
    def memory(self) -> tuple[MemoryUse, ...]:
        """Device memory in use over time. Empty unless the context was created within the recording."""
        return self.trace.memory

    @property
    def page_events(self) -> tuple[PageEvent, ...]:
        """Page faults, migrations, evictions and remote accesses."""
        return self.trace.page_events

    @property
    def fault(self) -> str | None:
        """The error with which the GPU gave up, if it did."""
        return self.trace.fault

    @property
    def findings(self) -> list[Finding]:
        return list(self.trace.findings)

    @property
    def silenced(self) -> list[Finding]:
        """Those that a comment at their line keeps out of `findings`, each with its `reason`."""
        return list(self.trace.silenced)

    @property
    def races(self) -> list[Finding]:
        """The findings of kind "race". Possible races are in `findings` only."""
        return [finding for finding in self.trace.findings if finding.kind == FindingKind.RACE]

    @property
    def verdict(self) -> RaceVerdict:
        """Its `outcome` is "race", "clean" or "incomplete". It also says what was `covered` and `unseen`."""
        return verdict_of(self.trace)

    @property
    def children(self) -> list[Recording]:
        """The child processes that were followed. Their findings are in `findings` too."""
        return [Recording(child.trace, child.name) for child in self.trace.children]

    @property
    def unchecked(self) -> list[Op]:
        """The operations whose reads and writes are not all known."""
        return list(self.trace.unchecked)

    @property
    def duration(self) -> float:
        """Milliseconds until both the host and the GPU were done."""
        return self.trace.duration

    @property
    def critical_path(self) -> CriticalPath:
        """The chain of operations that decided the total time."""
        return critical_path_of(TraceIndex(self.trace))

    @property
    def overlap(self) -> Overlap:
        """How long the work took, against no overlap and against the most that its stages allow."""
        return overlap_of(TraceIndex(self.trace))

    def highlight_critical_path(self) -> Recording:
        """The same recording, drawn with everything off its critical path faded."""
        highlighted = copy(self)
        highlighted._chain = tuple(op.id for op in self.critical_path.ops)
        return highlighted

    def dependencies(self) -> Dependencies:
        """A picture of what waits for what, with missing and needless edges marked."""
        return Dependencies(self.trace, self.title)

    def residency(self) -> ResidencyMap:
        """A map of where the pages of managed memory were, with a slider for the time."""
        return ResidencyMap(self.trace, self.title, self.window)

    def summary(self) -> str:
        return summarise(TraceIndex(self.trace)).text()

    def _drawing(self, *, explained: bool = False) -> Scene:
        return self._scene(TraceIndex(self.trace), explained)

    def _scene(self, index: TraceIndex, explained: bool) -> Scene:
        shown = timeline.Shown(index, self.title, self._chain)
        return timeline.compose([shown], self.window or whole(self.trace), explained=explained)

    def zoom(self, start: float, end: float) -> Recording:
        """The same recording, drawn from `start` to `end` milliseconds."""
        zoomed = copy(self)
        zoomed.window = checked((start, end), self.trace)
        return zoomed

    def after_start_up(self) -> Recording:
        """The same recording, drawn from the end of its last import, context or compilation."""
        steps = (StageKind.IMPORT, StageKind.DRIVER, StageKind.CONTEXT)
        ends = [stage.end for stage in self.stages if stage.kind in steps]
        ends += [op.host_end for op in self.ops if op.kind is Kind.COMPILE]
        start = max(ends, default=0)
        return self.zoom(start, self.duration) if 0 < start < self.duration else self

    def save(self, path: PathLike) -> None:
        """Save JSON for `inflight.load`, or the picture if the name ends in .png, .svg, .pdf or .html."""
        if (suffix := suffix_of(path)) in PICTURES + PAGES:
            super().save(path)
        elif suffix in _NOT_TRACES:
            raise TraceError(
                f"Cannot save to {path}: use .json for the trace, or .png, .svg, .pdf or .html for a picture."
            )
        else:
            files.save(self.trace, path)

    def save_perfetto(self, path: PathLike) -> None:
        """Save a file to explore at ui.perfetto.dev."""
        perfetto.export(self.trace, path)

    def __repr__(self) -> str:
        if self._trace is None:
            return "<Recording, not finished>"
        return printable(
            f"<Recording of {count(len(self.ops), 'operation')} in {duration(self.duration)}, "
            f"{short(self.device.label, 100)}, {count(len(self.findings), 'finding')}>"
        )

    def _first_look(self) -> Output:
        """For a trace that has yet to be analysed."""
        waiting = "Still looking for races and lost time…"
        sketch = timeline.sketch(self.trace, self.title, whole(self.trace))
        return Output(waiting, drawing=sketch, alt=waiting, after=notebook.remark(waiting))

    @collector_paused()
    def _output(self, *, findings: bool = True) -> Output:
        """Without `findings`, the verdict and findings are left out."""
        index = TraceIndex(self.trace)
        summary, rerun = summarise(index), self._rerun
        return Output(
            summary.text(findings=findings),
            drawing=self._scene(index, explained=True),
            alt=f"{self.title or 'Timeline of the host and the GPU'}: {summary.headline} {summary.verdict}",
            after=notebook.report(summary, self.trace, findings=findings),
            make_it_fail=(lambda number: rerun(self.trace.findings[number])._output()) if rerun else None,
        )
