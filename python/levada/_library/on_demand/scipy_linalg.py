"""scipy.linalg, for single matrices. The `overwrite_` keywords are hints, and go unused."""

import ctypes
from typing import Any

import numpy as np
import scipy.linalg
from numpy.linalg import LinAlgError
from scipy.linalg import cython_lapack

from levada._core import Refusal
from levada._library import implements, linalg, native
from levada._library.intrinsics import constant, has_order

_RUN_LAPACK = "symbol:levada._core/levada_run_lapack"
_ARGUMENT_SLOTS = 10
# From then on, a Cholesky factor is a clean triangle in C order, and its flag is an array. A
# determinant comes from the matrix itself, not from its transpose, and in the matrix's precision.
_IS_BATCHED = np.lib.NumpyVersion(scipy.__version__) >= "1.18.0.dev0"


@native.family("lapack")
def _find_routine(name: str) -> int:
    if (capsule := cython_lapack.__pyx_capi__.get(name)) is None:
        raise Refusal(f"this version of SciPy lacks the LAPACK routine {name}")
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = get_name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    if b"int *" not in signature:
        raise Refusal("this build of SciPy does not give LAPACK with 32-bit sizes")
    return int(get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature))


def _by_reference(argument: Any) -> Any:
    if isinstance(argument, str):
        return np.array(ord(argument), np.uint8)
    return argument if isinstance(argument, np.ndarray) else np.array(argument, np.intc)


def _lapack(name: str, dtype: Any, work: Any, arguments: Any, writes: Any) -> Any:
    """Calls a routine and returns its `info`, which comes after `arguments`."""
    prefix = "sdcz"["fdFD".index(dtype.char)]
    info, count = np.zeros((), np.intc), len(arguments) + 1
    pointers = [_by_reference(each) for each in arguments] + [info] * (_ARGUMENT_SLOTS - count + 1)
    head = native.address("lapack:" + prefix + name), float(work), count
    written = tuple(len(head) + k for k in (*writes, count - 1))
    native.call(_RUN_LAPACK, *head, *pointers, writes=written, label=prefix + name)
    return int(info)


def _dtype_for(*arrays: Any) -> Any:
    return np.result_type(*[np.promote_types(a.dtype, np.float32) for a in arrays])


def _checked(a: Any, check_finite: bool, ranks: Any = (2,)) -> Any:
    a = np.asarray(a)
    if a.ndim not in ranks:
        raise Refusal("scipy.linalg is supported on single matrices; use np.linalg for stacks")
    if check_finite and not np.isfinite(a).all():
        raise ValueError("array must not contain infs or NaNs")
    return a


def _square(a: Any, check_finite: bool) -> Any:
    a = _checked(a, check_finite)
    if a.shape[0] != a.shape[1]:
        raise ValueError("expected square matrix")
    return a


def _right_side(a: Any, b: Any, check_finite: bool) -> Any:
    """A copy of `b` for LAPACK to turn into the solution, and its number of columns."""
    b = _checked(b, check_finite, (1, 2))
    if len(b) != a.shape[1]:
        raise ValueError("the matrix and the right-hand side have incompatible shapes")
    return b.astype(_dtype_for(a, b), "F"), 1 if b.ndim == 1 else b.shape[1]


def _substitute(name: str, flags: Any, a: Any, pivots: Any, b: Any, check_finite: bool) -> Any:
    """The routines that solve with factors all take their arguments in one order."""
    x, count = _right_side(a, b, check_finite)
    n, factors = len(a), np.asarray(a, x.dtype, "F")
    arguments = (*flags, n, count, factors, max(n, 1), *pivots, x, max(n, 1))
    info = _lapack(name, x.dtype, 0.1 * n * n * count, arguments, (len(arguments) - 2,))
    if info > 0 and count > 0:
        raise LinAlgError(f"singular matrix: resolution failed at diagonal {info - 1}")
    return x


def _transposition(trans: Any) -> str:
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise Refusal("`trans` must be 0, 1, 2, 'N', 'T' or 'C'")
    return trans if isinstance(trans, str) else "NTC"[constant(trans)]


@implements(scipy.linalg.solve_triangular)
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    a, operation = _square(a, check_finite), _transposition(trans)
    diagonal = "U" if unit_diagonal else "N"
    if operation == "C" or has_order(a, "F"):
        flags = "L" if lower else "U", operation, diagonal
        return _substitute("trtrs", flags, a, (), b, check_finite)
    flags = "U" if lower else "L", "T" if operation == "N" else "N", diagonal  # saves a copy
    return _substitute("trtrs", flags, a.T, (), b, check_finite)


def _cholesky(a: Any, lower: bool, check_finite: bool) -> Any:
    """The other triangle is left as it was."""
    a = _square(a, check_finite)
    n, c = len(a), a.astype(_dtype_for(a), "F")
    arguments = "L" if lower else "U", n, c, max(n, 1)
    info = _lapack("potrf", c.dtype, linalg.work_for(n, n), arguments, (2,))
    if info > 0:
        raise LinAlgError(f"{info}-th leading minor of the array is not positive definite")
    return c


