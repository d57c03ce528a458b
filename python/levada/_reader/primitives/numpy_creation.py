"""The NumPy functions that make new arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import intrinsics, stacks
from levada._reader import calls, flow, iteration, numbers
from levada._reader.context import Reader
from levada._reader.primitives.numpy_core import (
    as_array,
    dtype_name,
    dtype_of,
    flag,
    optional_dtype,
    order_of,
    shape_of,
)
from levada._reader.registry import primitive
from levada._reader.values import (
    NUMPY_TYPES,
    Array,
    Fixed,
    List,
    Wrapper,
    is_number,
    number,
)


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
        is_f = r.arrays.is_contiguous(model.view, "F") & ~r.arrays.is_contiguous(model.view, "C")
        layout = "F" if flag(r, number(is_f, bool), "the memory order") else "C"
    if layout != "K" or len(extents) != model.rank:
        return Array(r.arrays.empty(extents, kind, "F" if layout == "F" else "C"))
    stored = r.arrays.empty([extents[axis] for axis in axes], kind)
    return Array(r.arrays.transpose(stored, [axes.index(axis) for axis in range(len(axes))]))


@primitive(np.ndarray.astype, np.astype)
def _astype(
    r: Reader, a: Any, /, dtype: Any, order: Any = "K", casting: Any = "unsafe", *, copy: Any = True
) -> Any:
    kind, layout = dtype_name(r, dtype), order_of(r, order, "K")
    if casting == "same_value":
        raise Refusal("casting='same_value' is not supported")
    if not r.evaluate(np.can_cast, dtype_of(a), kind, casting):
        r.fail(TypeError, f"Cannot cast {dtype_of(a)} to {kind} according to the rule '{casting}'")
    if is_number(a):
        return number(numbers.to_value(r, a, kind), NUMPY_TYPES[kind])
    if kind == a.dtype and not flag(r, copy, "`copy`"):
        return calls.call(r, np.asarray, [a, None, layout])
    return Array(r.arrays.copy(a.view, kind, layout))


@primitive(np.concatenate)
def _concatenate(
    r: Reader,
    arrays: Any,
    /,
    axis: Any = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    if out is not None or dtype is not None or casting in ("no", "equiv"):
        return calls.call(r, stacks.concatenate_as, [arrays, axis, out, dtype, casting])
    if isinstance(arrays, Wrapper) or (
        isinstance(arrays, List) and not isinstance(r.get(arrays), Fixed)
    ):
        return calls.call(r, stacks.concatenated, [arrays, axis])

    def join(*items: Any) -> Array:
        parts = [as_array(r, item) for item in items]
        views = [r.arrays.ravel(part.view) if axis is None else part.view for part in parts]
        return Array(r.arrays.concatenate(views, numbers.to_constant(r, axis or 0, "`axis`")))

    return flow.fork_all(r, iteration.unpack(r, arrays), join, deep=False)


@primitive(np.nonzero, np.ndarray.nonzero)
def _nonzero(r: Reader, a: Any) -> tuple[Array, ...]:
    return tuple(map(Array, r.arrays.nonzero(as_array(r, a).view)))


@primitive(intrinsics.iota)
def _iota(r: Reader, count: Any) -> Array:
    return Array(r.arrays.iota(numbers.to_index(r, count)))
