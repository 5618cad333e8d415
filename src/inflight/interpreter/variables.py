"""Finding the expressions, such as `buffers[0]`, by which the learner's code can reach an object."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any

from inflight.learner_code import learner_frames, local_variables

MOST_NAMED = 64  # a picture has no room for more names, and each costs a search

_CONTAINERS = (list, tuple, dict)
_DEPTH = 2  # as in `job.buffers[0]`

Scope = dict[str, Any]


def all_scopes() -> Iterator[Scope]:
    """The learner's globals, and then the locals of each of the learner's frames, outermost first."""
    frames = list(learner_frames())  # there are none when a slider has moved
    yield (frames[0].f_globals if frames else vars(sys.modules["__main__"])).copy()
    yield from (local_variables(frame) for frame in reversed(frames) if frame.f_code.co_name != "<module>")


def scope_used_by(frame: FrameType) -> Scope:
    """Its locals, and only those globals that its code names. A notebook has too many to search often."""
    code, known = frame.f_code, frame.f_globals
    used = {name: known[name] for name in code.co_names if name in known}
    return used if code.co_name == "<module>" else used | local_variables(frame)


def expressions(scopes: Iterable[Scope], is_wanted: Callable[[type], bool]) -> list[tuple[str, Any]]:
    """The objects of the wanted types, best name first: `streams[2]` says more than a loop's `s`."""
    # IPython keeps the results of earlier cells in `Out`, and under names that start with `_`.
    variables = [
        item for scope in scopes for item in scope.items() if item[0][:1].isalpha() and item[0] != "Out"
    ]
    found = _search(variables, str, is_wanted, _DEPTH)
    return sorted(found, key=lambda pair: ("." in pair[0], not pair[0].endswith("]"), pair[0].count("[")))


def _search(
    members: list[tuple[Any, Any]], spell: Callable[[Any], str], is_wanted: Callable[[type], bool], depth: int
) -> Iterator[tuple[str, Any]]:
    """It reads only built-in containers and instance dicts, so none of the learner's properties run."""
    for key, value in members:
        kind = type(value)
        if is_wanted(kind):
            yield spell(key), value
        elif depth and kind in _CONTAINERS and len(value) <= MOST_NAMED:
            items = list(value.items() if kind is dict else enumerate(value))
            yield from _search(items, partial("{}[{!r}]".format, spell(key)), is_wanted, depth - 1)
        elif depth and kind.__dictoffset__ and (kind is SimpleNamespace or kind.__module__ == "__main__"):
            attributes = list(object.__getattribute__(value, "__dict__").items())
            yield from _search(attributes, partial("{}.{}".format, spell(key)), is_wanted, depth - 1)
