"""np.concatenate's rarer forms, and the stacks that are built on it."""

from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.conversion import array
from levada._library.intrinsics import constant, has_c_order
from levada._library.parts import require_cast
from levada._library.shapes import atleast_1d, atleast_2d, atleast_3d, expand_dims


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


def concatenate_as(arrays: Any, axis: Any, out: Any, dtype: Any, casting: str) -> Any:
    """np.concatenate with any of its last three arguments."""
    if out is not None and dtype is not None:
        raise TypeError("concatenate() only takes `out` or `dtype` as an argument, not both")
    if out is None and dtype is None and casting not in ("no", "equiv"):
        return np.concatenate(arrays, axis)
    parts = [np.asarray(a) for a in arrays]
    kind = out.dtype if out is not None else np.result_type(*parts) if dtype is None else dtype
    for part in parts:
        require_cast(part.dtype, kind, casting)
    result = np.concatenate([part.astype(kind, copy=False) for part in parts], axis)
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError("Output array is the wrong shape")
    out[...] = result
    return out


@implements(np.stack)
def stack(
    arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    for item in arrays:
        if np.shape(item) != np.shape(arrays[0]):
            raise ValueError("all input arrays must have the same shape")
    return concatenate_as([expand_dims(item, axis) for item in arrays], axis, out, dtype, casting)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    arrays = [atleast_1d(item) for item in tup]
    if not arrays:
        raise ValueError("need at least one array to concatenate")
    return concatenate_as(arrays, 0 if arrays[0].ndim == 1 else 1, None, dtype, casting)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    return concatenate_as([atleast_2d(item) for item in tup], 0, None, dtype, casting)


@implements(np.dstack)
def dstack(tup: Any) -> Any:
    return np.concatenate([atleast_3d(item) for item in tup], 2)


@implements(np.column_stack)
def column_stack(tup: Any) -> Any:
    return np.concatenate([atleast_2d(a).T if np.ndim(a) < 2 else a for a in tup], 1)
