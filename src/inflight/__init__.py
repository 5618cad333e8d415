"""In Flight: a course on asynchronous CUDA in Python."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from inflight.errors import CheckFailed, InflightError, NotSimulatedError

if TYPE_CHECKING:
    from inflight.api import load, record, setup
    from inflight.course.checking import check, hint
    from inflight.course.problems.setting import problem
    from inflight.effects.declared import declare
    from inflight.jupyter.asking import ask
    from inflight.jupyter.explore import explore
    from inflight.jupyter.fresh_functions import fresh
    from inflight.jupyter.sweep import sweep
    from inflight.reruns import make_it_fail
    from inflight.session.timed import clock, cpu_work, spin
    from inflight.views.comparison import compare
    from inflight.views.fresh import FreshRun
    from inflight.views.recording import Recording

__all__ = [
    "CheckFailed",
    "FreshRun",
    "InflightError",
    "NotSimulatedError",
    "Recording",
    "ask",
    "check",
    "clock",
    "compare",
    "cpu_work",
    "declare",
    "explore",
    "fresh",
    "hint",
    "load",
    "make_it_fail",
    "problem",
    "record",
    "setup",
    "spin",
    "sweep",
]

# Loaded on first use, so that every child process of a simulated notebook starts quickly.
_HOMES = {
    "api": ("load", "record", "setup"),
    "course.checking": ("check", "hint"),
    "course.problems.setting": ("problem",),
    "effects.declared": ("declare",),
    "jupyter.asking": ("ask",),
    "jupyter.explore": ("explore",),
    "jupyter.fresh_functions": ("fresh",),
    "jupyter.sweep": ("sweep",),
    "reruns": ("make_it_fail",),
    "session.timed": ("clock", "cpu_work", "spin"),
    "views.comparison": ("compare",),
    "views.fresh": ("FreshRun",),
    "views.recording": ("Recording",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"inflight.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'inflight' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
