"""Norms of vectors and matrices."""

import math
from typing import Any

import numpy as np

from levada._library import implements, linalg
from levada._library.parts import axes_of, squared_magnitude


def _inexact(x: Any) -> Any:
    x = np.asarray(x)
    return x if x.dtype.kind in "fc" else x.astype(float)


def _euclidean(x: Any, axis: Any, keepdims: bool) -> Any:
    squares = squared_magnitude(x)
    return np.sqrt(np.sum(squares, axis, keepdims=keepdims))


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = _inexact(x)
    if axis is None and ord is None:
        return _euclidean(x, None, keepdims)
    axes = axes_of(axis, x.ndim)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    result = _of_matrices(np.moveaxis(x, axes, (-2, -1)), ord)
    return np.expand_dims(result, axes) if keepdims else result


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    x = _inexact(x)
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order '{ord}' for vectors")
    if ord is None or ord == 2:
        return _euclidean(x, axis, keepdims)
    if ord == math.inf:
        return np.max(abs(x), axis, keepdims=keepdims, initial=0)
    if ord == -math.inf:
        return np.min(abs(x), axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(x != 0, axis, x.real.dtype, keepdims=keepdims)
    if ord == 1:
        return np.sum(abs(x), axis, keepdims=keepdims)
    powers = (abs(x) ** ord).astype(x.real.dtype, copy=False)
    return np.sum(powers, axis, keepdims=keepdims) ** (1 / x.real.dtype.type(ord))


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


def _of_matrices(x: Any, ord: Any) -> Any:
    if ord is None or ord in ("fro", "f"):
        return _euclidean(x, (-2, -1), False)
    if ord == "nuc":
        return linalg.svdvals(x).sum(-1)
    if ord in (2, -2):
        return _extreme(linalg.svdvals(x), ord)
    if ord in (1, -1):
        return _extreme(abs(x).sum(-2), ord)
    if ord in (math.inf, -math.inf):
        return _extreme(abs(x).sum(-1), ord)
    raise ValueError("Invalid norm order for matrices.")


def _extreme(values: Any, ord: Any) -> Any:
    return values.max(-1, initial=0) if ord > 0 else values.min(-1)
