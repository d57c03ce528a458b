"""np.linalg and scipy.linalg."""

import numpy as np
import pytest
import scipy
import scipy.linalg as sl
import threadpoolctl
from numpy import linalg as la
from oracle import agree

import levada


def random(shape, dtype=float, seed=0):
    real, imaginary = np.random.default_rng(seed).uniform(-4, 4, (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def definite(shape, dtype=float):
    a = random(shape, dtype)
    return a @ a.conj().mT + 8 * np.eye(shape[-1], dtype=dtype)


def reversed_view(a):
    return np.flip(np.flip(a).copy())


SQUARE = {
    "float64": definite((7, 7)),
    "float32 stack": definite((5, 3, 3), "f"),
    "complex128 in F order": np.asfortranarray(definite((5, 6, 2, 2), "D")),
    "complex64 reversed": reversed_view(definite((6, 6), "F")),
    "int32": definite((4, 4), "i"),
    "no rows": np.zeros((2, 0, 0)),
    "no matrices": np.zeros((0, 3, 3)),
}
OBLONG = {
    "tall": random((9, 5), "i"),
    "wide float32 stack": random((5, 3, 6), "f"),
    "complex128 in F order": np.asfortranarray(random((5, 2, 7, 5), "D")),
    "empty": np.zeros((0, 5)),
}


def over(table):
    return pytest.mark.parametrize("a", table.values(), ids=table)


@over(SQUARE)
def test_square(a):
    def kernel(a, b):
        solutions = la.solve(a, b), la.solve(a, b[:, :1].sum(1)), la.inv(a)
        factors = la.cholesky(a), la.cholesky(a, upper=True), la.eigh(a), la.eigvalsh(a, "u")
        return solutions, factors, la.det(a), la.slogdet(a)

    agree(kernel, a, random((a.shape[-1], 5), "f"))


@over(OBLONG)
def test_oblong(a):
    def kernel(a):
        svds = la.svd(a), la.svd(a, full_matrices=False), la.svdvals(a)
        qrs = la.qr(a), la.qr(a, "complete"), la.qr(a, "r"), la.qr(a, "raw")
        return svds, qrs, la.pinv(a), la.matrix_rank(a), la.matrix_rank(a, 4.0)

    agree(kernel, a)


@pytest.mark.parametrize("dtype", "dF")
def test_eigenvalues_are_real_only_if_all_are(dtype):
    def kernel(a):
        values, vectors = la.eig(a)
        return la.eigvals(a), la.eig(a), abs(vectors * values)

    compiled = agree(kernel, random((6, 6), dtype))
    agree(kernel, definite((6, 6), dtype), compiled=compiled)
    agree(kernel, np.full((6, 6), np.nan, dtype), compiled=compiled)


def test_hermitian_shortcuts():
    def kernel(a):
        return la.svd(a, hermitian=True), la.pinv(a, hermitian=True), la.matrix_rank(a, None, True)

    agree(kernel, definite((5, 5), "D") - 40 * np.eye(5))


def test_least_squares():
    def kernel(a, b):
        return la.lstsq(a, b), la.lstsq(a, b[:, :1].sum(1), 0.5), la.lstsq(a.T, a[0])

    compiled = agree(kernel, random((9, 5)), random((9, 6), seed=1))
    agree(kernel, np.ones((9, 5)), random((9, 6)), compiled=compiled)
    agree(kernel, random((9, 5)), random((8, 6)), compiled=compiled)
    agree(kernel, random((9, 5), "F"), random((9, 0), "f"))


def test_polynomials():
    def fit(x, y):
        return np.polyfit(x, y, 3), np.polyfit(x, y[:, 0], 1, full=True, w=abs(x))

    def roots(p):
        return np.roots(p)

    agree(fit, random((20,)), random((20, 2), seed=1))
    compiled = levada.jit(roots)
    for p in ([0, 1, -3, 2, 0], [1, 0, 0, 0, 1], [0, 0, 3, 0, 0], [0] * 5):
        agree(roots, np.array(p), compiled=compiled)


@pytest.mark.parametrize("dtype", "iF")
def test_norms(dtype):
    def kernel(a):
        orders = None, 1, -1, 2, -2, np.inf, -np.inf
        vectors = [la.norm(a, order, 1) for order in (*orders, 0, 3.5)]
        matrices = [la.norm(a, order, (2, 0), True) for order in (*orders, "fro", "nuc")]
        whole = la.norm(a), la.vector_norm(a, ord=1, keepdims=True), la.matrix_norm(a[0], ord=2)
        return vectors, matrices, whole, la.vector_norm(a, axis=(0, 2))

    agree(kernel, random((5, 6, 7), dtype))


def test_condition_numbers_of_singular_matrices_are_infinite():
    def kernel(a):
        return la.cond(a), la.cond(a, -2), la.cond(a, 1), la.cond(a[0], "fro")

    stack = random((5, 3, 3))
    stack[2] = 0
    agree(kernel, stack)


def test_array_api_names():
    def kernel(a):
        products = la.outer(a[0, 0], a[1, 1]), la.matmul(a, a), la.vecdot(a, a, axis=0)
        return products, la.trace(a, offset=1), la.diagonal(a)

    agree(kernel, random((5, 3, 3)))


@pytest.mark.parametrize("function", [la.inv, la.cholesky, la.det, la.svdvals, la.eigvalsh])
def test_failures(function):
    def kernel(a):
        return function(a)

    compiled = levada.jit(kernel)
    for a in (np.ones((5, 5)), np.ones((5, 6)), np.full((5, 5), np.nan), np.ones(5)):
        agree(kernel, a, compiled=compiled)
    agree(kernel, np.eye(2, dtype=np.float16), compiled=compiled)


@pytest.mark.parametrize("dtype", "dD")
def test_long_stacks_of_small_matrices_treat_hard_ones_as_lapack_does(dtype):
    def kernel(a, b):
        return la.det(a), la.slogdet(a), la.solve(a + b, b), la.inv(a + b)

    def inverse(a):
        return la.inv(a)

    a = random((3000, 3, 3), dtype)
    agree(kernel, a, random((3, 3), seed=1))
    compiled = levada.jit(inverse)
    nearly_singular = np.arange(1, 10).reshape(3, 3) / 10
    for hard in (nearly_singular, 0, np.nan, a[0] * 1e-300, np.diag([np.inf, 1, 1])):
        a[2900] = hard
        agree(inverse, a, compiled=compiled)


def test_calls_in_a_loop_leave_the_blas_threads_as_they_were():
    def kernel(stack, b):
        out = np.empty((len(stack), len(b)))
        for k in range(len(stack)):
            out[k] = la.solve(stack[k] @ stack[k], b) + sl.solve_triangular(stack[k], b)
        return out

    with threadpoolctl.threadpool_limits(2, "blas"):
        agree(kernel, definite((300, 20, 20)), random((20,)))
        pools = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
        assert {pool["num_threads"] for pool in pools} == {2}


# It is still given as a double.
DET_HAS_THE_FACTORS_PRECISION = np.lib.NumpyVersion(scipy.__version__) >= "1.18.0"
SINGLE = {name: a for name, a in SQUARE.items() if a.ndim == 2} | {"int8": np.eye(5, dtype="b")}


@over(SINGLE)
def test_scipy(a):
    def kernel(a, b):
        lu, c = sl.lu_factor(a[::-1]), sl.cho_factor(a, lower=True)
        defined = np.tril(c[0]), c[1]  # the other triangle is unspecified
        det = sl.det(a[::-1])
        digits = det.astype(lu[0].dtype) if DET_HAS_THE_FACTORS_PRECISION else det
        factors = lu, defined, sl.cholesky(a), sl.inv(a), digits, det.dtype
        solved = sl.lu_solve(lu, b, 1), sl.cho_solve(c, b[:, 0]), sl.solve(a, b, assume_a="pos")
        triangles = sl.solve_triangular(a, b), sl.solve_triangular(a, b, "C", True, True)
        return (
            factors,
            solved,
            triangles,
            sl.solve(a, b),
            sl.eigh(a, eigvals_only=True),
            abs(sl.eigh(a)[1]),
        )

    agree(kernel, a, random((len(a), 5), "f"))


def test_scipy_banded():
    def kernel(bands, b):
        return sl.solve_banded((1, 1), bands[:3], b), sl.solve_banded((1, 3), bands, b[:, 0])

    compiled = agree(kernel, random((5, 9)), random((9, 6)))
    for bands in (np.zeros((5, 9)), np.full((5, 9), np.inf), random((6, 9)), random((5, 8))):
        agree(kernel, bands, random((9, 6)), compiled=compiled)


def test_scipy_failures():
    def kernel(a, b):
        return sl.solve_triangular(a, b), sl.solve(a, b), sl.cholesky(-a)

    compiled = levada.jit(kernel)
    for a in (np.zeros((5, 5)), np.ones((5, 5)), np.ones((5, 6)), np.eye(6), np.eye(5) * np.nan):
        agree(kernel, a, np.ones(5), compiled=compiled)


def test_pivots_out_of_range_raise():
    @levada.jit
    def kernel(lu, pivots):
        return sl.lu_solve((lu, pivots), lu[0])

    with pytest.raises(ValueError, match="pivots"):
        kernel(np.eye(5), np.arange(5) + 1)
