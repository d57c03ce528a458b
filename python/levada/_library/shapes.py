"""Views that rearrange an array, and stacks of arrays."""

import math
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.intrinsics import constant, has_order, read_only, stretched
from levada._library.layouts import settled, windows


def axis_of(axis: Any, rank: int) -> int:
    position = constant(axis)
    if not -rank <= position < rank:
        raise np.exceptions.AxisError(position, rank)
    return position % rank


def axes_of(axis: Any, rank: int) -> tuple[int, ...]:
    """The axes that an `axis` keyword names."""
    if axis is None:
        return tuple(range(rank))
    given = axis if isinstance(axis, (tuple, list)) else (axis,)
    axes = tuple(axis_of(each, rank) for each in given)
    if any(each in axes[:k] for k, each in enumerate(axes)):
        raise ValueError("duplicate value in 'axis'")
    return axes


def along(axis: int, index: Any) -> Any:
    """The subscript that applies `index` to one axis."""
    return (slice(None),) * axis + (index,)


def replaced(items: Any, position: int, item: Any) -> Any:
    return (*items[:position], item, *items[position + 1 :])


def inverse(order: Any) -> Any:
    return tuple([order.index(k) for k in tuple(range(len(order)))])


def as_tuple(items: Any) -> Any:
    """The items of a sequence, or else the one item."""
    is_sequence = isinstance(items, (tuple, list, range))
    return (
        tuple(items) if is_sequence or (isinstance(items, np.ndarray) and items.ndim) else (items,)
    )


def with_rank(a: Any, rank: int) -> Any:
    """An array of at least `rank` axes."""
    return np.array(a, copy=None, ndmin=rank)


def lying_along(line: Any, axis: int, rank: int) -> Any:
    return line[replaced((None,) * rank, axis, slice(None))]


def empty_in_order(shape: Any, dtype: Any, order: Any) -> Any:
    """`order` lists the axes from slowest to fastest."""
    return np.transpose(np.empty([shape[axis] for axis in order], dtype), inverse(order))


def empty_as(a: Any, shape: Any) -> Any:
    """In Fortran's order if `a` is in that order alone."""
    if a.ndim < 2 or settled(has_order(a, "C")) or not settled(has_order(a, "F")):
        return np.empty(shape, a.dtype)
    return np.empty(shape, a.dtype, "F")


def require_cast(source: Any, target: Any, casting: Any) -> None:
    if not np.can_cast(source, target, casting):
        raise TypeError(f"Cannot cast from {source} to {np.dtype(target)} under '{casting}'")


@implements(np.shape)
def shape(a: Any) -> Any:
    return np.asarray(a).shape


@implements(np.ndim)
def ndim(a: Any) -> Any:
    return np.asarray(a).ndim


@implements(np.size)
def size(a: Any, axis: Any = None) -> Any:
    a = np.asarray(a)
    if isinstance(axis, (tuple, list)):
        return math.prod(a.shape[k] for k in axes_of(axis, a.ndim))
    return a.size if axis is None else a.shape[axis]


@implements(np.ndarray.reshape)
def _reshape_method(a: Any, /, *shape: Any, order: Any = "C") -> Any:
    return np.reshape(a, shape[0] if len(shape) == 1 else shape, order)


@implements(np.ndarray.transpose)
def _transpose_method(a: Any, /, *axes: Any) -> Any:
    return np.transpose(a, axes[0] if len(axes) == 1 else axes or None)


@implements(np.ndarray.flatten)
def flatten(a: Any, /, order: Any = "C") -> Any:
    return np.ravel(a, order).copy()


@implements(np.ndarray.swapaxes)
def _swapaxes_method(a: Any, axis1: int, axis2: int, /) -> Any:
    return swapaxes(a, axis1, axis2)


