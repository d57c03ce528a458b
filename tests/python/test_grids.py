"""Grids, patterns, window functions, and functions applied over arrays."""

import numpy as np
import pytest
from expression_table import agree_on, sample
from oracle import agree


def test_grids():
    table = """
        np.meshgrid(v, i), np.meshgrid(v, i, (1, 2), indexing="ij", sparse=True), np.meshgrid()
        np.meshgrid(v, i, sparse=True, copy=False)
        np.mgrid[:n, 1:8:3], np.mgrid[0:1:5j, 2:-1:-0.5], np.mgrid[1:n], np.mgrid[-1:1:4j]
        np.ogrid[:n, 0:1:1j], np.ogrid[n:0:-2, :2]
        np.r_[v, 0, 1:n, [2, 3]], np.r_[i, 1], np.r_[0:1:3j], np.c_[v, v], np.c_[a, i], np.r_[a, a]
        np.indices((n, 2)), np.indices((2, n), np.float32, True)
        np.fromfunction(lambda y, x, k: y * k + x, (n, 5), k=2)
        np.fromiter((x * x for x in v), float), np.fromiter(range(9), np.int8, n)
        [k * x + j for (j, k), x in np.ndenumerate(a)], [j - k for j, k in np.ndindex(n, 2)]
        np.logspace(0, 2, n), np.logspace(v[:2], 3, 4, False, 2.0, axis=1)
        np.geomspace(1, 1000, n), np.geomspace(-v[:2], -20, 3)
        !np.meshgrid(v, indexing="yx")
        !np.mgrid[3:0, :2]
        !np.fromiter(range(2), int, 3)
        !np.geomspace(0, 1)
        !list(np.ndindex(-1))
    """
    i = np.arange(5, dtype=np.int32)
    agree_on(table, {"n": 1}, a=sample(5, 6, layout="F"), v=sample(6), i=i, n=7)


@pytest.mark.parametrize("layout, dtype", [("C", np.float32), ("F", np.uint8)])
def test_patterns(layout, dtype):
    table = """
        np.vander(v), np.vander(v, 3, True), np.diag(v, k), np.diag(a, k), np.diagflat(a[:2, :2])
        np.fill_diagonal(a, 2.5)
        np.fill_diagonal(a[:, :2], (1, 2, 3), True)
        np.fill_diagonal(t, v)
        np.diag_indices(3), np.diag_indices_from(t), np.tril_indices(4, k)
        np.triu_indices_from(a, k)
        !np.vander(a)
        !np.diag(t)
        !np.fill_diagonal(t[1:], 0)
        !np.tril_indices_from(v)
    """
    a, t, v = (sample(*shape, dtype=dtype, layout=layout) for shape in [(7, 5), (3, 3, 3), (6,)])
    agree_on(table, {"k": -2}, a=a, t=t, v=v, k=1)


def test_window_functions():
    table = """
        np.hanning(n), np.hamming(n), np.blackman(n), np.bartlett(n), np.kaiser(n, 8.6)
        np.i0(x) / np.exp(abs(x)), np.i0(np.float32(2)), np.i0(n)
    """
    agree_on(table, {"n": 1}, {"n": 0}, {"n": -3}, {"n": 9}, n=12, x=np.linspace(-60, 700, 500))


@np.vectorize
def ramp(x, edge=4.0):
    return x - edge if x > edge else 0


halves = np.vectorize(lambda x, by: divmod(x, by), otypes=[int, np.float32], excluded={"by"})


@pytest.mark.parametrize("layout", ["C", "F"])
def test_vectorize(layout):
    def kernel(a, v):
        inner = np.vectorize(lambda x, y: x * y, otypes="d")
        return ramp(a, edge=v), ramp(5.0), halves(a, by=2), inner(v.astype(np.uint8), 200)

    a = sample(5, 6, layout=layout)
    compiled = agree(kernel, a, a[0, 0] - np.linspace(1, 2, 6))
    agree(kernel, a, a[0, 0] + np.linspace(1, -1, 6), compiled=compiled)  # a first result of 0


def test_apply_along_axis():
    table = """
        np.apply_along_axis(np.sum, 0, t), np.apply_along_axis(lambda v, k: v[::-1] * k, 1, t, 2)
        np.apply_along_axis(np.diag, 0, t[0]), np.apply_along_axis(np.max, 0, t[0, 0])
        !np.apply_along_axis(np.sum, 0, t[:, :0])
    """
    agree_on(table, t=sample(5, 6, 7))
