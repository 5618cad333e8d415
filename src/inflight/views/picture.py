"""What all pictures share: showing and saving themselves."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from inflight.errors import TraceError
from inflight.trace import disk
from inflight.trace.disk import PathLike
from inflight.views import notebook
from inflight.views.output import Output, Showable
from inflight.views.page import page_of
from inflight.views.still import paint
from inflight.views.still.sheet import Sheet
from inflight.views.still.timeline import sheet_of
from inflight.views.summary import ReportSection
from inflight.views.timeline.scene import Scene
from inflight.views.words import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES, PAGES = ("png", "svg", "pdf"), ("html", "htm")


class Picture(Showable):
    @abstractmethod
    def _drawing(self, *, explained: bool = False) -> Scene | Sheet:
        """`explained` adds what only the live view can use."""

    @abstractmethod
    def summary(self) -> str: ...

    def _sheet(self) -> Sheet:
        drawing = self._drawing()
        return sheet_of(drawing) if isinstance(drawing, Scene) else drawing

    def figure(self) -> Figure:
        """The picture as a new matplotlib figure."""
        return paint.figure(self._sheet())

    def png(self) -> bytes:
        return paint.render(self._sheet(), "png")

    def save(self, path: PathLike) -> None:
        """Save the picture under a name that ends in .png, .svg or .pdf, or as a web page under .html."""
        if (suffix := suffix_of(path)) in PAGES:
            disk.write(path, page_of(self._output(), disk.as_path(path).stem))
        elif suffix in PICTURES:
            disk.write(path, paint.render(self._sheet(), suffix))
        else:
            raise TraceError(f"Cannot save to {path}: this is a picture, so use .png, .svg, .pdf or .html.")

    def __str__(self) -> str:
        return self.summary()


class CaptionedPicture(Picture):
    @abstractmethod
    def _caption(self) -> list[str]:
        """The lines under the picture, the chief one first."""

    def _details(self) -> ReportSection:
        return ReportSection("", [])

    def summary(self) -> str:
        return printable("\n".join([*self._caption(), *self._details().lines()]))

    def __repr__(self) -> str:
        return printable(f"<{type(self).__name__}: {self._caption()[0]}>")

    def _more(self) -> str:
        """HTML for under the caption."""
        return ""

    def _output(self) -> Output:
        caption = self._caption()
        html = notebook.captioned(caption, self._details(), self._more())
        return Output(
            self.summary(), drawing=self._drawing(explained=True), alt=" ".join(caption), after=html
        )


def suffix_of(path: PathLike) -> str:
    return disk.as_path(path).suffix.lower().lstrip(".")
