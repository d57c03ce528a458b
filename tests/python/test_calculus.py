"""Differences, interpolation, convolution and polynomials."""

import numpy as np
import pytest
from expression_table import agree_on, sample
from oracle import count

KINDS = pytest.mark.parametrize("layout, dtype", [("C", np.float32), ("F", np.uint8)])


@KINDS
def test_differences(layout, dtype):
    table = """
        np.diff(a), np.diff(a, 2, 0), np.diff(v > 4), np.diff(v, 0), np.diff(v, 9)
        np.diff(a, prepend=0, append=a[:, :1]), np.ediff1d(a), np.ediff1d(v, v[:2], v[0])
        np.gradient(a), np.gradient(v, 0.5, edge_order=2)
        np.gradient(a, x, axis=1, edge_order=2), np.gradient(v, x)
        np.trapezoid(a), np.trapezoid(a, x), np.trapezoid(a, a, axis=0), np.trapezoid(v, dx=0.1)
        np.cumulative_sum(a, axis=1, include_initial=True), np.cumulative_prod(v)
        !np.diff(v, -1)
        !np.diff(v, axis=1)
        !np.ediff1d(v, 1j)
        !np.gradient(v[:1])
        !np.gradient(a, x, x)
        !np.gradient(a, 1, 2, 3)
        !np.cumulative_sum(a)
    """
    a, v = (sample(*shape, dtype=dtype, layout=layout) for shape in [(5, 6), (6,)])
    agree_on(table, {"x": np.arange(6.0)}, a=a, v=v, x=np.cumsum(sample(6)))


def test_interp():
    table = """
        np.interp(x, xp, fp), np.interp(x.reshape(2, -1).T, xp, fp, -1, 99), np.interp(2, xp, fp)
        np.interp(x, xp[:1], fp[:1], 0), np.interp(x[2:], xp, xp * (1 + 2j))
        !np.interp(x, xp, fp[1:])
        !np.interp(x, xp[:0], fp[:0])
        !np.interp(x * 1j, xp, fp)
    """
    xp = np.array([1, 2, 2, 3.5, 5, 7, 8])
    x = np.r_[np.nan, np.inf, xp, sample(31)]
    endless = np.array([1, 2, 3, np.inf, np.inf, 0, -np.inf])
    agree_on(table, {"fp": endless}, x=x, xp=xp, fp=sample(7))


@pytest.mark.parametrize("dtype", [float, np.complex64, np.int8])
def test_convolution(dtype):
    table = """
        np.convolve(a, v), np.convolve(a, v, "same"), np.convolve(a, v, "valid")
        np.correlate(a, v), np.correlate(a, v, "same"), np.correlate(a, v, "full")
        !np.convolve(a, v[:0])
        !np.correlate(a, v, "most")
    """
    variations = [{"v": sample(m, dtype=dtype)} for m in (7, 40)]
    if dtype is not np.int8:
        variations += [{"a": sample(n, dtype=dtype), "v": sample(9, dtype=dtype)} for n in (5, 6)]
    agree_on(table, *variations, a=sample(2100, dtype=dtype), v=sample(6, dtype=dtype))


@KINDS
def test_polynomials(layout, dtype):
    table = """
        np.polyval(p, a), np.polyval([1, 2.5], 3), np.polyval(p[:0], a), np.polyval(q, a / 9)
        np.polyder(p), np.polyder(p, 2), np.polyint(p), np.polyint(p, 2, [1, 2])
        np.polyadd(p, q), np.polysub(q, 1), np.polymul([0, 1, 2], p)
        np.polynomial.polynomial.polyval(a, p), np.polynomial.polynomial.polyval(0.5, q)
        np.polynomial.chebyshev.chebval(a, p), np.polynomial.legendre.legval(a, p)
        !np.polyder(p, -1)
        !np.polyint(p, 3, [1, 2])
    """
    a, p = (sample(*shape, dtype=dtype, layout=layout) for shape in [(5, 6), (5,)])
    agree_on(table, a=a, p=p, q=sample(20))


def test_a_polynomial_of_differences_is_one_loop():
    def kernel(p, x):
        return np.polyval(p, np.diff(x))

    assert count(kernel, sample(6), sample(50), line="allocate") == 1
