"""Medians and quantiles. Each lane's numbers are copied to a row, and selected from there."""

import math
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements, releases
from levada._library.intrinsics import has_order
from levada._library.lanes import each_lane, load, store
from levada._library.layouts import settled
from levada._library.parts import axes_of, deliver, scalar_or_array
from levada._library.sorting import select

# Below this, NumPy's nanmedian takes another route, with its own rounding and layout.
_SHORT_LANE = 600

_DISCRETE_METHODS = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")


def _plotting_positions(method: str) -> Any:
    """Alpha and beta, as in Hyndman and Fan, "Sample Quantiles in Statistical Packages"."""
    return {
        "interpolated_inverted_cdf": (0, 1),
        "hazen": (0.5, 0.5),
        "weibull": (0, 0),
        "median_unbiased": (1 / 3, 1 / 3),
        "normal_unbiased": (3 / 8, 3 / 8),
    }.get(method)


def _lanes(a: Any, axis: Any, overwrite_input: bool) -> Any:
    """`a` with the reduced axes merged into a last one."""
    if overwrite_input:
        raise Refusal("`overwrite_input` is not supported; leave it out")
    if axis is None:
        return np.ravel(a)
    axes = axes_of(axis, a.ndim)
    kept = tuple(k for k in range(a.ndim) if k not in axes)
    moved = np.moveaxis(a, kept, tuple(range(len(kept))))
    if len(axes) == 1:
        return moved
    return moved.reshape((*moved.shape[: len(kept)], math.prod(moved.shape[len(kept) :])))


def _finish(result: Any, a: Any, axis: Any, out: Any, keepdims: bool) -> Any:
    if keepdims:
        axes = axes_of(axis, a.ndim)
        index = tuple(None if k in axes else slice(None) for k in range(a.ndim))
        return deliver(out, result[(..., *index)])
    return deliver(out, scalar_or_array(result))


def _numbers_in(lane: Any) -> Any:
    """A contiguous copy without NaN."""
    if lane.dtype.kind not in "fc":
        return lane.copy()
    row, count = np.empty(len(lane), lane.dtype), np.intp(0)
    for value in lane:
        store(row, count, value)
        count += value == value
    return row[:count]


