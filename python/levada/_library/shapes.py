"""Shapes, and views that rearrange an array."""

import math
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.intrinsics import constant, read_only, stretched
from levada._library.layouts import settled, windows
from levada._library.parts import as_tuple, axes_of, axis_of, with_rank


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
