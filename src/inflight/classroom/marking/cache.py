"""Marks that are already known, kept in the output folder so that a run can resume."""

from __future__ import annotations

import gc
import hashlib
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from inflight.classroom.locking import locked
from inflight.classroom.model import TRACE, Mark
from inflight.classroom.workers.scratch import remove_tree
from inflight.trace import disk, files
from inflight.trace.model import WORK, Trace

_MOST_DRAWN = 5000  # operations
_drawing = threading.Lock()  # matplotlib's caches are shared


class _CachedMarks(msgspec.Struct):
    format: Literal[2]
    marks: list[Mark]


class MarkCache:
    def __init__(self, out: Path, settings: object) -> None:
        self._folder = out / ".inflight"
        # A change to the course may change a verdict.
        self._salt = hashlib.sha256(repr(settings).encode())
        for path in sorted(Path(__file__).parents[2].rglob("*")):
            if path.suffix in (".py", ".toml"):
                self._salt.update(path.read_bytes())

    @contextmanager
    def opened(self) -> Iterator[Path]:
        """Yields an empty scratch folder."""
        with locked(self._folder):
            remove_tree(scratch := self._folder / "scratch")  # left by a killed run
            scratch.mkdir(exist_ok=True)
            try:
                yield Path(tempfile.mkdtemp(dir=scratch))  # apart from whatever could not be removed
            finally:
                remove_tree(scratch)

    def key(self, submission: object) -> str:
        digest = self._salt.copy()
        digest.update(repr(submission).encode())
        return digest.hexdigest()[:32]

    def load(self, key: str) -> dict[str, Mark]:
        """The cached marks. Empty for a damaged file or another format, which is then graded again."""
        cached = disk.read_record(self._folder / f"{key}.json", _CachedMarks)
        marks = cached.marks if cached else []
        for mark in marks:  # the folder may have moved
            mark.picture = mark.picture and str(self._picture(key, mark.exercise))
        return {mark.exercise: mark for mark in marks}

    def save(self, key: str, marks: Iterable[Mark]) -> None:
        """Marks that need review are not saved, so that the next run tries them again."""
        settled = _CachedMarks(2, [mark for mark in marks if not mark.needs_review])
        disk.write(self._folder / f"{key}.json", msgspec.json.encode(settled))

    def draw(self, key: str, exercise: str, trace: Trace | None) -> str:
        """Drawn in the grader: a worker would have to import matplotlib again for every student."""
        from inflight.views.recording import Recording

        has_work = trace and (trace.stages or any(op.kind in WORK for op in trace.ops))
        if trace and has_work and len(trace.ops) <= _MOST_DRAWN:
            with suppress(Exception), _drawing:  # a bad trace from a worker must not stop the grading
                path = self._picture(key, exercise)
                disk.write(path, Recording(trace, title=f"{exercise}: as handed in").png())
                files.save(trace, path.with_suffix(TRACE))
                gc.collect()  # a figure's pixels hang in reference cycles, and would pile up
                return str(path)
        return ""

    def _picture(self, key: str, exercise: str) -> Path:
        return self._folder / f"{key}-{exercise}.png"
