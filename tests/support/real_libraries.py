"""Run in a child that has the real CuPy and numba-cuda, though no GPU. Prints JSON."""

import ast
import importlib
import inspect
import json
import math
import re
import sys
from types import SimpleNamespace

import nbformat
import numpy as np

# Where the real libraries keep the classes that have no public name.
PRIVATE_CLASSES = {
    "numba.cuda.Stream": "numba.cuda.cudadrv.driver.Stream",
    "numba.cuda.Context": "numba.cuda.cudadrv.driver.Context",
    "numba.cuda.Event": "numba.cuda.cudadrv.driver.Event",
    "numba.cuda.DeviceNDArray": "numba.cuda.cudadrv.devicearray.DeviceNDArray",
    "numba.cuda.CUDADispatcher": "numba.cuda.dispatcher.CUDADispatcher",
}


def resolve(name):
    for public, private in PRIVATE_CLASSES.items():
        name = name.replace(f"{public}.", f"{private}.")
    parts = name.split(".")
    found = importlib.import_module(parts[0])
    for count, part in enumerate(parts[1:], start=2):
        found = (
            getattr(found, part) if hasattr(found, part) else importlib.import_module(".".join(parts[:count]))
        )
    return found


def parameters_of(function):
    """Such as ["shape", "order='C'", "*", "copy=None"], or None where there is no telling."""
    if not callable(function):
        return None
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        # Cython puts the signature in the docstring, with C types before the names.
        line = re.match(
            r"[\w.]+\((.*?)\)( -> .*)?$", (getattr(function, "__doc__", "") or "").strip().partition("\n")[0]
        )
        if not line:
            return None
        return [with_value(part.split()[-1]) for part in line[1].split(", ") if part not in ("", "self")]
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return [part for part in text[1:-1].split(", ") if part]


def with_value(parameter):
    """Cython shows a default that is one of CUDA's constants by its name."""
    name, _, default = parameter.partition("=")
    constant = default.removeprefix("runtime.")
    return f"{name}={int(resolve(f'cupy.cuda.runtime.{constant}'))}" if constant[:4] == "cuda" else parameter


def signatures(names):
    answers = {}
    for name in names:
        try:
            answers[name] = parameters_of(resolve(name))
        except (AttributeError, ImportError):
            answers[name] = "missing"
    return answers


def kernels_in(notebook_path):
    from numba import cuda

    namespace = {"cuda": cuda, "np": np, "math": math}
    for text in code_in(notebook_path):
        for line in re.findall(
            r"^(?:from numba.* import .*|\w[\w, ]* = \d[\d _.,<*e-]*(?:#.*)?)$", text, re.MULTILINE
        ):
            exec(line, namespace)  # what a kernel may name
        for source in re.findall(r"^@cuda\.jit.*\ndef .*\n(?:    .*\n|\n)+", text + "\n", re.MULTILINE):
            is_kernel = "device=True" not in source
            # A signature needs a GPU.
            exec(re.sub(r"^@cuda\.jit\(.+", "@cuda.jit", source) if is_kernel else source, namespace)
            if is_kernel:
                yield namespace[re.search(r"def (\w+)", source)[1]], source


def code_in(notebook_path):
    return [cell.source for cell in nbformat.read(notebook_path, 4).cells if cell.cell_type == "code"]


def argument_types(source):
    """Arrays of as many dimensions as the kernel indexes, and whole numbers for the rest."""
    from numba import float32, int64
    from numba.cuda.random import xoroshiro128p_type

    function = ast.parse(source).body[0]
    dimensions = {}
    for node in ast.walk(function):
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple):
            dimensions[ast.unparse(node.value)] = len(node.slice.elts)
        elif isinstance(node, ast.Subscript | ast.Attribute):
            dimensions.setdefault(ast.unparse(node.value), 1)
        elif isinstance(node, ast.Call) and re.match(r"len$|cuda\.atomic", ast.unparse(node.func)):
            dimensions.setdefault(ast.unparse(node.args[0]), 1)
    names = [parameter.arg for parameter in function.args.args]
    known = {name: float32[::1].copy(ndim=ndim) for name, ndim in dimensions.items()}
    known["states"] = xoroshiro128p_type[::1]
    return tuple(known.get(name, int64) for name in names)


