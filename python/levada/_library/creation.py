"""Making arrays."""

import math
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements, releases
from levada._library.intrinsics import constant, iota


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    result = np.empty(shape, np.asarray(fill_value).dtype if dtype is None else dtype, order)
    return _filled(result, fill_value)


def _filled(result: Any, value: Any) -> Any:
    is_cast = isinstance(value, (complex, np.generic)) or (
        isinstance(value, float) and result.dtype.kind in "iu"
    )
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


def _length(span: Any, step: Any) -> int:
    """How many elements `np.arange` makes."""
    if isinstance(span, (int, np.signedinteger)) and isinstance(step, (int, np.signedinteger)):
        if step != 0:
            return len(range(0, span, step))
        if isinstance(span, int) and isinstance(step, int):
            raise ZeroDivisionError("division by zero")
        raise ValueError("arange: cannot compute length")
    steps = float(span / step)
    if not abs(steps) < 2.0**63:
        raise ValueError("arange: cannot compute length")
    underflows = steps == 0 and span != 0 and math.copysign(1, steps) > 0
    return 1 if underflows else max(math.ceil(steps), 0)


@implements(np.arange)
def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    if stop is None:
        start, stop = 0, start
    start, step = 0 if start is None else start, 1 if step is None else step
    natural = np.result_type(np.intp, *[np.asarray(bound) for bound in (start, stop, step)])
    kind = natural if dtype is None else np.dtype(dtype)
    if natural.kind == "c" or kind.kind == "b":
        raise Refusal("np.arange is not supported on complex bounds, or with dtype=bool")
    positions = iota(_length(stop - start, step))
    if natural == kind == np.int64:
        return start + positions * step
    # NumPy assigns the first two elements, and takes its step from them.
    ends = np.zeros(2, kind)
    ends[0] = start if len(positions) > 0 else type(start)(0)
    second = start + step
    ends[1] = second if len(positions) > 1 else type(second)(0)
    working = np.float32 if kind == np.float16 else kind
    first, second = ends[0].astype(working), ends[1].astype(working)
    later = first + positions.astype(working) * (second - first)
    if kind.kind in "iu":
        return later
    result = np.where(positions > 1, later, np.where(positions == 0, first, second))
    return result.astype(kind, copy=False)


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    count = len(range(num))
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    kind = np.result_type(start, stop, 1.0)
    first, last = np.asarray(start, kind), np.asarray(stop, kind)
    intervals = count - 1 if endpoint else count
    delta = last - first
    if releases.LINSPACE_TAKES_EQUAL_INFINITIES:
        delta = np.asarray(np.where(first == last, 0, delta), order="C")[()]
    positions = iota(count)[(slice(None),) + (None,) * delta.ndim]
    ticks, step = positions.astype(kind), delta / max(intervals, 1)
    underflows = np.any(step == 0)
    result = np.where(underflows, ticks / max(intervals, 1) * delta, ticks * step) + first
    if endpoint:
        result = np.where(positions == max(intervals, 1), last, result)
    if constant(axis) != 0:
        result = np.moveaxis(result, 0, axis)
    if dtype is not None:
        is_integer = np.issubdtype(dtype, np.integer)
        result = (np.floor(result) if is_integer else result).astype(dtype, copy=False)
    return (result, step if intervals > 0 else math.nan) if retstep else result
