"""Counting values in bins."""

import builtins
import math
import operator
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.intrinsics import constant
from levada._library.lanes import load, store
from levada._library.layouts import settled
from levada._library.searching import insertion_point, insertion_points

_BLOCK = 65536  # NumPy sorts this many values at a time, and rounds its totals after each block
_BATCH = 128  # Bins are guessed for this many values at a time, with vectors


def _add(totals: Any, place: Any, weights: Any, k: int) -> None:
    store(totals, place, load(totals, place) + (1 if weights is None else load(weights, k)))


def _real_weights(weights: Any, count: int) -> Any:
    if weights is None:
        return None
    weights = np.asarray(weights)
    if weights.ndim != 1:
        raise ValueError("the weights must have one dimension")
    if weights.dtype.kind == "c":
        raise TypeError("Cannot cast complex weights to float64 according to the rule 'safe'")
    if len(weights) != count:
        raise ValueError("The weights and list don't have the same length.")
    return weights


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    values = np.asarray(x)
    if values.ndim != 1:
        raise ValueError("the input of bincount must have one dimension")
    if values.dtype.kind not in "biu":
        if not isinstance(x, np.ndarray):
            raise Refusal("np.bincount is supported on arrays, and on sequences of integers")
        raise TypeError("Cannot cast the input of bincount to int64 according to the rule 'safe'")
    if operator.index(minlength) < 0:
        raise ValueError("'minlength' must not be negative")
    if weights is not None and settled(len(values) == 0):
        return np.zeros(minlength, np.intp)
    places = values.astype(np.intp)
    if places.min(initial=0) < 0:
        raise ValueError("'list' argument must have no negative elements")
    weights = _real_weights(weights, len(values))
    length = max(int(places.max(initial=-1)) + 1, operator.index(minlength))
    totals = np.zeros(length, np.intp if weights is None else np.float64)
    for k in range(len(values)):
        _add(totals, np.intp(load(values, k)), weights, k)
    return totals


def _limits(values: Any, bounds: Any) -> Any:
    if bounds is not None:
        low, high = bounds
    elif settled(len(values) == 0):
        return 0.0, 1.0
    else:
        low, high = values.min(), values.max()
    if low > high:
        raise ValueError("max must be larger than min in range parameter.")
    if not (np.isfinite(low) and np.isfinite(high)):
        raise ValueError(f"the range of [{low}, {high}] is not finite")
    return low, high


def _widened(low: Any, high: Any) -> Any:
    """The outer edges as floats, half a unit apart from a range of one point."""
    margin = 0.5 if low == high else 0.0
    return low - margin, (high + margin if margin else high - margin)


def _bin_count(bins: Any) -> int:
    if operator.index(bins) < 1:
        raise ValueError("`bins` must be positive, when an integer")
    return operator.index(bins)


def _given_edges(bins: Any) -> Any:
    edges = np.asarray(bins)
    if edges.ndim != 1:
        raise ValueError("`bins` must be 1d, when an array")
    if np.any(edges[:-1] > edges[1:]):
        raise ValueError("`bins` must increase monotonically, when an array")
    return edges


def _is_count(bins: Any) -> bool:
    if isinstance(bins, str):
        raise Refusal("estimating the number of bins is not supported; give a count or the edges")
    return not isinstance(bins, (tuple, list, range)) and np.ndim(bins) == 0


def _even_edges(values: Any, count: int, low: Any, high: Any) -> Any:
    first, last = _widened(low, high)
    kind = np.result_type(first, last, values)
    if kind != np.result_type(low, high, values, 1.0):
        raise Refusal("give the range of this histogram as floats or as Python numbers")
    edges = np.linspace(first, last, count + 1, dtype=kind)
    if np.any(edges[:-1] >= edges[1:]):
        raise ValueError(f"Too many bins for data range. Cannot create {count} finite-sized bins.")
    return edges


def _flattened(a: Any, weights: Any) -> Any:
    a = np.asarray(a)
    if a.dtype.kind == "c":
        raise Refusal("a histogram of complex values is not supported")
    if weights is not None and np.shape(weights) != a.shape:
        raise ValueError("weights should have the same shape as a.")
    values = np.ravel(a.astype(np.uint8) if a.dtype.kind == "b" else a)
    return values, None if weights is None else np.ravel(weights)


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    values, _ = _flattened(a, weights)
    if _is_count(bins):
        return _even_edges(values, _bin_count(bins), *_limits(values, range))
    return _given_edges(bins)


