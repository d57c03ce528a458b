"""Products and factorizations that the runtime cuts up for its own threads."""

import numpy as np
import pytest
import threadpoolctl
from oracle import agree

import levada


def numbers(*shape, dtype=np.float64):
    rng = np.random.default_rng(sum(shape))
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if dtype is complex else values).astype(dtype)


def products(a, b):
    return a @ b, b.T @ a.T, a[::-1, ::2] @ b[::2], a.T[:70] @ a[:, :70]


SHAPES = [(5, 7, 6), (300, 10, 70), (7, 700, 300), (9, 11, 20000), (140, 90, 130)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.uint64])
def test_products_of_every_shape(dtype):
    compiled = levada.jit(products, fallback="none")
    for m, n, k in SHAPES:
        a, b = (1e6 * numbers(*shape) for shape in ((m, k), (k, n)))  # integer products wrap
        a, b = (x.astype(np.int64).astype(dtype) for x in (a, b))
        agree(products, a, b, compiled=compiled)
        with threadpoolctl.threadpool_limits(1, "openmp"):
            alone = compiled(a, b)
        for one, other in zip(alone, compiled(a, b)):
            np.testing.assert_array_equal(one, other)
        np.testing.assert_array_equal(alone[3], alone[3].T)


def solutions(a, b):
    return np.linalg.solve(a, b), np.linalg.solve(a.T, b[:, 0]), np.linalg.inv(a)


def factors(a):
    return np.linalg.cholesky(a), np.linalg.cholesky(a, upper=True)


@pytest.mark.parametrize("dtype", [float, complex])
def test_solving_and_inverting(dtype):
    compiled = levada.jit(solutions, fallback="none")
    for order, sides in [(96, 5), (129, 300), (203, 33)]:
        a, b = numbers(order, order, dtype=dtype), numbers(order, sides, dtype=dtype)
        agree(solutions, a, b, compiled=compiled)
    for place, value in [(np.s_[150], 0), (np.s_[:, 7], 0), (np.s_[3, 190], np.nan)]:
        spoiled = a.copy()
        spoiled[place] = value
        agree(solutions, spoiled, b, compiled=compiled)


@pytest.mark.parametrize("dtype", [float, complex])
def test_cholesky_reads_one_triangle(dtype):
    compiled = levada.jit(factors, fallback="none")
    for order in (96, 129, 203):
        a = numbers(order, order, dtype=dtype) + 3 * order * np.eye(order)
        agree(factors, a, compiled=compiled)
    for place, value in [((150, 150), -1), ((190, 3), np.nan)]:
        spoiled = a.copy()
        spoiled[place] = value
        agree(factors, spoiled, compiled=compiled)


def test_a_stack_of_large_systems():
    def solve_all(a, b):
        return np.linalg.solve(a, b), np.linalg.cholesky(a + 300 * np.eye(100))

    agree(solve_all, numbers(5, 100, 100), numbers(100, 6))
