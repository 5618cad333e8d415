"""The zip that an instructor uploads."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path
from typing import Literal

import msgspec

from inflight.classroom.policy.rules import Policy
from inflight.classroom.scheme import Scheme
from inflight.course import extras
from inflight.course.built_in import built_in_course, pinned_versions
from inflight.course.model import Course
from inflight.course.wheel import wheel_of, zip_of
from inflight.trace import disk

ASSIGNMENT, POLICY = "assignment.json", "policy.toml"
_REQUIREMENTS, _CONSTRAINTS = "requirements.txt", "constraints.txt"
ASSIGNMENTS = "assignments"  # the instructor's own
_HERE = Path(__file__).parent
_SCRIPTS = ("setup.sh", "run_autograder")


class Bundle(msgspec.Struct):
    """What a bundle grades, and in how large a container."""

    labs: tuple[str, ...]
    minutes: int
    memory_mb: int
    format: Literal[1] = 1


def read_bundle(course: Course, folder: Path) -> tuple[Scheme, Bundle]:
    """From where it is unpacked."""
    policy = folder / POLICY
    scheme = Scheme.of(course, sorted(folder.glob(f"{ASSIGNMENTS}/*")), policy if policy.exists() else None)
    return scheme, msgspec.json.decode((folder / ASSIGNMENT).read_bytes(), type=Bundle)


def write_bundle(scheme: Scheme, bundle: Bundle, out: Path) -> None:
    if out.suffix.lower() != ".zip":
        raise disk.wrong_suffix(out, "the bundle's name must end in .zip")
    disk.require_replaceable(out, _is_bundle)
    # Git on Windows may have checked the scripts out with line ends that bash refuses.
    files = {name: (_HERE / name).read_bytes().replace(b"\r\n", b"\n") for name in _SCRIPTS}
    files[ASSIGNMENT] = msgspec.json.encode(bundle)
    files[_CONSTRAINTS] = pinned_versions()
    for own in scheme.assignments.values():
        files |= {f"{ASSIGNMENTS}/{own.name}/{path.name}": path.read_bytes() for path in own.files}
    if scheme.policy.tables:
        files[POLICY] = _points_and_stages(scheme.policy)
    name, wheel = wheel_of(built_in_course())
    needed = ",".join(_extras_of(scheme, bundle))
    files[_REQUIREMENTS] = f"./{name}{f'[{needed}]' * bool(needed)}\n".encode()
    disk.write(out, zip_of({**files, name: wheel}, _SCRIPTS))


def _extras_of(scheme: Scheme, bundle: Bundle) -> list[str]:
    code = [cell.source for lab in bundle.labs for cell in scheme.course.labs[lab].cells if cell.is_code]
    for own in scheme.assignments.values():
        code += [disk.read_text(path) for path in own.files if path.suffix == ".py"]
    return extras.imported_by("\n".join(code))


def _points_and_stages(policy: Policy) -> bytes:
    """Gradescope has its own due dates and overrides."""
    lines = ["format = 1"]
    for id in {**policy.points, **policy.stages}:
        lines += [f'[exercises."{id}"]'] + ([f"points = {policy.points[id]}"] if id in policy.points else [])
        if stages := policy.stages.get(id):
            lines += [f"safe = {stages.safe}", f"right = {stages.right}"]
    return "\n".join([*lines, ""]).encode()


def _is_bundle(content: bytes) -> bool:
    """Whether the zip is one of our bundles, with no file added by the instructor."""
    try:
        names = set(zipfile.ZipFile(io.BytesIO(content)).namelist())
    except zipfile.BadZipFile:
        return False
    others = names - {*_SCRIPTS, ASSIGNMENT, POLICY, _REQUIREMENTS, _CONSTRAINTS}
    return ASSIGNMENT in names and all(
        name.startswith(("inflight_course-", f"{ASSIGNMENTS}/")) for name in others
    )
