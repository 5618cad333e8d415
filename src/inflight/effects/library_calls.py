"""What a library call reads, writes and waits for. Both devices use this one table.

A call without a row has the default effects. It reads its array arguments, and writes `out` and its result,
which it allocates unless `out` is given. It runs in the current stream, does not wait, and can be captured.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

from inflight.trace.model import CUBLAS, CUFFT, CURAND, CUSOLVER, CUSPARSE, WORK_AREA, Access, Mode, Region

_NESTS = (list, tuple, dict)


@dataclass(frozen=True)
class LibraryCall:
    name: str
    parameters: tuple[str, ...] = ()  # the leading ones, as far as the fields below name them
    writes: tuple[str, ...] = ("out", "output")
    updates: tuple[str, ...] = ()  # both read and written
    partly: tuple[str, ...] = ()  # data chooses which of their elements are touched
    waits: bool = False  # the host waits for the stream
    waits_for: str | None = None  # it does so only if this parameter is on the GPU
    spared_by: str | None = None  # or only unless this one is given
    capturable: bool = True
    stream: str | None = None  # the parameter that may name another stream than the current one
    library: str | None = None  # the NVIDIA library that CuPy loads for it
    kernel: str | None = None  # the name of its kernels on a timeline, where their own says little
    # The functions, as "module:attribute", that the GPU side wraps because their kernels take bare pointers.
    entry_points: tuple[str, ...] = ()

    @cached_property
    def label(self) -> str:
        return self.kernel or self.library or self.name.rpartition(".")[2]

    def waits_with(self, arguments: Mapping[Any, Any]) -> bool:
        if self.waits_for:
            return hasattr(arguments.get(self.waits_for), "strides")
        return self.waits and arguments.get(self.spared_by) is None

    def named(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[Any, Any]:
        """The arguments by name, or by position where the row gives no name."""
        names = [*self.parameters, *range(len(self.parameters), len(args))]
        return {**dict(zip(names, args, strict=False)), **kwargs}

    def accesses(
        self, arguments: Mapping[Any, Any], result: Any, region_of: Callable[[Any], Region | None]
    ) -> tuple[Access, ...]:
        """`region_of` gives the bytes of a device array, and None for any other value."""
        accesses = [
            Access(region, self._mode(name), WORK_AREA * (name == WORK_AREA), name not in self.partly)
            for name, value in arguments.items()
            for item in leaves(value)
            if (region := region_of(item))
        ]
        for item in leaves(result):
            if (region := region_of(item)) and (written := Access(region, Mode.WRITE)) not in accesses:
                accesses.append(written)
        return tuple(accesses)

    def _mode(self, parameter: str | int) -> Mode:
        if parameter in self.updates:
            return Mode.UPDATE
        return Mode.WRITE if parameter in self.writes else Mode.READ


def leaves(value: Any) -> list[Any]:
    """What lies within lists, tuples and dicts."""
    if not isinstance(value, _NESTS):
        return [value]
    found = []
    for item in value.values() if isinstance(value, dict) else value:
        found += leaves(item) if isinstance(item, _NESTS) else [item]
    return found


_product = partial(LibraryCall, parameters=("a", "b", "out"), capturable=False, library=CUBLAS)
_random = partial(LibraryCall, capturable=False, library=CURAND)
_sort = partial(LibraryCall, kernel="sort")
_sized_by_values = partial(LibraryCall, waits=True, capturable=False)
_scatter = partial(LibraryCall, writes=("a",), partly=("a",))
_transfer = partial(LibraryCall, capturable=False, stream="stream")
_solver = partial(LibraryCall, capturable=False, library=CUSOLVER)
_SOLVERS = "cholesky det inv qr slogdet solve"
_WAITING_SOLVERS = "eig eigh eigvals eigvalsh lstsq pinv svd"  # cuSOLVER waits inside them
# The size of the result depends on the values, or CuPy looks at them. Each was seen to wait on a GPU.
_WAITING = """
    argwhere asarray_chkfinite bincount choose compress delete diag_indices_from extract histogram2d
    histogramdd intersect1d linalg.cond nanmax nanmin nonzero polyfit polymul real_if_close setdiff1d setxor1d
    tril_indices tril_indices_from trim_zeros triu_indices triu_indices_from union1d unique unique_all
    unique_counts unique_inverse unique_values unravel_index polynomial.polynomial.polycompanion
    polynomial.polyutils.as_series polynomial.polyutils.trimcoef polynomial.polyutils.trimseq
"""
_WAITING_IN_SCIPY = {
    "linalg": "bandwidth expm lu lu_factor",
    "ndimage": """
        binary_closing binary_dilation binary_erosion binary_fill_holes binary_hit_or_miss binary_opening
        binary_propagation extrema label maximum_position minimum_position rotate
    """,
    "signal": """
        argrelmax argrelmin bilinear bode butter cspline1d_eval detrend dimpulse dlsim dstep find_peaks firwin
        freqresp freqs impulse invres invresz istft lp2bp lp2bs lp2hp lp2lp max_len_seq minimum_phase
        normalize peak_prominences peak_widths qspline1d_eval residue residuez sos2tf sos2zpk step tf2sos
        tf2ss tf2zpk unique_roots vectorstrength zoom_fft
    """,
    "special": "log_softmax logsumexp multigammaln",
}
_CHECKED_DISTRIBUTIONS = """
    exponential logseries negative_binomial noncentral_chisquare noncentral_f power rayleigh triangular
    weibull zipf
