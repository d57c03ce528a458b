"""Rearranging, joining and cutting arrays."""

from typing import Any

import numpy as np

from levada._library import implements
from levada._library.intrinsics import constant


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


@implements(np.shape)
def shape(a: Any) -> Any:
    return np.asarray(a).shape


@implements(np.ndim)
def ndim(a: Any) -> Any:
    return np.asarray(a).ndim


@implements(np.size)
def size(a: Any, axis: Any = None) -> Any:
    return np.asarray(a).size if axis is None else np.asarray(a).shape[axis]


@implements(np.ndarray.reshape)
def _reshape_method(a: Any, /, *shape: Any, order: Any = "C") -> Any:
    return np.reshape(a, shape[0] if len(shape) == 1 else shape, order)


@implements(np.ndarray.transpose)
def _transpose_method(a: Any, /, *axes: Any) -> Any:
    return np.transpose(a, axes[0] if len(axes) == 1 else axes or None)


@implements(np.ndarray.flatten)
def flatten(a: Any, /, order: Any = "C") -> Any:
    return np.ravel(a, order).copy()


@implements(np.swapaxes, np.ndarray.swapaxes)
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


@implements(np.atleast_1d)
def atleast_1d(a: Any, /) -> Any:
    return np.array(a, copy=None, ndmin=1)


@implements(np.atleast_2d)
def atleast_2d(a: Any, /) -> Any:
    return np.array(a, copy=None, ndmin=2)


@implements(np.stack)
def stack(arrays: Any, axis: int = 0) -> Any:
    for item in arrays:
        if np.shape(item) != np.shape(arrays[0]):
            raise ValueError("all input arrays must have the same shape")
    return np.concatenate([expand_dims(item, axis) for item in arrays], axis)


@implements(np.hstack)
def hstack(tup: Any) -> Any:
    arrays = [atleast_1d(item) for item in tup]
    return np.concatenate(arrays, 0 if not arrays or arrays[0].ndim == 1 else 1)


@implements(np.vstack)
def vstack(tup: Any) -> Any:
    return np.concatenate([atleast_2d(item) for item in tup])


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
