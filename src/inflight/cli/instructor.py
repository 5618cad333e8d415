"""The commands for instructors."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from inflight.classroom.model import Limits
from inflight.course.built_in import built_in_course
from inflight.errors import InflightError
from inflight.trace.disk import as_path
from inflight.views.words import count

_DEFAULTS = Limits()
_INTERRUPTED = 130
_Lessons = Annotated[list[str] | None, typer.Option(metavar="N", help="Only this lesson. Can be repeated.")]
_Policy = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Points, partial credit and more, in TOML.")
]


def new(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Its name is the assignment's.")]) -> None:
    """Start an assignment of your own, from a working example."""
    from inflight.course.assignments.folder import start_assignment

    start_assignment(built_in_course(), as_path(folder))
    print(f"{folder} has an example to change. To prove it and write the copies: inflight build {folder}")


def build(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An assignment's folder.")],
    students: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your roster, or a .txt with a student on each line.")
    ] = None,
) -> None:
    """Prove an assignment's checks, and write the students' copies."""
    from inflight.classroom.assignments import handing_out

    with _interruptible("Build again before you hand anything out."):
        for line in handing_out.build(built_in_course(), as_path(folder), students and as_path(students)):
            print(line, flush=True)


def grade(
    path: Annotated[Path, typer.Argument(help="A notebook, a folder, or a zip from Canvas or Moodle.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go. Earlier ones are kept.")],
    roster: Annotated[Path | None, typer.Option(help="Your Canvas or Moodle export, to fill in.")] = None,
    column: Annotated[str | None, typer.Option(help="The roster's assignment, if it has several.")] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The roster's, if it is not Unicode: cp1252, gbk...")
    ] = None,
    lab: Annotated[list[str] | None, typer.Option(help="Grade only this lab. Can be repeated.")] = None,
    assignment: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="An assignment of your own. Can be repeated.")
    ] = None,
    policy: _Policy = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Submissions at once. One for each core.")] = None,
    timeout: Annotated[int, typer.Option(min=1, help="Seconds for each exercise.")] = _DEFAULTS.seconds,
    memory: Annotated[int, typer.Option(min=256, help="MiB for each submission.")] = _DEFAULTS.memory_mib,
    gpu: Annotated[bool, typer.Option("--gpu", help="Use the real GPU, and not the simulator.")] = False,
    sandbox: Annotated[
        bool | None,
        typer.Option(help="Insist on bubblewrap, or do without. Otherwise it is used where it works."),
    ] = None,
) -> None:
    """Grade lab notebooks, and write grades.csv, a feedback page for each student and a class summary."""
    from inflight.classroom import batch
    from inflight.classroom.reports.update import require_usable, write_all
    from inflight.classroom.rosters.roster import read_roster
    from inflight.classroom.scheme import Scheme

    out, folders = as_path(out), list(map(as_path, assignment or ()))
    scheme = Scheme.continuing(built_in_course(), folders, policy and as_path(policy), out)
    course = scheme.course
    sheet = read_roster(course, as_path(roster), column, encoding) if roster else None
    asked = tuple(course.lab(name).name for name in lab or ())
    require_usable(scheme, out, sheet)
    options = batch.GradingOptions(
        Limits(timeout, memory), jobs, gpu, sandbox, asked, roster=sheet.index if sheet else None
    )
    with _interruptible("The same command resumes from here."):
        results = batch.grade(scheme, as_path(path), out, options)
    print(write_all(scheme, results, out, sheet, asked))
    if unknown := [notice for notice in results.notices if notice.kind == batch.UNKNOWN]:
        raise InflightError(
            f"The marks are incomplete for {count(len(unknown), 'notebook')}. {unknown[0].message}"
        )


def gradescope(
    labs: Annotated[list[str], typer.Argument(metavar="LAB...", help="Each by its number, name or folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE.zip", help="The bundle to write.")],
    minutes: Annotated[int, typer.Option(min=10, max=40, help="The timeout set on Gradescope.")] = 10,
    memory: Annotated[int, typer.Option(min=768, help="The container's memory there, in MB.")] = 768,
    policy: _Policy = None,
) -> None:
    """Write an autograder for Gradescope."""
    from inflight.classroom.gradescope.bundle import Bundle, write_bundle
    from inflight.classroom.scheme import Scheme

    built_in = [name for name in labs if any(lab.is_called(name) for lab in built_in_course().labs.values())]
    folders = [as_path(name) for name in labs if name not in built_in and as_path(name).is_dir()]
    scheme = Scheme.of(built_in_course(), folders, policy and as_path(policy))
    names = [*(name for name in labs if as_path(name) not in folders), *scheme.assignments]
    chosen = {lab.name: sum(task.points for task in lab.tasks) for lab in map(scheme.course.lab, names)}
    write_bundle(scheme, Bundle(tuple(chosen), minutes, memory), as_path(out))
    print(f"{out}: an autograder for {', '.join(chosen)}. Give the assignment {sum(chosen.values())} points.")


def hosted(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the copies go.")] = Path("hosted"),
    source: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="A git repository or a wheel. Otherwise a wheel is written, to upload."
        ),
    ] = None,
    lesson: _Lessons = None,
) -> None:
    """Write copies of the lessons and labs for Colab and Kaggle, whose first cell installs the course."""
    from inflight.hosted.copies import write_copies

    print(write_copies(built_in_course(), as_path(folder), source, lesson or ()))


def html(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the pages go.")] = Path("site"),
    lesson: _Lessons = None,
) -> None:
    """Run the lessons, and write the course as web pages that need nothing installed."""
    from inflight.site import build as site

    with _interruptible(f"The pages that were finished are in {folder}."):
        print(site.build(built_in_course(), as_path(folder), lesson or ()))


def slides(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the slides go.")] = Path("slides"),
    lesson: _Lessons = None,
) -> None:
    """Run the lessons, and write each as one file of slides that works offline."""
    from inflight.site.slides import write_slides

    with _interruptible(f"The slides that were finished are in {folder}."):
        for line in write_slides(built_in_course(), as_path(folder), lesson or ()):
            print(line, flush=True)


def questions(
    out: Annotated[
        Path, typer.Argument(metavar="FILE", help=".xml for Moodle, .zip for Canvas, .html to print.")
    ],
    lesson: _Lessons = None,
    predictions: Annotated[
        bool, typer.Option("--predictions", help="Add the predictions, which refer to their lesson's cells.")
    ] = False,
) -> None:
    """Export the lessons' questions as a bank for your LMS, or as a quiz with its key."""
    from inflight.site.question_banks import export

    number, paths = export(built_in_course(), as_path(out), lesson or (), predictions)
    print(f"{' and '.join(map(str, paths))}: {count(number, 'question')}.")


@contextmanager
def _interruptible(advice: str) -> Iterator[None]:
    # A background job may ignore SIGINT, and asyncio winds down only if that has Python's own handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        yield
    except KeyboardInterrupt:
        print(f"inflight: interrupted. {advice}", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
