"""The operators and methods of cupy.ndarray that launch work. Importing this adds them to the class."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from inflight.devices.sim.cupy import by_rule, costs, general, indexing, kernels, transfers, ufuncs
from inflight.devices.sim.cupy.array import ndarray, view_of
from inflight.devices.sim.cupy.compute import compute, elementwise, reduction
from inflight.devices.sim.driver.arrays import is_basic, layout, sliced
from inflight.devices.sim.driver.core import driver
from inflight.devices.sim.subset import only_defaults
from inflight.effects.library_calls import effects_of


def _fetching(convert: Callable[..., Any]) -> Any:
    """A conversion that needs the values on the host, and so waits."""
    return lambda self, *args: convert(self.get(), *args)


def _operator(name: str) -> Any:
    def apply(*operands: Any) -> Any:
        if not isinstance(operands[-1], ndarray):  # CuPy asks first whether a scalar would rather do it
            driver().host.owe_us(driver().profile.cupy_scalar_us)
        return ufuncs.named(name)(*operands)

    return apply


def _arithmetic(name: str) -> tuple[Any, Any, Any]:
    """The operator, its reflection and its in-place form."""
    function = ufuncs.named(name)
    return _operator(name), lambda a, b: function(b, a), lambda a, b: function(a, b, out=a)


def _reducing(name: str) -> Any:
    return lambda self, axis=None, out=None, keepdims=False: reduction(name, self, axis, out, keepdims)


def _accumulating(name: str, keepdims: bool | None = False) -> Any:
    return lambda self, axis=None, dtype=None, out=None, keepdims=keepdims: reduction(
        name, self, axis, out, keepdims, dtype=dtype
    )


def _deviation(name: str) -> Any:
    return lambda self, axis=None, dtype=None, out=None, ddof=0, keepdims=False: reduction(
        name, self, axis, out, keepdims, dtype=dtype, ddof=ddof
    )


def _locating(name: str) -> Any:
    def method(
        self: Any, axis: Any = None, out: Any = None, dtype: Any = None, keepdims: bool = False
    ) -> Any:
        only_defaults(f"cupy.{name}", dtype=(dtype, None))
        return reduction(name, self, axis, out, keepdims)

    return method


def _as_function(name: str) -> Any:
    return lambda self, *args, **kwargs: getattr(sys.modules["cupy"], name)(self, *args, **kwargs)


class _Methods(ndarray):
    __float__, __int__, __complex__ = map(_fetching, (float, int, complex))
    __str__, __repr__, __format__ = map(_fetching, (str, repr, format))

    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("true_divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder")
    __pow__, __rpow__, __ipow__ = _arithmetic("power")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("left_shift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("right_shift")
    __neg__, __pos__, __abs__, __invert__ = map(_operator, ("negative", "positive", "absolute", "invert"))
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("less", "less_equal", "greater", "greater_equal"))
    __eq__, __ne__ = map(_operator, ("equal", "not_equal"))

    min, max, any, all = map(_reducing, ("min", "max", "any", "all"))
    sum, mean, prod = _accumulating("sum"), _accumulating("mean"), _accumulating("prod", keepdims=None)
    std, var = map(_deviation, ("std", "var"))
    argmin, argmax = map(_locating, ("argmin", "argmax"))
    argsort, argpartition, cumprod, ptp = map(_as_function, ("argsort", "argpartition", "cumprod", "ptp"))
    repeat, searchsorted, trace, choose = map(_as_function, ("repeat", "searchsorted", "trace", "choose"))
    conj, conjugate, diagonal, swapaxes = map(_as_function, ("conj", "conjugate", "diagonal", "swapaxes"))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        home = "cupy" if hasattr(np, ufunc.__name__) else "cupyx.scipy.special"
        function = getattr(importlib.import_module(home), ufunc.__name__)
        # NumPy turns its own scalar into an array before it compares one with ours.
        scalars = [
            value[()] if isinstance(value, np.ndarray) and not value.ndim else value for value in inputs
        ]
        return getattr(function, method)(*scalars, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        home = sys.modules["cupy"]
        for part in [*function.__module__.split(".")[1:], function.__name__]:
            home = getattr(home, part)
        return home(*args, **kwargs)  # type: ignore[operator]

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(
                "The truth value of an array with more than one element is ambiguous. Use a.any() or a.all()"
            )
        return bool(self.get())

    def __iter__(self) -> Iterator[ndarray]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return self._sharing(sliced(self._view, key)) if is_basic(key) else indexing.gather(self._view, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not is_basic(key):
            indexing.scatter(self._view, key, value)
            return
        target = self[key]._view
        # `x[1:] += y` ends by assigning a view to itself, which CuPy skips.
        if not isinstance(value, ndarray) or value._view.__array_interface__ != target.__array_interface__:
            transfers.assign(target, value)

    def __matmul__(self, other: Any) -> Any:
        if {self.ndim, view_of(other, "matmul").ndim} <= {1, 2}:
            return self.dot(other)
        cost = costs.product(self._view, other._view) if self.ndim and other.ndim else None
        return general.run(
            effects_of("cupy.matmul"), lambda it: it["a"] @ it["b"], {"a": self, "b": other}, cost=cost
        )

    def __divmod__(self, other: Any) -> Any:
        return ufuncs.named("divmod")(self, other)

    def __copy__(self) -> ndarray:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> ndarray:
        return self.copy()

    def __reduce__(self) -> Any:
        return transfers.upload_new, (self.get(), None, None)

    def get(self, stream: Any = None, order: str = "C", out: Any = None, blocking: bool = True) -> np.ndarray:
        return transfers.download(self._view, stream, order, out, blocking)

    def set(self, arr: np.ndarray, stream: Any = None) -> None:
        transfers.upload(self._view, arr, stream)

    def item(self) -> Any:
        return self.get().item()

    def tolist(self) -> Any:
        return self.get().tolist()

    def tobytes(self, order: str = "C") -> bytes:
        return self.get().tobytes(order)  # type: ignore[arg-type]

    def fill(self, value: Any) -> None:
        transfers.assign(self._view, value)

    def copy(self, order: str = "C") -> Any:
        return transfers.copied_here(self._view, order)

    def astype(
        self, dtype: Any, order: str = "K", casting: Any = None, subok: Any = None, copy: bool = True
    ) -> Any:
        only_defaults("cupy.ndarray.astype", casting=(casting, None), subok=(subok, None))
        if not copy and self.dtype == dtype and order == "K":
            return self
        return transfers.copied(self._view, dtype, order)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> ndarray:
        shape = shape[0] if len(shape) == 1 else shape
        reshaped = self._view.reshape(shape, order=order, copy=copy)  # type: ignore[call-overload]
        if self.size and not np.may_share_memory(reshaped, self._view):
            return self.copy(order).reshape(shape, order=order)
        return self._sharing(reshaped)

    def ravel(self, order: str = "C") -> ndarray:
        return self.reshape(-1, order=layout(self, order))

    def flatten(self, order: str = "C") -> ndarray:
        return self.copy(order).ravel(order)

    def cumsum(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        shape = (self.size,) if axis is None else self.shape
        return compute(
            "cupy.cumsum",
            lambda values: values.cumsum(axis, dtype),
            [self._view],
            shape,
            out,
            cost=costs.scan(self._view, axis),
        )

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        if min is None:
            return ufuncs.named("minimum")(self, max, out=out)
        if max is None:
            return ufuncs.named("maximum")(self, min, out=out)
        return elementwise("cupy.clip", np.clip, (self, min, max), out)

    def round(self, decimals: int = 0, out: Any = None) -> Any:
        return elementwise("cupy.round", lambda values: np.round(values, decimals), (self,), out)

    def nonzero(self) -> tuple[ndarray, ...]:
        return indexing.nonzero(self._view)

    def take(self, indices: Any, axis: Any = None, out: Any = None) -> Any:
        source: Any = self.ravel() if axis is None else self
        chosen = indices if isinstance(indices, ndarray) else np.asarray(indices, int)
        result = source[(slice(None),) * normalize_axis_index(axis or 0, source.ndim) + (chosen,)]
        if out is not None:
            out[...] = result
        return result if out is None else out

    def put(self, indices: Any, values: Any, mode: str = "wrap") -> None:
        given = (
            v if isinstance(v, ndarray) else transfers.upload_new(v, None, None) for v in (indices, values)
        )
        by_rule.function("cupy.put", np.put)(self, *given, mode)

    def partition(self, kth: Any, axis: int = -1) -> None:
        general.run(
            effects_of("cupy.ndarray.sort"), lambda it: it["a"].partition(kth, axis), {"a": self}, kth
        )

    def compress(self, condition: Any, axis: Any = None, out: Any = None) -> Any:
        return sys.modules["cupy"].compress(condition, self, axis, out)

    def dot(self, b: Any, out: Any = None) -> Any:
        left, right = self._view, view_of(b, "dot")
        if not {left.ndim, right.ndim} <= {1, 2}:
            return by_rule.function("cupy.dot", np.dot)(self, b, out)
        if left.shape[-1] != right.shape[0]:
            raise ValueError(f"Axis dimension mismatch: {left.shape} and {right.shape}")
        shape = left.shape[:-1] + right.shape[1:]
        cost = costs.product(left, right)
        # CuPy has kernels of its own for two vectors, and for integers.
        uses_cublas = shape and np.result_type(left, right).kind in "fc"
        return compute("cupy.dot" if uses_cublas else "dot", np.dot, [left, right], shape, out, cost=cost)

    def sort(self, axis: int = -1, kind: Any = None) -> None:
        view = self._view
        if not view.flags.c_contiguous:
            raise NotImplementedError("Sorting non-contiguous array is not supported.")
        kernels.launch("cupy.ndarray.sort", lambda: view.sort(axis), [view], view, costs.sort(view, axis))


for _name, _method in vars(_Methods).items():
    if isinstance(_method, FunctionType):
        _method.__name__, _method.__qualname__ = _name, f"ndarray.{_name}"
        setattr(ndarray, _name, _method)