def _medians(lanes: Any, result: Any, skips_nan: bool) -> None:
    kind = np.promote_types(result.dtype, np.float32).type
    adds_always = skips_nan and lanes.ndim > 1 and lanes.shape[-1] < _SHORT_LANE

    def fill(lane: Any, target: Any) -> None:
        row = _numbers_in(lane)
        count = len(row)
        if count == 0 or (count < len(lane) and not skips_nan):
            is_complex = lane.dtype.kind == "c" and len(lane) > 0
            store(target, 0, np.sort(lane)[-1] if is_complex else kind(0) / kind(0))
        else:
            select(row, np.array([(count - 1) // 2, count // 2]))
            low, high = load(row, (count - 1) // 2), load(row, count // 2)
            if adds_always:
                store(target, 0, (result.dtype.type(0) + low + high) / 2)
            else:
                pair = (kind(0) + kind(low) + kind(high)) / 2
                store(target, 0, kind(0) + kind(low) if count % 2 else pair)

    each_lane(fill, lanes, result[..., None])


def _mean_dtype(a: Any) -> Any:
    return a.dtype if a.dtype.kind in "fc" else np.dtype(float)


def _empty_in_order_of(lanes: Any) -> Any:
    """Laid out as the mean of a copy is. The copy and the sum are never computed."""
    return np.empty_like(np.array(lanes).sum(-1), _mean_dtype(lanes))


@implements(np.median)
def median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    a = np.asarray(a)
    lanes = _lanes(a, axis, overwrite_input)
    result = _empty_in_order_of(lanes)
    _medians(lanes, result, False)
    return _finish(result, a, axis, out, keepdims)


@implements(np.nanmedian)
def nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    a = np.asarray(a)
    if a.dtype.kind == "c":
        raise Refusal("np.nanmedian is supported on real numbers alone")
    if settled(a.size == 0):
        return np.nanmean(a, axis, out=out, keepdims=keepdims)
    lanes = _lanes(a, axis, overwrite_input)
    result = _empty_in_order_of(lanes)
    if not settled(has_order(result, "C")) and not settled(lanes.shape[-1] < _SHORT_LANE):
        result = np.empty(result.shape, result.dtype)
    _medians(lanes, result, True)
    return _finish(result, a, axis, out, keepdims)


def _virtual_index(method: str, count: int, q: Any) -> Any:
    """Where quantile `q` lies among `count` sorted values, rounded as NumPy rounds it."""
    if (positions := _plotting_positions(method)) is not None:
        alpha, beta = positions
        return count * q + (alpha + q * (1 - alpha - beta)) - 1
    if method == "averaged_inverted_cdf":
        return count * q - 1
    if method == "inverted_cdf":
        return np.ceil(count * q - 1)
    if method == "closest_observation":
        index = count * q - 1 - 0.5
        below = np.floor(index)
        return below + ((index != below) | (below % 2 != 1))
    index = (count - 1) * q
    if method == "midpoint":
        return 0.5 * (np.floor(index) + np.ceil(index))
    if method in ("lower", "higher", "nearest"):
        return {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}[method](index)
    if method != "linear":
        raise ValueError(f"{method!r} is not a valid method")
    return index


def _neighbors(index: Any, count: int) -> Any:
    below = np.floor(index)
    return [np.clip(place.astype(np.intp), 0, count - 1) for place in (below, below + 1)]


def _share(method: str, index: Any, count: int) -> Any:
    """The weight of the upper neighbor. Past the last value NumPy measures it from index -1."""
    below = np.maximum(np.floor(index).astype(np.intp), 0)
    share = index - np.where(index >= count - 1, -1, below)[()]
    if method == "averaged_inverted_cdf":
        share = np.where(share == 0, 0.5, 1.0)[()]
    elif method == "midpoint":
        share = np.where(index % 1 == 0, 0.0, 0.5)[()]
    return share.astype(index.dtype)


def _between(low: Any, high: Any, share: Any) -> Any:
    """From the nearer end, so that both ends are met exactly."""
    gap = high - low
    return high - gap * (1 - share) if share >= 0.5 else low + gap * share


def _quantiles(lanes: Any, q: Any, method: str, is_weak: bool, skips_nan: bool) -> Any:
    """The result has the axes of `q` first. NumPy's nan forms store them last."""
    index_kind = _virtual_index(method, 1, q.dtype.type(0)).dtype
    is_discrete = method in _DISCRETE_METHODS or (method == "linear" and index_kind.kind != "f")
    if lanes.dtype.kind == "b" and not is_discrete:
        raise TypeError("numpy boolean subtract, the `-` operator, is not supported")
    kind = lanes.dtype if is_discrete else np.result_type(lanes, 0.0 if is_weak else index_kind)
    levels = np.ravel(q)

    def fill(lane: Any, target: Any) -> None:
        row = _numbers_in(lane)
        count = len(row)
        if kind.kind == "f" and (count == 0 if skips_nan else count < len(lane)):
            target[...] = np.nan
            return
        ranks = np.empty(2 * len(levels), np.intp)
        for k, level in enumerate(levels):
            ranks[2 * k], ranks[2 * k + 1] = _neighbors(_virtual_index(method, count, level), count)
        select(row, ranks)
        for k, level in enumerate(levels):
            index = _virtual_index(method, count, level)
            low, high = [load(row, rank) for rank in _neighbors(index, count)]
            if is_discrete:
                store(target, k, low)
            else:
                share = _share(method, index, count)
                store(target, k, _between(low, high, float(share) if is_weak else share))

    if lanes.shape[-1] == 0:
        raise IndexError("there is no quantile of an empty axis")
    shape = lanes.shape[:-1]
    if skips_nan:
        flat = np.moveaxis(np.empty((*shape, len(levels)), kind), -1, 0)
    else:
        flat = np.empty((len(levels), *shape), kind)
    each_lane(fill, lanes, np.moveaxis(flat, 0, -1))
    return flat.reshape(q.shape + shape)


def _quantile(
    skips_nan: bool,
    scale: int,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    a, is_weak = np.asarray(a), type(q) in (int, float)
    if a.dtype.kind == "c":
        raise TypeError("a must be an array of real numbers")
    if weights is not None:
        raise Refusal("weighted quantiles are not supported")
    if a.dtype.kind == "f" and not releases.QUANTILES_KEEP_THEIR_PRECISION:
        q = np.asarray(q, a.dtype if is_weak else None)
        q = q if scale == 1 else q / a.dtype.type(scale)
        q, is_weak = np.asarray(q), False
    else:
        q = np.asarray(q if scale == 1 else np.true_divide(q, scale))
    if q.dtype.kind not in "iuf" or q.dtype == np.float16:
        raise Refusal("quantiles are supported as integers, float32 or float64")
    if not np.all((q >= 0) & (q <= 1)):
        raise ValueError(f"Quantiles must be in the range [0, {scale}]")
    if skips_nan and settled(a.size == 0):
        return np.nanmean(a, axis, out=out, keepdims=keepdims)
    if q.ndim > 2:
        raise ValueError("q must be a scalar or 1d")
    lanes = _lanes(a, axis, overwrite_input)
    if skips_nan and q.ndim == 2 and lanes.ndim > 1 and len(axes_of(axis, a.ndim)) != 1:
        raise Refusal("with a matrix of quantiles, the nan forms are supported along one axis")
    result = _quantiles(lanes, q, method, is_weak, skips_nan)
    is_widened = q.ndim > 0 and releases.LANES_OF_NAN_ARE_WIDENED
    if out is None and a.dtype.kind == "f" and result.dtype != a.dtype and not is_widened:
        # Where NumPy takes the dtype from a NaN of the input, the result is not widened.
        first = lanes[(0,) * (lanes.ndim - 1)] if skips_nan else lanes
        if np.all(first != first) if skips_nan else result.ndim == 0 and np.any(first != first):
            return _finish(result.astype(a.dtype), a, axis, None, keepdims)
    return _finish(result, a, axis, out, keepdims)


@implements(np.quantile)
def quantile(*args: Any, **options: Any) -> Any:
    return _quantile(False, 1, *args, **options)


@implements(np.percentile)
def percentile(*args: Any, **options: Any) -> Any:
    return _quantile(False, 100, *args, **options)


@implements(np.nanquantile)
def nanquantile(*args: Any, **options: Any) -> Any:
    return _quantile(True, 1, *args, **options)


@implements(np.nanpercentile)
def nanpercentile(*args: Any, **options: Any) -> Any:
    return _quantile(True, 100, *args, **options)
