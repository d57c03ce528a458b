"""Arrays as sets."""

import math
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements, releases
from levada._library.lanes import load, store
from levada._library.parts import axis_of
from levada._library.searching import insertion_points
from levada._library.sorting import order_of_columns

_UniqueAll: Any = type(np.unique_all(()))
_UniqueCounts: Any = type(np.unique_counts(()))
_UniqueInverse: Any = type(np.unique_inverse(()))

_TABLE_BYTES_PER_ELEMENT = 6  # as much memory as NumPy's own table may take
_FEW = 24  # up to this many vector comparisons beat a search


def _runs(count: int, differs: Any, order: Any, inverse: Any) -> Any:
    """Where each run of equal items starts, and then `count`. Fills `inverse`, if there is one."""
    starts, runs = np.empty(count + 1, np.intp), np.intp(0)
    for k in range(count):
        store(starts, runs, k)
        runs += np.intp(k == 0) | differs(max(k - 1, 0), k)
        if inverse is not None:
            store(inverse, load(order, k), runs - 1)
    store(starts, runs, count)
    return starts[: runs + 1]


def _extent(integers: Any) -> Any:
    """The least, and how far the largest is from it, in arithmetic that wraps."""
    least = np.uint64(integers.min())
    return least, np.uint64(integers.max()) - least


def _tallied(integers: Any, least: Any, span: Any, return_counts: bool) -> Any:
    """Integers that lie close together need no sort."""
    counts = np.zeros(np.intp(span) + 1, np.intp)
    for value in integers:
        place = np.intp(np.uint64(value) - least)
        store(counts, place, load(counts, place) + 1)
    places = np.nonzero(counts)[0]
    values = (places.astype(np.uint64) + least).astype(integers.dtype)
    return (values, _gather(counts, places)) if return_counts else values


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    def differs(i: int, j: int) -> Any:
        a, b = load(ordered, i), load(ordered, j)
        if ordered.ndim > 1:
            return np.any(a != b)
        return (a != b) & ((a == a) | (b == b)) if equal_nan else a != b

    ar = np.asarray(ar)
    position = 0 if axis is None else axis_of(axis, ar.ndim)
    items = np.ravel(ar) if axis is None else np.moveaxis(ar, position, 0)
    if items.ndim == 1 and ar.dtype.kind in "biu" and not (return_index or return_inverse):
        least, span = _extent(items) if len(items) else (np.uint64(0), np.uint64(0))
        if span <= len(items):
            return _tallied(items, least, span, return_counts)
    if items.ndim > 1:
        order = order_of_columns(items.reshape(len(items), math.prod(items.shape[1:])).T[::-1])
    else:
        order = np.argsort(items, stable=return_index) if return_index or return_inverse else None
    ordered = np.sort(items) if order is None else _gather(items, order)
    inverse = np.empty(len(items), np.intp) if return_inverse else None
    bounds = _runs(len(items), differs, order, inverse)

    results: Any = (np.moveaxis(_gather(ordered, bounds[:-1]), 0, position),)
    if return_index:
        results += (_gather(order, bounds[:-1]),)
    if inverse is not None:
        results += (inverse.reshape(ar.shape) if axis is None else inverse,)
    if return_counts:
        results += (bounds[1:] - bounds[:-1],)
    return results if len(results) > 1 else results[0]


def _gather(items: Any, positions: Any) -> Any:
    """`items[positions]` in C order, for positions that are in range."""
    result = np.empty((len(positions), *items.shape[1:]), items.dtype)
    for k, position in enumerate(positions):
        result[k] = load(items, position)
    return result


@implements(np.unique_values)
def unique_values(x: Any, /) -> Any:
    return unique(x, equal_nan=False)


@implements(np.unique_counts)
def unique_counts(x: Any, /) -> Any:
    return _UniqueCounts(*unique(x, return_counts=True, equal_nan=False))


@implements(np.unique_inverse)
def unique_inverse(x: Any, /) -> Any:
    return _UniqueInverse(*unique(x, return_inverse=True, equal_nan=False))


@implements(np.unique_all)
def unique_all(x: Any, /) -> Any:
    return _UniqueAll(*unique(x, True, True, True, equal_nan=False))