@implements(scipy.linalg.cho_factor)
def cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    if _IS_BATCHED:
        return cholesky(a, lower, False, check_finite), np.array(lower)
    return _cholesky(a, lower, check_finite), lower


@implements(scipy.linalg.cholesky)
def cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    c = _cholesky(a, lower, check_finite)
    for k in range(len(c)):
        c[slice(k) if lower else slice(k + 1, None), k] = 0
    return np.ascontiguousarray(c) if _IS_BATCHED else c


@implements(scipy.linalg.cho_solve)
def cho_solve(
    c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    c, lower = c_and_lower
    flags = ("L" if lower else "U",)
    return _substitute("potrs", flags, _square(c, check_finite), (), b, check_finite)


@implements(scipy.linalg.lu_factor)
def lu_factor(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    a = _checked(a, check_finite)
    m, n = a.shape
    pivots = np.empty(min(m, n), np.intc)
    if a.size == 0:
        return np.empty_like(a), pivots
    lu = a.astype(_dtype_for(a), "F")
    _lapack("getrf", lu.dtype, linalg.work_for(m, n), (m, n, lu, m, pivots), (2, 4))
    return lu, pivots - 1


@implements(scipy.linalg.lu_solve)
def lu_solve(
    lu_and_piv: Any, b: Any, trans: Any = 0, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    lu, pivots = _square(lu_and_piv[0], False), np.asarray(lu_and_piv[1])
    if pivots.shape != (len(lu),) or np.any((pivots < 0) | (pivots >= len(lu))):
        raise ValueError("the pivots do not belong to a matrix of this size")
    from_one = pivots.astype(np.intc) + 1
    return _substitute("getrs", (_transposition(trans),), lu, (from_one,), b, check_finite)


@implements(scipy.linalg.solve_banded)
def solve_banded(
    l_and_u: Any,
    ab: Any,
    b: Any,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    (below, above), ab = l_and_u, _checked(ab, check_finite)
    x, count = _right_side(ab, b, check_finite)
    if below < 0 or above < 0 or below + above + 1 != len(ab):
        raise ValueError("invalid values for the number of lower and upper diagonals")
    n = len(x)
    if n == 1:
        x /= ab[above, 0]
    elif x.size:
        if below == 1 and above == 1:
            lines = [line.astype(x.dtype) for line in (ab[2, :-1], ab[1], ab[0, 1:])]
            info = _lapack("gtsv", x.dtype, 0, (n, count, *lines, x, n), (2, 3, 4, 5))
        else:
            bands = np.zeros((len(ab) + below, n), x.dtype, "F")  # pivoting fills the first rows
            bands[below:] = ab
            arguments = n, below, above, count, bands, len(bands), np.empty(n, np.intc), x, n
            info = _lapack("gbsv", x.dtype, 0.1 * n * below * len(ab), arguments, (4, 6, 7))
        if info > 0:
            raise LinAlgError("singular matrix")
    return x


@implements(scipy.linalg.solve)
def solve(
    a: Any,
    b: Any,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: Any = None,
) -> Any:
    a, b = _square(a, check_finite), _checked(b, check_finite, (1, 2))
    dtype = np.promote_types(np.result_type(a, b), np.float32)
    a, b = np.asarray(a, dtype), np.asarray(b, dtype)
    if len(a) == 1 and len(b) != 1:
        raise Refusal("scipy.linalg.solve does not broadcast a 1 by 1 matrix in compiled code")
    if assume_a in ("pos", "positive definite"):
        return np.ascontiguousarray(cho_solve((_cholesky(a, lower, False), lower), b, False, False))
    if assume_a not in (None, "gen", "general"):
        raise Refusal("scipy.linalg.solve is supported with assume_a='gen' or 'pos'")
    lu, pivots = lu_factor(a, False, False)
    x = _substitute("getrs", ("N",), lu, (pivots + 1,), b, False)
    if x.size and np.any(np.diagonal(lu) == 0):
        raise LinAlgError("A singular matrix detected.")
    return np.ascontiguousarray(x)


@implements(scipy.linalg.inv)
def inv(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    a = _square(a, check_finite)
    return solve(a, np.eye(len(a), dtype=a.dtype), check_finite=False)


@implements(scipy.linalg.det)
def det(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    a = _square(a, check_finite)
    lu, pivots = lu_factor(a if _IS_BATCHED else a.T, False, False)
    swaps = np.count_nonzero(pivots != np.arange(len(pivots)))
    wide = np.promote_types(lu.dtype, np.float64)
    product = np.diagonal(lu).prod(dtype=_dtype_for(a) if _IS_BATCHED else wide)
    return product.astype(wide) * (1 - swaps % 2 * 2)


@implements(scipy.linalg.eigh)
def eigh(
    a: Any, *, lower: bool = True, eigvals_only: bool = False, check_finite: bool = True
) -> Any:
    a = _square(a, check_finite)
    a, triangle = np.asarray(a, _dtype_for(a)), "L" if lower else "U"
    if eigvals_only:
        return linalg.eigvalsh(a, triangle)
    values, vectors = linalg.eigh(a, triangle)
    return values, np.asfortranarray(vectors)
