"""Histograms and counts."""

import numpy as np
import pytest
from oracle import agree
from tables import check, in_layout, sample

import levada


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16"])
def test_values_on_and_beside_the_edges(dtype):
    def kernel(a, count, low, high):
        return np.histogram(a, count, (low, high)), np.histogram(a, count)

    compiled, generator = levada.jit(kernel), np.random.default_rng(0)
    for _ in range(40):
        low, count = float(generator.normal()), int(generator.integers(5, 60))
        high = low + float(generator.uniform(0.5, 9))
        edges = np.linspace(low, high, count + 1).astype(dtype)
        a = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
        agree(kernel, a, count, low, high, compiled=compiled, exact=True)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32"])
def test_each_dtype(dtype):
    cases = """
        np.histogram(a), np.histogram(a, 4, (-1, 3), weights=w)
        np.histogram(w, 5, weights=a), np.histogram(a, [-2, 0, 0, 1.5, 4])
        np.bincount(a, w)
    """
    calls = [sample(40, dtype), np.ones(40, dtype)] + [sample(0, dtype)] * (dtype == "float32")
    check(cases, *({"a": a, "w": sample(len(a), seed=1)} for a in calls))


@pytest.mark.parametrize("layout", ["C", "strided"])
def test_several_variables(layout):
    cases = """
        np.histogramdd(a, (2, 3, 4)), np.histogram(a, 3, weights=a * 1j)
        np.histogram2d(a[:, 0], a[:, 1], ([-3, 0, 4], 2), weights=a[:, 2], density=True)
    """
    check(cases, {"a": in_layout(layout, (50, 3))}, ulps=None)


def test_forms_of_arguments():
    cases = """
        np.histogram(a, 6, density=True), np.histogram(a, edges, density=True, weights=k)
        np.histogram(gaps, 3, (-2, 2)), np.histogram(gaps, edges), np.histogram([1, 2, 1], 2)
        np.histogram(a, 3, (1, 1)), np.histogram(a, edges, weights=k.astype(np.int8) * 20)
        np.histogram_bin_edges(a, 7), np.histogram_bin_edges(k, edges), np.histogram(k, range(4))
        np.histogram2d(a, k, edges), np.histogram2d(gaps, a, 3, [[-1, 1], [0, 4]])
        np.histogramdd([a, k], [2, edges]), np.histogramdd(a, 3)
        np.bincount(k), np.bincount(k, minlength=9), np.bincount([1, 3], (0.5, 2), 2)
        np.bincount(k[k > 9], minlength=2), np.bincount(k[k > 1], a[k > 1])
    """
    a, edges = sample(30), np.array([-4, -1, 0, 0.5, 2, 3])
    gaps = np.where(a == 1, np.nan, np.where(a == 3, np.inf, a))
    check(cases, {"a": a, "k": sample(30, "uint16", 1), "edges": edges, "gaps": gaps}, ulps=None)


def test_more_than_one_block():
    cases = ["np.histogram(a, 9, weights=k), np.histogram(a, (-3, 0, 1, 4), weights=k)"]
    check(cases, {"a": sample(140_000), "k": sample(140_000, "int32", 1)})


def test_errors():
    cases = """
        np.histogram(a, 0)
        np.histogram(a, 2.5)
        np.histogram(a, [2, 1])
        np.histogram(a, [[1, 2]])
        np.histogram(a, 3, (2, 1))
        np.histogram(a, 3, (0, np.inf))
        np.histogram(a / 0)
        np.histogram(a, weights=a[1:])
        np.histogram(a, 100, (1, 1 + 1e-15))
        np.histogram2d(a, a[1:])
        np.histogramdd([a, a], [2, 2, 2])
        np.bincount(k)
        np.bincount(a)
        np.bincount(abs(k)[None])
        np.bincount(abs(k), a[1:])
        np.bincount(abs(k), a * 1j)
        np.bincount(abs(k), minlength=-1)
    """
    check(cases, {"a": sample(9), "k": sample(9, "int64")})


def test_estimators_are_refused():
    with pytest.raises(levada.CompileError, match="number of bins"):
        levada.jit(lambda a: np.histogram(a, "auto"), fallback="none")(sample(9))
