"""Demands on an answer that takes a managed array through the GPU in tiles."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from inflight.checks.bench import Bench
from inflight.checks.trial import Trial
from inflight.course.exercises.placement import CHUNK_BYTES, Placement, managed
from inflight.session.timed import spin
from inflight.trace.model import Kind, Op, Region
from inflight.views.wording import place
from inflight.views.words import exact_size

_MOST_TILES = 128


def run_in_tiles(trial: Trial, size: int, *, limit: str, most: int, last_argument: int) -> Placement:
    """All of `x` must be processed once. The last argument, `limit`, allows slices of `most` elements."""
    values, factor = trial.numbers(size), trial.random.uniform(2, 3)

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        x, calls = managed("x", values), iter(range(_MOST_TILES))
        whole = cp.asarray(x)

        def process(part: Any) -> None:
            if (view := _view_of(part, x, whole)) is None:
                bench.fail("values", "Give `process` a slice of `x` itself, and not a copy.")
            if part.size > most:
                message = f"`process` is given {part.size:,} elements, where `{limit}` allows {most:,}."
                bench.fail("too-large", message)
            if next(calls, None) is None:
                message = f"There are over {_MOST_TILES} tiles. Each costs three calls, so make them larger."
                bench.fail("too-small", message)
            spin(0.15, name="process")
            view *= factor

        with bench.traced(x, process, last_argument) as call:
            call()
            return bench.use(x)

    trial.expect_values("`x`", trial.run(experiment), factor * values)
    return Placement(trial, "x")


def _view_of(part: Any, x: np.ndarray, whole: Any) -> Any:
    """The same elements of `whole`, which is CuPy's view of `x`. CuPy itself would copy a slice of `x`."""
    interface = getattr(part, "__array_interface__", None) or getattr(part, "__cuda_array_interface__", None)
    if not interface or len(interface["shape"]) != 1 or part.dtype != x.dtype:
        return None
    first, step = (interface["data"][0] - Region.of(x).address) // x.itemsize, part.strides[0] // x.itemsize
    if not part.size:
        return whole[:0]
    return whole[first::step][: part.size] if 0 <= first < x.size and step else None


def tile_kernels(trial: Trial, where: Placement) -> list[Op]:
    return [op for op in where.users(Kind.KERNEL) if trial.call_of(op)]


def expect_in_and_out(trial: Trial, where: Placement, *, is_three_way: bool) -> None:
    kernels = tile_kernels(trial, where)
    if not where.union(kernels).all():
        trial.fail("values", "`process` does not work on `x` itself. Give it slices of `x`.")
    for first, second in pairwise(kernels):
        if (where.pages(first) & where.pages(second)).any():
            trial.fail(
                "shared-page",
                "The values are right, but two tiles share a page, so one can take it away while the other "
                "needs it. Cut `x` at multiples of 2 MiB.",
                second,
            )
    for user in where.users(Kind.KERNEL, Kind.HOST_ACCESS):
        if not (missing := where.nbytes(where.pages(user) & ~where.sure_to_be_with(user))):
            continue
        if user.stream is None:
            message = f"The values are right, but {exact_size(missing)} of `x` need not be back on the host"
            when = f"on {place(user)}" if user.source else "when you return"
            trial.fail("not-returned", f"{message} {when}. Prefetch each tile back after `process`.", user)
        trial.fail(
            "faults",
            f"The values are right, but {exact_size(missing)} of the tile of {trial.describe(user)} need "
            "not be on the GPU by then. Prefetch a tile in the stream of its kernel, just before.",
            user,
        )
    if is_three_way:
        trial.expect_three_way(
            where.prefetches(to_host=False),
            kernels,
            where.prefetches(to_host=True),
            "a tile coming in, a kernel and a tile going out can never all run at once. That takes two "
            "prefetches for each tile, three streams, and no wait of the host between tiles.",
        )


def most_bytes_at_once(trial: Trial, where: Placement) -> int:
    """The most that the prefetches can have on the GPU at one time, in any order that they allow."""
    stays: list[tuple[Op, list[Op]]] = []  # for a chunk: what brings it, and what takes it back
    present: dict[int, list[Op]] = {}
    ins = {op.id for op in where.prefetches(to_host=False)}
    for op in where.users(Kind.PREFETCH):
        for chunk in where.chunks(where.pages(op)):
            if op.id not in ins:
                present.get(chunk, []).append(op)
            elif chunk not in present or present[chunk]:
                present[chunk] = []
                stays.append((op, present[chunk]))

    def makes_way(arrival: Op, departures: list[Op], later: Op) -> bool:
        order = trial.order
        return bool(departures) and all(
            order.before(arrival, op) and order.before(op, later) for op in departures
        )

    successors = [[at for at, (later, _) in enumerate(stays) if makes_way(*stay, later)] for stay in stays]
    predecessor: dict[int, int] = {}

    def find_successor(stay: int, tried: set[int]) -> bool:
        for successor in successors[stay]:
            if successor not in tried:
                tried.add(successor)
                if successor not in predecessor or find_successor(predecessor[successor], tried):
                    predecessor[successor] = stay
                    return True
        return False

    # Dilworth's theorem: the most chunks resident at once equals the fewest chains that cover all stays.
    return CHUNK_BYTES * sum(not find_successor(stay, set()) for stay in range(len(stays)))
