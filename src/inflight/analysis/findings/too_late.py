"""`late-variable` and `late-fork`: a step that had to come before CUDA started."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from inflight.analysis.findings.base import Cause, Diagnosis, Fix
from inflight.analysis.index import TraceIndex
from inflight.trace.model import FindingKind, Source, Stage, StageKind, deadline_of


class TooLate(Diagnosis, frozen=True):
    step: Stage
    deadline: Stage | None  # None if the deadline was before the recording

    @property
    def sources(self) -> list[Source]:
        return [stage.source for stage in (self.step, self.deadline) if stage and stage.source]


def find(index: TraceIndex) -> Iterator[TooLate]:
    stages = index.trace.stages
    groups: defaultdict[object, list[Stage]] = defaultdict(list)
    for stage in stages:
        if stage.late:
            groups[stage.kind, stage.source].append(stage)
    for step, *rest in groups.values():
        deadline = next((stage for stage in stages if stage.kind is deadline_of(step.name)), None)
        late = partial(TooLate, step, deadline, occurrences=1 + len(rest))
        if step.kind is StageKind.FORK:
            yield late(kind=FindingKind.LATE_FORK, cause=Cause.LATE_FORK, fix=Fix.SPAWN)
        else:
            yield late(kind=FindingKind.LATE_VARIABLE, cause=Cause.LATE_VARIABLE, fix=Fix.SET_EARLIER)
