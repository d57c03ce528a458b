"""Signed zeros, casts out of range, and results whose terms cancel."""

from fractions import Fraction

import numpy as np
import pytest
from oracle import agree

import levada


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_a_tie_of_zeros_in_an_elementwise_extreme(dtype):
    def signs(a, b):
        ties = np.maximum(a, b), np.minimum(a, b), np.maximum(a, 0), np.clip(a, b, 1)
        return [np.signbit(tie) for tie in ties], np.signbit(max(a[0], b[0]))

    zeros = np.array([0.0, -0.0] * 9, dtype)
    agree(signs, zeros, -zeros)


def test_floats_out_of_range_of_unsigned_types():
    def cast(a):
        return a.astype(np.uint8), a.astype(np.uint16), a.astype(np.uint32), a.astype(np.uint64)

    values = np.array([-1.5, -200, 300, 7e4, 3e9, -3e9, 5e9, 1e19, -1e20, np.nan, np.inf])
    # With a stride, NumPy converts one at a time. Its vector loop for uint32 gives other numbers.
    agree(cast, values.repeat(2)[::2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logaddexp_is_within_4_ulp_of_the_larger_of_its_terms(dtype):
    def both(a, b):
        return np.logaddexp(a, b), np.logaddexp2(a, b)

    p = np.random.default_rng(0).random(2000)
    a, b = (np.append(np.log(x), np.log2(x)).astype(dtype) for x in (p, 1.001 - p))
    larger = np.maximum(a, b)
    for got, true in zip(levada.jit(both)(a, b), both(a.astype("g"), b.astype("g")), strict=True):
        scale = np.maximum(abs(larger), true - larger).astype(dtype)
        assert (abs(got - true) <= 4 * np.spacing(scale)).all()


def exact_determinant(rows):
    minors = ([row[:k] + row[k + 1 :] for row in rows[1:]] for k in range(len(rows)))
    terms = ((-1) ** k * Fraction(rows[0][k]) * exact_determinant(m) for k, m in enumerate(minors))
    return sum(terms) if rows else 1


def test_small_determinants_meet_the_error_bound_of_lapack():
    def det(a):
        return np.linalg.det(a)

    compiled = levada.jit(det)
    for order in (2, 3, 4):
        a = np.random.default_rng(order).uniform(-1, 1, (300, order, order))
        true = np.array([float(exact_determinant(each)) for each in a.tolist()])
        bound = order * np.finfo(float).eps * np.linalg.cond(a)  # of elimination with pivoting
        for function in (det, compiled):
            assert (abs(function(a) / true - 1) <= bound).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logarithms_and_roots_that_are_whole_come_out_whole(dtype):
    def measure(powers, cubes):
        return np.log10(powers), np.floor(np.log10(powers[2:7] - 1)), np.cbrt(cubes)

    digits, sides = np.arange(66) % 11, np.arange(-200, 200)
    got = levada.jit(measure, fallback="none")((10**digits).astype(dtype), (sides**3).astype(dtype))
    for each, wanted in zip(got, (digits, digits[1:6], sides)):
        np.testing.assert_array_equal(each, wanted)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_functions_over_the_whole_range(dtype):
    def functions(z):
        return np.exp(z), np.sin(z), np.cos(z), np.sinh(z), np.cosh(z), np.sqrt(z)

    limits, random = np.finfo(dtype), np.random.default_rng(0)
    edge = np.log(float(limits.max))
    sizes = [*random.uniform(0, 7, 90), *np.geomspace(1e-30, 3 * edge, 60), edge - 0.1, edge + 0.3]
    parts = np.outer([1, -1], [*sizes, limits.max, limits.smallest_subnormal]).ravel()
    z = (parts[:, None] + 1j * parts).astype(dtype)
    compiled = levada.jit(functions, fallback="none")
    assert "no vector version" not in str(compiled.explain(z))
    with np.errstate(all="ignore"):
        for got, exact in zip(compiled(z), functions(z.astype(np.clongdouble))):
            is_finite = np.isfinite(exact.astype(dtype))
            np.testing.assert_array_equal(np.isfinite(got), is_finite)
            ulp = np.maximum(limits.eps * abs(exact), limits.smallest_subnormal)
            assert (abs(got - exact) / ulp)[is_finite].max() <= 4
