"""What NumPy builds on its factorizations, and np.linalg's names from the array API."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from levada._core import Refusal
from levada._library import implements, linalg, norms, releases
from levada._library.parts import scalar_or_array

_NOT_GIVEN = "not given"


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN) -> Any:
    a = linalg.matrices(a)
    m, n = a.shape[-2:]
    dtype = np.float64 if a.dtype.kind in "biu" and releases.PINV_OF_INTEGERS_IS_FLOAT else a.dtype
    if isinstance(rtol, str):
        rcond = 1e-15 if rcond is None else rcond
    elif rcond is not None:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    else:
        rcond = max(m, n) * np.finfo(dtype).eps if rtol is None else rtol
    if m == 0 or n == 0:
        return np.empty((*a.shape[:-2], n, m), dtype)
    u, s, vh = linalg.svd(a.conj(), False, True, hermitian)
    is_large = s > np.asarray(rcond)[..., None] * s.max(-1, keepdims=True)
    scaled = np.where(is_large, 1 / s, 0)[..., None] * np.swapaxes(u, -1, -2)
    return np.swapaxes(vh, -1, -2) @ scaled


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    A = np.asarray(A)
    if A.ndim < 2:
        return int(np.any(A != 0))
    s = linalg.svd(A, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return np.count_nonzero(s > np.asarray(tol)[..., None], -1)
    default = max(A.shape[-2:]) * np.finfo(s.dtype).eps
    relative = default if rtol is None else np.asarray(rtol)[..., None]
    return np.count_nonzero(s > s.max(-1, keepdims=True, initial=0) * relative, -1)


@implements(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    x = linalg.matrices(x)
    if 0 in x.shape[-2:]:
        raise LinAlgError("cond is not defined on empty arrays")
    if p is None or p in (2, -2):
        s = linalg.singular_values_or_nan(x) if releases.COND_TAKES_NAN else linalg.svdvals(x)
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    else:
        inverse = linalg.inverse_or_nan(linalg.square_matrices(x))
        product = _norm_for_cond(x, p) * _norm_for_cond(inverse, p)
        ratio = product.astype(linalg.real_dtype(linalg.dtypes_for(x)[1]), copy=False)
    is_singular = np.isnan(ratio) & ~np.isnan(x).any((-2, -1))
    return scalar_or_array(np.where(is_singular, np.inf, ratio))


def _norm_for_cond(x: Any, p: Any) -> Any:
    if releases.COND_TAKES_NAN and p == "nuc":
        return linalg.singular_values_or_nan(x).sum(-1)
    return norms.matrix_norm(x, ord=p)


@implements(np.polyfit)
def polyfit(
    x: Any, y: Any, deg: Any, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    if cov:
        raise Refusal("np.polyfit is not supported with `cov`")
    x, y, count = np.asarray(x) + 0.0, np.asarray(y) + 0.0, int(deg) + 1
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or x.size == 0:
        raise TypeError("expected a non-empty 1D vector for x")
    if y.ndim not in (1, 2) or len(y) != len(x):
        raise TypeError("expected a 1D or 2D array for y, of the same length as x")
    if rcond is None:
        rcond = len(x) * np.finfo(x.dtype).eps
    powers = np.ones((len(x), count), np.promote_types(x.dtype, int))
    for k in range(count - 1, 0, -1):
        powers[:, k - 1] = powers[:, k] * x
    if w is not None:
        w = np.asarray(w) + 0.0
        if w.ndim != 1 or len(w) != len(y):
            raise TypeError("expected a 1D array of weights, of the same length as y")
        powers *= w[:, None]
        y *= w if y.ndim == 1 else w[:, None]
    scale = np.sqrt((powers * powers).sum(0))
    scaled, residuals, rank, values = linalg.lstsq(powers / scale, y, rcond)
    coefficients = (scaled.T / scale).T
    return (coefficients, residuals, rank, values, rcond) if full else coefficients


@implements(np.roots)
def roots(p: Any) -> Any:
    p = np.atleast_1d(p)
    if p.ndim != 1:
        raise ValueError("Input must be a rank-1 array.")
    present = np.nonzero(p)[0]
    if len(present) < 2:
        return np.zeros(len(p) - 1 - present[0] if len(present) else 0)
    trimmed = p[present[0] : present[-1] + 1].astype(p.dtype if p.dtype.kind in "fc" else float)
    companion = np.eye(len(trimmed) - 1, k=-1, dtype=trimmed.dtype)
    companion[0] = -trimmed[1:] / trimmed[0]
    found = linalg.general_eigenproblem("eigvals", companion, (1,), np.asarray, True)
    return _with_zeros(found, len(p) - 1 - present[-1])


def _with_zeros(values: Any, count: Any) -> Any:
    return np.concatenate((values, np.zeros(count, values.dtype)))


@implements(np.linalg.outer)
def outer(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return np.outer(x1, x2)


@implements(np.linalg.diagonal)
def diagonal(x: Any, /, *, offset: int = 0) -> Any:
    return np.diagonal(x, offset, -2, -1)


@implements(np.linalg.trace)
def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return np.trace(x, offset, -2, -1, dtype)


@implements(np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    return np.vecdot(x1, x2, axis=axis)


@implements(np.linalg.matmul)
def matmul(x1: Any, x2: Any, /) -> Any:
    return np.matmul(x1, x2)
