"""The `inflight` command."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

from inflight.cli import instructor, learner
from inflight.course.built_in import built_in_course
from inflight.devices.sim.environment import MOST_DEVICES
from inflight.errors import COULD_NOT_RUN, InflightError
from inflight.trace.disk import as_path

app = typer.Typer(
    help="In Flight: a course on asynchronous CUDA in Python.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
_PASS_ON_THE_REST = {"allow_extra_args": True, "ignore_unknown_options": True}


app.command()(learner.start)
app.command()(learner.progress)
app.command()(learner.reset)
app.command()(learner.practice)
app.command()(learner.cuda)


@app.command()
def doctor() -> None:
    """Say which device will be used, why, and how to mend what is missing."""
    from inflight.cli.doctor import examine

    raise typer.Exit(examine(built_in_course()))


@app.command(context_settings=_PASS_ON_THE_REST)
def trace(
    context: typer.Context,
    script: Annotated[Path, typer.Argument(help="A script. Further arguments go to it.")],
    is_module: Annotated[
        bool, typer.Option("-m", help="SCRIPT is a module's name, as for python -m.")
    ] = False,
    json: Annotated[Path | None, typer.Option(help="Save the trace, for inflight.load.")] = None,
    png: Annotated[Path | None, typer.Option(help="Save the timeline as .png, .svg or .pdf.")] = None,
    html: Annotated[Path | None, typer.Option(help="Save the live timeline as one web page.")] = None,
    perfetto: Annotated[Path | None, typer.Option(help="Save a file for ui.perfetto.dev.")] = None,
    sim: Annotated[
        str | None, typer.Option(metavar="PROFILE", help="Use the simulator, with this profile or file.")
    ] = None,
    devices: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=MOST_DEVICES, help="Simulate this many GPUs.")
    ] = None,
) -> None:
    """Run an unmodified script and report its races, and those of its Python child processes.

    Put -- before the script's own arguments if any is spelled like an option below.

    Exits with 0 for no race, 1 for a race, 2 if it could not run, and 3 if a race cannot be ruled out.
    """
    from inflight.scripts.tracing import trace_script

    outputs = {"json": json, "png": png, "html": html, "perfetto": perfetto}
    raise typer.Exit(trace_script(script, context.args, sim, devices, is_module, **outputs))


app.command()(instructor.new)
app.command()(instructor.build)
app.command()(instructor.grade)
app.command()(instructor.gradescope)
app.command()(instructor.hosted)
app.command()(instructor.html)
app.command()(instructor.slides)
app.command()(instructor.questions)


@app.command()
def calibrate(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The profile to write.")] = Path("my-gpu.toml"),
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier profile.")] = False,
) -> None:
    """Measure your GPU, and write a profile that makes the simulator model it."""
    from inflight.calibration import command

    command.calibrate(as_path(out), force)


@app.command()
def conformance(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The report.")] = Path("inflight-report.json"),
    only: Annotated[str, typer.Option(metavar="TEXT", help="Run the tests with this in their name.")] = "",
    timeout: Annotated[int, typer.Option(min=1, help="Seconds for each test.")] = 180,
    sim: Annotated[bool, typer.Option("--sim", help="Rehearse on the simulator.")] = False,
) -> None:
    """Run the tests of managed memory and two GPUs on your hardware, and write a report to send us."""
    from inflight.calibration.conformance import command

    tests = built_in_course().folder / "tests"
    raise typer.Exit(command.conformance(tests, as_path(out), only, timeout, sim))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and (sys.stdout.errors == "strict" or os.name == "nt"):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a file name's letters
    if sys.argv[1:2] != ["trace"]:  # whose script may leave files for the collector to close
        atexit.register(gc.freeze)  # or Python's exit would search all that was imported, several times
    try:
        app(prog_name="inflight")
    except InflightError as error:
        print(f"inflight: {error}", file=sys.stderr)
        sys.exit(COULD_NOT_RUN)
    except Exception:  # Python would exit with 1, which means a race
        traceback.print_exc()
        sys.exit(COULD_NOT_RUN)