"""
_LINALG, _RANDOM_STATE = "cupy._core._routines_linalg", "cupy.random:RandomState"

ROWS = (
    _product(
        "cupy.matmul",
        entry_points=(
            "cupy:ndarray.__matmul__",
            f"{_LINALG}:matmul",
            "cupy:matmul._ops_register._default_func",  # with `dtype`, `axes` and the like
        ),
    ),
    _product("cupy.dot", entry_points=("cupy:ndarray.dot",)),
    _product("cupy.tensordot", entry_points=(f"{_LINALG}:tensordot_core",)),
    _sort("cupy.ndarray.sort", ("a",), updates=("a",), entry_points=("cupy:ndarray.sort",)),
    _sort("cupy.argsort", entry_points=("cupy:ndarray.argsort",)),
    _sort("cupy.lexsort", entry_points=("cupy._sorting.sort:lexsort",)),
    _random("cupy.random.random", entry_points=(f"{_RANDOM_STATE}._random_sample_raw",)),
    _random("cupy.random.normal", entry_points=(f"{_RANDOM_STATE}._generate_normal",)),
    _random(
        "cupy.random.RandomState.tomaxint",
        entry_points=tuple(
            f"{_RANDOM_STATE}.{method}" for method in ("tomaxint", "_curand_generate", "_permutation")
        ),
    ),
    LibraryCall("cupy.random.Generator", entry_points=("cupy.random:Generator.*", "cupy.random:default_rng")),
    # CUB's kernels are named after the argument `op`.
    LibraryCall(
        "cupy.cuda.cub.cub_reduction",
        ("arr", "op", "axis", "dtype", "out"),
        entry_points=("cupy.cuda.cub:cub_reduction",),
    ),
    LibraryCall("cupy.cuda.cub.cub_scan", ("arr", "op"), entry_points=("cupy.cuda.cub:cub_scan",)),
    LibraryCall(
        "cupy.cuda.cub.cub_histogram",
        ("x", "out"),
        kernel="histogram",
        entry_points=("cupy.cuda.cub:cub_histogram",),
    ),
    LibraryCall(
        "cupy.fft.fft",
        (WORK_AREA, "a", "out"),
        updates=(WORK_AREA,),
        library=CUFFT,
        entry_points=("cupy.cuda.cufft:Plan1d.fft", "cupy.cuda.cufft:PlanNd.fft"),
    ),
    LibraryCall(
        "cupyx.cusparse.spmv",
        ("a", "x", "out"),
        capturable=False,
        library=CUSPARSE,
        entry_points=("cupyx.cusparse:spmv", "cupyx.cusparse:spmm"),
    ),
    *(_solver(f"cupy.linalg.{name}", entry_points=(f"cupy.linalg:{name}",)) for name in _SOLVERS.split()),
    *(
        _solver(f"cupy.linalg.{name}", waits=True, entry_points=(f"cupy.linalg:{name}",))
        for name in _WAITING_SOLVERS.split()
    ),
    LibraryCall("cupy.asfortranarray", entry_points=("cupy:asfortranarray",)),  # cuBLAS transposes
    *(_product(f"cupy.{name}", parameters=()) for name in ("einsum", "linalg.matrix_power")),
    *(_sort(f"cupy.{name}") for name in ("median", "partition", "sort_complex")),
    _sized_by_values("cupy.argpartition", kernel="sort"),
    *(_sized_by_values(f"cupy.{name}") for name in _WAITING.split()),
    *(_random(f"cupy.random.RandomState.{name}", waits=True) for name in _CHECKED_DISTRIBUTIONS.split()),
    *(
        _sized_by_values(f"cupyx.scipy.{module}.{name}")
        for module, names in _WAITING_IN_SCIPY.items()
        for name in names.split()
    ),
    _sized_by_values("cupy.histogram", spared_by="range"),
    _sized_by_values("cupy.place", updates=("arr",), partly=("arr",)),
    LibraryCall("cupy.average", waits_for="weights"),
    LibraryCall("cupy.repeat", waits_for="repeats"),
    *(_sort(f"cupy.{name}", waits_for="q") for name in ("percentile", "quantile")),
    *(_scatter(f"cupy.{name}") for name in ("put", "fill_diagonal")),
    _scatter("cupy.putmask", waits=True, capturable=False),
    LibraryCall("cupy.put_along_axis", writes=("arr",), partly=("arr",)),
    LibraryCall("cupy.copyto", writes=("dst",)),
    LibraryCall("cupy.ufunc.at", updates=("a",), partly=("a",), kernel="scatter_add"),
    _random("cupy.random.RandomState.shuffle", updates=("a",)),
    _sized_by_values("a[mask]", kernel="getitem_mask"),
    LibraryCall("a[indices]", ("a",), partly=("a",), kernel="take"),
    _scatter("a[indices] = values", kernel="scatter_update"),
    _scatter("a[mask] = values", waits=True, capturable=False, kernel="scatter_update_mask"),
    _transfer("cupy.ndarray.get", ("a", "stream"), waits=True),
    _transfer("cupy.ndarray.set", ("a", "arr", "stream"), writes=("a",)),
)
_BY_NAME = {row.name: row for row in ROWS}


@cache
def effects_of(name: str, like: str = "") -> LibraryCall:
    """A call without a row takes that of `like`, or else the default."""
    return _BY_NAME.get(name) or _BY_NAME.get(like) or LibraryCall(name)