def ptx(notebooks):
    from cupy.cuda import nvrtc
    from numba import cuda
    from numba.cuda import dispatcher

    from inflight.course.exercises import kernels as given
    from inflight.devices.cupti.spin import SPIN_KERNEL, SPIN_SOURCE

    # A device function asks for the GPU's generation.
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
    found = [kernel for path in notebooks for kernel in kernels_in(path)]
    found += [
        (one, inspect.getsource(one.py_func)) for one in vars(given).values() if hasattr(one, "py_func")
    ]
    answers = {}
    for kernel, source in found:
        types = argument_types(source)
        answers[kernel.py_func.__name__] = cuda.compile_ptx(kernel.py_func, types, cc=(9, 0))[0]
    program = nvrtc.createProgram(SPIN_SOURCE, "spin.cu", [], [])
    nvrtc.compileProgram(program, ["--gpu-architecture=compute_90"])
    answers[SPIN_KERNEL] = nvrtc.getPTX(program).decode()
    return answers


def argument_layout(_):
    """How many parameters Numba's PTX has for a mixed signature, and where we look for the arrays."""
    from numba import cuda
    from numba.cuda import types

    from inflight.devices.cupti.numba_kernels import describe

    def mixed(scale, table, pair, phase, out):
        out[0] = scale * table[0, 0] + pair[0][0] + pair[1] + phase.real

    vector = types.float32[::1]
    kinds = (types.float64, types.int16[:, :], types.Tuple((vector, types.int32)), types.complex64, vector)
    code = cuda.compile_ptx(mixed, kinds, cc=(9, 0))[0]
    parameters = describe(mixed, kinds).parameters
    return {
        "sizes": re.findall(r"\.param (?:\.align \d+ )?\.(\w+) .*_param_\d+", code),
        "arrays": [[p.name, p.itemsize, p.slots[0][0], p.slots[-1][0]] for p in parameters],
    }


def uses_with_casts(_):
    import numba
    from numba import cuda
    from numba.cuda import float64, grid

    from inflight.effects.kernels import kernel_uses

    def kernel(a, b, c, d, out):
        i = grid(1)
        out[i] = np.float32(a[i]) + numba.float32(b[i]) + float64(c[i]) + math.sqrt(d[cuda.grid(1)])

    return {name: [use.mode, use.exact] for name, use in kernel_uses(kernel).items()}


def counted_launches(_):
    """Whether the decoder takes an array of 64 elements as wholly used, for each count and grid."""
    import struct

    from numba import cuda
    from numba.cuda import types

    from inflight.devices.cupti.numba_kernels import describe
    from inflight.devices.cupti.raw import Call
    from inflight.devices.cupti.work import Launches

    def fill(phase, n, x):
        if cuda.grid(1) < n:
            x[cuda.grid(1)] = phase.real

    found = []
    for kind, code in ((types.int64, "<q"), (types.int32, "<i")):
        signature = describe(fill, (types.complex64, kind, types.float32[::1]))
        for count, blocks in ((64, 2), (32, 2), (64, 1)):
            array = [struct.pack("<q", word) for word in (0, 0, 64, 4, 0x1000, 64, 4)]
            given = [bytes(4), bytes(4), struct.pack(code, count), *array]
            raw = b"".join(given[at][:size] for at, size in signature.parameters[0].slots)
            launch = struct.pack("<8x7I", blocks, 1, 1, 32, 1, 1, 0)
            call = Call("cuLaunchKernel", 0, None, 0, params=launch, arguments=(raw,))
            (access,) = Launches(lambda _: False).fields(call, signature)["accesses"]
            found.append([*access.region.shape, access.exact])
    return found


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](sys.argv[2:])))
