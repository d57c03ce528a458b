"""Products of vectors, matrices and tensors."""

import math
import operator
from typing import Any

import numpy as np

from levada._library import implements, releases
from levada._library.intrinsics import constant
from levada._library.layouts import settled
from levada._library.parts import as_tuple, axis_of, with_rank


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    return np.dot(a, np.swapaxes(b, -1, -2) if np.ndim(a) and np.ndim(b) > 1 else b)


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if isinstance(axes, (int, np.integer)):
        axes = tuple(range(-constant(axes), 0)), tuple(range(constant(axes)))
    first, second = axes
    first, second = as_tuple(first), as_tuple(second)
    if [a.shape[k] for k in first] != [b.shape[k] for k in second]:
        raise ValueError("shape-mismatch for sum")
    first, second = [axis_of(k, a.ndim) for k in first], [axis_of(k, b.ndim) for k in second]
    rows = [k for k in range(a.ndim) if k not in first]
    columns = [k for k in range(b.ndim) if k not in second]
    height, width = [a.shape[k] for k in rows], [b.shape[k] for k in columns]
    depth = math.prod(a.shape[k] for k in first)
    left = np.transpose(a, rows + first).reshape(math.prod(height), depth)
    right = np.transpose(b, second + columns).reshape(depth, math.prod(width))
    return np.dot(left, right).reshape(height + width)


@implements(np.linalg.tensordot)
def _linalg_tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Any:
    return tensordot(x1, x2, axes)


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    b = np.asarray(b)
    a = with_rank(a, b.ndim)
    if b.ndim == 0:
        return a * b
    b = with_rank(b, a.ndim)
    product = a[(slice(None), None) * a.ndim] * b[(None, slice(None)) * a.ndim]
    return product.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


@implements(np.cross)
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        raise ValueError("At least one array has zero dimension")
    a, b = np.moveaxis(a, axisa, -1), np.moveaxis(b, axisb, -1)
    if releases.CROSS_NEEDS_THREE_COMPONENTS and (a.shape[-1] != 3 or b.shape[-1] != 3):
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    if not (2 <= a.shape[-1] <= 3 and 2 <= b.shape[-1] <= 3):
        raise ValueError("incompatible dimensions for cross product (dimension must be 2 or 3)")
    shape, kind = np.broadcast_shapes(a.shape[:-1], b.shape[:-1]), np.result_type(a, b)
    a_is_full, b_is_full = settled(a.shape[-1] == 3), settled(b.shape[-1] == 3)

    def term(i: int, j: int) -> Any:
        return a[..., i] * b[..., j]

    if not a_is_full and not b_is_full:
        return np.subtract(term(0, 1), term(1, 0), np.empty(shape, kind))
    result = np.empty((*shape, 3), kind)
    if a_is_full and b_is_full:
        result[..., 0], result[..., 1] = term(1, 2) - term(2, 1), term(2, 0) - term(0, 2)
    elif a_is_full:
        result[..., 0], result[..., 1] = -term(2, 1), term(2, 0)
    else:
        result[..., 0], result[..., 1] = term(1, 2), -term(0, 2)
    result[..., 2] = term(0, 1) - term(1, 0)
    return np.moveaxis(result, -1, axisc)


@implements(np.linalg.cross)
def _linalg_cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    if np.shape(x1)[axis] != 3 or np.shape(x2)[axis] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return cross(x1, x2, axis=axis)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    chain = tuple(np.asarray(a) for a in arrays)
    if len(chain) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(chain) == 2:
        return np.dot(chain[0], chain[1], out)
    first, last = chain[0], chain[-1]
    if not (0 < first.ndim < 3 and 0 < last.ndim < 3 and all(a.ndim == 2 for a in chain[1:-1])):
        raise np.linalg.LinAlgError("Array must be two-dimensional")
    height, width = first.shape[0] if first.ndim == 2 else 1, last.shape[1] if last.ndim == 2 else 1
    # The multiplications that a sweep from either end takes, in floats, which cannot overflow.
    from_left = height * sum(float(a.size) for a in chain[1:])
    from_right = width * sum(float(a.size) for a in chain[:-1])
    if from_left < from_right:
        for a in chain[1:-1]:
            first = np.dot(first, a)
        return np.dot(first, last, out)
    for a in chain[-2:0:-1]:
        last = np.dot(a, last)
    return np.dot(first, last, out)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    a = np.asarray(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    n = operator.index(n)
    if settled(n == 0):
        result = np.empty_like(a)
        result[...] = np.eye(a.shape[-1], dtype=a.dtype)
        return result
    if settled(n < 0):
        a, n = np.linalg.inv(a), -n
    if settled(n == 1):
        return a
    bit = 1
    while bit <= n // 4:
        bit *= 2
    result = a @ a
    while bit:  # from the second highest bit of `n` down
        if n & bit:
            result = result @ a
        bit //= 2
        if bit:
            result = result @ result
    return result
