"""Differences, integrals and interpolation of sampled functions."""

import math
from typing import Any

import numpy as np

from levada._library import implements, releases
from levada._library.layouts import choose, element, settled, unrolled
from levada._library.parts import (
    along,
    axes_of,
    axis_of,
    lying_along,
    replaced,
    require_cast,
    with_rank,
)
from levada._library.stacks import concatenate_as

_POINTS_IN_BLOCK = 512


def _neighbours(a: Any, axis: int) -> Any:
    return a[along(axis, slice(1, None))], a[along(axis, slice(-1))]


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if settled(n == 0):
        return a
    a = np.asarray(a)
    if n < 0 or a.ndim == 0:
        raise ValueError("diff requires an order that is not negative, and at least one dimension")
    axis = axis_of(axis, a.ndim)
    if prepend is not None or append is not None:
        layer = replaced(a.shape, axis, 1)
        parts = [part for part in (prepend, a, append) if part is not None]
        a = np.concatenate([p if np.ndim(p) else np.broadcast_to(p, layer) for p in parts], axis)
    for _ in unrolled(range(n)):
        later, earlier = _neighbours(a, axis)
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@implements(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    flat = np.ravel(ary)
    steps = flat[1:] - flat[:-1]
    if to_begin is None and to_end is None:
        return steps
    parts = [np.ravel(part) for part in (to_begin, steps, to_end) if part is not None]
    return concatenate_as(parts, 0, None, flat.dtype, "same_kind")


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = np.asarray(f)
    axes = axes_of(axis, f.ndim)
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and np.ndim(spacings[0]) == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    f = f.astype(float) if f.dtype.kind in "iu" else f
    slopes = [_slope(f, k, spacing, edge_order) for k, spacing in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _slope(f: Any, axis: int, spacing: Any, edge_order: int) -> Any:
    if np.ndim(spacing) and np.shape(spacing) != (f.shape[axis],):
        raise ValueError("distances must be scalars, or 1d and as long as their dimension")
    if f.shape[axis] < edge_order + 1:
        raise ValueError("Shape of array too small to calculate a numerical gradient")
    result = np.empty_like(f, float if f.dtype == bool else f.dtype)
    out, y, is_linear = np.moveaxis(result, axis, 0), np.moveaxis(f, axis, 0), edge_order == 1
    if np.ndim(spacing) == 0:
        _slope_of_even_steps(out, y, spacing, is_linear)
        return result
    steps = _steps_between(np.asarray(spacing))
    if np.all(steps == steps[0]):
        _slope_of_even_steps(out, y, steps[0], is_linear)
    else:
        _slope_of_uneven_steps(out, y, steps, is_linear)
    return result


def _steps_between(x: Any) -> Any:
    if x.dtype.kind not in "iu":
        return diff(x)
    if not releases.GRADIENT_SUBTRACTS_INTEGERS:
        return diff(x.astype(float))
    wrapped = diff(x.astype(np.uint64))
    return np.where(x[1:] < x[:-1], -(-wrapped).astype(float), wrapped.astype(float))


def _slope_of_even_steps(out: Any, y: Any, h: Any, is_linear: bool) -> None:
    out[1:-1] = (y[2:] - y[:-2]) / (2.0 * h)
    if settled(is_linear):
        out[0], out[-1] = (y[1] - y[0]) / h, (y[-1] - y[-2]) / h
    else:
        out[0] = -1.5 / h * y[0] + 2.0 / h * y[1] + -0.5 / h * y[2]
        out[-1] = 0.5 / h * y[-3] + -2.0 / h * y[-2] + 1.5 / h * y[-1]


def _slope_of_uneven_steps(out: Any, y: Any, steps: Any, is_linear: bool) -> None:
    """The slope of the parabola through three points, which are `g` and then `h` apart."""
    g, h = lying_along(steps[:-1], 0, y.ndim), lying_along(steps[1:], 0, y.ndim)
    out[1:-1] = (
        -h / (g * (g + h)) * y[:-2] + (h - g) / (g * h) * y[1:-1] + g / (h * (g + h)) * y[2:]
    )
    if settled(is_linear):
        out[0], out[-1] = (y[1] - y[0]) / steps[0], (y[-1] - y[-2]) / steps[-1]
        return
    g, h = steps[0], steps[1]
    out[0] = (
        -(2.0 * g + h) / (g * (g + h)) * y[0] + (g + h) / (g * h) * y[1] - g / (h * (g + h)) * y[2]
    )
    g, h = steps[-2], steps[-1]
    out[-1] = (
        h / (g * (g + h)) * y[-3]
        - (g + h) / (g * h) * y[-2]
        + (2.0 * h + g) / (h * (g + h)) * y[-1]
    )


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = np.asarray(y)
    if not -y.ndim <= axis < y.ndim:
        raise IndexError("list assignment index out of range")
    position = axis_of(axis, y.ndim)
    if x is not None:
        dx = lying_along(diff(x), position, y.ndim) if np.ndim(x) == 1 else diff(x, axis=axis)
    later, earlier = _neighbours(y, position)
    return (dx * (later + earlier) / 2.0).sum(axis)


def _scan(ufunc: Any, x: Any, axis: Any, dtype: Any, out: Any, start: Any) -> Any:
    x = with_rank(x, 1)
    if axis is None and x.ndim > 1:
        raise ValueError("For arrays which have more than one dimension ``axis`` is required.")
    axis = axis_of(0 if axis is None else axis, x.ndim)
    if start is None:
        return ufunc.accumulate(x, axis, dtype, out)
    if out is not None:
        ufunc.accumulate(x, axis, dtype, out[along(axis, slice(1, None))])
        out[along(axis, 0)] = start
        return out
    totals = ufunc.accumulate(x, axis, dtype)
    first = np.full_like(totals, start, shape=replaced(x.shape, axis, 1))
    return np.concatenate((first, totals), axis)


@implements(getattr(np, "cumulative_sum", object()))  # new in NumPy 2.1
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    return _scan(np.add, x, axis, dtype, out, 0 if include_initial else None)


@implements(getattr(np, "cumulative_prod", object()))
def cumulative_prod(
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    return _scan(np.multiply, x, axis, dtype, out, 1 if include_initial else None)


@implements(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = np.asarray(x), np.asarray(xp), np.asarray(fp)
    require_cast(np.result_type(x, xp), float, "safe")
    if xp.ndim != 1 or fp.shape != xp.shape:
        raise ValueError("fp and xp must be 1-D sequences of the same length")
    x, xp = np.asarray(x, float), np.asarray(xp, float)
    fp = np.asarray(fp, complex if fp.dtype.kind == "c" else float)
    if period is not None:
        if period == 0:
            raise ValueError("period must be a non-zero value")
        period, left, right = abs(period), None, None
        x, order = np.asarray(x % period), np.argsort(xp % period)
        xp, fp = (xp % period)[order], fp[order]
        xp = np.concatenate((xp[-1:] - period, xp, xp[:1] + period))
        fp = np.concatenate((fp[-1:], fp, fp[:1]))
    result, last = np.empty(x.shape, fp.dtype), len(xp) - 1
    if last < 0:
        if x.size:
            raise ValueError("array of sample points is empty")
        return result if x.ndim else result[()]
    below = fp[0] if left is None else fp.dtype.type(left)
    above = fp[last] if right is None else fp.dtype.type(right)
    points, values = x.ravel(), result.reshape(-1)
    # Each block starts with a fresh guess, so that blocks can go to threads.
    for block in range((x.size + _POINTS_IN_BLOCK - 1) // _POINTS_IN_BLOCK):
        j, first = 0, block * _POINTS_IN_BLOCK
        for i in range(first, min(first + _POINTS_IN_BLOCK, x.size)):
            at = points[i]
            if at > xp[last]:
                values[i] = above
            elif at < xp[0]:
                values[i] = below
            elif last == 0 or at == xp[last]:
                values[i] = fp[last]
            elif math.isnan(at):
                values[i] = at
            else:
                j = _interval(xp, at, j)
                values[i] = _between(at, *[element(a, (k,)) for a in (xp, fp) for k in (j, j + 1)])
    return result if x.ndim else result[()]


def _interval(xp: Any, x: Any, guess: int) -> Any:
    """The start of the interval that holds `x`. Points in order mostly share it with the last."""
    if (element(xp, (guess,)) <= x) & (x < element(xp, (guess + 1,))):
        return guess
    start, count = 0, len(xp) - 1
    while count > 1:
        half = count // 2
        start = choose(element(xp, (start + half,)) <= x, start + half, start)
        count -= half
    return start


def _between(x: Any, x0: Any, x1: Any, y0: Any, y1: Any) -> Any:
    if isinstance(y0, complex):
        real, imag = _between(x, x0, x1, y0.real, y1.real), _between(x, x0, x1, y0.imag, y1.imag)
        return complex(real, imag)
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    if math.isnan(y):  # an infinity at one end may still give an answer from the other
        y = slope * (x - x1) + y1
        y = y0 if math.isnan(y) and y0 == y1 else y
    return choose(x == x0, y0, y)
