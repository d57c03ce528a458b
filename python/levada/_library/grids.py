"""Coordinate grids, progressions, and matrices with a pattern."""

import itertools
import math
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements, releases
from levada._library.intrinsics import iota
from levada._library.layouts import diagonal_of, element, settled, tabulate
from levada._library.parts import as_tuple, lying_along, with_rank


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    rank = len(xi)
    axes = [1 - k if indexing == "xy" and rank > 1 and k < 2 else k for k in range(rank)]
    grids: Any = [lying_along(np.reshape(x, -1), axes[k], rank) for k, x in enumerate(xi)]
    if not copy and sparse:
        return tuple(grids) if releases.MESHGRID_ALWAYS_GIVES_A_TUPLE else grids
    if not copy:
        return np.broadcast_arrays(*grids)
    shape = np.broadcast_shapes(*[grid.shape for grid in grids])
    return tuple([(grid if sparse else np.broadcast_to(grid, shape)).copy() for grid in grids])


def _grid(lines: Any, dtype: Any, sparse: bool) -> Any:
    lines = [lying_along(line, axis, len(lines)) for axis, line in enumerate(lines)]
    if sparse:
        return tuple(lines)
    result = np.empty((len(lines), *[line.size for line in lines]), dtype)
    for axis, line in enumerate(lines):
        result[axis] = line
    return result


def _counting(count: int, dtype: Any) -> Any:
    return iota(count).astype(dtype, copy=False)


def _require_extents(extents: Any) -> None:
    for extent in extents:
        if settled(extent < 0):
            raise ValueError("negative dimensions are not allowed")


@implements(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    _require_extents(() if sparse else tuple(dimensions))
    return _grid([_counting(extent, dtype) for extent in tuple(dimensions)], dtype, sparse)


@implements(np.fromfunction)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*indices(shape, dtype), **kwargs)


@implements(np.fromiter)
def fromiter(iter: Any, dtype: Any, count: int = -1) -> Any:
    if settled(count < 0):
        return np.array(list(iter), dtype)
    result, filled = np.empty(count, dtype), 0
    if count:
        for item in iter:
            result[filled] = item
            filled += 1
            if filled == count:
                break
    if filled < count:
        raise ValueError(f"iterator too short: Expected {count} but iterator had only {filled}.")
    return result


def _bounds(piece: Any) -> Any:
    return 0 if piece.start is None else piece.start, piece.stop, piece.step


def _is_count(step: Any) -> bool:
    """An imaginary step is a number of points, with both ends among them."""
    return isinstance(step, (complex, np.complexfloating))


