"""Packages that only an optional lesson and its lab need. Each is installed by the extra of its name."""

from __future__ import annotations

import re
from importlib.util import find_spec

from inflight.errors import InflightError

_EXTRAS = ("torch",)


def imported_by(code: str) -> list[str]:
    return [extra for extra in _EXTRAS if re.search(rf"(?m)^\s*(from|import( [\w. ]+,)*) {extra}\b", code)]


def lack(extra: str | None) -> str | None:
    """What to tell someone who does not have it. Asking imports nothing."""
    if extra is None or find_spec(extra):
        return None
    return (
        f"needs the package {extra}, which is not installed. In the course's folder, run "
        f'`python3 course.py install {extra}`, or in an environment of your own `pip install ".[{extra}]"`.'
    )


def require(extra: str) -> None:
    """A notebook that calls this is optional."""
    if why := lack(extra):
        raise InflightError(f"This notebook is optional, and {why} Then restart the kernel.")
