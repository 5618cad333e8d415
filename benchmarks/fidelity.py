"""How far the simulator's durations are from a GPU's, for programs that did not set its constants.

    python benchmarks/fidelity.py
    python benchmarks/fidelity.py --measure FOLDER    # the GPU's half, kept in FOLDER
    python benchmarks/fidelity.py --compare FOLDER    # the simulator's half, on any machine
    python benchmarks/fidelity.py --programs MODULE   # any of those, for other programs alone

It calibrates a profile on the GPU, and times each program there and on the simulator with that profile.
The host's speed drifts, so the calibration and the programs take turns. Neither sees the other's times.
Without a GPU it prints the simulated column alone. It exits with 1 if a program could not run.
"""

from __future__ import annotations

import argparse
import gc
import importlib
import json
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import inflight
from inflight.calibration.command import calibrate
from inflight.session import current

CATEGORIES = {
    "pipelines": "pipelines",
    "real kernels": "real_kernels",
    "launch-bound loops": "loops",
    "graphs": "graphs",
}
SHIPPED = ("fidelity_programs", "fidelity_programs.further")
PROFILE, MEASURED = "profile.toml", "measured.json"
MEDIAN_TARGET, CLOSE, CLOSE_TARGET = 0.1, 0.2, 0.8
MOST_WORKERS = 8  # each can take over 1 GB


class Row(NamedTuple):
    category: str
    label: str
    measured: float | None  # ms, or None if it did not run
    simulated: float | None

    @property
    def error(self) -> float | None:
        return self.simulated / self.measured - 1 if self.measured and self.simulated else None


def programs(sources: Sequence[str] = SHIPPED) -> list[tuple[str, Any]]:
    """With their categories. This imports CuPy, so a device is chosen first.

    A source is a module with `PROGRAMS`, or a package with such a module for each category.
    """
    modules = [source for source in sources if hasattr(importlib.import_module(source), "PROGRAMS")]
    found = [(module.rpartition(".")[2], module) for module in modules] + [
        (category, f"{package}.{module}")
        for category, module in CATEGORIES.items()
        for package in sources
        if package not in modules
    ]
    return [(name, one) for name, module in found for one in importlib.import_module(module).PROGRAMS]


class Timed:
    """A program that is set up, and its times so far. They are None once it has failed."""

    def __init__(self, program: Any) -> None:
        self.name, self._prepared = program.__name__, program()
        self.times: list[float] | None = []
        with self._failing_alone():
            self._run = next(self._prepared)
            self._run()  # compiles

    @contextmanager
    def _failing_alone(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the other programs' figures are still worth having
            print(f"{self.name} failed: {error!r}", file=sys.stderr)
            current.backend().abandon_captures()
            self.times = None

    def take_turn(self, warm_ups: int, runs: int) -> None:
        """Adds the ms from the program's first call until the device is idle, untraced."""
        from cupy.cuda.runtime import deviceSynchronize

        if self.times is None:
            return
        clock = current.backend().clock
        with self._failing_alone():
            for number in range(warm_ups + runs):
                deviceSynchronize()
                began = clock()
                self._run()
                deviceSynchronize()
                if number >= warm_ups:
                    self.times.append(clock() - began)


def simulated_ms(index: int, sources: Sequence[str]) -> float | None:
    """Three runs, as one may flush Numba's frees."""
    import cupy as cp

    (timed := Timed(programs(sources)[index][1])).take_turn(warm_ups=0, runs=3)
    times = timed.times
    del timed
    gc.collect()
    cp.get_default_memory_pool().free_all_blocks()
    cp.get_default_pinned_memory_pool().free_all_blocks()
    return middle_of(times)


def middle_of(times: list[float] | None) -> float | None:
    return median(times) if times else None


def simulated_durations(profile: str, sources: Sequence[str]) -> list[float | None]:
    """In other processes, as this one may have the GPU."""
    workers, context = min(MOST_WORKERS, os.cpu_count() or 1), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, current.start, (profile,)) as pool:
        return list(pool.map(partial(simulated_ms, sources=sources), range(len(programs(sources)))))


def table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heads, ["---"] * len(heads), *rows])


def shown(value: float | None, style: str = ".3f") -> str:
    return "failed" if value is None else format(value, style)


