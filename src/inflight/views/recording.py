"""The object that a learner holds: a trace that shows, explains and saves itself."""

from __future__ import annotations

from base64 import b64encode
from typing import TYPE_CHECKING, Any

from inflight.analysis.findings import RACE
from inflight.errors import TraceError
from inflight.trace import disk, files, perfetto
from inflight.trace.disk import PathLike
from inflight.trace.model import Device, Finding, Op, Stream, Trace
from inflight.views import notebook, timeline
from inflight.views.summary import summarise
from inflight.views.window import Window, checked
from inflight.views.words import count, duration, printable, short

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PICTURES = ("png", "svg", "pdf")
_OTHER_PICTURES = ("jpg", "jpeg", "gif", "webp", "bmp", "tif", "tiff", "eps", "html")


class Recording:
    """What the host and the GPU did. As a cell's last line, it shows its timeline and findings.

    Times are milliseconds since the recording began. `title` and `window` affect only the picture.
    """

    def __init__(
        self, trace: Trace | None = None, title: str | None = None, window: Window | None = None
    ) -> None:
        self._trace = trace
        self.title = title
        self.window = None if window is None else checked(window, trace)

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
    def findings(self) -> list[Finding]:
        return list(self.trace.findings)

    @property
    def races(self) -> list[Finding]:
        """The findings of kind "race". Possible races are in `findings` only."""
        return [finding for finding in self.trace.findings if finding.kind == RACE]

    @property
    def unchecked(self) -> list[Op]:
        """The operations whose reads and writes are not all known."""
        return list(self.trace.unchecked)

    @property
    def duration(self) -> float:
        """Milliseconds until both the host and the GPU were done."""
        return self.trace.duration

    def summary(self) -> str:
        return summarise(self.trace).text()

    def figure(self) -> Figure:
        """The timeline as a new matplotlib figure."""
        return timeline.figure(self.trace, self.title, self.window)

    def png(self) -> bytes:
        return timeline.picture(self.trace, self.title, self.window)

    def zoom(self, start: float, end: float) -> Recording:
        """The same recording, drawn from `start` to `end` milliseconds."""
        return Recording(self.trace, self.title, (start, end))

    def save(self, path: PathLike) -> None:
        """Save JSON for `inflight.load`, or the picture if the name ends in .png, .svg or .pdf."""
        suffix = disk.as_path(path).suffix.lower().lstrip(".")
        if suffix in _PICTURES:
            disk.write(path, timeline.picture(self.trace, self.title, self.window, suffix))
        elif suffix in _OTHER_PICTURES or suffix in ("ipynb", "py"):
            raise TraceError(
                f"Cannot save to {path}: use .json for the trace, or .png, .svg or .pdf for the picture."
            )
        else:
            files.save(self.trace, path)

    def save_perfetto(self, path: PathLike) -> None:
        """Save a file to explore at ui.perfetto.dev."""
        perfetto.export(self.trace, path)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        if self._trace is None:
            return "<Recording, not finished>"
        return printable(
            f"<Recording of {count(len(self.ops), 'operation')} in {duration(self.duration)}, "
            f"{short(self.device.label, 100)}, {count(len(self.findings), 'finding')}>"
        )

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        return self._bundle()

    def _bundle(self, findings: bool = True) -> dict[str, str]:
        png = b64encode(self.png()).decode("ascii")
        summary = summarise(self.trace)
        return {
            "text/html": notebook.html(summary, png, timeline.WIDTH, self.title, findings=findings),
            "image/png": png,
            "text/plain": summary.text(findings=findings),
        }