def _tally_evenly(values: Any, weights: Any, edges: Any, low: Any, high: Any) -> Any:
    """Computes each value's bin, and moves it by one where the rounded edges disagree."""
    first, last = _widened(low, high)
    if np.result_type(values, low, high).kind == "f":
        low, high = first, last
    count, span = len(edges) - 1, np.subtract(last, first)
    # One more bin takes the values that lie outside.
    totals = np.zeros(count + 1, np.intp if weights is None else np.result_type(weights, float))
    for start in range(0, len(values), _BATCH):
        size = min(_BATCH, len(values) - start)
        guesses = np.empty(_BATCH, np.intp)
        for k in range(size):
            x = edges.dtype.type(load(values, start + k))
            guess = ((x - first) / span * count).astype(np.intp)
            store(guesses, k, np.minimum(np.maximum(guess, 0), count - 1))
        for k in range(size):
            value, place = load(values, start + k), load(guesses, k)
            x = edges.dtype.type(value)
            inside = (value >= low) & (value <= high)
            # Seldom true, so the processor need not wait for the edges.
            if not inside or x < load(edges, place) or x >= load(edges, place + 1):
                place -= (x < load(edges, place)) & (place > 0)
                place += (x >= load(edges, place + 1)) & (place < count - 1)
                place = place if inside else np.intp(count)
            _add(totals, place, weights, start + k)
    return totals[:count].copy()


def _count_evenly(values: Any, weights: Any, edges: Any, low: Any, high: Any) -> Any:
    if weights is None:
        return _tally_evenly(values, None, edges, low, high)
    if weights.dtype.kind in "fc":
        return _tally_evenly(values, weights, edges, low, high).astype(weights.dtype, copy=False)
    totals = np.zeros(len(edges) - 1, weights.dtype)
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        totals += _tally_evenly(values[block], weights[block], edges, low, high).astype(
            totals.dtype
        )
    return totals


def _count_by_sorting(values: Any, weights: Any, edges: Any) -> Any:
    below = np.zeros(len(edges), np.intp if weights is None else weights.dtype)
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        if weights is None:
            ordered = np.sort(block)
        else:
            order = np.argsort(block)
            ordered, running = block[order], np.cumsum(weights[start:][order])
        for k in range(len(edges)):
            passed = insertion_point(ordered, edges[k], k == len(edges) - 1)
            if weights is None:
                below[k] += passed
            elif passed:
                np.add(below[k, ...], load(running, passed - 1), out=below[k, ...])
    return below[1:] - below[:-1]


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    values, weights = _flattened(a, weights)
    if _is_count(bins):
        count = _bin_count(bins)
        low, high = _limits(values, range)
        edges = _even_edges(values, count, low, high)
        totals = _count_evenly(values, weights, edges, low, high)
    else:
        edges = _given_edges(bins)
        totals = _count_by_sorting(values, weights, edges)
    if density:
        return totals / (edges[1:] - edges[:-1]).astype(float) / totals.sum(), edges
    return totals, edges


def _edges_along(column: Any, bins: Any, bounds: Any) -> Any:
    if not _is_count(bins):
        return _given_edges(bins)
    count = _bin_count(bins)
    first, last = _widened(*_limits(column, bounds))
    return np.linspace(first, last, count + 1)


def _joint(columns: Any, bins: Any, bounds: Any, density: Any, weights: Any) -> Any:
    """Like NumPy's, the result is the inside of a grid whose border holds the outliers."""
    rank, count = len(columns), len(columns[0])
    if columns[0].dtype.kind not in "iuf":
        raise Refusal("a histogram of several variables is supported on integers and floats")
    bins = (bins,) * rank if _is_count(bins) else bins
    bounds = (None,) * rank if bounds is None else bounds
    if len(bins) != rank or len(bounds) != rank:
        raise ValueError("bins and range must have one entry for each dimension of the sample")
    edges = [_edges_along(column, bins[k], bounds[k]) for k, column in enumerate(columns)]
    weights = _real_weights(weights, count)
    shape = tuple(len(each) + 1 for each in edges)
    totals = np.zeros(math.prod(shape))
    places = 0
    for column, each in zip(columns, edges):
        positions = insertion_points(each, column, True) - (column == each[-1])
        places = places * (len(each) + 1) + np.maximum(positions, 0)
    for k in range(count):
        _add(totals, load(places, k), weights, k)
    result = totals.reshape(shape)[(slice(1, -1),) * rank]
    if not density:
        return result, edges
    total = result.sum()
    for k, each in enumerate(edges):
        result = result / (each[1:] - each[:-1])[(...,) + (None,) * (rank - 1 - k)]
    return result / total, edges


def _columns_of(sequence: Any) -> Any:
    """The rows of `np.array(sequence)`, with no copy of them side by side."""
    columns = [np.asarray(column) for column in sequence]
    if any(column.ndim != 1 or column.shape != columns[0].shape for column in columns):
        raise ValueError("the coordinates must have one dimension, and the same length")
    kind = np.result_type(*columns)
    return tuple(column.astype(kind, copy=False) for column in columns)


@implements(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if isinstance(sample, np.ndarray):
        if sample.ndim > 2:
            raise ValueError("the sample must have at most two dimensions")
        rows = sample.T if sample.ndim == 2 else np.atleast_2d(sample)
        columns = tuple(rows[k] for k in builtins.range(constant(len(rows))))
    else:
        columns = _columns_of(sample) if np.ndim(sample[0]) else (np.asarray(sample),)
    return _joint(columns, bins, range, density, weights)


@implements(np.histogram2d)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if not _is_count(bins) and settled(len(bins) != 1) and settled(len(bins) != 2):
        bins = (np.asarray(bins),) * 2
    totals, edges = _joint(_columns_of((x, y)), bins, range, density, weights)
    return totals, edges[0], edges[1]
