"""The live view: the ES modules in this folder, and the HTML that hands them a Scene."""

from __future__ import annotations

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from html import escape
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from inflight.views import looks
from inflight.views.timeline.scene import Panel, Scene
from inflight.views.words import printable

_IMPORT = re.compile(r'^import [^;]*? from "\./(\w+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?!default)", re.MULTILINE)
_COLOURS = {
    "paper": looks.WHITE,
    "ink": looks.INK,
    "muted": looks.MUTED,
    "faint": looks.FAINT,
    "grid": looks.GRID,
}
_LOOKS = {
    "before": looks.BEFORE,
    "after": looks.AFTER,
    "unordered": looks.UNORDERED,
    "crowded": looks.CROWDED,
    "queued": looks.QUEUED,
}


def holder(scene: Scene, alt: str, fallback: str = "") -> str:
    """An element for the script to fill. Until it does, the HTML of `fallback` shows."""
    palette = {"colours": _COLOURS, "dark": looks.DARK, "looks": _LOOKS}
    scene = replace(scene, panels=[_to_nanoseconds(panel) for panel in scene.panels])
    data = msgspec.json.encode({"scene": scene, "palette": palette}).decode().replace("<", "\\u003c")
    return (
        f'<div class="inflight-view" data-alt="{escape(printable(alt))}">'
        f'<script type="application/json">{data}</script>{fallback}</div>'
    )


def _to_nanoseconds(panel: Panel) -> Panel:
    """Further digits would be a third of a large scene's text. Nothing may be rounded out of the picture."""
    start, end = np.round([panel.items.start, panel.items.end], 6).clip(max=panel.duration).tolist()
    return replace(panel, items=replace(panel.items, start=start, end=end))


@cache
def script(entry: str = "page.js") -> str:
    """A module and all that it imports as one text, since neither a widget nor a page may fetch anything."""
    modules: dict[str, str] = {}

    def gather(name: str) -> None:
        source = Path(__file__).with_name(name).read_text(encoding="utf-8")
        for imported in _IMPORT.findall(source):
            if imported not in modules:
                gather(imported)
        modules[name] = _EXPORT.sub("", _IMPORT.sub("", source))

    gather(entry)
    return "".join(modules.values())


@cache
def style() -> str:
    return Path(__file__).with_name("view.css").read_text(encoding="utf-8")


def page_head(has_views: bool = True, own_script: str = "") -> str:
    """For the head of a page. Its policy lets these scripts run and no other, and fetches nothing."""
    policy = "default-src 'none'; img-src 'self' file: data:; style-src 'unsafe-inline'"
    scripts = ([script()] if has_views else []) + ([own_script] if own_script else [])
    if digests := [f"'sha256-{b64encode(sha256(each.encode()).digest()).decode()}'" for each in scripts]:
        policy += f"; script-src {' '.join(digests)}"
    assets = f"\n<style>{style()}</style>" if has_views else ""
    assets += "".join(f'\n<script type="module">{each}</script>' for each in scripts)
    return f'<meta http-equiv="Content-Security-Policy" content="{policy}">{assets}'
