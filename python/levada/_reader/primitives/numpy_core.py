"""The NumPy functions that the array layer implements."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from levada import _core
from levada._core import Expr, Refusal
from levada._library import elementwise, intrinsics, reductions
from levada._reader import calls, iteration, numbers, operators, ufuncs
from levada._reader.context import Reader
from levada._reader.primitives.python import on_numbers
from levada._reader.registry import primitive
from levada._reader.values import (
    NUMBER_DTYPES,
    NUMPY_TYPES,
    Array,
    List,
    Range,
    is_known,
    is_number,
    is_python_number,
    number,
    numpy_result,
    type_of,
)


def as_array(r: Reader, value: Any) -> Array:
    made = value if isinstance(value, Array) else calls.call(r, np.array, [value])
    if not isinstance(made, Array):
        raise Refusal("the dtype or rank of this array depends on the path taken; give it a dtype")
    return made


def dtype_name(r: Reader, dtype: Any) -> str:
    if not is_known(dtype):
        raise Refusal("a dtype must be known when the function is compiled")
    found: np.dtype[Any] = r.evaluate(np.dtype, dtype)
    if found.name not in NUMPY_TYPES or not found.isnative:
        raise Refusal(f"the dtype {found} is not supported")
    return found.name


def optional_dtype(r: Reader, dtype: Any) -> str | None:
    return None if dtype is None else dtype_name(r, dtype)


def order_of(r: Reader, order: Any, default: _core.Order, allowed: str = "CFAK") -> _core.Order:
    if order is None:
        return default
    if not (isinstance(order, str) and len(order) == 1 and order.upper() in allowed):
        r.fail(ValueError, f"order must be one of {', '.join(map(repr, allowed))}")
    checked: Any = order.upper()
    return checked  # type: ignore[no-any-return]


def shape_of(r: Reader, shape: Any) -> list[Expr]:
    is_sequence = isinstance(shape, (tuple, List, Range)) or (
        isinstance(shape, Array) and shape.rank
    )
    return [
        numbers.to_index(r, n) for n in (iteration.unpack(r, shape) if is_sequence else [shape])
    ]


def constants(r: Reader, values: Any, what: str) -> list[int]:
    items = iteration.unpack(r, values) if isinstance(values, (tuple, List, Range)) else [values]
    return [numbers.to_constant(r, item, what) for item in items]


def flag(r: Reader, value: Any, what: str) -> bool:
    known = r.builder.decide(operators.truth(r, value))
    if known is None:
        raise Refusal(f"{what} must be known when the function is compiled")
    return known


def _output(r: Reader, out: Any) -> Array | None:
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if out is not None and not isinstance(out, Array):
        r.fail(TypeError, "return arrays must be of ArrayType")
    return out


def _ufunc(
    name: str, r: Reader, *args: Any, out: Any = None, dtype: Any = None, where: Any = True
) -> Any:
    arity = getattr(np, name).nin
    if len(args) not in (arity, arity + (out is None)):
        r.fail(TypeError, f"{name}() takes {arity} or {arity + 1} positional arguments")
    target = _output(r, args[arity] if len(args) > arity else out)
    mask = None if where is True else ufuncs.array_or_number(r, where)
    return ufuncs.apply(r, name, args[:arity], target, optional_dtype(r, dtype), mask)


for _name in ufuncs.NAMES - {"where", "clip"}:
    primitive(getattr(np, _name), takes_unions=True)(functools.partial(_ufunc, _name))


def _name_of(ufunc: np.ufunc) -> str:
    if ufunc.__name__ not in ufuncs.NAMES or getattr(np, ufunc.__name__) is not ufunc:
        raise Refusal(f"the ufunc {ufunc.__name__} is not supported")
    return str(ufunc.__name__)


@primitive(np.ufunc.reduce)
def _reduce(
    r: Reader,
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = None,
) -> Any:
    axes = None if axis is None else constants(r, axis, "`axis`")
    start: Any = None if initial is None else ufuncs.to_operand(r, initial)
    kind = optional_dtype(r, dtype) or _accumulator_for(r, array, out)
    keeps = flag(r, keepdims, "`keepdims`")
    result = r.arrays.reduce(_name_of(ufunc), as_array(r, array).view, axes, keeps, kind, start)
    return calls.call(r, reductions.into, [_output(r, out), numpy_result(result)])


def _accumulator_for(r: Reader, array: Any, out: Any) -> str | None:
    target = _output(r, out)
    return np.promote_types(target.dtype, as_array(r, array).dtype).name if target else None


@primitive(np.ufunc.accumulate)
def _accumulate(
    r: Reader, ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    position = numbers.to_constant(r, axis, "`axis`")
    kind = optional_dtype(r, dtype) or _accumulator_for(r, array, out)
    result = r.arrays.accumulate(_name_of(ufunc), as_array(r, array).view, position, kind)
    return calls.call(r, reductions.into, [_output(r, out), Array(result)])


@primitive(np.ufunc.outer)
def _outer(r: Reader, *args: Any, **kwargs: Any) -> Any:
    return calls.call(r, elementwise.outer_with, args, kwargs)


@primitive(np.where, takes_unions=True)
def _where(r: Reader, condition: Any, /, *choices: Any) -> Any:
    if not choices:
        return calls.call(r, np.nonzero, [condition])
    if len(choices) != 2:
        r.fail(ValueError, "either both or neither of x and y should be given")
    return calls.call(r, np.asarray, [ufuncs.apply(r, "where", [condition, *choices])])


@primitive(np.clip, takes_unions=True)
def _clip(
    r: Reader, a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **named: Any
) -> Any:
    if named.keys() - {"min", "max"}:
        raise Refusal("np.clip supports no keywords but its bounds and `out`")
    if is_python_number(a):
        a = calls.call(r, NUMPY_TYPES[numbers.dtype_of(a)], [a])
    dtype = a.dtype if isinstance(a, Array) else NUMBER_DTYPES.get(type_of(a), "float64")
    bounds = [named.get("min", a_min), named.get("max", a_max)]
    if "int" in dtype:  # a Python int beyond the dtype's range is no bound at all
        limits = np.iinfo(dtype)
        for k, (pick, limit) in enumerate([(max, limits.min), (min, min(limits.max, 2**63 - 1))]):
            if type_of(bounds[k]) is int:
                bounds[k] = calls.call(r, pick, [bounds[k], limit])
    name = ["clip", "minimum", "maximum", "positive"][(bounds[0] is None) + 2 * (bounds[1] is None)]
    return ufuncs.apply(r, name, [a, *(b for b in bounds if b is not None)], _output(r, out))


@primitive(np.matmul)
def _matmul(r: Reader, left: Any, right: Any, /, out: Any = None) -> Any:
    result = numpy_result(r.arrays.matmul(as_array(r, left).view, as_array(r, right).view))
    target = _output(r, out)
    if target is not None and not np.can_cast(_dtype_of(result), target.dtype, "same_kind"):
        r.fail(TypeError, f"Cannot cast ufunc 'matmul' output to dtype('{target.dtype}')")
    return calls.call(r, reductions.into, [target, result])


@primitive(np.dot, np.ndarray.dot)
def _dot(r: Reader, a: Any, b: Any, out: Any = None) -> Any:
    result = numpy_result(r.arrays.dot(as_array(r, a).view, as_array(r, b).view))
    if (target := _output(r, out)) is not None:
        message = "output array is not acceptable (must have the right datatype and be a C-Array)"
        r.check(r.arrays.is_contiguous(target.view, "C"), ValueError, message)
        if target.dtype != _dtype_of(result):
            r.fail(ValueError, message)
    return calls.call(r, reductions.into, [target, result])


def _dtype_of(value: Any) -> str:
    return value.dtype if isinstance(value, Array) else numbers.dtype_of(value)


@primitive(np.result_type)
def _result_type(r: Reader, *items: Any) -> Any:
    def stand_in(item: Any) -> Any:
        if is_python_number(item):
            return type_of(item)()
        return (
            item
            if is_known(item) and not is_number(item)
            else _dtype_of(ufuncs.array_or_number(r, item))
        )

    return r.evaluate(np.result_type, *map(stand_in, items))


def _to_numpy_scalar(kind: type, r: Reader, value: Any = 0, /) -> Any:
    dtype = NUMBER_DTYPES[kind]
    if not is_number(value):
        array = calls.call(r, np.asarray, [value, dtype])
        return array if array.rank else operators.only_element(r, array, ValueError, "")
    if is_python_number(value):
        operand: Any = ufuncs.to_operand(r, value)
        return number(r.arrays.convert(operand, dtype), kind)
    return number(numbers.to_value(r, value, dtype), kind)


for _kind in NUMBER_DTYPES:
    if issubclass(_kind, np.generic):
        on_numbers(_kind)(functools.partial(_to_numpy_scalar, _kind))


@primitive(np.empty)
def _empty(r: Reader, shape: Any, dtype: Any = float, order: Any = "C") -> Array:
    return Array(
        r.arrays.empty(shape_of(r, shape), dtype_name(r, dtype), order_of(r, order, "C", "CF"))
    )


@primitive(np.ndarray)
def _ndarray(r: Reader, shape: Any, dtype: Any = float, *, order: Any = "C") -> Array:
    return _empty(r, shape, dtype, order)


@primitive(np.empty_like)
def _empty_like(
    r: Reader, prototype: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Array:
    model, layout = as_array(r, prototype), order_of(r, order, "K")
    kind = optional_dtype(r, dtype) or model.dtype
    if shape is None:
        return Array(r.arrays.empty_like(model.view, kind, layout))
    extents, axes = shape_of(r, shape), r.arrays.axis_order(model.view)
    if layout == "A":
        is_c = flag(r, _has_order(r, model, "C"), "the memory order")
        layout = "F" if not is_c and flag(r, _has_order(r, model, "F"), "the memory order") else "C"
    if layout != "K" or len(extents) != model.rank:
        return Array(r.arrays.empty(extents, kind, "F" if layout == "F" else "C"))
    stored = r.arrays.empty([extents[axis] for axis in axes], kind)
    return Array(r.arrays.transpose(stored, [axes.index(axis) for axis in range(len(axes))]))


@primitive(np.ndarray.astype, np.astype)
def _astype(r: Reader, a: Any, /, dtype: Any, order: Any = "K", *, copy: Any = True) -> Any:
    kind, layout = dtype_name(r, dtype), order_of(r, order, "K")
    if is_number(a):
        return number(numbers.to_value(r, a, kind), NUMPY_TYPES[kind])
    if kind == a.dtype and not flag(r, copy, "`copy`"):
        return calls.call(r, np.asarray, [a, None, layout])
    return Array(r.arrays.copy(a.view, kind, layout))


@primitive(np.ndarray.item)
def _item(r: Reader, a: Any, /) -> Any:
    message = "can only convert an array of size 1 to a Python scalar"
    element = a if is_number(a) else operators.only_element(r, a, ValueError, message)
    return calls.call(r, type(np.dtype(_dtype_of(a)).type(0).item()), [element])


def _view_or_copy(array: Array, result: _core.View) -> Array:
    return array.viewed(result)


@primitive(np.reshape)
def _reshape(r: Reader, a: Any, /, shape: Any, order: Any = "C") -> Array:
    array = as_array(r, a)
    return _view_or_copy(
        array, r.arrays.reshape(array.view, shape_of(r, shape), order_of(r, order, "C", "CFA"))
    )


@primitive(np.ravel, np.ndarray.ravel)
def _ravel(r: Reader, a: Any, order: Any = "C") -> Array:
    array = as_array(r, a)
    return _view_or_copy(array, r.arrays.ravel(array.view, order_of(r, order, "C")))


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


@primitive(np.concatenate)
def _concatenate(r: Reader, arrays: Any, /, axis: Any = 0) -> Array:
    parts = [as_array(r, part) for part in iteration.unpack(r, arrays)]
    views = [r.arrays.ravel(part.view) if axis is None else part.view for part in parts]
    return Array(r.arrays.concatenate(views, numbers.to_constant(r, axis or 0, "`axis`")))


@primitive(np.nonzero, np.ndarray.nonzero)
def _nonzero(r: Reader, a: Any) -> tuple[Array, ...]:
    return tuple(map(Array, r.arrays.nonzero(as_array(r, a).view)))


@primitive(intrinsics.constant)
def _constant(r: Reader, integer: Any) -> int:
    return numbers.to_constant(r, integer, "an axis or a count in this call")


@primitive(intrinsics.iota)
def _iota(r: Reader, count: Any) -> Array:
    return Array(r.arrays.iota(numbers.to_index(r, count)))


@primitive(intrinsics.read_only)
def _read_only(r: Reader, array: Array) -> Array:
    return Array(array.view, writable=False, is_view=True)


@primitive(intrinsics.has_order)
def _has_order(r: Reader, array: Array, order: Any) -> Any:
    return number(r.arrays.is_contiguous(array.view, order), bool)


@primitive(intrinsics.arg_extreme)
def _arg_extreme(r: Reader, largest: bool, array: Any, axis: Any, keepdims: Any) -> Any:
    position = None if axis is None else numbers.to_constant(r, axis, "`axis`")
    keeps = flag(r, keepdims, "`keepdims`")
    return numpy_result(r.arrays.arg_extreme(largest, as_array(r, array).view, position, keeps))
