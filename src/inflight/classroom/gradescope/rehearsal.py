"""The end of setup.sh: python -m inflight.classroom.gradescope.rehearsal ROOT

A lab whose set-up cells cannot run fails the bundle's build, where it would give every student zeros.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from inflight.classroom.gradescope.bundle import read_bundle
from inflight.classroom.workers.worker_process import Environment, WorkerProcess
from inflight.course.built_in import built_in_course
from inflight.course.model import Course
from inflight.errors import InflightError


def rehearse(course: Course, root: Path) -> None:
    scheme, bundle = read_bundle(course, root / "source")
    for name in bundle.labs:
        modules = own.public_modules if (own := scheme.assignments.get(name)) else {}
        with tempfile.TemporaryDirectory(prefix="inflight-") as folder:
            environment = Environment.simulated(course, Path(folder), [], modules)
            with WorkerProcess(environment, scheme.course.labs[name].preamble, 0):
                print(f"{name} is ready to be graded.")


if __name__ == "__main__":
    try:
        rehearse(built_in_course(), Path(sys.argv[1]).absolute())
    except InflightError as error:
        sys.exit(f"{error}\nIf a package is missing, add it to the bundle's requirements.txt.")
