"""`hidden-sync` and `pageable-copy`: the host stands still on a line that does not ask for it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from inflight.analysis.faults.evidence import (
    Evidence,
    Fault,
    brings_back,
    by_line,
    code_of,
    is_cpu_work,
    is_download,
)
from inflight.analysis.order import completes_in_call
from inflight.analysis.waits import FULL_QUEUE, waits
from inflight.analysis.wording import numbers_gpus, opening, stream_name, whole_gpu
from inflight.trace.model import WORK, Finding, Kind, Op, StreamKind

_IDLE = "Nothing more is launched meanwhile, so the GPU then runs dry."
_EMPTIES_POOL = re.compile(r"\bfree_all_blocks\b")
_FREES = re.compile(r"\b(cudaFree|cuMemFree|runtime\.free)")
_MANY_STEPS = 10
_NEARBY = 64  # operations after a wait that are tried as the work held back
_INLINE_BYTES = 1024  # a few parameters, which the driver queues without blocking


def find(evidence: Evidence) -> list[Finding]:
    full = (Fault((wait.op,), _full_queue) for wait in waits(evidence.trace) if wait.reason == FULL_QUEUE)
    return [
        *by_line("pageable-copy", evidence, _pageable_copies(evidence)),
        *by_line("hidden-sync", evidence, [*_hidden_waits(evidence), *full]),
    ]


def _hidden_waits(evidence: Evidence) -> Iterator[Fault]:
    """Only those with work in flight before them, and more to do after them."""
    ops = evidence.ops[: evidence.last_useful + 1]
    if {op.kind for op in ops} == {Kind.KERNEL}:  # a long loop of launches need not be walked
        return
    in_flight: dict[int | None, Op] = {}
    last_useful = {op.thread: op.id for op in evidence.ops if _is_useful(op)}
    launches: Counter[object] = Counter()  # by line, since the last wait
    faults: list[Fault] = []
    frequent: Counter[object] = Counter()
    always: set[object] = set()  # lines where even one wait is worth telling
    for op in ops:
        if op.kind is Kind.FREE and op.stream is None:
            if any(evidence.gpu_of(work) == op.gpu for work in in_flight.values()):
                yield Fault((op,), _free)
        elif op.kind is Kind.SYNC or op.ready or completes_in_call(op):
            covered = [stream for stream, work in in_flight.items() if evidence.order.before(work, op)]
            for stream in covered:
                del in_flight[stream]
            if covered and (op.kind in WORK or evidence.is_hidden(op)):
                if op.id < last_useful.get(op.thread, -1):
                    faults.append(Fault((op,), _synchronous_copy if op.kind in WORK else _library_wait))
                    frequent[op.source] += max(launches.values(), default=0) < _MANY_STEPS
                    if _holds_back_other_work(evidence, op, covered) or _awaits_a_size(evidence, op):
                        always.add(op.source)
                launches.clear()
        elif op.kind in WORK and not brings_back(op):
            in_flight[op.stream] = op
            launches[op.source, op.name] += 1
    # With nothing to overlap, a print during set-up or every so many steps costs next to nothing.
    yield from (f for f in faults if f.ops[0].source in always or frequent[f.ops[0].source] > 1)


def _is_useful(op: Op) -> bool:
    return is_cpu_work(op) or (op.kind in WORK and not brings_back(op))


def _holds_back_other_work(evidence: Evidence, wait: Op, covered: list[int | None]) -> bool:
    following = evidence.ops[wait.id + 1 : wait.id + _NEARBY]
    return any(op.thread == wait.thread and _is_useful(op) and [op.stream] != covered for op in following)


def _awaits_a_size(evidence: Evidence, wait: Op) -> bool:
    fetch = evidence.fetch_before(wait)
    nearby = evidence.ops[max(0, fetch.id - 3) : fetch.id] if fetch else ()
    return any(op.source == wait.source and "scan" in op.name for op in nearby)


def _library_wait(evidence: Evidence, wait: Op) -> tuple[str, str]:
    fetch = evidence.fetch_before(wait)
    story = f"{opening(wait, wait)}, the host waits for {stream_name(evidence.trace, wait.stream or 0)}"
    if fetch is None:
        return (
            f"{story}, as one library hands an array to another. {_IDLE}",
            "convert the array once, before the work starts, or use `cuda.as_cuda_array(x, sync=False)`.",
        )
    if _awaits_a_size(evidence, wait):
        return (
            f"{story}, as the size of the result depends on how many elements are chosen. {_IDLE}",
            "keep the shape fixed, with `cp.where(mask, a, b)` or by multiplying with the mask.",
        )
    if wait.source and re.search(r"\.get\(|asnumpy", wait.source.text):
        return (
            f"{story}, as a download blocks unless told otherwise. {_IDLE}",
            "fetch later, or into a pinned array with `get(out=pinned, blocking=False)`, and "
            "wait when you need it.",
        )
    return (
        f"{story}, as Python needs a value that is on the GPU (`float`, `if` and `print` all do). {_IDLE}",
        "keep the value in an array on the GPU, and fetch it once at the end, or only every so many steps.",
    )


def _synchronous_copy(evidence: Evidence, copy: Op) -> tuple[str, str]:
    nearby = evidence.ops[max(0, copy.id - _NEARBY) : copy.id + _NEARBY]
    same_line = [op for op in nearby if op.source == copy.source]
    if any(op.kind is Kind.KERNEL for op in same_line) and {"upload", "download"} <= {
        op.name for op in same_line
    }:
        return (
            f"{opening(copy, copy)}, data is uploaded, used and downloaded, and the host waits for it. "
            f"Numba does that for each NumPy array passed to a kernel. {_IDLE}",
            "move the data once with `cuda.to_device`, and pass the device array.",
        )
    return (
        f"{opening(copy, copy)}, the {copy.name} is synchronous, so the host waits for earlier "
        f"work too. {_IDLE}",
        "give the copy a stream and pinned memory, and wait when you need the data.",
    )


def _free(evidence: Evidence, free: Op) -> tuple[str, str]:
    device = whole_gpu(free.gpu, numbers_gpus(evidence.trace))
    story = f"{opening(free, free)}, memory goes back to the driver, which can wait for {device}."
    if _EMPTIES_POOL.search(code_of(free)):
        return story, "leave the blocks in CuPy's pool, which reuses them, or empty it after the work."
    fix = "allocate once and reuse, or free after the work."
    if _FREES.search(code_of(free)):
        return story, fix
    # The trace does not say which library freed it.
    return (
        f"{story} (The line may be innocent: Numba frees dropped arrays in batches, and CuPy empties its "
        "pool when memory runs out.)",
        f"{fix} If the arrays are Numba's, `with cuda.defer_cleanup():` holds their frees back.",
    )


def _full_queue(_: Evidence, launch: Op) -> tuple[str, str]:
    return (
        f"{opening(launch, launch)}, about a thousand launches are already queued, so the next blocks until "
        "there is room. The GPU stays busy, but the host can do nothing else.",
        "launch fewer and larger kernels, or replay them as a graph.",
    )


def _pageable_copies(evidence: Evidence) -> Iterator[Fault]:
    """Only those that look asynchronous. A plain upload in the default stream makes no such claim."""
    ops = evidence.ops
    for op in ops[: max(0, evidence.last_useful)]:
        if op.transfer and op.transfer.pageable and not op.transfer.synchronous:
            waited = ops[op.id + 1].kind is Kind.SYNC and ops[op.id + 1].source == op.source
            is_blocking = waited or op.id in evidence.fetched
            is_small = op.transfer.nbytes <= _INLINE_BYTES
            in_default = evidence.trace.streams[op.stream or 0].kind is StreamKind.LEGACY
            if not is_blocking and (is_download(op) or not (in_default or is_small)):
                yield Fault((op,), _pageable)


def _pageable(_: Evidence, copy: Op) -> tuple[str, str]:
    return (
        f"{opening(copy, copy)}, the {copy.name} uses ordinary, pageable host memory. The driver "
        "has to pass it "
        "through a buffer of its own, so the call can block although it looks asynchronous, and "
        "the copy is slower.",
        "allocate the host array with CuPy's `cupyx.empty_pinned` or Numba's `cuda.pinned_array`, once, "
        "and reuse it.",
    )
