"""Making arrays."""

import math
from typing import Any

import numpy as np

from levada._library import implements
from levada._library.intrinsics import iota


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    result = np.empty(shape, np.asarray(fill_value).dtype if dtype is None else dtype, order)
    return _filled(result, fill_value)


def _filled(result: Any, value: Any) -> Any:
    is_cast = isinstance(value, (float, complex, np.generic)) and result.dtype.kind in "iu"
    result[...] = np.asarray(value) if is_cast else value  # an array converts with no check
    return result


@implements(np.zeros)
def zeros(shape: Any, dtype: Any = float, order: Any = "C") -> Any:
    return full(shape, 0, np.dtype(dtype), order)


@implements(np.ones)
def ones(shape: Any, dtype: Any = float, order: Any = "C") -> Any:
    return full(shape, 1, np.dtype(dtype), order)


@implements(np.full_like)
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Any:
    return _filled(np.empty_like(a, dtype, order, shape=shape), fill_value)


@implements(np.zeros_like)
def zeros_like(a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    return full_like(a, 0, dtype, order, shape=shape)


@implements(np.ones_like)
def ones_like(a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    return full_like(a, 1, dtype, order, shape=shape)


@implements(np.ndarray.fill)
def fill(a: Any, value: Any, /) -> None:
    a[...] = value


@implements(np.copy)
def copy(a: Any, order: Any = "K") -> Any:
    return np.array(a, order=order)


@implements(np.ndarray.copy)
def _copy_method(a: Any, /, order: Any = "C") -> Any:
    return a.astype(a.dtype, order)


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return np.array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None) -> Any:
    return np.array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.eye)
def eye(N: int, M: Any = None, k: int = 0, dtype: Any = float, order: Any = "C") -> Any:
    result = np.empty((N, N if M is None else M), dtype, order)
    result[...] = iota(N)[:, None] + k == iota(result.shape[1])
    return result


@implements(np.identity)
def identity(n: int, dtype: Any = float) -> Any:
    return eye(n, dtype=dtype)


@implements(np.tri)
def tri(N: int, M: Any = None, k: int = 0, dtype: Any = float) -> Any:
    return (iota(N)[:, None] + k >= iota(N if M is None else M)).astype(dtype)


@implements(np.arange)
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    if stop is None:
        start, stop = 0, start
    bounds = start, stop, step
    if all(isinstance(bound, (int, np.integer)) for bound in bounds):
        count = len(range(start, stop, step)) if step else 1 // 0
    else:
        count = max(math.ceil((stop - start) / step), 0)
    if dtype is None:
        dtype = np.result_type(np.intp, *[np.asarray(bound) for bound in bounds])
    # NumPy takes its step from the first two elements.
    first, second = np.asarray(start).astype(dtype)[()], np.asarray(start + step).astype(dtype)[()]
    return first + iota(count).astype(dtype) * (second - first)


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
) -> Any:
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    kind = np.result_type(start, stop, 1.0)
    first, last = np.asarray(start, kind), np.asarray(stop, kind)
    intervals = num - 1 if endpoint else num
    delta = last - first
    ticks = iota(num).astype(kind)[(slice(None),) + (None,) * delta.ndim]
    step = delta / max(intervals, 1)
    underflows = np.any(step == 0)
    result = np.where(underflows, ticks / max(intervals, 1) * delta, ticks * step) + first
    if endpoint and num > 1:
        result[-1] = last
    if dtype is not None:
        is_integer = np.issubdtype(dtype, np.integer)
        result = (np.floor(result) if is_integer else result).astype(dtype, copy=False)
    return (result, step if intervals > 0 else math.nan) if retstep else result
