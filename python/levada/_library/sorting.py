"""Sorting and partitioning. The sorts are NumPy's own C functions, run on contiguous rows."""

from typing import Any

import numpy as np

from levada import _core
from levada._core import Refusal
from levada._library import implements, native
from levada._library.intrinsics import has_order, iota
from levada._library.lanes import each_lane, is_writable, lanes_along, load
from levada._library.layouts import settled

_NULL = 0  # the sorts' last argument is an array object, which only those for text and records use


@native.family("sort")
def _sort_function(member: str) -> int:
    """`dtype`, with `/indirect` and `/stable` as needed."""
    dtype, *traits = member.split("/")
    return _core.sort_function(np.dtype(dtype).num, "indirect" in traits, "stable" in traits)


@native.family("select")
def _select_function(member: str) -> int:
    dtype, *traits = member.split("/")
    return _core.select_function(np.dtype(dtype).num, "indirect" in traits)


def _call_sort(traits: str, stable: bool, *arrays: Any) -> None:
    """Sorts the last of the contiguous `arrays` by the values of the first."""
    name = f"sort:{arrays[0].dtype.name}{traits}{'/stable' if stable else ''}"
    count, written = len(arrays[0]), (len(arrays) - 1,)
    if count > 1:
        status = native.call(
            name, *arrays, count, _NULL, writes=written, returns=np.intc, label="sort"
        )
        if stable and status < 0:  # the others allocate nothing
            raise MemoryError


def select(row: Any, ranks: Any) -> None:
    """Partitions a contiguous row about each of `ranks`, which are in range, and reorders those."""
    name = row.dtype.name
    sort = native.address(f"sort:{name}")
    native.call(
        f"select:{name}", sort, row, len(row), ranks, len(ranks), writes=(1, 3), label="partition"
    )


def _argselect(values: Any, order: Any, ranks: Any) -> None:
    name = f"{values.dtype.name}/indirect"
    sort = native.address(f"sort:{name}")
    native.call(
        f"select:{name}",
        sort,
        values,
        order,
        len(values),
        ranks,
        len(ranks),
        writes=(2, 4),
        label="partition",
    )


def _rearrange(lanes: Any, action: Any) -> None:
    """Lets `action` change each lane, through a contiguous copy if need be."""

    def through_copy(lane: Any) -> None:
        row = lane.copy()
        action(row)
        lane[...] = row

    is_dense = has_order(lanes[(slice(0, 1),) * (lanes.ndim - 1)], "C")
    each_lane(action if settled(is_dense) else through_copy, lanes)


def _permutations(shape: Any, axis: Any, action: Any, *lanes: Any) -> Any:
    """An array of indices, each of whose lanes `action(order, *lane)` has reordered."""

    def fill(target: Any, *sources: Any) -> None:
        is_dense = has_order(target, "C")
        order = target if is_dense else np.empty(len(target), np.intp)
        order[...] = iota(len(order))
        action(order, *sources)
        if not is_dense:
            target[...] = order

    result = np.empty(shape, np.intp)
    each_lane(fill, lanes_along(result, axis), *lanes)
    return result


def _is_stable(kind: Any, order: Any, stable: Any) -> bool:
    _reject_fields(order)
    if kind is None:
        return bool(stable)
    if stable is not None:
        raise ValueError("`kind` and `stable` parameters can't be provided at the same time.")
    if not isinstance(kind, str):
        raise TypeError("sort kind must be str")
    if kind[:1].lower() not in ("q", "h", "m", "s"):
        raise ValueError(f"sort kind must be one of 'quick', 'heap', or 'stable' (got {kind!r})")
    return kind[0].lower() in ("m", "s")


def _reject_fields(order: Any) -> None:
    if order is not None:
        raise ValueError("Cannot specify order when the array has no fields.")


