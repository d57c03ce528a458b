"""Steps that many of NumPy's functions share: reading `axis`, and making or delivering a result."""

from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library.intrinsics import constant, has_order
from levada._library.layouts import settled


def axis_of(axis: Any, rank: int) -> int:
    position = constant(axis)
    if not -rank <= position < rank:
        raise np.exceptions.AxisError(position, rank)
    return position % rank


def axes_of(axis: Any, rank: int) -> tuple[int, ...]:
    """The axes that an `axis` keyword names."""
    if axis is None:
        return tuple(range(rank))
    given = axis if isinstance(axis, (tuple, list)) else (axis,)
    axes = tuple(axis_of(each, rank) for each in given)
    if any(each in axes[:k] for k, each in enumerate(axes)):
        raise ValueError("duplicate value in 'axis'")
    return axes


def along(axis: int, index: Any) -> Any:
    """The subscript that applies `index` to one axis."""
    return (slice(None),) * axis + (index,)


def replaced(items: Any, position: int, item: Any) -> Any:
    return (*items[:position], item, *items[position + 1 :])


def inverse(order: Any) -> Any:
    return tuple([order.index(k) for k in tuple(range(len(order)))])


def as_tuple(items: Any) -> Any:
    """The items of a sequence, or else the one item."""
    is_sequence = isinstance(items, (tuple, list, range))
    return (
        tuple(items) if is_sequence or (isinstance(items, np.ndarray) and items.ndim) else (items,)
    )


def with_rank(a: Any, rank: int) -> Any:
    """An array of at least `rank` axes."""
    return np.array(a, copy=None, ndmin=rank)


def lying_along(line: Any, axis: int, rank: int) -> Any:
    return line[replaced((None,) * rank, axis, slice(None))]


def empty_in_order(shape: Any, dtype: Any, order: Any) -> Any:
    """`order` lists the axes from slowest to fastest."""
    return np.transpose(np.empty([shape[axis] for axis in order], dtype), inverse(order))


def empty_as(a: Any, shape: Any) -> Any:
    """In Fortran's order if `a` is in that order alone."""
    if a.ndim < 2 or settled(has_order(a, "C")) or not settled(has_order(a, "F")):
        return np.empty(shape, a.dtype)
    return np.empty(shape, a.dtype, "F")


def require_cast(source: Any, target: Any, casting: Any) -> None:
    if not np.can_cast(source, target, casting):
        raise TypeError(f"Cannot cast from {source} to {np.dtype(target)} under '{casting}'")


def scalar_or_array(result: Any) -> Any:
    return result if result.ndim else result[()]


def into(out: Any, result: Any) -> Any:
    """What a function with an `out` keyword returns."""
    if out is None:
        return result
    if out.shape != np.shape(result):
        raise ValueError("output parameter has the wrong shape")
    out[...] = result
    return out


def deliver(out: Any, result: Any) -> Any:
    """For functions whose steps NumPy rounds to the dtype of `out`."""
    if out is None:
        return result
    if out.dtype != result.dtype:
        raise Refusal("`out` is supported here with the dtype of the result alone")
    if out.shape != result.shape:
        raise ValueError("output parameter has the wrong shape")
    out[...] = result
    return out


def squared_magnitude(a: Any) -> Any:
    return a.real * a.real + a.imag * a.imag if a.dtype.kind == "c" else a * a
