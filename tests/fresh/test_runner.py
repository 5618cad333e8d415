"""A job's process: what it sees, and what comes back from it."""

import json
import os
import re
import textwrap

import numpy as np
import pytest
from support.processes import python, script

from inflight.errors import FreshError, SetupError
from inflight.session import choice, current
from inflight.session.fresh import Ending, Job, environment, run
from inflight.trace.model import Device, Kind


def outcome_of(source, **options):
    return run(Job(textwrap.dedent(source).lstrip("\n"), "cell 7", **options))


def test_a_script_starts_bare_in_our_folder_with_its_variables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DROPPED", "1")
    script(tmp_path, "NUMBER = 5", "neighbour.py")
    script(tmp_path, "raise ImportError('a namesake broke the start')", "dataclasses.py")
    source = """
        import inspect, os, sys
        import neighbour

        def facts():
            heavy = {"cupy", "numba", "IPython", "matplotlib", "inflight.analysis"} & set(sys.modules)
            variables = [os.environ.get(name) for name in ("EMPTY", "DROPPED", "COUNT")]
            return {
                "heavy": sorted(heavy),
                "variables": variables,
                "from the start": sys.flags.hash_randomization,
                "place": [__name__, os.getcwd(), neighbour.NUMBER, sys.stdin.read()],
                "source": inspect.getsource(facts).splitlines()[0],
            }
    """
    env = {"EMPTY": "", "DROPPED": None, "COUNT": 3, "PYTHONHASHSEED": "0"}
    outcome = outcome_of(source, entry="facts", env=env)
    assert (outcome.error, outcome.ending, outcome.output) == (None, Ending.FINISHED, "")
    assert outcome.value == {
        "heavy": [],
        "variables": ["", None, "3"],
        "from the start": 0,
        "place": ["__main__", str(tmp_path.resolve()), 5, ""],
        "source": "def facts():",
    }
    assert outcome.device == outcome.trace.device == current.backend().device


def test_output_keeps_its_order_and_names_the_cell():
    outcome = outcome_of("""
        import os, subprocess, sys, threading, warnings
        print("one")
        print("two", file=sys.stderr)
        os.write(1, b"three \\xff\\n")
        subprocess.run([sys.executable, "-S", "-c", "print('four')"])
        warnings.warn("five")
        threading.Thread(target=lambda: 1 / 0).start()
    """)
    assert outcome.output.startswith("one\ntwo\nthree \ufffd\nfour\ncell 7:6: UserWarning: five\n")
    assert "ZeroDivisionError: division by zero\n    line 7 of cell 7:" in outcome.output
    assert "inflight" not in outcome.output


def test_an_exception_comes_with_the_learners_lines_and_the_trace_so_far():
    outcome = outcome_of("""
        inflight.setup()
        def work():
            inflight.spin(1)
            inflight.spin(-1)
        work()
    """)
    assert outcome.ending is Ending.RAISED
    what, *where = outcome.error.splitlines()
    assert re.fullmatch("ValueError: spin: .* -1", what)
    assert where == ["    line 5 of cell 7: work()", "    line 4 of cell 7: inflight.spin(-1)"]
    kernels = [tuple(op.source)[:3] for op in outcome.trace.ops if op.kind is Kind.KERNEL]
    assert kernels == [("cell 7", 3, "inflight.spin(1)")]


@pytest.mark.parametrize(
    ("last_line", "ending", "error", "traced"),
    [
        ("sys.exit()", Ending.EXITED, None, True),
        ("sys.exit(3)", Ending.EXITED, "exit status 3\n    line 3 of cell 7: sys.exit(3)", True),
        (
            "os._exit(3)",
            Ending.EXITED,
            "exit status 3, before a result or a trace could be handed over",
            False,
        ),
        ("def (", Ending.RAISED, "SyntaxError: invalid syntax\n    line 3 of cell 7: def (", False),
    ],
)
def test_early_ends(last_line, ending, error, traced):
    outcome = outcome_of(f"import os, sys\ninflight.cpu_work(1)\n{last_line}")
    assert (outcome.ending, outcome.error, outcome.trace is not None) == (ending, error, traced)


def test_arguments_and_results_cross_as_plain_data():
    source = "import numpy as np\ndef echo(a, b): return a, b, np.float32(2), np.eye(2, dtype=int)"
    outcome = outcome_of(source, entry="echo", args=[np.arange(2)], kwargs={"b": {"x": (np.True_, None)}})
    assert outcome.value == [[0, 1], {"x": [True, None]}, 2.0, [[1, 0], [0, 1]]]
    error = outcome_of("def make(): return [{1, 2}]", entry="make").error
    assert re.match(r"FreshError: .*\bset\b", error)