def score(name: str, rows: Sequence[Row]) -> list[str]:
    """A program that failed counts as a miss."""
    errors = [float("inf") if row.error is None else abs(row.error) for row in rows]
    middle, close = median(errors), sum(error <= CLOSE for error in errors)
    is_met = middle <= MEDIAN_TARGET and close / len(rows) >= CLOSE_TARGET
    share = f"{close} of {len(rows)} ({close / len(rows):.0%})"
    return [name, f"{middle:.1%}", share, "met" if is_met else "missed"]


def comparison(gpu: str, rows: Sequence[Row]) -> str:
    each = [
        [r.category, r.label, shown(r.measured), shown(r.simulated), shown(r.error, "+.1%")] for r in rows
    ]
    categories = dict.fromkeys(row.category for row in rows)
    scores = [score(name, [row for row in rows if row.category == name]) for name in categories]
    targets = f"Targets ({MEDIAN_TARGET:.0%}, {CLOSE_TARGET:.0%})"
    return "\n\n".join(
        [
            table(["Category", "Program", f"Measured on {gpu}, ms", "Simulated, ms", "Error"], each),
            table(
                ["Category", "Median absolute error", f"Within {CLOSE:.0%}", targets],
                [*scores, score("overall", rows)],
            ),
        ]
    )


def measure(gpu: str, folder: Path, sources: Sequence[str]) -> None:
    """The GPU's half. Each step of the calibration is followed by a turn of every program."""
    print(f"Setting up {len(listed := programs(sources))} programs on the GPU.", file=sys.stderr)
    timed = [Timed(program) for _, program in listed]

    def take_turns() -> None:
        for one in timed:
            one.take_turn(warm_ups=1, runs=1)

    with redirect_stdout(sys.stderr):
        calibrate(folder / PROFILE, meanwhile=take_turns)
    runs = {one.name: one.times and [round(ms, 4) for ms in one.times] for one in timed}
    (folder / MEASURED).write_text(json.dumps({"gpu": gpu, "runs_ms": runs}) + "\n")


def compare(folder: Path, sources: Sequence[str]) -> int:
    """The simulator's half, which needs no GPU."""
    saved, listed = json.loads((folder / MEASURED).read_text()), programs(sources)
    measured = [middle_of(saved["runs_ms"].get(program.__name__)) for _, program in listed]
    simulated = simulated_durations(str(folder / PROFILE), sources)
    rows = [
        Row(category, program.__doc__, on_gpu, modelled)
        for (category, program), on_gpu, modelled in zip(listed, measured, simulated, strict=True)
    ]
    print(f"\n{comparison(saved['gpu'], rows)}")
    return int(None in measured + simulated)


def simulate_alone(sources: Sequence[str]) -> int:
    print("Without a GPU nothing is measured, and no error can be given. The profile is h100.\n", flush=True)
    listed = programs(sources)
    simulated = simulated_durations("h100", sources)
    cells = [[name, one.__doc__, shown(ms)] for (name, one), ms in zip(listed, simulated, strict=True)]
    print(table(["Category", "Program", "Simulated, ms"], cells))
    return int(None in simulated)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    halves = parser.add_mutually_exclusive_group()
    halves.add_argument("--measure", type=Path, metavar="FOLDER", help="only time the GPU, into FOLDER")
    halves.add_argument("--compare", type=Path, metavar="FOLDER", help="only simulate, against FOLDER")
    parser.add_argument(
        "--programs",
        nargs="+",
        default=SHIPPED,
        metavar="MODULE",
        help=f"a module with PROGRAMS, or a package of them such as {SHIPPED[1]}",
    )
    options = parser.parse_args(arguments)
    sources = options.programs
    if folder := options.compare:
        if missing := [name for name in (PROFILE, MEASURED) if not (folder / name).is_file()]:
            parser.error(f"{folder} has no {missing[0]}. Make it on a GPU, with --measure.")
        inflight.setup(profile=folder / PROFILE)
        return compare(folder, sources)
    inflight.setup()
    gpu = current.start().choice.gpu
    if options.measure:
        if gpu is None:
            parser.error("--measure needs a real GPU.")
        if taken := [name for name in (PROFILE, MEASURED) if (options.measure / name).exists()]:
            parser.error(f"{options.measure} already has a {taken[0]}. Name another folder.")
        measure(gpu, options.measure, sources)
        runs = json.loads((options.measure / MEASURED).read_text())["runs_ms"]
        return int(None in runs.values())
    if gpu is None:
        return simulate_alone(sources)
    with tempfile.TemporaryDirectory() as temporary:
        measure(gpu, Path(temporary), sources)
        return compare(Path(temporary), sources)


if __name__ == "__main__":
    sys.exit(main())
