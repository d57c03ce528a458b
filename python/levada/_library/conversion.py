"""The arrays that NumPy makes of numbers, sequences and other arrays."""

from collections import deque
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.intrinsics import has_order
from levada._library.layouts import settled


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
