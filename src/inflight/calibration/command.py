"""From a real GPU to a saved profile, as `inflight calibrate` does."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from inflight.calibration.profile_file import require_writable, rounded, save
from inflight.devices.sim.profile import DEFAULT, load_profile
from inflight.errors import NoGpuError, SetupError
from inflight.session import current


def calibrate(out: Path, force: bool = False, meanwhile: Callable[[], object] = lambda: None) -> None:
    """`meanwhile` is called between the experiments, for other timings that should meet the same host."""
    require_writable(out, force)
    gpu = _real_gpu()

    # These import CuPy, which must come after the device is chosen.
    from inflight.calibration.experiments import measure
    from inflight.calibration.stopwatch import Stopwatch

    print(f"Calibrating {gpu}. Other work on this machine will disturb the figures.", flush=True)
    measured = measure(Stopwatch(), lambda step: print(step, flush=True), meanwhile)
    save(out, gpu, measured, force)
    print(f"\n{_table(measured)}\n")
    print(f"Saved. To simulate this GPU: inflight.setup(profile={os.path.abspath(out)!r})")


def _real_gpu() -> str:
    if os.environ.get("CUDA_LAUNCH_BLOCKING") == "1":
        raise SetupError("CUDA_LAUNCH_BLOCKING=1 makes every launch wait, which spoils the times. Unset it.")
    choice = current.start().choice
    if choice.gpu is None:
        raise NoGpuError("`inflight calibrate`", choice.reason, choice.remedy)
    return choice.gpu


def _table(measured: Mapping[str, float]) -> str:
    base, width = load_profile(DEFAULT), max(map(len, measured))
    rows = [(name, f"{rounded(value):,g}", f"{getattr(base, name):,g}") for name, value in measured.items()]
    return "\n".join(
        f"{name:{width}} {ours:>10} {theirs:>10}" for name, ours, theirs in [("", "measured", DEFAULT), *rows]
    )
