"""`fault`: a kernel has faulted, and the process cannot use the GPU again."""

from __future__ import annotations

from collections.abc import Iterator

from inflight.analysis.findings.base import Cause, Diagnosis, Fix, call_path
from inflight.analysis.index import TraceIndex
from inflight.analysis.order import Order
from inflight.trace.model import FindingKind, Kind, Op, Trace

_MOST_NAMED = 6


class KernelFault(Diagnosis, frozen=True):
    blamed = None
    error: str
    launches: tuple[Op, ...]  # one from each line that may be the cause
    unfinished: int

    @property
    def ops(self) -> tuple[Op, ...]:
        return self.launches


def find(index: TraceIndex) -> Iterator[KernelFault]:
    if error := index.trace.fault:
        unfinished = unfinished_kernels(index.trace)
        launches = tuple({call_path(op): op for op in unfinished}.values())[:_MOST_NAMED]
        cause = {0: Cause.UNKNOWN_KERNEL, 1: Cause.KNOWN_KERNEL}.get(len(unfinished), Cause.SEVERAL_KERNELS)
        fix = Fix.CHECK_INDICES if cause is Cause.KNOWN_KERNEL else Fix.BLOCK_LAUNCHES
        yield KernelFault(error, launches, len(unfinished), kind=FindingKind.FAULT, cause=cause, fix=fix)


def unfinished_kernels(trace: Trace) -> list[Op]:
    """The kernels that have no end time, and that no successful wait covers."""
    order = Order(trace)
    done = {
        (op.thread, op.stream, op.event, op.gpu): op for op in trace.ops if op.kind is Kind.SYNC or op.ready
    }
    untimed = (op for op in trace.ops if op.kind is Kind.KERNEL and op.end is None)
    return [op for op in untimed if not any(order.before(op, wait) for wait in done.values())]