def test_a_harness_runs_the_source_when_it_likes_and_makes_its_own_recordings(tmp_path, monkeypatch):
    harness = """
        from inflight.session.recording import recording

        def judge(load, ms, *, name):
            print("before")
            answer, traces = load(), []
            with recording(traces.append):
                answer(ms, name)
            return [[op.name, op.source.file, op.source.line] for op in traces[0].ops]
    """
    script(tmp_path, harness, "judging.py")
    monkeypatch.syspath_prepend(tmp_path)
    source = "print('loaded')\ndef answer(ms, name):\n    inflight.cpu_work(ms, name=name)"
    outcome = outcome_of(source, entry="answer", harness="judging:judge", args=[1], kwargs={"name": "work"})
    assert (outcome.error, outcome.output, outcome.trace) == (None, "before\nloaded\n", None)
    assert outcome.value == [["work", "cell 7", 3]]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_every_start_method_works_and_a_fork_writes_no_result():
    source = """
        import multiprocessing, os

        def square(x):
            return x * x if inflight.InflightError else None

        def main():
            if not (pid := os.fork()):
                return "from the fork"
            results = [os.waitpid(pid, 0)[1], os.listdir(os.path.dirname(__file__)).count("result.json")]
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    results += pool.map(square, [3])
            return results
    """
    outcome = outcome_of(source, entry="main")
    assert (outcome.error, outcome.value) == (None, [0, 0, 9, 9, 9])


def test_a_profile_puts_the_process_on_that_simulator(tmp_path):
    profile = script(tmp_path, 'format = 1\nname = "Toy"', "toy.toml")
    outcome = outcome_of("import cupy as cp\nprint(cp.arange(3).get())", sim=profile)
    assert (outcome.output, outcome.device, outcome.trace.device) == (
        "[0 1 2]\n",
        Device("Toy", simulated=True),
        Device("Toy", simulated=True),
    )


@pytest.mark.sim
def test_asking_for_a_gpu_falls_back_without_looking_when_the_simulator_is_demanded(monkeypatch):
    monkeypatch.setattr(environment, "_gpu", lambda: pytest.fail("looked for a GPU"))
    outcome = outcome_of("", gpu=True)
    assert (outcome.trace.device.simulated, outcome.fallback) == (True, choice.best_device().reason)


@pytest.mark.sim
def test_a_simulated_parent_hands_over_a_gpu_that_it_finds(monkeypatch):
    found = choice.Choice("Card", "it worked", "", 8)
    monkeypatch.setenv("INFLIGHT_DEVICE", "auto")
    monkeypatch.setattr(environment, "_gpu", lambda: found)
    variables = environment.environment_for({}, environment.place(Job("", gpu=True)))
    monkeypatch.setattr(os, "environ", variables)
    assert choice.choose() == found
    assert environment.INHERITED_PROFILE not in variables


@pytest.mark.gpu
def test_a_simulated_process_can_start_one_on_the_gpu():
    program = (
        "import inflight; inflight.setup(profile='h100'); from inflight.session.fresh import Job, run;"
        "print(run(Job('inflight.spin(1)', gpu=True)).trace.device.simulated)"
    )
    assert python("-c", program).stdout.splitlines()[-1] == "False"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"env": {"INFLIGHT_NO_MANAGED": None}}, "INFLIGHT_NO_MANAGED"),
        ({"env": {"INFLIGHT_NO_MANAGED": "0"}}, "INFLIGHT_NO_MANAGED"),
        ({"env": {"INFLIGHT_DEVICE": "gpu"}}, "INFLIGHT_DEVICE"),
        ({"env": {"A=B": "1"}}, "'A=B'"),
        ({"env": {"A": True}}, " A .*True"),
        ({"env": "A=1"}, "env .*'A=1'"),
        ({"timeout": 0}, r" 0\.$"),
        ({"timeout": float("nan")}, " nan"),
        ({"sim": "h100", "gpu": True}, "both"),
        ({"sim": "no-such-card"}, "no-such-card.*h100"),
        ({"kwargs": {"codec": json}}, "`codec`.* module"),
        ({"args": [{1: 2}]}, "Argument 1 .* key 1"),
        ({"args": [np.zeros(200_000)]}, "200,000"),
    ],
)
def test_a_bad_job_is_refused(options, named, monkeypatch):
    monkeypatch.setenv("INFLIGHT_NO_MANAGED", "1")
    with pytest.raises((FreshError, SetupError), match=named):
        outcome_of("", **options)