@implements(np.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    order = list(range(np.ndim(a)))
    first, second = axis_of(axis1, len(order)), axis_of(axis2, len(order))
    order[first], order[second] = second, first
    return np.transpose(a, order)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    rank = np.ndim(a)
    sources, destinations = axes_of(source, rank), axes_of(destination, rank)
    if len(sources) != len(destinations):
        raise ValueError("`source` and `destination` must have the same number of elements")
    rest = [axis for axis in range(rank) if axis not in sources]
    order = [
        sources[destinations.index(k)] if k in destinations else rest.pop(0) for k in range(rank)
    ]
    return np.transpose(a, order)


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    rank = np.ndim(a) + (len(axis) if isinstance(axis, (tuple, list)) else 1)
    axes = axes_of(axis, rank)
    return np.asarray(a)[tuple(None if k in axes else slice(None) for k in range(rank))]


@implements(np.squeeze, np.ndarray.squeeze)
def squeeze(a: Any, axis: Any = None) -> Any:
    a = np.asarray(a)
    axes, index = axes_of(axis, a.ndim), ()  # type: tuple[int, ...], Any
    for k, extent in enumerate(a.shape):
        if axis is not None and k in axes and extent != 1:
            raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
        index += (0 if k in axes and extent == 1 else slice(None),)
    return a[(*index, ...)]


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    a = np.asarray(m)
    axes = axes_of(axis, a.ndim)
    return a[tuple(slice(None, None, -1 if k in axes else 1) for k in range(a.ndim))]


@implements(np.fliplr)
def fliplr(m: Any) -> Any:
    if np.ndim(m) < 2:
        raise ValueError("Input must be >= 2-d.")
    return flip(m, 1)


@implements(np.flipud)
def flipud(m: Any) -> Any:
    if np.ndim(m) < 1:
        raise ValueError("Input must be >= 1-d.")
    return flip(m, 0)


@implements(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    a = np.asarray(m)
    first, second = axes
    if not -a.ndim <= min(axes) <= max(axes) < a.ndim or (first - second) % a.ndim == 0:
        raise ValueError("Axes must be different, and in range.")
    if settled(k % 2 == 0):
        return a[:] if settled(k % 4 == 0) else flip(a, (first, second))
    return swapaxes(flip(a, second) if settled(k % 4 == 1) else flip(a, first), first, second)


@implements(np.rollaxis)
def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    axis, start = axis_of(axis, a.ndim), constant(start)
    start = axis_of(start + a.ndim if start < 0 <= start + a.ndim else start, a.ndim + (start >= 0))
    return moveaxis(a, axis, start - 1 if axis < start else start)


@implements(np.matrix_transpose, np.linalg.matrix_transpose, np.ndarray.mT)
def matrix_transpose(x: Any, /) -> Any:
    if np.ndim(x) < 2:
        raise ValueError("matrix transpose with ndim < 2 is undefined")
    return swapaxes(x, -1, -2)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> Any:
    arrays = [np.asarray(a) for a in args]
    shape = np.broadcast_shapes(*[a.shape for a in arrays])
    return tuple([a if settled(a.shape == shape) else stretched(a, shape) for a in arrays])


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    if writeable:
        raise Refusal("sliding_window_view is not supported with writeable=True")
    view, sizes = np.asarray(x), as_tuple(window_shape)
    axes = [axis_of(k, view.ndim) for k in as_tuple(range(view.ndim) if axis is None else axis)]
    if len(sizes) != len(axes):
        raise ValueError("Must provide matching length window_shape and axis")
    for k, size in zip(axes, sizes, strict=True):
        if not settled(size >= 0) or not settled(size <= view.shape[k]):
            raise ValueError("window shape cannot be negative, or larger than input array shape")
        view = windows(view, k, size)
    return read_only(view)


def _one_or_all(arrays: Any) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


@implements(np.atleast_1d)
def atleast_1d(*arys: Any) -> Any:
    return _one_or_all([with_rank(a, 1) for a in arys])


@implements(np.atleast_2d)
def atleast_2d(*arys: Any) -> Any:
    return _one_or_all([with_rank(a, 2) for a in arys])


@implements(np.atleast_3d)
def atleast_3d(*arys: Any) -> Any:
    return _one_or_all([a if a.ndim > 2 else a[..., None] for a in map(atleast_2d, arys)])


def concatenate_as(arrays: Any, axis: Any, out: Any, dtype: Any, casting: str) -> Any:
    """np.concatenate with any of its last three arguments."""
    if out is not None and dtype is not None:
        raise TypeError("concatenate() only takes `out` or `dtype` as an argument, not both")
    if out is None and dtype is None and casting not in ("no", "equiv"):
        return np.concatenate(arrays, axis)
    parts = [np.asarray(a) for a in arrays]
    kind = out.dtype if out is not None else np.result_type(*parts) if dtype is None else dtype
    for part in parts:
        require_cast(part.dtype, kind, casting)
    result = np.concatenate([part.astype(kind, copy=False) for part in parts], axis)
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError("Output array is the wrong shape")
    out[...] = result
    return out


@implements(np.stack)
def stack(
    arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    for item in arrays:
        if np.shape(item) != np.shape(arrays[0]):
            raise ValueError("all input arrays must have the same shape")
    return concatenate_as([expand_dims(item, axis) for item in arrays], axis, out, dtype, casting)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    arrays = [atleast_1d(item) for item in tup]
    if not arrays:
        raise ValueError("need at least one array to concatenate")
    return concatenate_as(arrays, 0 if arrays[0].ndim == 1 else 1, None, dtype, casting)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    return concatenate_as([atleast_2d(item) for item in tup], 0, None, dtype, casting)


@implements(np.dstack)
def dstack(tup: Any) -> Any:
    return np.concatenate([atleast_3d(item) for item in tup], 2)


@implements(np.column_stack)
def column_stack(tup: Any) -> Any:
    return np.concatenate([atleast_2d(a).T if np.ndim(a) < 2 else a for a in tup], 1)


@implements(np.tril)
def tril(m: Any, k: int = 0) -> Any:
    a = np.asarray(m)
    return np.where(np.tri(a.shape[-2:][0], a.shape[-1], k, bool), a, a.dtype.type(0))


@implements(np.triu)
def triu(m: Any, k: int = 0) -> Any:
    a = np.asarray(m)
    return np.where(np.tri(a.shape[-2:][0], a.shape[-1], k - 1, bool), a.dtype.type(0), a)
