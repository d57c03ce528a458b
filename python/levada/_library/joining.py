"""Putting arrays together from blocks, and taking pieces in and out."""

from typing import Any

import numpy as np

from levada._library import implements, releases
from levada._library.intrinsics import constant, iota
from levada._library.layouts import element, settled, tabulate
from levada._library.parts import along, axes_of, axis_of, empty_as, replaced, with_rank


@implements(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((arr, values), axis)


def _depth(blocks: Any) -> int:
    if isinstance(blocks, tuple):
        raise TypeError("only lists can be used to arrange blocks, not tuples")
    if not isinstance(blocks, list):
        return 0
    depths = [_depth(item) for item in blocks]
    if not depths or min(depths) != max(depths):
        raise ValueError("the lists of blocks are empty, or their depths are mismatched")
    return depths[0] + 1


def _rank(blocks: Any) -> int:
    return max([_rank(item) for item in blocks]) if isinstance(blocks, list) else np.ndim(blocks)


def _assembled(blocks: Any, depth: int, rank: int) -> Any:
    if depth == 0:
        return with_rank(blocks, rank)
    return np.concatenate([_assembled(item, depth - 1, rank) for item in blocks], -depth)


@implements(np.block)
def block(arrays: Any) -> Any:
    depth = _depth(arrays)
    result = _assembled(arrays, depth, max(depth, _rank(arrays)))
    return result if depth else result.copy()


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    ary = np.asarray(ary)
    length = ary.shape[axis]
    if np.ndim(indices_or_sections):
        cuts = [0, *indices_or_sections, length]
    else:
        count = _section_count(indices_or_sections)
        cuts = [k * (length // count) + min(k, length % count) for k in tuple(range(count + 1))]
    return _cut(ary, cuts, axis)


def _section_count(sections: Any) -> int:
    count = constant(int(sections))
    if count <= 0:
        raise ValueError("number sections must be larger than 0.")
    return count


def _cut(a: Any, cuts: Any, axis: int) -> Any:
    axis = axis_of(axis, a.ndim)
    return [a[along(axis, slice(start, cuts[k + 1]))] for k, start in enumerate(cuts[:-1])]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    if np.ndim(indices_or_sections):
        return array_split(ary, indices_or_sections, axis)
    ary = np.asarray(ary)
    length = ary.shape[axis]
    if length % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    count = _section_count(indices_or_sections)
    return _cut(ary, [k * (length // count) for k in tuple(range(count + 1))], axis)


def _split_from_rank(rank: int, a: Any, indices_or_sections: Any, axis: int) -> Any:
    if np.ndim(a) < rank:
        raise ValueError(f"this split only works on arrays of {rank} or more dimensions")
    return split(a, indices_or_sections, axis)


@implements(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split_from_rank(1, ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@implements(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split_from_rank(2, ary, indices_or_sections, 0)


@implements(np.dsplit)
def dsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split_from_rank(3, ary, indices_or_sections, 2)


@implements(getattr(np, "unstack", object()))  # new in NumPy 2.1
def unstack(x: Any, /, *, axis: int = 0) -> Any:
    if x.ndim == 0:
        raise ValueError("Input array must be at least 1-d.")
    return tuple(np.moveaxis(x, axis, 0))


def gather_into(out: Any, a: Any, axis: int, sources: Any) -> Any:
    """`a` at the positions `sources` of one axis, which must be in range and not negative."""
    return tabulate(out, lambda *at: element(a, replaced(at, axis, sources[at[axis]])))


def _positions(obj: Any) -> Any:
    """An array of the numbers in `obj`. No numbers at all make one of integers."""
    is_empty = isinstance(obj, (list, tuple)) and settled(len(obj) == 0)
    return np.empty(0, np.intp) if is_empty else np.asarray(obj)


def _position(index: Any, length: int, last: int) -> int:
    if not -length <= index <= last:
        raise IndexError(f"index {index} is out of bounds for an axis with size {length}")
    return index if settled(index >= 0) else index + length  # type: ignore[no-any-return]


def _flat_unless(axis: Any, arr: Any) -> Any:
    a = np.asarray(arr)
    return (np.ravel(a), 0) if axis is None else (a, axis_of(axis, a.ndim))


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    a, axis = _flat_unless(axis, arr)
    length = a.shape[axis]
    if not isinstance(obj, (slice, int, np.integer)) or isinstance(obj, bool):
        obj = _positions(obj)
        if obj.dtype == bool:
            if obj.shape != (length,):
                raise ValueError("boolean array argument obj to delete must match the axis")
            return a[along(axis, ~obj)]
        if a.ndim > 1 and obj.dtype.kind in "iu" and settled(obj.size == 1):
            return _without(a, axis, obj.item())
    elif not isinstance(obj, slice):
        return _without(a, axis, int(obj))
    keep = np.ones(length, bool)
    keep[obj] = False
    if not isinstance(obj, slice):
        return a[along(axis, keep)]
    sources = np.nonzero(keep)[0]
    return gather_into(empty_as(a, replaced(a.shape, axis, len(sources))), a, axis, sources)


def _without(a: Any, axis: int, index: int) -> Any:
    at = _position(index, a.shape[axis], a.shape[axis] - 1)
    result = empty_as(a, replaced(a.shape, axis, a.shape[axis] - 1))
    result[along(axis, slice(at))] = a[along(axis, slice(at))]
    result[along(axis, slice(at, None))] = a[along(axis, slice(at + 1, None))]
    return result


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    a, axis = _flat_unless(axis, arr)
    if isinstance(obj, (int, np.integer)) and not isinstance(obj, bool):
        run = np.moveaxis(np.array(values, a.dtype, copy=None, ndmin=a.ndim), 0, axis)
        return _with_run(a, axis, int(obj), run)
    indices = iota(a.shape[axis])[obj] if isinstance(obj, slice) else _positions(obj)
    if indices.ndim > 1 or (indices.dtype == bool and indices.ndim != 1):
        raise ValueError("index array argument obj to insert must be one dimensional or scalar")
    if indices.ndim == 0:
        return insert(a, indices.item(), values, axis)
    if indices.dtype == bool:
        indices = np.nonzero(indices)[0] if releases.INSERT_TAKES_MASKS else indices.astype(np.intp)
    if settled(len(indices) == 1):
        return _with_run(a, axis, indices.item(), np.array(values, a.dtype, ndmin=a.ndim))
    return _with_each(a, axis, indices, values)


def _with_run(a: Any, axis: int, index: int, run: Any) -> Any:
    at, count = _position(index, a.shape[axis], a.shape[axis]), run.shape[axis]
    result = empty_as(a, replaced(a.shape, axis, a.shape[axis] + count))
    result[along(axis, slice(at))] = a[along(axis, slice(at))]
    result[along(axis, slice(at, at + count))] = run
    result[along(axis, slice(at + count, None))] = a[along(axis, slice(at, None))]
    return result


def _with_each(a: Any, axis: int, indices: Any, values: Any) -> Any:
    length, count = a.shape[axis], len(indices)
    if releases.INSERT_CHECKS_EVERY_INDEX and np.any((indices < -length) | (indices > length)):
        raise IndexError(f"an index is out of bounds for an axis with size {length}")
    # One below `-length` is still negative after one wrap, and so wraps in the result.
    places = np.where(indices < 0, indices + length, indices)
    places[np.argsort(places, kind="stable")] += iota(count)
    is_old = np.ones(length + count, bool)
    is_old[places] = False
    result = empty_as(a, replaced(a.shape, axis, length + count))
    result[along(axis, places)] = values
    result[along(axis, np.nonzero(is_old)[0])] = a
    return result


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> Any:
    a, ends = np.asarray(filt), trim.lower()
    if ends not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    axes = axes_of(axis, a.ndim)
    if not axes:
        return filt
    index = [_trimmed(a, k, ends) if k in axes else slice(None) for k in range(a.ndim)]
    return filt[index[0]] if a.ndim == 1 else filt[tuple(index)]


def _trimmed(a: Any, axis: int, ends: str) -> slice:
    layers = np.moveaxis(a, axis, 0)
    start, stop = 0, len(layers)
    while stop > 0 and not np.any(layers[stop - 1]):
        stop -= 1
    while "f" in ends and start < stop and not np.any(layers[start]):
        start += 1
    return slice(start, stop if "b" in ends or stop == 0 else len(layers))
