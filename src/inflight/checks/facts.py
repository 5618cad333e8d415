"""What the evidence of a trial shows: its calls, its arrays and its order, under the learner's names."""

from __future__ import annotations

from functools import cached_property
from itertools import combinations

from inflight.analysis.index import TraceIndex
from inflight.analysis.order import Order, completes_in_call, may_stall
from inflight.checks.evidence import DamagedEvidence, Evidence, HandedCall
from inflight.trace.model import WORK, Access, Direction, Kind, Op, Source, Stage, StageKind, Trace

_NOUNS = {
    Kind.KERNEL: "kernel",
    Kind.MEMSET: "fill",
    Kind.CALLBACK: "callback",
    Kind.RECORD: "event",
    Kind.WAIT: "wait",
    Kind.SYNC: "wait",
    Kind.ALLOC: "allocation",
    Kind.CPU: "CPU work",
}


class Facts:
    evidence: Evidence

    @property
    def trace(self) -> Trace:
        if self.evidence.trace is None:
            raise DamagedEvidence("The record of a trial holds no trace.")
        return self.evidence.trace

    @property
    def work(self) -> list[Op]:
        return [op for op in self.trace.ops if op.kind in WORK]

    @property
    def own_work(self) -> list[Op]:
        """What the answer queued itself, and not through a function that it was handed."""
        return [op for op in self.work if op.source and not self.call_of(op)]

    def named(self, name: str) -> list[Op]:
        return [op for op in self.work if op.name == name and op.kind is not Kind.CALLBACK]

    def copies(self, direction: Direction) -> list[Op]:
        return [op for op in self.work if op.kind is Kind.COPY and op.transfer.direction is direction]  # type: ignore[union-attr]

    def stages(self, *kinds: StageKind) -> list[Stage]:
        return [stage for stage in self.trace.stages if stage.kind in kinds]

    def calls(self, function: str) -> list[HandedCall]:
        return [call for call in self.evidence.calls if call.function == function]

    def work_of(self, call: HandedCall) -> list[Op]:
        return [op for op in map(self.trace.ops.__getitem__, call.ops) if op.kind in WORK | {Kind.CPU}]

    def call_of(self, op: Op) -> HandedCall | None:
        return self._calls_by_op.get(op.id)

    @cached_property
    def _calls_by_op(self) -> dict[int, HandedCall]:
        found = {op: call for call in self.evidence.calls for op in call.ops}
        # A captured call leaves its work to the replays, where it begins with a kernel of the call's name.
        by_name = {call.function: call for call in self.evidence.calls}
        begun: dict[tuple[int | None, int | None, Source | None], HandedCall] = {}
        for op in self.work:
            lane = op.replay, op.stream, op.source
            if op.replay is not None and (call := by_name.get(op.name) or begun.get(lane)):
                found[op.id] = begun[lane] = call
        return found

    def round_of(self, op: Op, function: str) -> int | None:
        """Which call of `function` made `op`, counted from 0."""
        return next((at for at, call in enumerate(self.calls(function)) if call is self.call_of(op)), None)

    def array_of(self, access: Access) -> str | None:
        """The name of the handed array that contains the access."""
        low, high = access.region.extent
        arrays = self.evidence.arrays.items()
        return next((name for name, (first, last) in arrays if first <= low and high <= last), None)

    def arrays_of(self, op: Op) -> set[str | None]:
        return set(map(self.array_of, op.accesses))

    def stream_of(self, op: Op) -> int | None:
        """None for the host."""
        return self.trace.stream_of(op)

    def source_of(self, op: Op) -> Source | None:
        """None for the work of the check itself."""
        around = op.parent if op.replay is None else op.replay
        return op.source or (None if around is None else self.trace.ops[around].source)

    def describe(self, op: Op) -> str:
        """Such as "the 2nd upload on line 7", or "`use(1, …)` on line 9"."""
        source = self.source_of(op)
        where = f" on line {source.line}" if source else ""
        if call := self.call_of(op):
            twins = [other for other in self.evidence.calls if other.label == call.label]
            number = next(at for at, other in enumerate(twins, 1) if other is call)
            return f"{f'the {_ordinal(number)} ' * (len(twins) > 1)}`{call.label}`{where}"
        if source is None:
            return "the caller"
        if op.kind is Kind.HOST_ACCESS:
            return f"the host{where}"
        if op.replay is not None:
            return f"the graph's {_NOUNS.get(op.kind, op.name)}{where}"
        repeats = [
            other.id for other in self.trace.ops if (other.location, other.name) == (op.location, op.name)
        ]
        ordinal = f"{_ordinal(repeats.index(op.id) + 1)} " * (len(repeats) > 1)
        return f"the {ordinal}{_NOUNS.get(op.kind, op.name)}{where}"

    @cached_property
    def index(self) -> TraceIndex:
        return TraceIndex(self.trace)

    @property
    def order(self) -> Order:
        return self.index.order

    def may_overlap(self, *ops: Op) -> bool:
        return all(self.index.stalled_order.concurrent(*pair) for pair in combinations(ops, 2))

    @cached_property
    def host_waits(self) -> list[Op]:
        """Every call that may block the host. A query counts whatever it returned, since that varies."""
        return [
            op
            for op in self.trace.ops
            if op.kind is Kind.SYNC
            or may_stall(op)
            or completes_in_call(op)
            or (op.kind is Kind.QUERY and not op.implicit)
        ]


def _ordinal(number: int) -> str:
    return f"{number}{'th' if 10 < number % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
