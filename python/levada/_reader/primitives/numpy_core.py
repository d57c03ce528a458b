"""NumPy's dtypes and scalar types, and the arguments that its functions have in common."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from levada import _core
from levada._core import Expr, Refusal
from levada._library import intrinsics
from levada._reader import calls, iteration, numbers, operators, ufuncs
from levada._reader.context import Reader
from levada._reader.primitives.python import on_numbers
from levada._reader.registry import primitive
from levada._reader.values import (
    NUMBER_DTYPES,
    NUMPY_TYPES,
    SEQUENCES,
    Array,
    Deque,
    Flat,
    Union,
    is_known,
    is_number,
    is_python_number,
    number,
    type_of,
)


def as_array(r: Reader, value: Any) -> Array:
    made = ufuncs.array_or_number(r, value) if isinstance(value, Flat) else value
    made = made if isinstance(made, Array) else calls.call(r, np.array, [made])
    if not isinstance(made, Array):
        raise calls.SeveralArrays(value, made)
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
    is_sequence = isinstance(shape, SEQUENCES) or (isinstance(shape, Array) and shape.rank)
    return [
        numbers.to_index(r, n) for n in (iteration.unpack(r, shape) if is_sequence else [shape])
    ]


def constants(r: Reader, values: Any, what: str) -> list[int]:
    if isinstance(values, Deque):  # some of NumPy's functions take one, and some do not
        raise Refusal(f"a deque is not supported as {what}; use a tuple")
    items = iteration.unpack(r, values) if isinstance(values, SEQUENCES) else [values]
    return [numbers.to_constant(r, item, what) for item in items]


def flag(r: Reader, value: Any, what: str) -> bool:
    known = r.builder.decide(operators.truth(r, value))
    if known is None:
        raise Refusal(f"{what} must be known when the function is compiled")
    return known


def output(r: Reader, out: Any) -> Array | None:
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if isinstance(out, Union):
        raise Refusal("whether there is an `out` array depends on the path taken")
    if out is not None and not isinstance(out, Array):
        r.fail(TypeError, "return arrays must be of ArrayType")
    return out


def dtype_of(value: Any) -> str:
    return value.dtype if isinstance(value, Array) else numbers.dtype_of(value)


@primitive(np.result_type)
def _result_type(r: Reader, *items: Any) -> Any:
    def stand_in(item: Any) -> Any:
        if is_python_number(item):
            return type_of(item)()
        return (
            item
            if is_known(item) and not is_number(item)
            else dtype_of(ufuncs.array_or_number(r, item))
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


@primitive(intrinsics.constant)
def _constant(r: Reader, integer: Any) -> int:
    return numbers.to_constant(r, integer, "an axis or a count in this call")
