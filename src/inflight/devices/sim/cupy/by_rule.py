"""Every function that real CuPy shares with NumPy or SciPy, and that has no stand-in of its own."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from inflight.devices.sim.cupy import general, transfers
from inflight.devices.sim.cupy.array import ndarray
from inflight.devices.sim.subset import NUMPYS_OWN, real_parameters, refuse
from inflight.effects.library_calls import effects_of, leaves

_NUMPY = ("", ".fft", ".linalg", ".lib.stride_tricks", ".polynomial.polynomial", ".polynomial.polyutils")
_SCIPY = ("fft", "linalg", "ndimage", "signal", "signal.windows", "special", "stats")
TWINS = {
    **{f"cupy{part}": f"numpy{part}" for part in _NUMPY},
    **{f"cupyx.scipy.{part}": f"scipy.{part}" for part in _SCIPY},
}
# These look at shapes, types and addresses alone.
_ON_HOST = """
    shape ndim size result_type can_cast common_type min_scalar_type iscomplexobj isrealobj isfortran isscalar
    may_share_memory shares_memory base_repr binary_repr next_fast_len get_printoptions set_printoptions
    printoptions choose_conv_method
""".split()  # noqa: SIM905
_FETCHING = """
    save savez savez_compressed savetxt load loadtxt genfromtxt fromfile frombuffer fromiter fromstring
    array2string array_repr array_str format_float_positional format_float_scientific find_objects
""".split()  # noqa: SIM905
# CuPy's function of that name gives something else than its twin.
_UNLIKE = ("buttap", "hilbert2", "lfilter_zi", "lfiltic", "roots", "show_config", "sosfilt_zi")
_SHAPES = ("shape", "dimensions", "size", "sig", "arrays")


def twin_of(module: str, name: str) -> Any:
    """NumPy's or SciPy's function, or None if either library or CuPy lacks it."""
    if f"{module}.{name}" not in real_parameters() or name in _UNLIKE:
        return None
    twin = getattr(importlib.import_module(TWINS[module]), name, None)
    return _always_complex(twin) if module == "cupy.linalg" and name in ("eig", "eigvals") else twin


@cache
def _always_complex(solver: Any) -> Callable[..., Any]:
    return lambda a: general.mapped(lambda part: part + 0j, solver(a))


def stand_in(module: str, name: str) -> Any:
    twin, real_name = twin_of(module, name), f"{module}.{name}"
    if twin is None or real_parameters()[real_name] == NUMPYS_OWN:
        return twin
    return function(real_name, twin)


@cache
def function(real_name: str, twin: Callable[..., Any]) -> Callable[..., Any]:
    name = real_name.rpartition(".")[2]

    def call(*args: Any, **kwargs: Any) -> Any:
        arguments, compute = bound(real_name, twin, args, kwargs)
        if name == "shares_memory":  # CuPy compares the addresses on the GPU
            transfers.download(ndarray((), np.int32)._view)
        if name in _ON_HOST:
            return compute(general.with_views(arguments))
        if name in _FETCHING:
            return general.fetching(compute, arguments)
        require_device_arrays(real_name, arguments)
        if arguments.get("zi") is not None:  # CuPy keeps a filter's state in a form of its own
            refuse(f"{real_name} with `zi`")
        row, names = effects_of(real_name), list(arguments)
        for option in (name for name in names if str(name).startswith("overwrite") and arguments[name]):
            row = replace(row, updates=(*row.updates, "b" if option == "overwrite_b" else names[0]))
        return general.run(row, compute, arguments)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = twin.__doc__
    return call


def require_device_arrays(real_name: str, arguments: Mapping[Any, Any]) -> None:
    """Some of CuPy's functions upload other data, and the rest reject it."""
    for place, (name, value) in enumerate(arguments.items()):
        items = leaves(value)
        is_data = not place and isinstance(value, list) and name not in _SHAPES
        if any(isinstance(item, np.ndarray) for item in items) or (
            is_data and not any(isinstance(item, ndarray) for item in items)
        ):
            refuse(f"{real_name} with a list or a NumPy array in place of a CuPy array")
        if any(inspect.isfunction(item) or inspect.isbuiltin(item) for item in items):
            refuse(f"{real_name}, which calls a function of yours,")


def bound(
    real_name: str, twin: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[dict[Any, Any], general.Function]:
    """The arguments under CuPy's names for them, and the twin as a function of those."""
    ours = _positional(real := real_parameters().get(real_name) or ("*args", "**"))
    if len(args) > len(ours) and "*args" not in real:
        raise TypeError(f"{real_name}() takes {len(ours)} positional arguments but {len(args)} were given")
    for name in kwargs:
        if name in ours[: len(args)]:
            raise TypeError(f"{real_name}() got multiple values for argument {name!r}")
        if name not in real and "**" not in real:
            raise TypeError(f"{real_name}() got an unexpected keyword argument {name!r}")
    arguments = dict(zip([*ours, *range(len(ours), len(args))], args, strict=False)) | dict(kwargs)
    theirs = _parameters(twin)
    # An argument keeps its place unless the twin has its name at another one.
    in_place: list[Any] = []
    for place, name in enumerate([*ours, *range(len(ours), len(args))]):
        has_moved = name in theirs and theirs.index(name) != place
        is_foreign = name in ours and name not in theirs and any(one in real for one in theirs[place:][:1])
        if name not in arguments or has_moved or is_foreign or "*" in theirs[: place + 1]:
            break
        in_place.append(name)
    by_name = [name for name in arguments if name not in in_place]
    if theirs and "**" not in theirs:
        for name in [name for name in by_name if name not in theirs]:
            if arguments.pop(name) is not None:
                refuse(f"{real_name} with `{name}`")
            by_name.remove(name)
    return arguments, lambda given: twin(*map(given.get, in_place), **{name: given[name] for name in by_name})


def _positional(parameters: Sequence[str]) -> Sequence[str]:
    return parameters[: next((at for at, name in enumerate(parameters) if "*" in name), None)]


@cache
def _parameters(twin: Callable[..., Any]) -> tuple[str, ...]:
    with suppress(ValueError):
        return parameter_names(twin)
    return ()


def parameter_names(function: Callable[..., Any]) -> tuple[str, ...]:
    """With "*args" and "**" for any number, and "*" before those that only go by name."""
    names: list[str] = []
    stars = {"VAR_POSITIONAL": "*args", "VAR_KEYWORD": "**"}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and not {"*", "*args"} & set(names):
            names.append("*")
        names.append(stars.get(parameter.kind.name, name))
    return tuple(names)
