"""The reductions and scans that skip NaN."""

from typing import Any

import numpy as np

from levada._library import implements
from levada._library.parts import axes_of, deliver, scalar_or_array, squared_magnitude


def _replaced(a: Any, value: float) -> Any:
    a = np.asarray(a)
    return np.where(a != a, a.dtype.type(value), a) if a.dtype.kind in "fc" else a


@implements(np.nansum)
def nansum(a: Any, *args: Any, **options: Any) -> Any:
    return np.sum(_replaced(a, 0), *args, **options)


@implements(np.nanprod)
def nanprod(a: Any, *args: Any, **options: Any) -> Any:
    return np.prod(_replaced(a, 1), *args, **options)


@implements(np.nancumsum)
def nancumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return np.cumsum(_replaced(a, 0), axis, dtype, out)


@implements(np.nancumprod)
def nancumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return np.cumprod(_replaced(a, 1), axis, dtype, out)


@implements(np.nanmin)
def nanmin(a: Any, axis: Any = None, out: Any = None, *args: Any, **options: Any) -> Any:
    return np.fmin.reduce(a, axis, None, out, *args, **options)


@implements(np.nanmax)
def nanmax(a: Any, axis: Any = None, out: Any = None, *args: Any, **options: Any) -> Any:
    return np.fmax.reduce(a, axis, None, out, *args, **options)


def _with_a_number(a: Any, axis: Any) -> Any:
    a = np.asarray(a)
    if a.dtype.kind in "fc" and a.size and np.any(np.all(a != a, axis)):
        raise ValueError("All-NaN slice encountered")
    return a


@implements(np.nanargmin)
def nanargmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return np.argmin(_replaced(_with_a_number(a, axis), np.inf), axis, out, keepdims=keepdims)


@implements(np.nanargmax)
def nanargmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return np.argmax(_replaced(_with_a_number(a, axis), -np.inf), axis, out, keepdims=keepdims)


def _require_inexact(dtype: Any, out: Any) -> None:
    if dtype is not None and np.dtype(dtype).kind not in "fc":
        raise TypeError("If a is inexact, then dtype must be inexact")
    if out is not None and out.dtype.kind not in "fc":
        raise TypeError("If a is inexact, then out must be inexact")


def _over(total: Any, count: Any) -> Any:
    return (total / count).astype(total.dtype, copy=False)


def _counted(a: Any, where: Any) -> Any:
    return a == a if where is True else (a == a) & np.broadcast_to(where, a.shape)


def _total(a: Any, counted: Any, axis: Any, dtype: Any, keepdims: bool) -> Any:
    return np.sum(np.where(counted, a, a.dtype.type(0)), axis, dtype, keepdims=keepdims)


@implements(np.nanmean)
def nanmean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    a = np.asarray(a)
    if a.dtype.kind not in "fc":
        return np.mean(a, axis, dtype, out, keepdims, where=where)
    _require_inexact(dtype, out)
    counted = _counted(a, where)
    count = np.sum(counted, axis, keepdims=keepdims)
    return deliver(out, _over(_total(a, counted, axis, dtype, keepdims), count))


@implements(np.nanvar)
def nanvar(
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
    a = np.asarray(a)
    if correction is not None:
        if ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        ddof = correction
    if a.dtype.kind not in "fc":
        given = {} if mean is None else {"mean": mean}
        return np.var(a, axis, dtype, out, ddof, keepdims, where=where, **given)
    _require_inexact(dtype, out)
    counted = _counted(a, where)
    count = np.sum(counted, axis, keepdims=True)
    if mean is None:
        mean = _over(_total(a, counted, axis, dtype, True), count)
    d = np.empty_like(a)
    d[...] = a - mean
    squares = squared_magnitude(d)
    total = _total(squares, counted, axis, dtype, keepdims)
    freedom = (count if keepdims else np.squeeze(count, axes_of(axis, a.ndim))) - ddof
    result = np.where(freedom > 0, _over(total, freedom), total.dtype.type(np.nan))
    return deliver(out, scalar_or_array(result))


@implements(np.nanstd)
def nanstd(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, *args: Any, **options: Any
) -> Any:
    variance = nanvar(a, axis, dtype, out, *args, **options)
    if isinstance(variance, np.ndarray):
        return np.sqrt(variance, out=variance)
    return np.sqrt(variance).astype(variance.dtype)