def _progression(piece: Any) -> Any:
    """The count, start and step of a slice, and the numbers that decide its dtype."""
    start, stop, step = _bounds(piece)
    if _is_count(step):
        count = int(abs(step))
        return count, start, (stop - start) / float(max(count - 1, 1)), (start, stop, abs(step))
    step = 1 if step is None else step
    is_whole = all(isinstance(bound, int) for bound in (start, stop, step))
    count = -((start - stop) // step) if is_whole else math.ceil((stop - start) / step)
    return count, start, step, (start, stop, step)


@implements(type(np.mgrid).__getitem__)
def _grid_of_slices(self: Any, key: Any, /) -> Any:
    if isinstance(key, slice) and not _is_count(key.step):
        start, stop, step = _bounds(key)
        return np.arange(start, stop, 1 if step is None else step)
    pieces = [_progression(piece) for piece in as_tuple(key)]
    kind = np.result_type(0, *[bound for piece in pieces for bound in piece[3]])
    lines = [_counting(count, kind) * step + start for count, start, step, _ in pieces]
    if isinstance(key, slice):
        return lines[0]
    _require_extents(() if self.sparse else [piece[0] for piece in pieces])
    return _grid(lines, kind, self.sparse)


@implements(type(np.s_).__getitem__)
def _index_expression(self: Any, key: Any, /) -> Any:
    return key if self is np.s_ or isinstance(key, tuple) else (key,)


@implements(type(np.r_).__getitem__)
def _concatenation(self: Any, key: Any, /) -> Any:
    items = key if isinstance(key, tuple) else (key,)
    if (self is not np.r_ and self is not np.c_) or any(isinstance(i, str) for i in items):
        raise Refusal("np.r_ and np.c_ are not supported with a string; use np.concatenate")
    parts = [_run(item) for item in items]
    kind = np.result_type(*parts)
    if self is np.r_:
        return np.concatenate([np.array(part, kind, copy=None, ndmin=1) for part in parts])
    columns = [np.asarray(part, kind) for part in parts]
    return np.concatenate([with_rank(a, 2).T if a.ndim < 2 else a for a in columns], -1)


def _run(item: Any) -> Any:
    if not isinstance(item, slice):
        return np.asarray(item) if isinstance(item, (list, tuple, range)) else item
    start, stop, step = _bounds(item)
    if _is_count(step):
        return np.linspace(start, stop, int(abs(step)))
    return np.arange(start, stop, 1 if step is None else step)


@implements(np.ndindex)
def ndindex(*shape: Any) -> Any:
    extents = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    _require_extents(extents)
    return itertools.product(*[range(extent) for extent in extents])


@implements(np.ndenumerate)
def ndenumerate(arr: Any) -> Any:
    a = np.asarray(arr)
    return ((index, a[index]) for index in ndindex(a.shape))


@implements(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if np.ndim(base):
        rank = max(np.ndim(start), np.ndim(stop), np.ndim(base))
        start, stop = with_rank(start, rank), with_rank(stop, rank)
        base = np.expand_dims(with_rank(base, rank), axis)
    result = np.power(base, np.moveaxis(np.linspace(start, stop, num, endpoint), 0, axis))
    return result if dtype is None else result.astype(dtype, copy=False)


@implements(np.geomspace)
def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Any:
    start, stop = np.asarray(start), np.asarray(stop)
    if np.any(start == 0) or np.any(stop == 0):
        raise ValueError("Geometric sequence cannot include zero")
    kind = np.result_type(start, stop, 1.0, np.dtype(dtype))
    sign = np.sign(start.astype(kind))
    first, last = start.astype(kind) / sign, stop.astype(kind) / sign
    result = logspace(np.log10(first), np.log10(last), num, endpoint, dtype=kind)
    if num > 0:
        result[0] = first
    if num > 1 and endpoint:
        result[-1] = last
    result *= sign
    return np.moveaxis(result, 0, axis).astype(kind if dtype is None else dtype, copy=False)


@implements(np.vander)
def vander(x: Any, N: Any = None, increasing: bool = False) -> Any:
    x = np.asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    result = np.empty((len(x), len(x) if N is None else N), np.promote_types(x.dtype, int))
    rising = result if increasing else result[:, ::-1]
    for i in range(len(x)):
        base = result.dtype.type(x[i])
        power = result.dtype.type(1)
        for k in range(rising.shape[1]):
            rising[i, k] = power
            power = power * base if k else base
    return result


@implements(np.diag)
def diag(v: Any, k: int = 0) -> Any:
    if np.ndim(v) not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    return diagflat(v, k) if np.ndim(v) == 1 else np.diagonal(v, k)


@implements(np.diagflat)
def diagflat(v: Any, k: int = 0) -> Any:
    flat = np.ravel(v)
    size = len(flat) + max(k, -k)
    result = np.zeros((size, size), flat.dtype)
    tabulate(diagonal_of(result, k, 0, 1), lambda i: element(flat, (i,)))
    return result


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    if a.ndim < 2 or (a.ndim > 2 and min(a.shape) != max(a.shape)):
        raise ValueError("array must be 2-d, or have more dimensions that are all of equal length")
    values, width = np.ravel(np.asarray(val, a.dtype)), a.shape[1]
    wraps = wrap and a.ndim == 2
    count = (a.size + width) // (width + 1) if wraps else min(a.shape)
    for k in range(count if len(values) else 0):
        index = divmod(k * (width + 1), width) if wraps else (k,) * a.ndim
        a[index] = values[k % len(values)]


@implements(np.diag_indices)
def diag_indices(n: int, ndim: int = 2) -> Any:
    return (np.arange(n),) * ndim


@implements(np.diag_indices_from)
def diag_indices_from(arr: Any) -> Any:
    if arr.ndim < 2 or min(arr.shape) != max(arr.shape):
        raise ValueError("input array must be at least 2-d, with all dimensions of equal length")
    return diag_indices(len(arr), arr.ndim)


def _where_true(mask: Any) -> Any:
    rows, columns = np.nonzero(mask)
    return rows.copy(), columns.copy()


def _matrix_shape(a: Any) -> Any:
    if a.ndim != 2:
        raise ValueError("input array must be 2-d")
    return a.shape


@implements(np.tril_indices)
def tril_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return _where_true(np.tri(n, m, k, bool))


@implements(np.triu_indices)
def triu_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return _where_true(~np.tri(n, m, k - 1, bool))


@implements(np.tril_indices_from)
def tril_indices_from(arr: Any, k: int = 0) -> Any:
    rows, columns = _matrix_shape(arr)
    return tril_indices(rows, k, columns)


@implements(np.triu_indices_from)
def triu_indices_from(arr: Any, k: int = 0) -> Any:
    rows, columns = _matrix_shape(arr)
    return triu_indices(rows, k, columns)


@implements(np.tril)
def tril(m: Any, k: int = 0) -> Any:
    a = np.asarray(m)
    return np.where(np.tri(a.shape[-2:][0], a.shape[-1], k, bool), a, a.dtype.type(0))


@implements(np.triu)
def triu(m: Any, k: int = 0) -> Any:
    a = np.asarray(m)
    return np.where(np.tri(a.shape[-2:][0], a.shape[-1], k - 1, bool), a.dtype.type(0), a)
