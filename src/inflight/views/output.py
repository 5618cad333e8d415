"""What a cell shows: HTML around at most one picture, which is painted here or in the reader's browser."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

from inflight.views import browser
from inflight.views.notebook import in_notebook
from inflight.views.still import paint
from inflight.views.still.sheet import Sheet
from inflight.views.still.timeline import sheet_of
from inflight.views.timeline.scene import Scene
from inflight.views.words import NO_MATH, printable

if TYPE_CHECKING:
    from inflight.views.browser.widget import LiveView

FOR_A_PAGE = "_INFLIGHT_PAGE"  # set in a kernel whose outputs become a web page
HAS_CONTROLS = "inflight_controls"  # in the metadata of an explorer's still
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_WIDEST_SHRUNK = 1200  # a wider picture scrolls, since shrinking would make it unreadable
# JupyterLab shows a saved widget as an error. Whichever of the widget and the still is not needed is hidden.
_ONE_OF_TWO = (
    ".jp-OutputArea-child:has(+ * .inflight-understudy):not(:has(.inflight-live)),"
    ".jp-OutputArea-child:has(.inflight-live) + .jp-OutputArea-child:has(.inflight-understudy) {display:none}"
)


class Output(NamedTuple):
    text: str
    before: str = ""  # HTML
    drawing: Scene | Sheet | None = None
    alt: str = ""
    after: str = ""  # HTML
    make_it_fail: Callable[[int], Output] | None = None  # given the number of a race among the findings

    def under(self, text: str, html: str, closing: str = "") -> Output:
        joined = "\n".join(filter(None, [text, self.text]))
        return self._replace(text=joined, before=html + self.before, after=self.after + closing)

    def still(self, *, with_scene: bool = False) -> dict[str, str]:
        """As a MIME bundle. `with_scene` lets a page that has `browser.page_head()` bring it to life."""
        if self.drawing is None:
            return {"text/html": self._html(""), "text/plain": self.text}
        sheet = sheet_of(self.drawing) if isinstance(self.drawing, Scene) else self.drawing
        png = b64encode(paint.render(sheet, "png")).decode("ascii")
        picture = _image(png, self.alt, sheet.width)
        if with_scene and isinstance(self.drawing, Scene):
            picture = browser.holder(self.drawing, self.alt, picture) + self._failure_in_advance()
        return {"text/html": self._html(picture), "image/png": png, "text/plain": self.text}

    def live(self) -> str:
        """HTML for the browser to paint."""
        assert not isinstance(self.drawing, Sheet)
        return self._html(browser.holder(self.drawing, self.alt) if self.drawing else "")

    def _html(self, picture: str) -> str:
        content = self.before + picture + self.after
        return f'<div class="inflight {NO_MATH}" style="line-height:1.45">{content}</div>'

    def _failure_in_advance(self) -> str:
        """A page has no kernel to ask, so it carries the answer for its first race."""
        assert isinstance(self.drawing, Scene)
        races = [
            at for at, notice in enumerate(self.drawing.panels[0].notices) if notice.look and notice.items
        ]
        if not (self.make_it_fail and races):
            return ""
        return f'<template data-failure="{races[0]}">{self.make_it_fail(races[0]).live()}</template>'


class Showable(ABC):
    @abstractmethod
    def _output(self) -> Output: ...

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        return self._output().still()

    def _ipython_display_(self) -> None:
        show(self._output())


def show(output: Output, view: LiveView | None = None) -> None:
    """Display it live, and under that as a still. `view` is one that `open_view` has just displayed."""
    if view:
        view.put(output)
    elif isinstance(output.drawing, Scene):
        view = open_view(output)
    show_still(output, view)


def open_view(output: Output, controls: Sequence[Any] = ()) -> LiveView | None:
    """Display the live view, under any controls. None where there are no widgets."""
    if not in_notebook() or _is_for_a_page():
        return None
    from IPython.display import display
    from ipywidgets import VBox

    from inflight.views.browser.widget import LiveView

    view = LiveView()
    view.put(output)
    shown = VBox([*controls, view]) if controls else view
    reference = {"version_major": 2, "version_minor": 0, "model_id": shown.model_id}
    _, metadata = view._repr_mimebundle_() or ({}, {})  # in Colab, it names the manager that can show it
    display({"text/plain": "", WIDGET_VIEW: reference}, raw=True, metadata=metadata)
    return view


def show_still(output: Output, view: LiveView | None, **metadata: object) -> None:
    """What a saved notebook, GitHub and an export show. It is hidden while its `view` is alive."""
    from IPython.display import display

    still = output.still(with_scene=_is_for_a_page())
    if view:
        opening = f'<div class="inflight-understudy {view.still_class}"><style>{_ONE_OF_TWO}</style>'
        still["text/html"] = f"{opening}{still['text/html']}</div>"
    display(still, raw=True, metadata=metadata)


def _is_for_a_page() -> bool:
    return FOR_A_PAGE in os.environ


def _image(png_base64: str, alt: str, width: int) -> str:
    tag = f'<img src="data:image/png;base64,{png_base64}" alt="{escape(printable(alt))}" width="{width}" '
    if width > _WIDEST_SHRUNK:
        return f'<div style="overflow-x:auto">{tag}style="max-width:none;height:auto"></div>'
    return f'{tag}style="max-width:100%;height:auto">'
