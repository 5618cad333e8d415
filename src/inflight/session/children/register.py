"""The folder in which a program's processes say what they started, and hand in their traces."""

from __future__ import annotations

import os
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter_ns
from typing import TypeVar

import msgspec

from inflight.errors import TraceError
from inflight.trace import files
from inflight.trace.model import Child, Gap, Record, Source, Trace, Unseen

FOLDER = "INFLIGHT_FOLLOWED_IN"  # the variable that makes a new Python process trace itself
TICKET = "INFLIGHT_LAUNCH"  # the variable that tells it which launch it came from


class ChildLaunch(Record, frozen=True):
    """A parent's word that it started Python."""

    ticket: str
    name: str
    source: Source | None
    processes: int = 1
    is_pool_worker: bool = False


class Arrival(Record, frozen=True):
    """A child's word that it is being traced. Its trace will be in the file `key`."""

    ticket: str
    name: str
    key: str


_Entry = TypeVar("_Entry", ChildLaunch, Arrival)


def new_key() -> str:
    """Keys sort by age. All processes share this clock, and on Windows the others tick only every 16 ms."""
    return f"{perf_counter_ns():020}-{uuid.uuid4().hex}"


class Register:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    def enter(self, entry: ChildLaunch | Arrival) -> None:
        path = self.folder / f"{new_key()}.{type(entry).__name__}"
        with suppress(OSError):  # a child may outlive the folder
            path.with_suffix(".draft").write_bytes(msgspec.json.encode(entry))
            os.replace(path.with_suffix(".draft"), path)

    def hand_in(self, arrival: Arrival, trace: Trace) -> None:
        if self.folder.is_dir():
            files.save(trace, self.folder / arrival.key)

    def _entries(self, kind: type[_Entry]) -> list[_Entry]:
        paths = sorted(self.folder.glob(f"*.{kind.__name__}"))
        return [msgspec.json.decode(path.read_bytes(), type=kind) for path in paths]

    def added_to(self, trace: Trace) -> Trace:
        """The first process's trace, with its descendants' traces and a gap for each that is missing."""
        # Launches are read last: a child that has handed in its trace has entered all of its own.
        arrivals = self._entries(Arrival)
        traces = {arrival.key: self._trace_of(arrival) for arrival in arrivals}
        launches = {launch.ticket: launch for launch in self._entries(ChildLaunch)}
        arrived = Counter(arrival.ticket for arrival in arrivals)
        # A pool may end before a spare worker has started. Its other workers show that it can be followed.
        followed_pools = {
            one.source for one in launches.values() if one.is_pool_worker and arrived[one.ticket]
        }
        gaps = [
            Unseen(Gap.CHILD_NOT_FOLLOWED, launch.name, launch.source)
            for launch in launches.values()
            if arrived[launch.ticket] < launch.processes
            and not (launch.is_pool_worker and launch.source in followed_pools)
        ]
        children, names = [], Counter[str]()
        for arrival in arrivals:
            launch, found = launches.get(arrival.ticket), traces[arrival.key]
            names[arrival.name] += 1
            name = arrival.name + (f" ({names[arrival.name]})" if names[arrival.name] > 1 else "")
            if found is None:
                gaps.append(Unseen(Gap.CHILD_UNFINISHED, name, launch.source if launch else None))
            elif found.ops or found.unseen:
                children.append(Child(name, found))
        return replace(trace, unseen=(*trace.unseen, *gaps), children=tuple(children))

    def _trace_of(self, arrival: Arrival) -> Trace | None:
        with suppress(TraceError):
            return files.load(self.folder / arrival.key)
        return None


current: Register | None = None  # set while children are followed
