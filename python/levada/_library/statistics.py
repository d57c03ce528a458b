"""Ranges, weighted averages and covariances."""

from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements, releases
from levada._library.layouts import settled
from levada._library.parts import axes_of


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    if out is not None and releases.PTP_WRITES_LAST:  # `out` may be a part of `a`
        least = np.min(a, axis, None, keepdims)
        return np.subtract(np.max(a, axis, out, keepdims), least, out=out)
    return np.subtract(np.max(a, axis, out, keepdims), np.min(a, axis, None, keepdims), out=out)


def _aligned(weights: Any, a: Any, axis: Any) -> Any:
    """Weights for just the reduced axes get the rank of `a`."""
    if weights.ndim == a.ndim and settled(weights.shape == a.shape):
        return weights
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = axes_of(axis, a.ndim)
    if weights.shape != tuple(a.shape[k] for k in axes):
        raise ValueError(
            "Shape of weights must be consistent with shape of a along specified axis."
        )
    padded = weights[(...,) + (None,) * (a.ndim - len(axes))]
    return np.moveaxis(padded, tuple(range(len(axes))), axes)


@implements(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = np.asarray(a)
    if weights is None:
        result = a.mean(axis, keepdims=keepdims)
        total = result.dtype.type(a.size / result.size)
    else:
        weights = _aligned(np.asarray(weights), a, axis)
        kind = np.result_type(a if a.dtype.kind in "fc" else np.float64, weights)
        total = weights.sum(axis, kind, keepdims=keepdims)
        if np.any(total == 0):
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        result = np.multiply(a, weights, dtype=kind).sum(axis, keepdims=keepdims) / total
    if not returned:
        return result
    if total.ndim == result.ndim and settled(total.shape == result.shape):
        return result, total
    return result, np.broadcast_to(total, result.shape).copy()


def _sample_weights(weights: Any, count: int, name: str) -> Any:
    weights = np.asarray(weights, float)
    if name == "fweights" and np.any(weights != np.rint(weights)):
        raise TypeError("fweights must be integer")
    if weights.ndim > 1 or weights.shape[0] != count:
        raise RuntimeError(f"{name} must have one entry for each sample")
    if np.any(weights < 0):
        raise ValueError(f"{name} cannot be negative")
    return weights


def _variables(m: Any, y: Any, rowvar: bool, dtype: Any) -> Any:
    """A matrix with a row for each variable."""
    given = [np.asarray(each) for each in ((m,) if y is None else (m, y))]
    if any(each.ndim > 2 for each in given):
        raise ValueError("the variables have more than 2 dimensions")
    kind = np.result_type(np.float64, *given) if dtype is None else np.dtype(dtype)
    if kind.kind not in "fc":
        raise Refusal("a covariance is supported in floating-point dtypes alone")
    first = np.array(given[0], kind, copy=None, ndmin=2)
    first = first if rowvar or given[0].ndim == 1 else first.T
    if y is None or settled(len(first) == 0):
        return first
    second = np.array(given[1], kind, copy=None, ndmin=2)
    return np.concatenate((first, second if rowvar or settled(len(second) == 1) else second.T))


@implements(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    x = _variables(m, y, rowvar, dtype)
    if settled(len(x) == 0):
        return np.empty((0, 0))
    lost, count = int(not bias) if ddof is None else ddof, x.shape[1]
    weights = None if fweights is None else _sample_weights(fweights, count, "fweights")
    if aweights is not None:
        aweights = _sample_weights(aweights, count, "aweights")
        if weights is None:
            weights = aweights
        else:
            weights *= aweights  # in the caller's array, if that is of float64, as in NumPy
    total = np.float64(count) if weights is None else weights.sum()
    if aweights is not None and lost != 0:
        freedom = total - lost * np.sum(weights * aweights) / total
    else:
        freedom = total - lost

    centered = (x - average(x, 1, weights)[:, None]).astype(x.dtype, copy=False)
    products = centered @ (centered if weights is None else centered * weights).T.conj()
    products *= 1 / np.maximum(freedom, 0)
    return products[0, 0, ...] if settled(len(x) == 1) else products


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    c = cov(x, y, rowvar, dtype=dtype)
    if c.ndim == 0:
        return c / c
    deviations = np.sqrt(np.diagonal(c).real)
    result = c / deviations[:, None] / deviations
    for part in (result.real, result.imag) if c.dtype.kind == "c" else (result,):
        np.clip(part, -1, 1, out=part)
    return result
