"""The process's one device."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, cast

from inflight.devices.sim import install
from inflight.devices.sim.environment import INHERITED_DEVICES
from inflight.errors import SetupError
from inflight.session import handoffs, time_calls
from inflight.session.backend import Backend
from inflight.session.choice import Choice
from inflight.session.needs import TWO_GPUS, DeviceRequest, ProfileName, cap_for, decide, lack

if TYPE_CHECKING:
    from inflight.devices.cupti.backend import Gpu


class Session(NamedTuple):
    backend: Backend
    choice: Choice
    simulated_gpus: int = 1


_session: Session | None = None
_imported_early = False


def take_early_import() -> bool:
    """True, at the first call only, if the real CuPy or numba.cuda was imported before `setup()`."""
    global _imported_early
    was, _imported_early = _imported_early, False
    return was


def before_recording() -> None:
    """A traced child patches this to end its trace, since recordings do not nest."""


def start(
    profile: ProfileName | None = None, devices: int | None = None, needs: str | None = None
) -> Session:
    """Choose the device, once. A later call must fit the device that was chosen."""
    global _session, _imported_early
    request = DeviceRequest(profile, devices, needs)
    request.check()
    if _session is None:
        choice = decide(request)
        _imported_early = any(install.is_real(sys.modules.get(name)) for name in ("cupy", "numba.cuda"))
        with _exporting_gpu_count(request.simulated_devices):
            _session = Session(_backend_for(choice, request.simulated_profile), choice, _simulated_gpus())
        time_calls.install(_session.backend)
        handoffs.install()
    elif mismatch := _mismatch(_session, request):
        raise SetupError(
            f"This process already uses {_session.backend.device.name}, and cannot change its device"
            f"{mismatch} In Jupyter, choose Kernel > Restart Kernel. A script that chooses its device needs "
            "python and inflight.record(), not `inflight trace`."
        )
    elif needs is not None:
        choice = _session.choice
        _session = _session._replace(choice=choice._replace(managed_cap=cap_for(needs, choice)))
        if needs == TWO_GPUS and choice.gpu is not None:
            os.environ[INHERITED_DEVICES] = "2"
    else:
        return _session
    if gpu := _real_gpu():
        gpu.cap_managed(_session.choice.managed_cap)
    return _session


def _real_gpu() -> Gpu | None:
    return cast("Gpu", _session.backend) if _session and _session.choice.gpu is not None else None


def making_room() -> AbstractContextManager[None]:
    """Release the GPU memory that this process holds for oversubscription, while a fresh process runs."""
    return gpu.memory_filler.released() if (gpu := _real_gpu()) else nullcontext()


def _mismatch(running: Session, request: DeviceRequest) -> str | None:
    """The end of a sentence that says what the running device lacks."""
    from inflight.devices.sim.profile import load_profile

    if running.choice.gpu is not None:
        if request.wants_simulator:
            return " to the simulator."
        why = request.needs and lack(request.needs, running.choice)
        return f': setup(needs="{request.needs}") {why}.' if why else None
    if (profile := request.simulated_profile) is not None:
        wanted = load_profile(profile)
        if getattr(running.backend, "profile", None) != wanted:
            return f" to {wanted.name}."
    has = running.simulated_gpus
    if request.devices not in (None, has) or (request.needs == TWO_GPUS and has < 2):
        return f": it simulates {has} GPU{'s' * (has > 1)}, not {request.simulated_devices}."
    return None


@contextmanager
def _exporting_gpu_count(devices: int | None) -> Iterator[None]:
    """Put the GPU count in the environment, for the simulator and children. Undo that after a failure."""
    before = os.environ.get(INHERITED_DEVICES)
    if devices is not None:
        os.environ[INHERITED_DEVICES] = str(devices)
    try:
        yield
    except BaseException:
        os.environ.pop(INHERITED_DEVICES, None)
        os.environ.update({INHERITED_DEVICES: before} if before else {})
        raise


def _simulated_gpus() -> int:
    inherited = os.environ.get(INHERITED_DEVICES, "")
    return int(inherited) if inherited.isdecimal() else 1


def is_displaced(module: ModuleType) -> bool:
    """Whether this is a real library's module that a stand-in has taken over from."""
    return install.is_replaced(module.__name__) and install.is_real(module)


def backend() -> Backend:
    return (_session or start()).backend


def _backend_for(choice: Choice, profile: ProfileName | None) -> Backend:
    if choice.gpu is None:
        from inflight.devices.sim.backend import Simulator

        return Simulator(profile)
    install.uninstall()
    install.remember_visible_devices()
    from inflight.devices.cupti.backend import Gpu

    return Gpu(choice.gpu, choice.multiprocessors, choice.gpus)