def _have_no_common_integer(first: Any, second: Any) -> bool:
    return first.kind in "iu" and second.kind in "iu" and np.result_type(first, second).kind == "f"


@implements(np.isin)
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Any:
    element, members = np.asarray(element), np.ravel(test_elements)
    common = np.promote_types(element.dtype, members.dtype)
    are_integers = element.dtype.kind in "biu" and members.dtype.kind in "biu"
    if kind not in (None, "sort", "table") or (kind == "table" and not are_integers):
        raise ValueError("kind must be None, 'sort' or, for integers, 'table'")
    if _have_no_common_integer(element.dtype, members.dtype):
        raise Refusal("np.isin is not supported between signed integers and uint64")
    if are_integers and len(members):
        least, span = _extent(members)
        if kind == "table" and members.dtype.kind == "i" and span > np.iinfo(members.dtype).max:
            raise RuntimeError("the range of values is too large for kind='table'")
        if span <= _TABLE_BYTES_PER_ELEMENT * (np.float64(element.size) + len(members)):
            return _look_up(element, members, least, span, bool(invert))
    if len(members) <= _FEW:
        found = np.full(element.shape, bool(invert))
        for member in members:
            found[...] = found & (element != member) if invert else found | (element == member)
        return found
    return _search(element, np.sort(members.astype(common)), bool(invert))


def _look_up(element: Any, members: Any, least: Any, span: Any, invert: bool) -> Any:
    """The table's last entry stands for every value outside the members' range."""
    table = np.full(np.intp(span) + 2, invert)
    for member in members:
        store(table, np.intp(np.uint64(member) - least), not invert)
    places = np.minimum(element.astype(np.uint64, "C") - least, span + 1).astype(np.intp)
    return _gather(table, np.ravel(places)).reshape(element.shape)


def _search(element: Any, ordered: Any, invert: bool) -> Any:
    """Leaving the last member out of the search keeps each position in range."""
    flat = np.ravel(element)
    nearest = _gather(ordered, insertion_points(ordered[:-1], flat, False))
    return ((nearest == flat) != invert).reshape(element.shape)


def _distinct(a: Any, assume_unique: bool) -> Any:
    return np.ravel(a) if assume_unique else unique(a)


def _joined(first: Any, second: Any) -> Any:
    """A Python number takes the dtype of the other side."""
    kind = np.result_type(*[a if np.ndim(a) == 0 else np.asarray(a) for a in (first, second)])
    return np.concatenate((np.ravel(np.asarray(first, kind)), np.ravel(np.asarray(second, kind))))


@implements(np.union1d)
def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(_joined(ar1, ar2))


@implements(np.intersect1d)
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    dtypes = np.asarray(ar1).dtype, np.asarray(ar2).dtype
    if releases.INTERSECTION_KEEPS_INTEGERS and _have_no_common_integer(*dtypes):
        raise Refusal("np.intersect1d is not supported between signed integers and uint64")
    if not return_indices:
        both = np.concatenate((_distinct(ar1, assume_unique), _distinct(ar2, assume_unique)))
        both.sort()
        return both[:-1][both[:-1] == both[1:]]
    first, first_places = _distinct_with_places(ar1, assume_unique)
    second, second_places = _distinct_with_places(ar2, assume_unique)
    both = np.concatenate((first, second))
    order = np.argsort(both, stable=True)
    both = _gather(both, order)
    pairs = np.nonzero(both[:-1] == both[1:])[0]
    in_first, in_second = _gather(order, pairs), _gather(order[1:], pairs) - len(first)
    if not assume_unique:
        in_first, in_second = first_places[in_first], second_places[in_second]
    return _gather(both, pairs), in_first, in_second


def _distinct_with_places(a: Any, assume_unique: bool) -> Any:
    return (np.ravel(a), None) if assume_unique else unique(a, return_index=True)


@implements(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    kept = _distinct(ar1, assume_unique)
    return kept[isin(kept, ar2, invert=True)]


@implements(np.setxor1d)
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    both = _joined(ar1, ar2) if assume_unique else _joined(unique(ar1), unique(ar2))
    both.sort()
    bounds = _runs(len(both), lambda i, j: load(both, i) != load(both, j), None, None)
    return _gather(both, bounds[:-1][bounds[1:] - bounds[:-1] == 1])
