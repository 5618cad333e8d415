"""What a host lacks, and what must stay as it has it. The course's dependencies may still be missing."""

from __future__ import annotations

import re
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

# In a wheel, and in a checkout. course.built_in knows too, but needs the dependencies.
_PINS = (Path(__file__).parents[1] / "course/constraints.txt", Path(__file__).parents[3] / "constraints.txt")
_ONLY_FOR_COMMANDS = ("jupyterlab", "nbclient", "nbval", "resvg-py", "text2qti")
# The host's server and its page are built for the versions that it has.
_JUPYTER = re.compile(r"(ipy|jupyter|nb|notebook).*|comm|pyzmq|tornado|traitlets|widgetsnbextension")
_CUDA = re.compile(r"cuda-|cupti-|cupy-|numba-cuda|nvidia-")
_CUPY = re.compile(r"cupy(-cuda\w+|-rocm.*)?")  # all of these install the same files
_OUR_CUPY = "cupy-cuda13x"


class PackageChanges(NamedTuple):
    remove: list[str]
    install: list[str]


def plan(for_gpu: bool) -> PackageChanges:
    installed = versions()
    wanted = _requirements("inflight-course", "gpu" if for_gpu else "")
    wanted = [each for each in wanted if each.name not in _ONLY_FOR_COMMANDS]
    remove = [name for name in installed if for_gpu and _CUPY.fullmatch(name)]
    if remove == [_OUR_CUPY]:
        remove = []
    kept = {name: version for name, version in installed.items() if name not in remove}
    lacking = [each for each in wanted if not _is_met(each, kept)]
    return PackageChanges(remove, [str(each).partition(";")[0] for each in lacking])


def constraints() -> list[str]:
    """Jupyter's packages as the host has them, and CUDA's as the course is tested with them."""
    held = [f"{name}=={version}" for name, version in versions().items() if _JUPYTER.fullmatch(name)]
    pins = next(path for path in _PINS if path.exists()).read_text(encoding="utf-8")
    return held + [pin for pin in pins.splitlines() if _CUDA.match(pin)]


def versions() -> dict[str, str]:
    """Of two copies of a package, the one that an import finds."""
    found = [each.metadata for each in metadata.distributions()]
    return {canonicalize_name(each["Name"]): each["Version"] for each in reversed(found) if "Name" in each}


def _requirements(package: str, extra: str) -> list[Requirement]:
    every = map(Requirement, metadata.requires(package) or ())
    return [each for each in every if not each.marker or each.marker.evaluate({"extra": extra})]


def _is_met(wanted: Requirement, installed: dict[str, str]) -> bool:
    version = installed.get(canonicalize_name(wanted.name))
    return (
        version is not None
        and wanted.specifier.contains(version, prereleases=True)
        # CUDA's libraries come through extras, and a broken-off installation may lack some.
        and all(
            _is_met(each, installed) for extra in wanted.extras for each in _requirements(wanted.name, extra)
        )
    )
