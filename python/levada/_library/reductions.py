"""Reductions, scans and the moments built on them."""

import math
from typing import Any

import numpy as np

from levada._library import implements
from levada._library.intrinsics import arg_extreme
from levada._library.shapes import axes_of


def into(out: Any, result: Any) -> Any:
    """What a function with an `out` keyword returns."""
    if out is None:
        return result
    if out.shape != np.shape(result):
        raise ValueError("output parameter has the wrong shape")
    out[...] = result
    return out


@implements(np.sum, np.ndarray.sum)
def sum_(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
) -> Any:
    return np.add.reduce(a, axis, dtype, out, keepdims, initial)


@implements(np.prod, np.ndarray.prod)
def prod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
) -> Any:
    return np.multiply.reduce(a, axis, dtype, out, keepdims, initial)


@implements(np.min, np.amin, np.ndarray.min)
def min_(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, initial: Any = None
) -> Any:
    return np.minimum.reduce(a, axis, None, out, keepdims, initial)


@implements(np.max, np.amax, np.ndarray.max)
def max_(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, initial: Any = None
) -> Any:
    return np.maximum.reduce(a, axis, None, out, keepdims, initial)


@implements(np.any, np.ndarray.any)
def any_(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    return np.logical_or.reduce(a, axis, bool, out, keepdims)


@implements(np.all, np.ndarray.all)
def all_(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    return np.logical_and.reduce(a, axis, bool, out, keepdims)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(np.asarray(a) != 0, axis, keepdims=keepdims)


@implements(np.argmin, np.ndarray.argmin)
def argmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return into(out, arg_extreme(False, a, axis, keepdims))


@implements(np.argmax, np.ndarray.argmax)
def argmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return into(out, arg_extreme(True, a, axis, keepdims))


@implements(np.cumsum, np.ndarray.cumsum)
def cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return np.add.accumulate(np.ravel(a) if axis is None else a, axis or 0, dtype, out)


@implements(np.cumprod, np.ndarray.cumprod)
def cumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return np.multiply.accumulate(np.ravel(a) if axis is None else a, axis or 0, dtype, out)


def count_over(a: Any, axis: Any) -> Any:
    return np.intp(math.prod(a.shape[k] for k in axes_of(axis, a.ndim)))


def _over(total: Any, count: Any) -> Any:
    """NumPy divides in double precision, and rounds the quotient to the total's type."""
    return (total / count).astype(total.dtype, copy=False)


@implements(np.mean, np.ndarray.mean)
def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False
) -> Any:
    a = np.asarray(a)
    if dtype is None and a.dtype == np.float16:
        return into(out, mean(a, axis, np.float32, None, keepdims).astype(np.float16))
    kind = np.float64 if dtype is None and a.dtype.kind in "biu" else dtype
    return into(out, _over(np.sum(a, axis, kind, keepdims=keepdims), count_over(a, axis)))


@implements(np.var, np.ndarray.var)
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
) -> Any:
    a = np.asarray(a)
    kind = np.float64 if dtype is None and a.dtype.kind in "biu" else dtype
    count = count_over(a, axis)
    d = a - _over(np.sum(a, axis, kind, keepdims=True), count)
    squares = d.real * d.real + d.imag * d.imag if d.dtype.kind == "c" else d * d
    return into(
        out, _over(np.sum(squares, axis, kind, keepdims=keepdims), np.maximum(count - ddof, 0))
    )


@implements(np.std, np.ndarray.std)
def std(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
) -> Any:
    return into(out, np.sqrt(var(a, axis, dtype, None, ddof, keepdims)))
