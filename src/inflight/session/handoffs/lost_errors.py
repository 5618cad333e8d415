"""Errors that end a task, and that the program never asks for. The rest of that task is not in the trace."""

from __future__ import annotations

import asyncio
import sys
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.pool import ApplyResult, MapResult
from typing import Any

from inflight.interpreter import patches, unseen
from inflight.learner_code import is_learners
from inflight.session.handoffs.knowledge import state
from inflight.trace.model import Gap, Unseen

Original = Callable[..., Any]


class _Unread(list[Unseen]):
    """A gap holds no frames, so a task's arrays are dropped when they would be without us."""


def patches_for_errors() -> Iterator[patches.Patch]:
    yield patches.wrap(ApplyResult, "_set", _finished)
    yield patches.wrap(MapResult, "_set", _finished)
    yield patches.wrap(ApplyResult, "get", _fetched)
    yield patches.wrap(asyncio.BaseEventLoop, "call_exception_handler", _in_loop)
    yield patches.wrap(sys, "unraisablehook", _unraisable)


def failed(owner: object, error: BaseException | None) -> None:
    """It is a gap until someone asks `owner`, a future or a pool's result, how it ended."""
    if gap := _note(error):
        state(owner, _Unread).append(gap)


def asked(owner: object) -> None:
    unread = state(owner, _Unread)
    while unread:
        unseen.withdraw(unread.pop())


def _note(error: BaseException | None) -> Unseen | None:
    """Only if it came through the learner's code, here or in a pool's process."""
    if error is None:
        return None
    is_remote = type(error.__cause__).__name__.endswith("RemoteTraceback")
    if is_remote or any(is_learners(frame) for frame, _ in traceback.walk_tb(error.__traceback__)):
        return unseen.note_error(Gap.THREAD_FAILED, error)
    return None


def _finished(original: Original, result: Any, index: int, outcome: tuple[bool, Any]) -> None:
    if not (outcome[0] or result._error_callback):
        failed(result, outcome[1])
    original(result, index, outcome)


def _fetched(original: Original, result: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return original(result, *args, **kwargs)
    finally:
        if result._event.is_set():
            asked(result)


def _in_loop(original: Original, loop: object, /, context: dict[str, Any]) -> None:
    _note(context.get("exception"))
    original(loop, context)


def _unraisable(original: Original, failure: Any) -> None:
    _note(failure.exc_value)
    original(failure)
