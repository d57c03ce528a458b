"""Other ways to look at an array's memory, and questions about its layout."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from levada._core import Refusal, Value, View
from levada._library import flat, intrinsics
from levada._reader import calls, flow, numbers, operators, subscripts
from levada._reader.context import Reader
from levada._reader.primitives.numpy_core import (
    as_array,
    constants,
    dtype_name,
    dtype_of,
    flag,
    order_of,
    shape_of,
)
from levada._reader.registry import primitive
from levada._reader.values import (
    Array,
    Deferred,
    Flat,
    from_index,
    is_number,
    number,
    numpy_result,
)


def _view_or_copy(r: Reader, array: Array, result: View, is_view: Callable[[], Value]) -> Any:
    """A copy can be written even if its source cannot."""
    if array.writable is True:
        return array.viewed(result)
    shares = is_view()
    if r.builder.holds(shares):
        return array.viewed(result)
    if r.builder.holds(~shares):
        return Array(result, is_view=True)
    return flow.branch(r, shares, lambda: array.viewed(result), lambda: Array(result, is_view=True))


@primitive(np.reshape)
def _reshape(r: Reader, a: Any, /, shape: Any, order: Any = "C", *, copy: Any = None) -> Any:
    array, layout = as_array(r, a), order_of(r, order, "C", "CFA")
    if copy is not None and flag(r, copy, "`copy`"):
        array = Array(r.arrays.copy(array.view, array.dtype, layout))
    arguments = array.view, shape_of(r, shape), layout
    result = r.arrays.reshape(*arguments)
    if copy is not None:
        message = "Unable to avoid creating a copy while reshaping."
        r.check(r.arrays.reshapes_in_place(*arguments), ValueError, message)
    return _view_or_copy(r, array, result, lambda: r.arrays.reshapes_in_place(*arguments))


@primitive(np.ravel, np.ndarray.ravel)
def _ravel(r: Reader, a: Any, order: Any = "C") -> Any:
    array, layout = as_array(r, a), order_of(r, order, "C")
    result = r.arrays.ravel(array.view, layout)
    return _view_or_copy(r, array, result, lambda: r.arrays.ravels_in_place(array.view, layout))


@primitive(np.ndarray.view)
def _view(r: Reader, a: Any, /, dtype: Any = ...) -> Any:
    kind = dtype_of(a) if dtype is ... or dtype is np.ndarray else dtype_name(r, dtype)
    if isinstance(a, Array):
        return a.viewed(r.arrays.reinterpret(a.view, kind))
    own, other = np.dtype(dtype_of(a)), np.dtype(kind)
    if own.itemsize == other.itemsize and {own.kind, other.kind} <= set("iuf"):
        return numpy_result(numbers.to_value(r, a).bitcast(kind))
    return subscripts.get(r, _view(r, as_array(r, a), dtype), ())


@primitive(np.transpose)
def _transpose(r: Reader, a: Any, axes: Any = None) -> Array:
    array = as_array(r, a)
    order: Sequence[int] = range(array.rank)[::-1] if axes is None else constants(r, axes, "`axes`")
    return array.viewed(r.arrays.transpose(array.view, order))


@primitive(np.broadcast_to)
def _broadcast_to(r: Reader, array: Any, shape: Any) -> Array:
    view = r.arrays.broadcast_to(as_array(r, array).view, shape_of(r, shape))
    return Array(view, writable=False, is_view=True)


@primitive(np.diagonal, np.ndarray.diagonal)
def _diagonal(r: Reader, a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    axes = constants(r, (axis1, axis2), "an axis")
    view = r.arrays.diagonal(as_array(r, a).view, numbers.to_index(r, offset), *axes)
    return Array(view, writable=False, is_view=True)


@primitive(np.ndarray.item)
def _item(r: Reader, a: Any, /, *index: Any) -> Any:
    index = index[0] if len(index) == 1 and isinstance(index[0], tuple) else index
    if not index:
        message = "can only convert an array of size 1 to a Python scalar"
        element = a if is_number(a) else operators.only_element(r, a, ValueError, message)
    else:
        array = as_array(r, a)
        positions = tuple(from_index(numbers.to_index(r, each)) for each in index)
        if len(index) == 1:
            element = calls.call(r, flat.get, [array, *positions])
        elif len(index) == array.rank:
            element = subscripts.get(r, array, positions)
        else:
            r.fail(ValueError, "incorrect number of indices for array")
    return calls.call(r, type(np.dtype(dtype_of(a)).type(0).item()), [element])


@primitive(np.ndarray.strides)
def _strides(r: Reader, a: Any) -> tuple[Any, ...]:
    array = as_array(r, a)
    strides = r.inputs.strides_of(array)
    return tuple(from_index(stride * np.dtype(array.dtype).itemsize) for stride in strides)


@primitive(np.ndarray.flat)
def _flat(r: Reader, a: Any) -> Flat:
    made = Flat(r.serial(), array=as_array(r, a))
    r.state[made] = 0
    return made


_FLAGS: Any = type(np.empty(0).flags)


@primitive(np.ndarray.flags)
def _flags(r: Reader, a: Any) -> Deferred:
    if not isinstance(a, Array):
        raise Refusal("the flags of a scalar are not supported")
    return Deferred(operator.attrgetter("flags"), (a,), _FLAGS)


def _flag(name: Any, r: Reader, flags: Any) -> Any:
    [array] = flags.arguments
    c, f = (r.arrays.is_contiguous(array.view, order) for order in ("C", "F"))
    if name in ("W", "WRITEABLE"):
        return bool(array.writable)
    known = {"C": c, "C_CONTIGUOUS": c, "CONTIGUOUS": c, "FNC": f & ~c}
    known |= {"F": f, "F_CONTIGUOUS": f, "FORTRAN": f, "FORC": f | c}
    if name not in known:
        raise Refusal(f"the flag {name} is not supported")
    return numbers.settled_truth(r, known[name])


for _name in ("c_contiguous", "contiguous", "f_contiguous", "fortran", "fnc", "forc", "writeable"):
    primitive(getattr(_FLAGS, _name))(functools.partial(_flag, _name.upper()))


@primitive(_FLAGS.__getitem__)
def _flag_by_key(r: Reader, flags: Any, key: Any, /) -> Any:
    return _flag(key, r, flags)


@primitive(intrinsics.read_only)
def _read_only(r: Reader, array: Array) -> Array:
    return Array(array.view, writable=False, is_view=True)


@primitive(intrinsics.stretched)
def _stretched(r: Reader, array: Array, shape: Any) -> Array:
    view = r.arrays.broadcast_to(array.view, shape_of(r, shape))
    return Array(view, "stretched" if array.writable else False, is_view=True)


@primitive(intrinsics.has_order)
def _has_order(r: Reader, array: Array, order: Any) -> Any:
    return number(r.arrays.is_contiguous(array.view, order), bool)
