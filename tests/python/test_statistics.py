"""The nan forms, averages, quantiles and covariances."""

import numpy as np
import pytest
from oracle import agree
from tables import check, in_layout, sample

import levada

METHODS = """
    linear lower higher nearest midpoint inverted_cdf averaged_inverted_cdf closest_observation
    interpolated_inverted_cdf hazen weibull median_unbiased normal_unbiased
""".split()


def with_gaps(a):
    """A third of it is NaN, and so is all of its second row."""
    if a.dtype.kind in "fc":
        a[np.random.default_rng(1).random(a.shape) < 0.3] = np.nan
        a[1] = np.nan
    return a


@pytest.mark.parametrize("dtype", ["int8", "float16", "complex128"])
def test_nan_forms(dtype):
    cases = """
        np.nansum(a), np.nanprod(a, 1), np.nancumsum(a, 0), np.nancumprod(a[0])
        np.nanmin(a, 1), np.nanmax(a, keepdims=True), np.nanargmin(a), np.nanargmax(a, 0)
        np.nanmean(a, 1), np.nanvar(a, 1, ddof=4), np.nanstd(a)
        np.nanargmin(a, 1)
    """
    check(cases, {"a": with_gaps(sample((5, 6), dtype))}, ulps=None)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "complex64"])
def test_order_statistics_of_each_dtype(dtype):
    cases = """
        np.median(a, 1), np.median(gaps[2])
        np.quantile(a, 0.3), np.quantile(gaps, [0.1, 0.75], 1)
        np.nanpercentile(gaps, 40, 1)
        np.quantile(a, 1), np.ptp(a, 0)
    """
    check(cases, {"a": sample((5, 6), dtype), "gaps": with_gaps(sample((5, 6), dtype))})


@pytest.mark.parametrize("layout", ["C", "permuted"])
def test_axes_and_layouts(layout):
    cases = """
        np.median(a, 1), np.median(a, (2, 0), keepdims=True), np.nanmedian(a, 0), np.nanmedian(a, 2)
        np.quantile(a, [0.2, 0.9], 1), np.percentile(a, 30, 2, keepdims=True)
        np.nanquantile(a, [0.2, 0.9], 1)
        np.nanvar(a, 1), np.nanmean(a, (0,), keepdims=True), np.nansum(a, 2)
        np.average(a, 1, np.arange(6), True), np.average(a, (2, 0), abs(a[:, 0].T) + 1)
    """
    check(cases, {"a": in_layout(layout, (5, 6, 7))}, ulps=None)


def test_methods():
    generator = np.random.default_rng(0)
    q = np.concatenate([np.arange(41) / 40, generator.random(20)])
    calls = [{"a": generator.normal(size=n), "q": q} for n in (10, 11, 20, 1001)]
    calls.append({"a": np.array([np.nan] * 9 + [2.0]), "q": q})
    check([f"np.nanquantile(a, q, method={method!r})" for method in METHODS], *calls)


def test_dtypes_that_depend_on_nan():
    cases = """
        np.quantile(a[0], np.float64(0.5))
        np.nanquantile(a, [0.5], 1)
    """
    a = with_gaps(sample((5, 6), "float32"))
    check(cases, {"a": a}, {"a": a[1:]}, {"a": sample((5, 6), "float32")})


def test_medians_round_as_in_numpy():
    cases = ["np.median(a, 1), np.nanmedian(a, 1), np.nanmedian(a[0])"]
    check(cases, *({"a": np.full((5, n), 40000, "float16")} for n in (7, 8, 601)))


def test_the_layout_of_nanmedian_depends_on_the_length():
    check(["np.nanmedian(a, 1)"], *({"a": in_layout("F", (5, n, 6))} for n in (599, 600)))


def test_forms_of_arguments():
    cases = """
        np.median([3, 1, 2]), np.median(2.5), np.nanmedian(gaps), np.nanmedian(gaps, 1)
        np.median(a, 0, out), out
        np.percentile(a, [[10, 20], [30, 40]], 0), np.nanquantile(gaps, np.float32(0.3))
        np.quantile(a, 0.5, 0, out, method="lower"), out
        np.nanstd(gaps, 0, out=out, correction=1), np.nanvar(gaps, mean=1.0, where=a > 0)
        np.nanmean(gaps, 0, np.float32, where=a > 0), np.nanmax(gaps, 1, initial=0)
        np.average(a), np.average(a, 0, returned=True), np.average(a > 0, weights=abs(a))
        np.ptp(a, 0, out), np.ptp(gaps), np.nansum(np.nan), np.nanvar(a[0, 0])
    """
    arguments = {"a": sample((5, 6)), "gaps": with_gaps(sample((5, 6))), "out": np.zeros(6)}
    check(cases, arguments, ulps=None)


def test_empty_input():
    cases = """
        np.median(a), np.median(a, 0), np.median(a, 1), np.nanmedian(a, 0)
        np.nanquantile(a, [0.1, 0.2], 0), np.nansum(a), np.nanmean(a), np.nanstd(a, 0)
        np.quantile(a, 0.5, 1)
        np.quantile(a, 0.5)
        np.nanmax(a)
        np.nanargmax(a)
        np.average(a, 1)
        np.cov(a), np.cov(a.T)
    """
    check(cases, {"a": np.zeros((0, 5))}, ulps=None)


@pytest.mark.parametrize("dtype", ["int16", "complex128"])
def test_covariances(dtype):
    cases = """
        np.cov(a), np.corrcoef(a, rowvar=False)
        np.cov(a[0]), np.corrcoef(a[0]), np.corrcoef(a[0], a[1])
        np.cov(a, a[0], ddof=2, fweights=w, aweights=w / 3), w
        np.cov(a.T, None, False, True, aweights=w, dtype=np.result_type(a, np.float32))
    """
    check(cases, {"a": sample((5, 9), dtype), "w": np.arange(9.0)}, ulps=None)


def test_a_product_with_its_own_transpose_is_exactly_symmetric():
    def kernel(a):
        return np.cov(a), a.T @ a, a[::2, ::3] @ a[::2, ::3].T

    compiled = levada.jit(kernel, fallback="none")
    for shape in [(11, 17), (37, 1700), (301, 150)]:
        a = np.random.default_rng(0).normal(size=shape)
        agree(kernel, a, compiled=compiled)
        assert all(np.array_equal(product, product.T) for product in compiled(a))


def test_errors():
    cases = """
        np.quantile(a, 1.5)
        np.percentile(a, [1, np.nan])
        np.quantile(a, 0.5, method="cubic")
        np.median(a, 2)
        np.nanmedian(a, (0, 0))
        np.nanmean(a, dtype=int)
        np.nanvar(a, ddof=1, correction=1)
        np.average(a, weights=a[0])
        np.average(a, 0, a[0])
        np.average(a, 1, a[0] * 0)
        np.cov(a[None])
        np.cov(a, ddof=0.5)
        np.cov(a, fweights=a[0] / 3)
        np.cov(a, aweights=a[:, 0])
        np.cov(a, aweights=-abs(a[0]))
    """
    check(cases, {"a": sample((5, 6))})


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda a: np.median(a, overwrite_input=True), "overwrite_input"),
        (lambda a: np.quantile(a, 0.5, method="inverted_cdf", weights=a), "weighted"),
    ],
)
def test_refusals(function, cause):
    with pytest.raises(levada.CompileError, match=cause):
        levada.jit(function, fallback="none")(sample(9))
