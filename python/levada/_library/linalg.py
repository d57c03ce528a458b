"""np.linalg's factorizations, on the gufuncs that NumPy itself calls LAPACK through."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.linalg._linalg import (
    EighResult,
    EigResult,
    QRResult,
    SlogdetResult,
    SVDResult,
)

from levada._core import Refusal
from levada._library import implements, releases, ufunc_loops
from levada._library.parts import scalar_or_array
from levada._library.ufunc_loops import LINALG, empty_result

_NO_EIGENVALUES = "Eigenvalues did not converge"
_QR_FAILED = "Incorrect argument found while performing QR factorization"


def dtypes_for(*arrays: Any) -> Any:
    """The dtype to compute in, which is double precision as in NumPy, and the result's."""
    if any(a.dtype == np.float16 for a in arrays):
        raise TypeError("array type float16 is unsupported in linalg")
    result = np.result_type(*[a.dtype if a.dtype.kind in "fc" else np.float64 for a in arrays])
    return np.promote_types(result, np.float64), result


def real_dtype(dtype: Any) -> Any:
    return np.finfo(dtype).dtype


def matrices(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim < 2:
        raise LinAlgError(
            f"{a.ndim}-dimensional array given. Array must be at least two-dimensional"
        )
    return a


def square_matrices(a: Any) -> Any:
    a = matrices(a)
    if a.shape[-1] != a.shape[-2]:
        raise LinAlgError("Last 2 dimensions of the array must be square")
    return a


def work_for(rows: Any, columns: Any) -> Any:
    """Roughly the nanoseconds that factoring a matrix takes."""
    return 300.0 + float(rows) * float(columns) * (10.0 + min(rows, columns) / 30.0)


def _twins_of(name: str) -> Any:
    """NumPy 2.0's gufuncs for wide matrices, and for the others."""
    return {
        "lstsq": ("lstsq_m", "lstsq_n"),
        "qr_r_raw": ("qr_r_raw_m", "qr_r_raw_n"),
        "svd": ("svd_m", "svd_n"),
        "svd_f": ("svd_m_f", "svd_n_f"),
        "svd_s": ("svd_m_s", "svd_n_s"),
    }.get(name)


def _run(name: str, operands: Any, overwrites: bool = False) -> Any:
    rows, columns = operands[0].shape[-2:]
    work = work_for(rows, columns)
    if releases.ONE_GUFUNC_FOR_TALL_AND_WIDE or _twins_of(name) is None:
        return ufunc_loops.run(LINALG + name, operands, work, overwrites)
    wide, tall = _twins_of(name)
    if rows < columns:
        return ufunc_loops.run(LINALG + wide, operands, work, overwrites)
    return ufunc_loops.run(LINALG + tall, operands, work, overwrites)


def _factor(name: str, a: Any, failure: str | None, *outputs: Any) -> Any:
    """Runs a gufunc of one matrix. Each output is given as the shape of an item, and a dtype.

    The gufunc computes in double precision, and its results are rounded to that dtype.
    """
    a = np.asarray(a, dtypes_for(a)[0])
    results = tuple(
        empty_result((a,), (2,), shape, np.promote_types(dtype, np.float64))
        for shape, dtype in outputs
    )
    has_succeeded = _run(name, (a, *results))
    if failure is not None and not has_succeeded:
        raise LinAlgError(failure)
    return tuple(
        scalar_or_array(result.astype(outputs[k][1], copy=False))
        for k, result in enumerate(results)
    )


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = square_matrices(a), np.asarray(b)
    working, dtype = dtypes_for(a, b)
    if b.ndim == 0:
        raise ValueError("solve: Input operand 1 does not have enough dimensions")
    columns = np.asarray(b[:, None] if b.ndim == 1 else b, working)
    a = np.asarray(a, working)
    x = empty_result((a, columns), (2, 2), columns.shape[-2:], working)
    work = work_for(a.shape[-1], a.shape[-1] + x.shape[-1])
    if not ufunc_loops.run(LINALG + "solve", (a, columns, x), work):
        raise LinAlgError("Singular matrix")
    return (x[..., 0] if b.ndim == 1 else x).astype(dtype, copy=False)


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    a = square_matrices(a)
    return _factor("inv", a, "Singular matrix", (a.shape[-2:], dtypes_for(a)[1]))[0]


def inverse_or_nan(a: Any) -> Any:
    return _factor("inv", a, None, (a.shape[-2:], dtypes_for(a)[0]))[0]


@implements(np.linalg.det)
def det(a: Any) -> Any:
    a = square_matrices(a)
    return _factor("det", a, None, ((), dtypes_for(a)[1]))[0]


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    a = square_matrices(a)
    dtype = dtypes_for(a)[1]
    return SlogdetResult(*_factor("slogdet", a, None, ((), dtype), ((), real_dtype(dtype))))


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    a = square_matrices(a)
    name, failure = "cholesky_up" if upper else "cholesky_lo", "Matrix is not positive definite"
    return _factor(name, a, failure, (a.shape[-2:], dtypes_for(a)[1]))[0]


def _triangle(uplo: str) -> str:
    if uplo.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    return "_lo" if uplo.upper() == "L" else "_up"


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> Any:
    name, a = "eigh" + _triangle(UPLO), square_matrices(a)
    dtype = dtypes_for(a)[1]
    values, vectors = (a.shape[-1:], real_dtype(dtype)), (a.shape[-2:], dtype)
    return EighResult(*_factor(name, a, _NO_EIGENVALUES, values, vectors))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    name, a = "eigvalsh" + _triangle(UPLO), square_matrices(a)
    return _factor(name, a, _NO_EIGENVALUES, (a.shape[-1:], real_dtype(dtypes_for(a)[1])))[0]


def general_eigenproblem(name: str, a: Any, core_ranks: Any, make: Any, may_be_real: bool) -> Any:
    """Where they may be, the results are real if the matrices and all their eigenvalues are."""
    a = square_matrices(a)
    if not np.isfinite(a).all():
        raise LinAlgError("Array must not contain infs or NaNs")
    dtype = dtypes_for(a)[1]
    outputs = [(a.shape[-rank:], np.complex128) for rank in core_ranks]
    results = _factor(name, a, _NO_EIGENVALUES, *outputs)
    if may_be_real and dtype.kind == "f" and np.all(results[0].imag == 0):
        return make(*[result.real.astype(dtype, copy=False) for result in results])
    complex_dtype = np.promote_types(dtype, np.complex64)
    return make(*[result.astype(complex_dtype, copy=False) for result in results])


@implements(np.linalg.eig)
def eig(a: Any) -> Any:
    return general_eigenproblem("eig", a, (1, 2), EigResult, not releases.EIG_IS_ALWAYS_COMPLEX)


@implements(np.linalg.eigvals)
def eigvals(a: Any) -> Any:
    return general_eigenproblem("eigvals", a, (1,), np.asarray, not releases.EIG_IS_ALWAYS_COMPLEX)


@implements(np.linalg.svd)
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    if hermitian:
        return _hermitian_svd(a) if compute_uv else np.sort(abs(eigvalsh(a)))[..., ::-1]
    a, failure = matrices(a), "SVD did not converge"
    (m, n), dtype = a.shape[-2:], dtypes_for(a)[1]
    k = min(m, n)
    values = (k,), real_dtype(dtype)
    if not compute_uv:
        return _factor("svd", a, failure, values)[0]
    if full_matrices:
        return SVDResult(*_factor("svd_f", a, failure, ((m, m), dtype), values, ((n, n), dtype)))
    return SVDResult(*_factor("svd_s", a, failure, ((m, k), dtype), values, ((k, n), dtype)))


def _hermitian_svd(a: Any) -> Any:
    values, vectors = eigh(a)
    order = np.argsort(abs(values))[..., ::-1]
    values = np.take_along_axis(values, order, -1)
    u = np.take_along_axis(vectors, order[..., None, :], -1)
    signed = u * np.copysign(1.0, values)[..., None, :]
    return SVDResult(u, abs(values), np.swapaxes(signed, -1, -2).conj())


@implements(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    return svd(x, compute_uv=False)


def singular_values_or_nan(a: Any) -> Any:
    m, n = a.shape[-2:]
    return _factor("svd", a, None, ((min(m, n),), real_dtype(dtypes_for(a)[1])))[0]


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode in ("f", "full", "e", "economic"):
        raise Refusal(f"np.linalg.qr's deprecated mode '{mode}' is not supported")
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f"Unrecognized mode '{mode}'")
    a = matrices(a)
    (m, n), (working, dtype) = a.shape[-2:], dtypes_for(a)
    packed = a.astype(working)
    tau = empty_result((packed,), (2,), (min(m, n),), working)
    if not _run("qr_r_raw", (packed, tau), overwrites=True):
        raise LinAlgError(_QR_FAILED)
    if mode == "raw":
        return np.swapaxes(packed, -1, -2).astype(dtype, copy=False), tau.astype(dtype, copy=False)
    k = m if mode == "complete" else min(m, n)
    r = np.triu(packed[..., :k, :]).astype(dtype, copy=False)
    if mode == "r":
        return r
    q = empty_result((packed,), (2,), (m, k), working)
    if mode == "complete" and m > n:
        has_succeeded = _run("qr_complete", (packed, tau, q))
    else:
        has_succeeded = _run("qr_reduced", (packed, tau, q))
    if not has_succeeded:
        raise LinAlgError(_QR_FAILED)
    return QRResult(q.astype(dtype, copy=False), r)


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    columns = b[:, None] if b.ndim == 1 else b
    for each in (a, columns):
        if each.ndim != 2:
            raise LinAlgError(f"{each.ndim}-dimensional array given. Array must be two-dimensional")
    (m, n), count = a.shape, columns.shape[1]
    if m != len(columns):
        raise LinAlgError("Incompatible dimensions")
    working, dtype = dtypes_for(a, b)
    cutoff = np.asarray(np.finfo(working).eps * max(m, n) if rcond is None else rcond, np.float64)
    padded = np.zeros((m, max(count, 1)), working)  # LAPACK needs a right-hand side
    padded[:, :count] = columns
    x, residuals = np.empty((n, max(count, 1)), working), np.empty(max(count, 1))
    rank, values = np.empty((), np.intc), np.empty(min(m, n))
    if not _run("lstsq", (np.asarray(a, working), padded, cutoff, x, residuals, rank, values)):
        raise LinAlgError("SVD did not converge in Linear Least Squares")
    if m == 0:
        x[...] = 0
    kept = count if rank[()] == n and m > n else 0
    solution = (x[:, 0] if b.ndim == 1 else x[:, :count]).astype(dtype)
    real = real_dtype(dtype)
    return solution, residuals[:kept].astype(real), rank[()], values.astype(real, copy=False)
