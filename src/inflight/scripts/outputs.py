"""The files that `inflight trace` saves: which names suit each, and how an earlier one is known."""

from __future__ import annotations

import errno
import mimetypes
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from inflight.trace import disk, files
from inflight.views import page
from inflight.views.picture import PAGES, PICTURES
from inflight.views.recording import Recording
from inflight.views.still import paint

_STARTS = {
    "html": re.compile(re.escape(page.OPENING.encode())),
    "json": re.compile(rb'\{\n "format": \d+,\n "device": \{"name": '),
    "perfetto": re.compile(rb'\{\n "displayTimeUnit": "ns",\n "traceEvents": \[\n  \{"ph": "M"'),
}
_OTHER_FORMATS = {*mimetypes.types_map, ".ipynb", ".toml", ".yaml", ".yml", ".npy", ".gz"} - {".json", ".txt"}


def require_free(outputs: Mapping[str, Path], script: Path) -> None:
    """`outputs` has a path for each option that was given."""
    taken = {os.path.realpath(script)}
    for option, path in outputs.items():
        if os.path.realpath(path) in taken:
            raise disk.cannot_save(path, errno.EBUSY, "that would overwrite the script or another output")
        taken.add(os.path.realpath(path))
        suffix = path.suffix.lower()
        if option == "png" and suffix and suffix[1:] not in PICTURES:
            raise disk.wrong_suffix(path, "--png writes a picture. Use .png, .svg or .pdf")
        if option == "html" and suffix and suffix[1:] not in PAGES:
            raise disk.wrong_suffix(path, "--html writes a web page. Use .html")
        if option in ("json", "perfetto") and suffix in _OTHER_FORMATS:
            raise disk.wrong_suffix(path, f"--{option} writes JSON. Use .json")
        disk.require_replaceable(path, _recognizer(option))


def save(result: Recording, option: str, path: Path) -> None:
    disk.require_replaceable(path, _recognizer(option))  # the script may have written it
    if option == "json":
        files.save(result.trace, path)
    elif option == "perfetto":
        result.save_perfetto(path)
    elif option == "html":
        disk.write(path, page.page_of(result._output(), result.title or path.stem))
    elif path.suffix:
        result.save(path)
    else:
        disk.write(path, result.png())


def _recognizer(option: str) -> Callable[[bytes], object]:
    return paint.is_rendered if option == "png" else _STARTS[option].match
