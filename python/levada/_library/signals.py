"""Convolution, and the window functions."""

import math
from typing import Any

import numpy as np

from levada._library import implements, releases
from levada._library.layouts import choose, element, settled, tabulate, windows
from levada._library.parts import with_rank

_SHORT_KERNEL = 32  # a longer one makes a dot product for each output worth its overhead
_BLOCK = 1024  # outputs that stay in the first cache while a short kernel passes over them

# I0(x) is a power series in x * x / 4. From 20 on, I0(x) * sqrt(x) / exp(x) is near one in 1 / x.
_ASYMPTOTIC_FROM = 20
_POWER_SERIES = tuple(1 / math.factorial(k) ** 2 for k in reversed(range(36)))
_ASYMPTOTIC_SERIES = tuple(
    math.prod((2 * j + 1) ** 2 / (8 * j + 8) for j in range(k)) / math.sqrt(2 * math.pi)
    for k in reversed(range(24))
)


def _vectors(a: Any, v: Any, mode: Any) -> Any:
    if a.ndim != 1 or v.ndim != 1 or len(a) == 0 or len(v) == 0:
        raise ValueError("both arguments must have one dimension, and cannot be empty")
    if mode not in ("valid", "same", "full", 0, 1, 2):
        raise ValueError("mode must be one of 'valid', 'same', or 'full'")
    kind = np.result_type(a, v)
    return np.ascontiguousarray(a, kind), np.ascontiguousarray(v, kind)


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = _vectors(with_rank(a, 1), with_rank(v, 1), mode)
    longer, shorter = (v, a) if settled(len(a) < len(v)) else (a, v)
    return _correlation(longer, shorter[::-1].copy(), mode, len(shorter) // 2)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = _vectors(np.asarray(a), np.asarray(v), mode)
    is_swapped = settled(len(a) < len(v))
    longer, kernel = (v[::-1].conj().copy(), a[::-1].copy()) if is_swapped else (a, v.conj())
    return _correlation(longer, kernel, mode, (len(kernel) - is_swapped) // 2)


def _run(a: Any, start: int, count: int) -> Any:
    return element(windows(a, 0, count), (start,))


def _correlation(a: Any, kernel: Any, mode: Any, middle: int) -> Any:
    """The ends get shorter sums. Padding with zeros would turn an infinity into NaN."""
    n, m = len(a), len(kernel)
    if mode in ("valid", 0):
        lead, count = 0, n - m + 1
    else:
        lead, count = (middle, n) if mode in ("same", 1) else (m - 1, n + m - 1)

    def dot(i: int) -> Any:
        first = max(lead - i, 0)
        terms = min(m, n + lead - i) - first
        return np.dot(_run(a, i + first - lead, terms), _run(kernel, first, terms))

    if a.dtype == np.float16 or settled(m > _SHORT_KERNEL):
        return tabulate(np.empty(count, a.dtype), dot)
    result = np.zeros(count, a.dtype)
    for block in range(0, count, _BLOCK):
        for k in range(m):
            for i in range(max(block, lead - k), min(block + _BLOCK, count, n + lead - k)):
                result[i] += element(a, (i + k - lead,)) * kernel[k]
    return result


def _across(points: Any) -> Any:
    """Points from -1 to 1. A single one is in the middle."""
    count = int(points) if isinstance(points, (int, np.integer)) else float(points) * (points >= 1)
    steps = np.arange(1 - count, count, 2)
    return steps / choose(count == 1, 1.0, float(count - 1))


@implements(np.hanning)
def hanning(M: Any) -> Any:
    return 0.5 + 0.5 * np.cos(np.pi * _across(M))


@implements(np.hamming)
def hamming(M: Any) -> Any:
    return 0.54 + 0.46 * np.cos(np.pi * _across(M))


@implements(np.blackman)
def blackman(M: Any) -> Any:
    angle = np.pi * _across(M)
    return np.where(M == 1, 1.0, 0.42 + 0.5 * np.cos(angle) + 0.08 * np.cos(2 * angle))


@implements(np.bartlett)
def bartlett(M: Any) -> Any:
    return 1 - abs(_across(M))


@implements(np.kaiser)
def kaiser(M: Any, beta: Any) -> Any:
    middle, shape = choose(M == 1, 1.0, (float(M) - 1) / 2), np.float64(beta)
    heights = np.sqrt(1 - ((np.arange(M) - middle) / middle) ** 2)
    return np.where(M == 1, 1.0, i0(shape * heights) / _bessel(abs(shape)))


def _series(coefficients: Any, x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def _bessel(x: Any) -> Any:
    wide = np.float64(x)
    if wide < _ASYMPTOTIC_FROM:
        return _series(_POWER_SERIES, wide * wide / 4)
    if releases.I0_REACHES_THE_LARGEST_FLOAT:
        root = np.exp(x / 2)
        scaled = root * (_series(_ASYMPTOTIC_SERIES, 1 / wide) / np.sqrt(wide))
        return wide if wide == math.inf else scaled * root
    return np.exp(x) * _series(_ASYMPTOTIC_SERIES, 1 / wide) / np.sqrt(wide)


@implements(np.i0)
def i0(x: Any) -> Any:
    a = np.asarray(x)
    if a.dtype.kind == "c":
        raise TypeError("i0 not supported for complex values")
    a = a if a.dtype.kind == "f" else a.astype(float)
    return tabulate(np.empty_like(a), lambda *at: _bessel(abs(a[at])))
