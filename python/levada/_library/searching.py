"""Binary search in sorted arrays."""

from typing import Any

import numpy as np

from levada._library import implements, releases
from levada._library.lanes import load, store

_BATCH = 256
_NOT_MONOTONIC = "bins must be monotonically increasing or decreasing"


def _sorts_before(a: Any, b: Any) -> Any:
    """The order of `np.sort`, which has NaN last, for scalars of one dtype."""
    if a.dtype.kind == "c":
        a_gaps = 2 * np.isnan(a.real) + np.isnan(a.imag)
        b_gaps = 2 * np.isnan(b.real) + np.isnan(b.imag)
        by_value = (a.real < b.real) | (~(b.real < a.real) & (a.imag < b.imag))
        return (a_gaps < b_gaps) | ((a_gaps == b_gaps) & by_value)
    return ~(a >= b) & (a == a) if a.dtype.kind == "f" else a < b


def _advance(ordered: Any, value: Any, low: Any, half: Any, right: bool, sorter: Any) -> Any:
    """One step of a search, with no branch on the data."""
    kind, position = np.promote_types(ordered.dtype, value.dtype).type, low + half - 1
    if sorter is not None:
        position = np.intp(load(sorter, position))
        if position < 0 or position >= len(ordered):
            raise ValueError("Sorter index out of range.")
    item = kind(load(ordered, position))
    is_passed = ~_sorts_before(kind(value), item) if right else _sorts_before(item, kind(value))
    return low + (half & -np.intp(is_passed))


def insertion_point(ordered: Any, value: Any, right: bool, sorter: Any = None) -> Any:
    low, candidates = np.intp(0), np.intp(len(ordered)) + 1
    while candidates > 1:
        low = _advance(ordered, value, low, candidates >> 1, right, sorter)
        candidates -= candidates >> 1
    return low


def insertion_points(ordered: Any, values: Any, right: bool, sorter: Any = None) -> Any:
    """A batch of searches takes each step together, so that their cache misses overlap."""
    if values.ndim == 0:
        return insertion_point(ordered, values[()], right, sorter)
    flat = np.ravel(values)
    lows = np.zeros(len(flat), np.intp)
    for start in range(0, len(flat), _BATCH):
        candidates = np.intp(len(ordered)) + 1
        while candidates > 1:
            half = candidates >> 1
            for k in range(start, min(start + _BATCH, len(flat))):
                store(lows, k, _advance(ordered, load(flat, k), load(lows, k), half, right, sorter))
            candidates -= half
    return lows.reshape(values.shape)


@implements(np.searchsorted, np.ndarray.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    if side not in ("left", "right"):
        raise ValueError("search side must be 'left' or 'right'")
    a = _vector(a)
    if sorter is not None:
        sorter = np.asarray(sorter)
        if sorter.ndim != 1 or sorter.dtype.kind not in "iu":
            raise TypeError("sorter must be a 1-d array of integers")
        if sorter.dtype == np.uint64 or len(sorter) != len(a):
            raise ValueError("sorter must have the size of a, and convert safely to intp")
    return insertion_points(a, np.asarray(v), side == "right", sorter)


def _vector(a: Any) -> Any:
    if np.ndim(a) != 1:
        raise ValueError("the sorted array must have one dimension")
    return np.asarray(a)


def _is_falling(bins: Any) -> Any:
    if releases.DIGITIZE_COMPARES_EXACTLY:
        is_rising = np.all(bins[1:] >= bins[:-1])
        if not (is_rising or np.all(bins[1:] <= bins[:-1])):
            raise ValueError(_NOT_MONOTONIC)
        return not is_rising
    # The first two values that differ as floats give the direction.
    is_level, is_falling = True, False
    for k in range(1, len(bins)):
        before, after = np.float64(bins[k - 1]), np.float64(bins[k])
        if is_level:
            is_level, is_falling = bool(before == after), not before <= after
        elif before < after if is_falling else before > after:
            raise ValueError(_NOT_MONOTONIC)
    return is_falling


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    x = np.asarray(x)
    if x.dtype.kind == "c" or np.asarray(bins).dtype.kind == "c":
        raise TypeError("x and bins may not be complex")
    edges = _vector(bins)
    is_falling = _is_falling(edges)
    positions = insertion_points(np.where(is_falling, edges[::-1], edges), x, not right)
    return np.where(is_falling, len(edges) - positions, positions)[()]
