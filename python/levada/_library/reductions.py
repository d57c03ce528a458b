"""Reductions, scans and the moments built on them."""

import functools
import math
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements, releases
from levada._library.conversion import as_index_array
from levada._library.intrinsics import arg_extreme
from levada._library.parts import along, axes_of, axis_of, into, squared_magnitude

OMITTED = object()


@implements(np.sum, np.ndarray.sum)
def sum_(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = OMITTED,
    where: Any = True,
) -> Any:
    return np.add.reduce(a, axis, dtype, out, keepdims, initial, where)


@implements(np.prod, np.ndarray.prod)
def prod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = OMITTED,
    where: Any = True,
) -> Any:
    return np.multiply.reduce(a, axis, dtype, out, keepdims, initial, where)


@implements(np.min, np.amin, np.ndarray.min)
def min_(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = OMITTED,
    where: Any = True,
) -> Any:
    return np.minimum.reduce(a, axis, None, out, keepdims, initial, where)


@implements(np.max, np.amax, np.ndarray.max)
def max_(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = OMITTED,
    where: Any = True,
) -> Any:
    return np.maximum.reduce(a, axis, None, out, keepdims, initial, where)


@implements(np.any)
def any_(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    return np.logical_or.reduce(a, axis, bool, out, keepdims, where=where)


@implements(np.all)
def all_(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    return np.logical_and.reduce(a, axis, bool, out, keepdims, where=where)


def _truth_method(
    ufunc: Any,
    a: Any,
    /,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    """Unlike the functions, and whatever their documentation says, these take a `dtype`."""
    if dtype is not None and (isinstance(dtype, np.ndarray) or np.dtype(dtype) != np.bool_):
        raise Refusal("the methods any() and all() are supported with no `dtype` but bool")
    if out is not None and not isinstance(out, (np.ndarray, tuple)):
        raise TypeError("return arrays must be of ArrayType")
    return ufunc.reduce(a, axis, bool, out, keepdims, where=where)


if releases.ANY_AND_ALL_TAKE_NO_DTYPE:
    implements(np.ndarray.any)(any_)
    implements(np.ndarray.all)(all_)
else:
    implements(np.ndarray.any)(functools.partial(_truth_method, np.logical_or))
    implements(np.ndarray.all)(functools.partial(_truth_method, np.logical_and))


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = np.sum(np.asarray(a, bool), axis, keepdims=keepdims)
    return (
        count if releases.COUNT_NONZERO_GIVES_INTP or axis is not None or keepdims else int(count)
    )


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


@implements(np.ufunc.reduceat)
def _reduceat(
    ufunc: Any, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    a, starts = np.asarray(array), as_index_array(indices).astype(np.intp, casting="safe")
    if a.ndim == 0:
        raise TypeError("cannot reduceat on a scalar")
    k = axis_of(axis, a.ndim)
    if starts.ndim != 1:
        raise ValueError("the indices of reduceat must have one dimension")
    if np.any((starts < 0) | (starts >= a.shape[k])):
        raise IndexError("an index is out of bounds in reduceat")
    if dtype is None and out is not None:
        dtype = np.promote_types(out.dtype, a.dtype)
    rows = np.moveaxis(a, k, 0)
    kind = ufunc.accumulate(rows[:0], 0, dtype).dtype
    # NumPy lays out the result as a ufunc would, with no say for the reduced axis.
    model = np.broadcast_to(a[along(k, slice(1))], (*a.shape[:k], len(starts), *a.shape[k + 1 :]))
    result = np.moveaxis(np.empty_like(np.isnan(model), kind), k, 0)
    for position in range(len(starts)):
        start = int(starts[position])
        stop = int(starts[position + 1]) if position + 1 < len(starts) else len(rows)
        if stop > start + 1:
            result[position] = ufunc.reduce(rows[start:stop], 0, kind)
        else:
            result[position] = rows[start].astype(kind)
    return into(out, np.moveaxis(result, 0, k))


def count_over(a: Any, axis: Any, keepdims: bool = False, where: Any = True) -> Any:
    if where is True:
        return np.intp(math.prod(a.shape[k] for k in axes_of(axis, a.ndim)))
    return np.sum(np.broadcast_to(where, a.shape), axis, np.intp, keepdims=keepdims)


def _over(total: Any, count: Any) -> Any:
    """NumPy divides in double precision, and rounds the quotient to the total's type."""
    if isinstance(total, np.ndarray):
        return np.divide(total, count, out=total, casting="unsafe")
    return (total / count).astype(total.dtype)


@implements(np.mean, np.ndarray.mean)
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    a = np.asarray(a)
    if dtype is None and a.dtype == np.float16:
        wide = mean(a, axis, np.float32, out, keepdims, where=where)
        return wide.astype(np.float16) if out is None else out
    kind = np.float64 if dtype is None and a.dtype.kind in "biu" else dtype
    total = np.sum(a, axis, kind, out, keepdims, where=where)
    return _over(total, count_over(a, axis, keepdims, where))


@implements(np.var)
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    a = np.asarray(a)
    kind = np.float64 if dtype is None and a.dtype.kind in "biu" else dtype
    if mean is None:
        keeps = axis is not None
        total = np.sum(a, axis, kind, keepdims=keeps, where=where)
        mean = _over(total, count_over(a, axis, keeps, where))
    d = a - mean
    squares = squared_magnitude(d)
    freedom = count_over(a, axis, keepdims, where) - (ddof if correction is None else correction)
    return _over(np.sum(squares, axis, kind, out, keepdims, where=where), np.maximum(freedom, 0))


@implements(np.std)
def std(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    square = var(a, axis, dtype, out, ddof, keepdims, where=where, mean=mean, correction=correction)
    if isinstance(square, np.ndarray):
        return np.sqrt(square, out=square)
    return np.sqrt(square).astype(square.dtype)


def _moment_method(function: Any, a: Any, /, *args: Any, **keywords: Any) -> Any:
    if "correction" in keywords:
        raise TypeError("the methods var() and std() take no `correction`")
    return function(a, *args, **keywords)


implements(np.ndarray.var)(functools.partial(_moment_method, np.var))
implements(np.ndarray.std)(functools.partial(_moment_method, np.std))
