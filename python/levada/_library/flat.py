"""An array's elements counted in C order: `.flat`, and converting such positions."""

import math
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.conversion import as_index_array
from levada._library.intrinsics import iota


def as_positions(indices: Any) -> Any:
    """Integers or bools as an array of `np.intp`."""
    return as_index_array(indices).astype(np.intp, casting="same_kind", copy=False)


def confined(positions: Any, extent: int, mode: Any) -> Any:
    """What NumPy's `mode` keyword makes of positions. With "raise" they are left to be checked."""
    if mode == "wrap":
        return positions % max(extent, 1)
    if mode == "clip":
        return np.clip(positions, 0, max(extent - 1, 0))
    if mode != "raise":
        raise ValueError("clipmode must be one of 'clip', 'raise', or 'wrap'")
    return positions


def _coordinates(position: Any, shape: Any) -> Any:
    """Where a position is out of range, so is the first coordinate."""
    found: Any = ()
    for extent in shape[:0:-1]:
        position, found = position // max(extent, 1), (position % max(extent, 1), *found)
    return (position, *found)


def _selected(a: Any, index: Any) -> Any:
    if isinstance(index, (int, np.integer)) and not isinstance(index, bool):
        return int(index)
    if isinstance(index, tuple) or index is None or isinstance(index, (bool, np.bool_)):
        raise Refusal("`.flat` takes an integer, a slice or an array as its index")
    return iota(a.size)[index]


def get(a: Any, index: Any) -> Any:
    a = np.atleast_1d(a)
    return a[_coordinates(_selected(a, index), a.shape)]


def assign(a: Any, index: Any, source: Any) -> None:
    """`a.flat[index] = source`, which repeats a source that is too short."""
    a = np.atleast_1d(a)
    if isinstance(index, (list, np.ndarray)) and as_index_array(index).dtype.kind in "iu":
        put(a, index, source)  # which keeps what it wrote before a bad index
        return
    positions = _selected(a, index)
    if isinstance(positions, int):
        a[_coordinates(positions, a.shape)] = source
        return
    positions, values = np.ravel(positions), np.asarray(source, a.dtype)
    if values.ndim == 0:
        a[_coordinates(positions, a.shape)] = values
    elif values.size:
        a[_coordinates(positions, a.shape)] = values.ravel()[iota(len(positions)) % values.size]


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    if not a.flags.writeable:
        raise ValueError("put: output array is read-only")
    positions = confined(as_positions(ind).ravel(), a.size, mode)
    if a.size == 0 and len(positions):
        raise IndexError("cannot replace elements of an empty array")
    values = np.array(v, a.dtype).ravel()
    positions = positions.copy()
    for k in range(len(positions) if len(values) else 0):
        assign(a, positions[k], values[k % len(values)])


@implements(np.ndarray.put)
def _put_method(a: Any, /, indices: Any, values: Any, mode: Any = "raise") -> None:
    put(a, indices, values, mode)


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    return np.nonzero(np.ravel(a))[0]


def _extents(shape: Any, order: Any) -> Any:
    """From the slowest axis to the fastest."""
    if order not in ("C", "F"):
        raise ValueError("only 'C' or 'F' order is permitted")
    extents = tuple(int(n) for n in shape) if np.ndim(shape) else (int(shape),)
    return extents[::-1] if order == "F" else extents


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: Any = "C") -> Any:
    positions, extents = as_positions(indices), _extents(shape, order)
    if not extents:
        raise Refusal("np.unravel_index is not supported with an empty shape")
    if np.any((positions < 0) | (positions >= math.prod(extents))):
        raise ValueError("an index is out of bounds for an array of that size")
    found = _coordinates(positions[()], extents)[:: -1 if order == "F" else 1]
    if positions.ndim == 0:
        return found
    table = np.empty((*positions.shape, len(found)), np.intp)
    for axis, coordinates in enumerate(found):
        table[..., axis] = coordinates
    return tuple(table[..., axis] for axis in range(len(found)))


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: Any = "C") -> Any:
    extents = _extents(dims, order)
    if len(multi_index) != len(extents):
        raise ValueError("parameter multi_index must have one item for each dimension")
    modes = (mode,) * len(extents) if isinstance(mode, str) else mode
    result: Any = np.intp(0)
    for k, extent in enumerate(extents):
        axis = len(extents) - 1 - k if order == "F" else k
        coordinates = confined(as_positions(multi_index[axis]), extent, modes[axis])
        if np.any((coordinates < 0) | (coordinates >= extent)):
            raise ValueError("invalid entry in coordinates array")
        result = result * extent + coordinates
    return result
