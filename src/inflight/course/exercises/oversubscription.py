"""Lab 11: oversubscription. An answer is held to the `room` that it is given, whatever the GPU has."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from inflight.checks.bench import Bench
from inflight.checks.comparing import Is
from inflight.checks.exercise import Remedy, exercise
from inflight.checks.trial import Trial
from inflight.course.exercises.placement import CHUNK_BYTES, Placement, managed
from inflight.course.exercises.tiles import expect_in_and_out, most_bytes_at_once, run_in_tiles, tile_kernels
from inflight.trace.model import Kind, Op
from inflight.views.words import exact_size

_MIB = 1 << 20


class _Table:
    """A managed table, and a kernel that reads it at random."""

    def __init__(self, trial: Trial, mebibytes: int) -> None:
        self._values = trial.numbers(mebibytes * _MIB // 4)
        self._places = trial.random.integers(0, self._values.size, (8, 256))
        self.sums = self._values[self._places].sum(axis=0)

    def made(self, bench: Bench) -> tuple[Any, Callable[[Any], Any]]:
        import cupy as cp

        from inflight.course.exercises.kernels import gather

        places = bench.on_gpu(self._places)

        def sample(table: Any) -> Any:
            if not hasattr(table, "__cuda_array_interface__") or table.shape != self._values.shape:
                bench.fail("values", "`sample` needs the whole table, in memory that a GPU can reach.")
            sums = cp.empty(places.shape[1], cp.float32)
            gather[1, sums.size](table, places, sums)
            return sums

        return managed("table", self._values), sample


def _expect_no_migration(trial: Trial, where: Placement, kernel: Op, lack: str) -> None:
    if (loose := where.pages(kernel) & ~where.sure_to_be_with(kernel) & ~where.kept_on_host(kernel)).any():
        message = f"When a kernel reads the table, {exact_size(where.nbytes(loose))} of it {lack}."
        trial.fail("faults", f"{message} Each read there can move a whole page.", kernel)


@exercise(
    "11.stay_home",
    parameters="table, sample",
    cases=[40, 33],  # MiB
    remedies=(Remedy.ONE_STREAM, Remedy.HOST_WAITS),
    why_right="The kernel reads the few bytes that it needs over the link, and no page has to move.",
    hints=(
        "How many bytes does the kernel need, and how many does the timeline show moving?",
        "For a few scattered reads, the table should not come to the GPU at all.",
        "The prefetch has to go, but then the kernel's faults would move pages. Which advice keeps pages "
        "on the host while the GPU reads them?",
    ),
)
def stay_home(trial: Trial, mebibytes: int) -> None:
    table = _Table(trial, mebibytes)
    sums = trial.run(lambda bench: bench.call(*table.made(bench)))
    trial.expect_type("The result", sums, Is.HOST_ARRAY)
    trial.expect_values("The result", sums, table.sums)
    where = Placement(trial, "table")
    copies = where.users(Kind.COPY)
    is_copied = sum(op.transfer.nbytes for op in copies if op.transfer) > _MIB
    for op in where.prefetches(to_host=False) + copies * is_copied:
        message = f"The values are right, but {trial.describe(op)} moves the table for a few reads."
        trial.fail("wasteful", message, op)
    for kernel in where.users(Kind.KERNEL):
        _expect_no_migration(trial, where, kernel, "have no advice that keeps them on the host")


@exercise(
    "11.place_it",
    parameters="table, room",
    cases=[(40, 32), (6, 16), (8, 8), (11, 10)],  # MiB
    why_right="The GPU holds all that fits, and any rest is read in place, so nothing is ever evicted.",
    hints=(
        "What is best for a table that fits? And which part of a larger one can be treated in the same way?",
        "Cut the table at `room // table.itemsize`, and give each part its own treatment.",
        "The part that fits should be sent ahead. The rest needs advice, or reading it would evict the "
        "first part. Mind the case in which there is no rest.",
    ),
)
def place_it(trial: Trial, mebibytes: int, room_mib: int) -> None:
    table, room = _Table(trial, mebibytes), room_mib * _MIB

    def experiment(bench: Bench) -> Any:
        import cupy as cp

        array, sample = table.made(bench)
        with bench.traced(array, room) as call:
            call()
            cp.cuda.Device().synchronize()
            return sample(array)

    trial.expect_values("What a kernel reads from the table", trial.run(experiment), table.sums)
    where = Placement(trial, "table")
    prefetches, kernel = where.prefetches(to_host=False), where.users(Kind.KERNEL)[-1]
    if (sent := where.nbytes(where.union(prefetches))) > room:
        message = f"You prefetch {exact_size(sent)} into a room of {exact_size(room)}"
        trial.fail("evicts", f"{message}, so its end evicts its beginning.", prefetches[-1])
    _expect_no_migration(
        trial, where, kernel, "are neither sure to be on the GPU nor advised to stay on the host"
    )
    used, possible = where.nbytes(where.sure_to_be_with(kernel)), min(room, mebibytes * _MIB)
    if used < possible:
        trial.fail(
            "wasteful",
            f"Only {exact_size(used)} are on the GPU, where {exact_size(possible)} would fit. Every read of "
            "the rest crosses the link, again and again.",
        )


@exercise(
    "11.stream_through",
    parameters="x, process, room",
    changes="x",
    cases=[(48, 32), (29, 16), (5, 16)],  # MiB
    remedies=(Remedy.ONE_STREAM, Remedy.STREAM_WAITS, Remedy.HOST_WAITS),
    why_right="Each tile has left before its room is needed again, and three tiles are free to be on their "
    "way at once.",
    hints=(
        "With one tile in each of three streams, how many whole 2 MiB may a tile have? And when does it "
        "leave the GPU?",
        "A tile that is never sent back stays until it is evicted, which holds up the tile that "
        "needs its room.",
        "Two things need to change. Three tiles must fit in `room` together, and each stream must send "
        "its tile home before it fetches another.",
    ),
)
def stream_through(trial: Trial, mebibytes: int, room_mib: int) -> None:
    room = room_mib * _MIB
    where = run_in_tiles(trial, mebibytes * _MIB // 4, limit="room", most=room // 4, last_argument=room)
    start = trial.evidence.arrays["x"][0]
    for kernel in tile_kernels(trial, where):
        if (offset := kernel.accesses[0].region.extent[0] - start) % CHUNK_BYTES:
            message = f"The values are right, but a tile begins at byte {offset:,} of `x`"
            trial.fail("shared-page", f"{message}, which is no multiple of 2 MiB.", kernel)
    expect_in_and_out(trial, where, is_three_way=mebibytes > room_mib)
    if (needed := most_bytes_at_once(trial, where)) > room:
        message = f"The values are right, but {exact_size(needed)} of tiles can be on the GPU at once"
        trial.fail("evicts", f"{message}, in a room of {exact_size(room)}.")