@implements(np.ndarray.sort)
def _sort_in_place(
    a: Any, /, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> None:
    is_stable, lanes = _is_stable(kind, order, stable), _in_place_lanes(a, axis, "sort")
    _rearrange(lanes, lambda row: _call_sort("", is_stable, row))


def _in_place_lanes(a: Any, axis: Any, what: str) -> Any:
    if axis is None:
        raise TypeError("'NoneType' object cannot be interpreted as an integer")
    lanes = lanes_along(a, axis)
    if not is_writable(a):
        raise ValueError(f"{what} array is read-only")
    return lanes


def _working_copy(a: Any, axis: Any) -> Any:
    return np.ravel(a).copy() if axis is None else np.array(a)


@implements(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    result = _working_copy(a, axis)
    _sort_in_place(result, -1 if axis is None else axis, kind, order, stable=stable)
    return result


@implements(np.sort_complex)
def sort_complex(a: Any) -> Any:
    result = sort(a)
    if result.dtype.kind == "c":
        return result
    is_narrow = result.dtype.kind in "iu" and result.itemsize <= 2
    return result.astype(np.complex64 if is_narrow else np.complex128)


def _with_an_axis(a: Any, axis: Any) -> Any:
    return (np.ravel(a), 0) if axis is None else (np.atleast_1d(a), axis)


@implements(np.argsort, np.ndarray.argsort)
def argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> Any:
    def arrange(indices: Any, lane: Any) -> None:
        _call_sort("/indirect", is_stable, np.ascontiguousarray(lane), indices)

    is_stable = _is_stable(kind, order, stable)
    a, axis = _with_an_axis(a, axis)
    return _permutations(a.shape, axis, arrange, lanes_along(a, axis))


@implements(np.lexsort)
def lexsort(keys: Any, axis: Any = -1) -> Any:
    def by_each(order: Any, *lanes: Any) -> None:
        for lane in lanes:  # a stable argsort starts from the order that it is given
            _call_sort("/indirect", True, np.ascontiguousarray(lane), order)

    if len(keys) == 0:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    if isinstance(keys, np.ndarray) and keys.ndim == 2:
        lanes_along(load(keys, 0), axis)
        return order_of_columns(keys)
    arrays = [np.asarray(key) for key in tuple(keys)]
    if any(key.shape != arrays[0].shape for key in arrays):
        raise ValueError("all keys need to be the same shape")
    if arrays[0].ndim == 0:
        raise Refusal("np.lexsort is supported on keys that are arrays")
    lanes = [lanes_along(key, axis) for key in arrays]
    return _permutations(arrays[0].shape, axis, by_each, *lanes)


def order_of_columns(keys: Any) -> Any:
    """Sorts the columns of a matrix by its last row, then by the one above, and so on."""
    order = iota(keys.shape[1]).copy()
    for key in keys:
        _call_sort("/indirect", True, np.ascontiguousarray(key), order)
    return order


def _ranks(kth: Any, lanes: Any, kind: Any, order: Any) -> Any:
    _reject_fields(order)
    if kind != "introselect":
        raise ValueError("select kind must be 'introselect'")
    given, count = np.asarray(kth), lanes.shape[-1]
    if given.dtype.kind == "b":
        raise ValueError("Booleans unacceptable as partition index")
    if given.dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    if given.ndim > 1:
        raise ValueError("kth array must have dimension <= 1")
    ranks = np.ravel(given).astype(np.intp)
    for k, rank in enumerate(ranks):
        if lanes.size and not -count <= rank < count:
            raise ValueError(f"kth(={rank}) out of bounds ({count})")
        ranks[k] = rank + count * (rank < 0)
    return ranks


@implements(np.ndarray.partition)
def _partition_in_place(
    a: Any, kth: Any, /, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> None:
    lanes = _in_place_lanes(a, axis, "partition")
    ranks = _ranks(kth, lanes, kind, order)
    _rearrange(lanes, lambda row: select(row, ranks))


@implements(np.partition)
def partition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> Any:
    result = _working_copy(a, axis)
    _partition_in_place(result, kth, -1 if axis is None else axis, kind, order)
    return result


@implements(np.argpartition, np.ndarray.argpartition)
def argpartition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> Any:
    def arrange(indices: Any, lane: Any) -> None:
        _argselect(np.ascontiguousarray(lane), indices, ranks)

    a, axis = _with_an_axis(a, axis)
    lanes = lanes_along(a, axis)
    ranks = _ranks(kth, lanes, kind, order)
    return _permutations(a.shape, axis, arrange, lanes)
