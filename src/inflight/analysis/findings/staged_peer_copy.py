"""`staged-peer-copy`: a copy between two GPUs takes the way through the host."""

from __future__ import annotations

from collections import Counter

from inflight.analysis.findings.base import Cause, Diagnosis, Fix, one_per_call
from inflight.analysis.index import TraceIndex
from inflight.trace.model import FindingKind, Op

_WORTH_TELLING_BYTES = 1 << 20  # the total for one source line


class StagedPeerCopy(Diagnosis, frozen=True):
    copy: Op
    nbytes: int


def find(index: TraceIndex) -> list[StagedPeerCopy]:
    staged = [(op, op.transfer.nbytes) for op in index.work if op.transfer and op.transfer.staged]
    totals: Counter[object] = Counter()
    for op, nbytes in staged:
        totals[op.location] += nbytes
    return one_per_call(
        StagedPeerCopy(
            op,
            nbytes,
            kind=FindingKind.STAGED_PEER_COPY,
            cause=Cause.NO_PEER_ACCESS,
            fix=Fix.ENABLE_PEER_ACCESS,
        )
        for op, nbytes in staged
        if totals[op.location] >= _WORTH_TELLING_BYTES
    )
