"""The answers to "what is ordered with this?" and "why did this start only now?"."""

from __future__ import annotations

from itertools import accumulate, chain

from inflight.analysis.edges import Edge
from inflight.analysis.holders import Hold, holders
from inflight.analysis.index import TraceIndex
from inflight.analysis.precedence import predecessors
from inflight.views.timeline.scene import Reasons

SENTENCES = {
    Hold.STREAM: "Its stream. A stream runs its work in order, and {} came before it there.",
    Hold.EVENT: "An event. Its stream had to wait for an event that was recorded after {}.",
    Hold.LIBRARY_EVENT: "An event. To hand an array over, a library made its stream wait for {}.",
    Hold.GRAPH: "Its graph. The graph orders it after {}.",
    Hold.DEFAULT_STREAM: (
        "The default stream. It takes turns with every blocking stream, so this had to wait for {}."
    ),
    Hold.LAUNCH: "The host. The GPU was ready for it, and started it as soon as the host launched it.",
    Hold.BUSY_HOST: "The host. It started once it was launched, but the host was first held up by {}.",
    Hold.COPY_ENGINE: "A copy engine. It was free to start, but the engine that it needs was busy with {}.",
    Hold.FULL_GPU: "A full GPU. It was free to start, but {} left no room for its blocks.",
    Hold.UNKNOWN: (
        "Nothing in this recording. It was launched and free to start, so the delay lies in the driver or "
        "the GPU, such as a kernel being loaded or another program's work."
    ),
}


def of(index: TraceIndex, edges: list[Edge]) -> Reasons:
    before = list(predecessors(index.trace, index.order))
    holder, hold = [-1] * len(before), [-1] * len(before)
    numbers = {kind: number for number, kind in enumerate(SENTENCES)}
    for op, found in holders(index, edges):
        hold[op.id], holder[op.id] = numbers[found.hold], found.op.id if found.op else -1
    firsts = list(accumulate(map(len, before), initial=0))
    return Reasons(firsts, list(chain.from_iterable(before)), holder, hold, list(SENTENCES.values()))
