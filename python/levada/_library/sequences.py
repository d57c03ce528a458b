"""Python's functions on sequences, and the arrays that NumPy makes of sequences."""

import math
import sys
from collections import deque
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.intrinsics import constant, has_c_order, has_order, matches, may_reorder
from levada._library.layouts import settled
from levada._library.written_order import compensated_sum

_SUM_IS_COMPENSATED = sys.version_info >= (3, 12)


def contains(container: Any, item: Any) -> bool:
    if isinstance(container, range) and isinstance(item, (int, np.integer)):
        offset = int(item) - container.start
        return offset % container.step == 0 and 0 <= offset // container.step < len(container)
    return any(matches(candidate, item) for candidate in container)


def look_up(pairs: Any, key: Any) -> Any:
    for candidate, value in pairs:
        if matches(candidate, key):
            return value
    raise KeyError(key)


@implements(sum)
def _sum(items: Any, /, start: Any = 0) -> Any:
    if _SUM_IS_COMPENSATED and not may_reorder():
        return compensated_sum(items, start)
    for item in items:
        start = start + item
    return start


@implements(math.prod)
def _prod(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@implements(any)
def _any(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@implements(all)
def _all(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def extreme(largest: bool, items: Any, key: Any, defaults: Any) -> Any:
    if key is None and isinstance(items, np.ndarray) and items.ndim == 1 and not defaults:
        if len(items) == 0:
            raise ValueError("min() or max() of an empty sequence")
        best = items[0]
        for item in items:
            if item > best if largest else item < best:
                best = item
        return best
    found: Any = None
    for item in items:
        score = item if key is None else key(item)
        if found is None or (score > found[1] if largest else score < found[1]):
            found = item, score
    if found is not None:
        return found[0]
    if defaults:
        return defaults[0]
    raise ValueError("min() or max() of an empty sequence")


@implements(dict.get)
def _get(mapping: Any, key: Any, default: Any = None, /) -> Any:
    return mapping[key] if key in mapping else default  # noqa: SIM401


@implements(dict.setdefault)
def _setdefault(mapping: Any, key: Any, default: Any = None, /) -> Any:
    if key not in mapping:
        mapping[key] = default
    return mapping[key]


@implements(dict.pop)
def _pop(mapping: Any, key: Any, /, *default: Any) -> Any:
    if default and key not in mapping:
        return default[0]
    value = mapping[key]
    del mapping[key]
    return value


@implements(dict.update)
def _update(mapping: Any, other: Any = (), /, **named: Any) -> None:
    for key, value in dict(other, **named).items():
        mapping[key] = value


@implements(dict.copy)
def _copy(mapping: Any, /) -> Any:
    return dict(mapping)


def replaced(record: Any, /, **changes: Any) -> Any:
    """A named tuple's `_replace`."""
    if any(name not in record._fields for name in changes):
        raise Refusal("_replace() is given a name that is not a field")
    return type(record)(*[changes.get(name, old) for name, old in zip(record._fields, record)])


def as_dict(record: Any, /) -> Any:
    return dict(zip(record._fields, record))


@implements(divmod)
def _divmod(a: Any, b: Any, /) -> Any:
    return a // b, a % b


def _is_sequence(value: Any) -> bool:
    return isinstance(value, (list, tuple, range, deque))


def _shape_of(value: Any) -> Any:
    if not _is_sequence(value):
        return value.shape if isinstance(value, np.ndarray) else ()
    return (len(value), *_shape_of(value[0])) if len(value) else (0,)


def _dtype_of(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype
    if isinstance(value, (int, float, complex)):
        return np.dtype(type(value))
    if not _is_sequence(value):
        raise Refusal("an array of anything but numbers is not supported")
    dtype = None
    for item in value:
        dtype = _dtype_of(item) if dtype is None else np.promote_types(dtype, _dtype_of(item))
    return np.dtype(float) if dtype is None else dtype


def _fill(out: Any, value: Any) -> None:
    if _is_sequence(value) and out.ndim and len(value) == len(out):
        for position, item in enumerate(value):
            _fill(out[position, ...], item)
    elif not _is_sequence(value) and _shape_of(value) == out.shape:
        out[()] = value
    else:
        raise ValueError("setting an array element with a sequence of another shape")


def _require_shape(value: Any, shape: Any) -> None:
    if _is_sequence(value) and shape and len(value) == shape[0]:
        for item in value:
            _require_shape(item, shape[1:])
    elif _is_sequence(value) or _shape_of(value) != shape:
        raise ValueError("setting an array element with a sequence of another shape")


def assign_items(target: Any, items: Any) -> None:
    """Where nothing is broadcast, NumPy reads, converts and writes one item after another."""
    if settled(_shape_of(items) == target.shape):
        _require_shape(items, target.shape)
        _fill(target, items)
    else:
        target[...] = array(items, target.dtype)


@implements(np.array)
def array(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", ndmin: int = 0
) -> Any:
    if isinstance(object, np.ndarray):
        is_fit = dtype is None or np.dtype(dtype) == object.dtype
        if copy or not is_fit or (order in ("C", "F") and not has_order(object, order)):
            if copy is False:
                raise ValueError("Unable to avoid copy while creating an array as requested")
            result = object.astype(object.dtype if dtype is None else dtype, order or "K")
        else:
            result = object
    else:
        kind = _dtype_of(object) if dtype is None else dtype
        result = np.empty(_shape_of(object), kind, "F" if order == "F" else "C")
        _fill(result, object)
    return result[(None,) * (ndmin - result.ndim) + (...,)] if result.ndim < ndmin else result


@implements(np.asarray, np.asanyarray)
def as_array(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    if isinstance(a, np.ndarray) and dtype is None and order is None and copy is None:
        return a
    return array(a, dtype, copy=copy, order=order)


def as_index_array(items: Any) -> Any:
    """As `np.asarray`, but that an empty sequence holds integers."""
    return np.empty(0, np.intp) if _is_sequence(items) and not len(items) else as_array(items)


def concatenated(parts: Any, axis: Any) -> Any:
    """`np.concatenate` of a list whose length varies."""
    if not parts:
        raise ValueError("need at least one array to concatenate")
    if axis is None:
        return concatenated([np.ravel(part) for part in parts], 0)
    arrays = [part if isinstance(part, np.ndarray) else array(part) for part in parts]
    first = arrays[0]
    if first.ndim == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    if not -first.ndim <= constant(axis) < first.ndim:
        raise np.exceptions.AxisError(axis, first.ndim)
    at = constant(axis) % first.ndim
    before, after, total, dtype = first.shape[:at], first.shape[at + 1 :], 0, first.dtype
    for part in arrays:
        if part.ndim != first.ndim or part.shape[:at] != before or part.shape[at + 1 :] != after:
            raise ValueError("the arrays must match in all but the concatenation axis")
        if not has_c_order(part):
            raise Refusal(
                "joining a varying number of transposed arrays is not supported; "
                "use np.ascontiguousarray() on each"
            )
        total, dtype = total + part.shape[at], np.promote_types(dtype, part.dtype)
    out, start = np.empty((*before, total, *after), dtype), 0
    for part in arrays:
        if part.ndim == out.ndim:
            out[(slice(None),) * at + (slice(start, start + part.shape[at]),)] = part
            start += part.shape[at]
    return out
