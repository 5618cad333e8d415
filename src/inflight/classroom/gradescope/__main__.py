"""What run_autograder runs: python -m inflight.classroom.gradescope ROOT"""

from __future__ import annotations

import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path

from inflight.classroom import batch
from inflight.classroom.gradescope import results
from inflight.classroom.gradescope.bundle import Bundle, read_bundle
from inflight.classroom.model import Limits, Notice, Student
from inflight.classroom.scheme import Scheme
from inflight.course.built_in import built_in_course
from inflight.course.model import Course, Lab
from inflight.errors import InflightError

_SPARE_SECONDS = 45  # Gradescope's own timeout would score the whole submission 0
_RESTART_SECONDS = 15  # for a new worker after a lost exercise, on half a CPU
_EXERCISE_SECONDS = (60, 150)  # at least and at most
_SPARE_MIB = 64  # what a submission can allocate between two memory checks
_ROUTINE = ("other-lab", "untouched")  # notices that are normal for an uploaded workspace
_FOR_THE_STUDENT = {
    "other-lab": "This is a different lab.",
    "variant": "This does not seem to be the copy that was made for you. Tell your instructor.",
    batch.UNKNOWN: "It checks an exercise that this autograder does not know. Tell your instructor.",
}
_OUT_OF_TIME = "The autograder ran out of time before it had graded this lab."


def main(course: Course, root: Path) -> None:
    scheme, bundle = read_bundle(course, root / "source")
    labs = [scheme.course.lab(name) for name in bundle.labs]
    tests = {lab.name: results.zeros(lab, _OUT_OF_TIME) for lab in labs}
    remarks: list[str] = []

    def save() -> None:
        results.write(root, [test for of_lab in tests.values() for test in of_lab], remarks)

    save()
    seconds = bundle.minutes * 60 - _SPARE_SECONDS
    deadline = time.monotonic() + seconds
    signal.signal(signal.SIGALRM, signal.default_int_handler)  # which the grader cleans up after
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        for index, lab in enumerate(labs):
            limits = limits_for(bundle, labs[index:], deadline - time.monotonic())
            tests[lab.name] = _grade(scheme, root, lab, limits, remarks)
            save()
    except KeyboardInterrupt:
        remarks.append("The autograder ran out of time. Look for a loop that never ends.")
    signal.setitimer(signal.ITIMER_REAL, 0)
    save()


def limits_for(bundle: Bundle, remaining: list[Lab], seconds_left: float) -> Limits:
    share = int(seconds_left / sum(len(lab.tasks) for lab in remaining)) - _RESTART_SECONDS
    least, most = _EXERCISE_SECONDS
    memory_mib = bundle.memory_mb * 10**6 // 2**20 - _SPARE_MIB
    notebook_seconds = max(least, share) * len(remaining[0].tasks)
    return Limits(max(least, min(share, most)), memory_mib, notebook_seconds, counts_grader=True)


def _grade(scheme: Scheme, root: Path, lab: Lab, limits: Limits, remarks: list[str]) -> list[results.Test]:
    absent = f"No readable notebook of this lab was submitted. Upload {lab.name}.ipynb from your labs folder."
    submission = root / "submission"
    if not (submission.is_dir() and any(submission.iterdir())):
        return results.zeros(lab, absent)
    try:
        options = batch.GradingOptions(limits, jobs=1, labs=(lab.name,), submitters=_submitters(root))
        outcome = batch.grade_one_student(scheme, submission, _not_for_grading, options)
    except InflightError as error:
        print(error, file=sys.stderr)
        return results.zeros(lab, f"{absent}\n{error}")
    except Exception as error:
        traceback.print_exc()
        return results.zeros(lab, f"The autograder failed ({type(error).__name__}). Tell your instructor.")
    print(outcome.isolation)  # Gradescope shows this output to the instructor
    remarks += [_in_words(notice) for notice in outcome.notices if notice.kind not in _ROUTINE]
    for graded in outcome.graded:
        if graded.lab == lab.name:
            return results.marks(lab, graded)
    return results.zeros(lab, "\n".join([absent, *map(_in_words, outcome.notices)]))


def _submitters(root: Path) -> tuple[Student, ...]:
    path = root / "submission_metadata.json"
    users = json.loads(path.read_bytes()).get("users", []) if path.exists() else []
    names = (str(user[key]) for user in users for key in ("email", "sid", "name") if user.get(key))
    return tuple(Student(name, name) for name in names)


def _in_words(notice: Notice) -> str:
    message = _FOR_THE_STUDENT.get(notice.kind, notice.message)
    return f"{notice.origin}: {message}".replace("submission/", "")


def _not_for_grading(folder: str, names: list[str]) -> list[str]:
    """The hidden files, backups and links to skip, as a student may upload a whole workspace."""
    return [n for n in names if n.startswith(".") or n == "backups" or os.path.islink(Path(folder, n))]


if __name__ == "__main__":
    main(built_in_course(), Path(sys.argv[1]).absolute())
