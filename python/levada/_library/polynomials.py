"""Polynomials as arrays of coefficients. A short one is unrolled, and so fuses into one loop."""

from typing import Any

import numpy as np

from levada._library import implements
from levada._library.intrinsics import iota
from levada._library.layouts import settled, unrolled
from levada._library.parts import with_rank


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    x = np.asarray(x)
    y = np.zeros_like(x)
    for coefficient in unrolled(np.asarray(p)):
        y = y * x + coefficient
    return y


def _order(m: Any) -> int:
    if int(m) < 0:
        raise ValueError("the order of a derivative or an integral must not be negative")
    return int(m)


@implements(np.polyder)
def polyder(p: Any, m: int = 1) -> Any:
    p = np.asarray(p)
    for _ in unrolled(range(_order(m))):
        p = p[:-1] * (len(p) - 1 - iota(len(p) - 1))
    return p


@implements(np.polyint)
def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    p, m, constants = np.asarray(p), _order(m), with_rank(0.0 if k is None else k, 1)
    if settled(len(constants) == 1 and m > 1):
        constants = constants[0] * np.ones(m)
    if len(constants) < m:
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    for step in unrolled(range(m)):
        p = np.concatenate((p / (len(p) - iota(len(p))), constants[step : step + 1]))
    return p


def _of_equal_degree(a1: Any, a2: Any) -> Any:
    first, second = with_rank(a1, 1), with_rank(a2, 1)
    if settled(len(first) == len(second)):
        return first, second
    length = max(len(first), len(second))
    return [np.concatenate((np.zeros(length - len(a), a.dtype), a)) for a in (first, second)]


@implements(np.polyadd)
def polyadd(a1: Any, a2: Any) -> Any:
    return np.add(*_of_equal_degree(a1, a2))


@implements(np.polysub)
def polysub(a1: Any, a2: Any) -> Any:
    return np.subtract(*_of_equal_degree(a1, a2))


def _without_leading_zeros(p: Any) -> Any:
    p = with_rank(p, 1)
    if p.ndim > 1:
        raise ValueError("Polynomial must be 1d only.")
    start = 0
    while start < len(p) - 1 and p[start] == 0:
        start += 1
    return p[start:] if settled(len(p) > 0) else np.zeros(1, p.dtype)


@implements(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    return np.convolve(_without_leading_zeros(a1), _without_leading_zeros(a2))


def _series(x: Any, c: Any, tensor: bool) -> Any:
    """The points, and the coefficients from the highest degree down."""
    c = with_rank(c, 1)
    c = c if c.dtype.kind in "fc" else c.astype(float)
    x = np.asarray(x) if isinstance(x, (tuple, list)) else x
    if isinstance(x, np.ndarray) and tensor:
        c = c[(..., *[None for _ in x.shape])]
    return x, unrolled(c[::-1])


@implements(np.polynomial.polynomial.polyval)
def _power_series(x: Any, c: Any, tensor: bool = True) -> Any:
    x, c = _series(x, c, tensor)
    y = c[0] + x * 0
    for coefficient in c[1:]:
        y = coefficient + y * x
    return y


@implements(np.polynomial.chebyshev.chebval)
def chebval(x: Any, c: Any, tensor: bool = True) -> Any:
    x, c = _series(x, c, tensor)
    if len(c) == 1:
        return c[0] + 0 * x
    low, high = c[1], c[0]
    for coefficient in c[2:]:
        low, high = coefficient - high, low + high * (2 * x)
    return low + high * x


@implements(np.polynomial.legendre.legval)
def legval(x: Any, c: Any, tensor: bool = True) -> Any:
    x, c = _series(x, c, tensor)
    if len(c) == 1:
        return c[0] + 0 * x
    low, high, n = c[1], c[0], len(c)
    for coefficient in c[2:]:
        n -= 1
        low, high = coefficient - high * ((n - 1) / n), low + high * x * ((2 * n - 1) / n)
    return low + high * x
