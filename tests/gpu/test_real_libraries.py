"""What can be asked of the real libraries without a GPU."""

import inspect
import json
from importlib.metadata import version

from support import real_libraries
from support.nbval_runner import notebooks_in
from support.processes import ROOT, python, require, require_gpu_libraries
from support.subset import public_names

from inflight.devices.sim.subset import REAL_NAMES, REAL_PARAMETERS

# Their signatures say nothing, or differ only in how a default is spelled.
UNCOMPARED = {
    "cuda.core.Event",
    "cuda.core.Stream",
    "numba.cuda.guvectorize",
    "cupyx.scipy.sparse.csc_matrix.tocsc",
}
LISTED = ("cuda-bindings", "cuda-core", "cupy-cuda13x", "numba-cuda")
ON_INSTANCES = ["cupy.cuda.Stream.device_id", "cupy.cuda.Event.ptr"]  # which take a GPU to make


def ask(question, *arguments):
    require_gpu_libraries()
    result = python(real_libraries.__file__, question, *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def test_the_stand_ins_have_the_real_names_and_signatures():
    ours = public_names()
    real = ask("signatures", *ours)
    assert [name for name in ours if real[name] == "missing"] == ON_INSTANCES
    compared = {
        name: real_libraries.parameters_of(value)
        for name, value in ours.items()
        if real[name] is not None and name not in UNCOMPARED and is_ours_to_declare(value)
        if "*args" not in (real_libraries.parameters_of(value) or ())  # it passes them on
    }
    assert len(compared) > 300
    assert compared == {name: real[name] for name in compared}


def is_ours_to_declare(value):
    """Functions, and the classes that learners construct; not NumPy's types, ufuncs or intrinsics."""
    if inspect.isclass(value):
        return value.__name__ in ("Stream", "ExternalStream", "Event", "Device", "MemoryPool")
    return inspect.isfunction(value) or inspect.ismethod(value)


def test_every_kernel_of_the_course_compiles_to_ptx():
    notebooks = notebooks_in("notebooks") + notebooks_in("solutions")
    compiled = ask("ptx", *notebooks)
    assert {"who_am_i", "cube", "halve", "square", "inflight_spin"} <= set(compiled)
    assert all(".entry" in code and ".target sm_90" in code for code in compiled.values())
    assert "%globaltimer" in compiled["inflight_spin"]


def test_numbas_arguments_lie_where_the_decoder_looks():
    layout = ask("argument_layout")
    assert layout["arrays"] == [["table", 2, 5, 9], ["pair", 4, 14, 16], ["out", 4, 24, 26]]
    assert len(layout["sizes"]) == 27


def test_a_count_or_a_grid_that_falls_short_leaves_the_elements_open():
    assert ask("counted_launches") == 2 * [[64, True], [64, False], [64, False]]


def test_the_real_numba_cuda_does_not_confuse_the_analysis_of_kernels():
    assert ask("uses_with_casts") == {name: ["read", True] for name in "abcd"} | {"out": ["write", True]}


def test_the_stored_names_are_those_of_the_installed_libraries(tmp_path):
    require_gpu_libraries()
    pins = (ROOT / "constraints.txt").read_text().split()
    require(all(f"{name}=={version(name)}" in pins for name in LISTED), "the pinned GPU libraries")
    result = python(ROOT / "tools" / "record_real_names.py", tmp_path)
    assert result.returncode == 0, result.stderr
    for stored in (REAL_NAMES, REAL_PARAMETERS):
        assert (tmp_path / stored.name).read_text().split() == stored.read_text().split()
