"""Norms of vectors and matrices."""

import math
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = np.asarray(x)
    x = x if x.dtype.kind in "fc" else x.astype(float)
    rank = x.ndim if axis is None else len(axis) if isinstance(axis, tuple) else 1
    if ord is None or (ord == 2 and rank == 1) or (ord == "fro" and rank == 2):
        squares = x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x
        return np.sqrt(np.sum(squares, axis, keepdims=keepdims))
    if rank != 1:
        raise Refusal("np.linalg.norm of a matrix is supported for the Frobenius norm alone")
    if ord == math.inf:
        return np.max(abs(x), axis, keepdims=keepdims, initial=0)
    if ord == -math.inf:
        return np.min(abs(x), axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(x != 0, axis, x.real.dtype, keepdims=keepdims)
    total = np.sum(abs(x) ** ord, axis, keepdims=keepdims)
    return total if ord == 1 else total ** (1 / ord)
