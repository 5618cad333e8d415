"""`inflight conformance`. Each test has a fresh process, so a crash or a hang costs that test alone."""

from __future__ import annotations

import ctypes
import platform
import re
import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec

from inflight.calibration.conformance.report import (
    Report,
    ReportedCard,
    ReportedTest,
    Result,
    anonymous,
    require_free,
)
from inflight.devices.cupti import managed_rules
from inflight.devices.sim.profile import DEFAULT
from inflight.errors import COULD_NOT_RUN, InflightError, NoGpuError
from inflight.session import choice, current, fresh, needs
from inflight.trace import disk

_LIBRARIES = re.compile(r"inflight-course|numpy|llvmlite|pytest|(numba|cupy|cupti|cuda|nvidia-cuda)(-.*)?")
_STARTING_SECONDS = 300


def conformance(tests: Path, out: Path, only: str, seconds: float, simulate: bool) -> int:
    """Returns the exit status."""
    if out.suffix.lower() != ".json":
        raise disk.wrong_suffix(out, "the report is JSON. Use .json")
    require_free(out)
    if not (tests / "conftest.py").is_file():
        raise InflightError("This installation has no tests. Install the course again.")
    _choose_device(simulate)
    with tempfile.TemporaryDirectory(prefix="inflight-conformance-", ignore_cleanup_errors=True) as folder:
        # Within an installed package, the tests' lines would count as a library's and not be traced.
        shutil.copytree(tests, Path(folder, "tests"), ignore=shutil.ignore_patterns("__pycache__"))
        if not (ids := [id for id in _answer_of("collect", folder) if only in id]):
            raise InflightError(f"No test has {only!r} in its name.")
        report = _empty_report(ids)
        report.save(out)
        for at, id in enumerate(ids):
            print(f"{at + 1}/{len(ids)} {id} ", end="", flush=True)
            entry = report.tests[at] = run_test(folder, id, seconds)
            report.save(out)  # so that it is of use however this command ends
            print(f"{entry.outcome}: {entry.text}" if entry.text else entry.outcome, flush=True)
    counts = Counter(entry.outcome for entry in report.tests)
    where = "SIMULATED, which says nothing of any GPU" if report.simulated else f"On {report.cards[0].name}"
    print(f"\n{where}: {', '.join(f'{count} {outcome}' for outcome, count in counts.items())}.")
    print(f"The report is in {out}." + " Please read it, and send it to us." * (not report.simulated))
    if counts.keys() - {Result.PASSED, Result.SKIPPED}:
        return 1
    return 0 if counts[Result.PASSED] else COULD_NOT_RUN


def run_test(folder: str, id: str, seconds: float) -> ReportedTest:
    outcome = _in_fresh_process("run_test", folder, id, seconds=seconds)
    if outcome.ending is fresh.Ending.FINISHED:
        result, text = outcome.value
    else:
        result = Result.TIMED_OUT if outcome.ending is fresh.Ending.TIMED_OUT else Result.CRASHED
        text = outcome.error or ""
    return ReportedTest(id, Result(result), anonymous(text))


def _choose_device(simulate: bool) -> None:
    chosen = current.start(DEFAULT if simulate else None).choice
    if chosen.gpu is None and not simulate:
        raise NoGpuError("`inflight conformance`", chosen.reason, chosen.remedy)
    if needs.lack(needs.OVERSUBSCRIPTION, chosen) is None:
        print(needs.OVERSUBSCRIPTION_WARNING, flush=True)


def _in_fresh_process(harness: str, *arguments: str, seconds: float) -> fresh.JobResult:
    name = f"inflight.calibration.conformance.harnesses:{harness}"
    return fresh.run(fresh.Job("", args=arguments, harness=name, timeout=seconds))


def _answer_of(harness: str, *arguments: str) -> Any:
    outcome = _in_fresh_process(harness, *arguments, seconds=_STARTING_SECONDS)
    if outcome.ending is not fresh.Ending.FINISHED:
        raise InflightError(
            f"The tests could not be started: {outcome.error}\n{outcome.output[-2000:]}".rstrip()
        )
    return outcome.value


def _empty_report(ids: list[str]) -> Report:
    simulated = current.backend().device.simulated
    cuda = None if simulated else choice.driver_version()
    installed = {(found.name or "").lower().replace("_", "-") for found in metadata.distributions()}
    versions = {name: metadata.version(name) for name in sorted(installed) if _LIBRARIES.fullmatch(name)}
    return Report(
        format=1,
        report="inflight conformance",
        simulated=simulated,
        date=datetime.now(UTC).date().isoformat(),
        cards=msgspec.convert(_answer_of("cards"), list[ReportedCard]),
        driver=None if simulated else _drivers_release(),
        cuda=choice.cuda_name(cuda) if cuda else None,
        versions={"python": platform.python_version(), **versions},
        managed_forbidden=managed_rules.is_forbidden(),
        may_oversubscribe=managed_rules.may_oversubscribe(),
        tests=[ReportedTest(id, Result.NOT_RUN) for id in ids],
    )


def _drivers_release() -> str | None:
    release = ctypes.create_string_buffer(80)
    with suppress(OSError):  # a container may lack NVML
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
        if not nvml.nvmlInit_v2():
            nvml.nvmlSystemGetDriverVersion(release, len(release))
    return release.value.decode() or None
