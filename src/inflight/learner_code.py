"""Telling the learner's code from the libraries'."""

from __future__ import annotations

import itertools
import linecache
import re
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any

# The folders of this package and of the standard library, with the trailing separator.
_LIBRARY_FOLDERS = tuple(str(Path(file).with_name("_"))[:-1] for file in (__file__, threading.__file__))
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_LIBRARIES = frozenset(
    {"inflight", "cupy", "cupyx", "numba", "numpy", "cuda", "torch", "IPython", "ipykernel", "simpy"}
)
# Code that a library generates and runs as `__main__`, recognized by its `co_names`.
_WRITTEN_BY_LIBRARIES = (
    ("get_ipython", "run_cell_magic"),
    ("multiprocessing.spawn", "spawn_main"),
    ("multiprocessing.forkserver", "main"),
    ("__import__", "import_module", "show_others"),
)

_library_files: set[str] = set()
_label_file: Callable[[str], str] = str


def label_files_with(label: Callable[[str], str]) -> None:
    """Show temporary files, such as a notebook's cells, under names that the learner knows."""
    global _label_file
    _label_file = label


_thread_keys = itertools.count(1)
_this_thread = threading.local()


def thread_key() -> int:
    """Unlike `threading.get_ident`, never the same for two threads."""
    # Set with `setdefault`, since a destructor that calls CUDA can re-enter this function at any point.
    known: dict[str, int] = _this_thread.__dict__
    return known.get("key") or known.setdefault("key", next(_thread_keys))


def file_label(filename: str) -> str:
    return _label_file(filename)


def count_as_library(filename: str) -> None:
    _library_files.add(filename)
    _is_library_file.cache_clear()


@cache
def _is_library_file(filename: str, module: str) -> bool:
    return (
        filename.startswith((*_LIBRARY_FOLDERS, "<frozen"))
        or filename in _library_files
        or filename.endswith((".pyx", ".pxi"))  # Cython's frames have no module
        or module.partition(".")[0] in _LIBRARIES
        or bool(_INSTALLED.search(filename))
        or _is_installed_elsewhere(filename, module)
    )


def _is_installed_elsewhere(filename: str, module: str) -> bool:
    """A package that `pip install --target` put in a folder of any name has a .dist-info beside it."""
    path = Path(filename)
    depth = module.count(".") + (path.stem == "__init__")
    return 0 < depth < len(path.parents) and path.is_absolute() and _holds_packages(path.parents[depth])


@cache
def _holds_packages(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


def is_learners(frame: FrameType) -> bool:
    """Whether the frame is the learner's. As in pytest, one that sets `__tracebackhide__` is not."""
    code = frame.f_code
    is_library = _is_library_file(code.co_filename, frame.f_globals.get("__name__") or "")
    is_hidden = "__tracebackhide__" in code.co_varnames or code.co_names in _WRITTEN_BY_LIBRARIES
    return not (is_library or is_hidden)


def is_learners_module(name: str, namespace: dict[str, Any]) -> bool:
    file = namespace.get("__file__")
    return name == "__main__" or (isinstance(file, str) and not _is_library_file(file, name))


def learner_frames(frame: FrameType | None = None) -> Iterator[FrameType]:
    """The frames that are not a library's, from `frame` or the caller outward."""
    frame = frame or sys._getframe(1)
    while frame is not None:
        if is_learners(frame):
            yield frame
        frame = frame.f_back


def learner_frame() -> FrameType | None:
    return next(learner_frames(), None)


def warn_learner(warning: Warning) -> None:
    """Warn at the learner's line, however many of our frames lie in between."""
    frames = enumerate(traceback.walk_stack(sys._getframe()), start=1)
    warnings.warn(warning, stacklevel=next((level for level, (frame, _) in frames if is_learners(frame)), 1))


def public_class_name(error: BaseException) -> str:
    return next(kind.__name__ for kind in type(error).__mro__ if not kind.__name__.startswith("_"))


def describe_error(error: BaseException) -> str:
    """The error and the learner's line that it came from, without a traceback."""
    frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if is_learners(frame)]
    what = f"{public_class_name(error)}: {error}"
    if not frames:
        return what
    frame, line = frames[-1]
    return f"{what}\n    line {line}: {linecache.getline(frame.f_code.co_filename, line).strip()}"


def learners_part(frames: TracebackType | None) -> TracebackType | None:
    """A copy of a traceback with the learner's frames, and those of libraries that they called directly."""
    kept, inside_ours = [], True
    while frames is not None:
        if is_learners(frames.tb_frame):
            inside_ours = False
        elif str(frames.tb_frame.f_globals.get("__name__")).startswith("inflight."):
            inside_ours = True
        if not inside_ours:
            kept.append(frames)
        frames = frames.tb_next
    copy = None
    for entry in reversed(kept):
        copy = TracebackType(copy, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return copy


def local_variables(frame: FrameType) -> dict[str, Any]:
    """A copy of the frame's variables, which leaves no reference to them behind."""
    snapshot = frame.f_locals
    variables = dict(snapshot)
    # Before 3.13 the frame keeps the snapshot, and so would keep dropped arrays out of CuPy's pool.
    # Under a trace function it is refreshed on every line, and clearing it would unbind the variables.
    if sys.version_info < (3, 13) and frame.f_code.co_flags & 1 and frame.f_trace is None:
        snapshot.clear()
    return variables
