"""Products of vectors, and outer products."""

from typing import Any

import numpy as np

from levada._library import implements
from levada._library.parts import into, scalar_or_array


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    return np.multiply(np.ravel(a)[:, None], np.ravel(b), out)


@implements(np.ufunc.outer)
def _outer_with(ufunc: Any, a: Any, b: Any, /, **keywords: Any) -> Any:
    if ufunc.nin != 2:
        raise ValueError("outer product only supported for binary functions")
    b = np.asarray(b)
    return ufunc(np.asarray(a)[(...,) + (None,) * b.ndim], b, **keywords)


def _stacked_product(left: Any, right: Any, dropped: Any, out: Any, dtype: Any) -> Any:
    if dtype is not None:
        left = left.astype(dtype, casting="same_kind")
        right = right.astype(dtype, casting="same_kind")
    result = (left @ right)[(..., *dropped)]
    if out is None:
        return scalar_or_array(result)
    return into(out, result.astype(out.dtype, casting="same_kind"))


def _with_rank(x: Any, least: int) -> Any:
    x = np.asarray(x)
    if x.ndim < least:
        raise ValueError("Input operand does not have enough dimensions")
    return x


@implements(np.vecdot)
def vecdot(
    x1: Any,
    x2: Any,
    /,
    out: Any = None,
    *,
    axis: int = -1,
    dtype: Any = None,
    keepdims: bool = False,
) -> Any:
    rows = np.moveaxis(_with_rank(x1, 1), axis, -1).conj()[..., None, :]
    columns = np.moveaxis(_with_rank(x2, 1), axis, -1)[..., None]
    if not keepdims:
        return _stacked_product(rows, columns, (0, 0), out, dtype)
    kept = _stacked_product(rows, columns, (0,), None, dtype)
    return into(out, np.moveaxis(kept, -1, axis))


@implements(getattr(np, "matvec", object()))  # new in NumPy 2.2
def matvec(x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None) -> Any:
    return _stacked_product(_with_rank(x1, 2), _with_rank(x2, 1)[..., None], (0,), out, dtype)


@implements(getattr(np, "vecmat", object()))  # new in NumPy 2.2
def vecmat(x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None) -> Any:
    rows = _with_rank(x1, 1).conj()[..., None, :]
    return _stacked_product(rows, _with_rank(x2, 2), (0, slice(None)), out, dtype)


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return np.dot(np.ravel(a).conj(), np.ravel(b))


@implements(np.trace, np.ndarray.trace)
def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1, dtype, out)
