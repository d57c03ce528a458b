"""The distributions of `np.random.Generator`, and those that `RandomState` shares with it."""

from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.on_demand.numpy_random.streams import (
    bounded,
    draw,
    filled,
    from_numpy,
    is_legacy,
    not_negative,
    positive,
    probability,
    require,
    sampled,
)

Generator, RandomState = np.random.Generator, np.random.RandomState
LARGEST_POISSON_MEAN = 9.223372006484771e18
BINOMIAL_WORDS = 17  # of `binomial_t`, which only caches what depends on the parameters


@implements(Generator.random)
def random(rng: Any, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
    return filled(rng, "standard_uniform", size, dtype, out)


@implements(Generator.standard_normal)
def standard_normal(rng: Any, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
    return filled(rng, "standard_normal", size, dtype, out)


@implements(Generator.standard_exponential)
def standard_exponential(
    rng: Any, size: Any = None, dtype: Any = np.float64, method: str = "zig", out: Any = None
) -> Any:
    name = "standard_exponential" if method == "zig" else "standard_exponential_inv"
    return filled(rng, name, size, dtype, out)


@implements(Generator.integers)
def integers(
    rng: Any,
    low: Any,
    high: Any = None,
    size: Any = None,
    dtype: Any = np.int64,
    endpoint: bool = False,
) -> Any:
    result = bounded(rng, low, high, size, dtype, endpoint)
    return (
        result.item()
        if isinstance(result, np.generic) and (dtype is int or dtype is bool)
        else result
    )


@implements(Generator.uniform, RandomState.uniform)
def uniform(rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    span = np.asarray(high, float) - np.asarray(low, float)
    if not np.all(np.isfinite(span)):
        raise OverflowError("high - low range exceeds valid bounds")
    return from_numpy(
        rng, "uniform", size, low, span if is_legacy(rng) else not_negative(span, "high - low")
    )


@implements(Generator.normal)
def normal(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return from_numpy(rng, "normal", size, loc, not_negative(scale, "scale"))


@implements(Generator.lognormal)
def lognormal(rng: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return from_numpy(rng, "lognormal", size, mean, not_negative(sigma, "sigma"))


@implements(Generator.laplace, RandomState.laplace)
def laplace(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return from_numpy(rng, "laplace", size, loc, not_negative(scale, "scale"))


@implements(Generator.logistic, RandomState.logistic)
def logistic(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return from_numpy(rng, "logistic", size, loc, not_negative(scale, "scale"))


@implements(Generator.gumbel, RandomState.gumbel)
def gumbel(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return from_numpy(rng, "gumbel", size, loc, not_negative(scale, "scale"))


@implements(Generator.exponential)
def exponential(rng: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return from_numpy(rng, "exponential", size, not_negative(scale, "scale"))


@implements(Generator.rayleigh)
def rayleigh(rng: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return from_numpy(rng, "rayleigh", size, not_negative(scale, "scale"))


@implements(Generator.standard_gamma)
def standard_gamma(rng: Any, shape: Any, size: Any = None) -> Any:
    return from_numpy(rng, "standard_gamma", size, not_negative(shape, "shape"))


@implements(Generator.gamma)
def gamma(rng: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return from_numpy(
        rng, "gamma", size, not_negative(shape, "shape"), not_negative(scale, "scale")
    )


@implements(Generator.beta)
def beta(rng: Any, a: Any, b: Any, size: Any = None) -> Any:
    return from_numpy(rng, "beta", size, positive(a, "a"), positive(b, "b"))


@implements(Generator.chisquare)
def chisquare(rng: Any, df: Any, size: Any = None) -> Any:
    return from_numpy(rng, "chisquare", size, positive(df, "df"))


@implements(Generator.noncentral_chisquare)
def noncentral_chisquare(rng: Any, df: Any, nonc: Any, size: Any = None) -> Any:
    return from_numpy(
        rng, "noncentral_chisquare", size, positive(df, "df"), not_negative(nonc, "nonc")
    )


@implements(Generator.f)
def f(rng: Any, dfnum: Any, dfden: Any, size: Any = None) -> Any:
    return from_numpy(rng, "f", size, positive(dfnum, "dfnum"), positive(dfden, "dfden"))


@implements(Generator.standard_t)
def standard_t(rng: Any, df: Any, size: Any = None) -> Any:
    return from_numpy(rng, "standard_t", size, positive(df, "df"))


@implements(Generator.standard_cauchy)
def standard_cauchy(rng: Any, size: Any = None) -> Any:
    return from_numpy(rng, "standard_cauchy", size)


@implements(Generator.weibull)
def weibull(rng: Any, a: Any, size: Any = None) -> Any:
    return from_numpy(rng, "weibull", size, not_negative(a, "a"))


@implements(Generator.pareto)
def pareto(rng: Any, a: Any, size: Any = None) -> Any:
    return from_numpy(rng, "pareto", size, positive(a, "a"))


@implements(Generator.power)
def power(rng: Any, a: Any, size: Any = None) -> Any:
    return from_numpy(rng, "power", size, positive(a, "a"))


@implements(Generator.vonmises)
def vonmises(rng: Any, mu: Any, kappa: Any, size: Any = None) -> Any:
    return from_numpy(rng, "vonmises", size, mu, not_negative(kappa, "kappa"))


@implements(Generator.wald)
def wald(rng: Any, mean: Any, scale: Any, size: Any = None) -> Any:
    return from_numpy(rng, "wald", size, positive(mean, "mean"), positive(scale, "scale"))


@implements(Generator.triangular, RandomState.triangular)
def triangular(rng: Any, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
    is_bad = np.greater(left, mode) | np.greater(mode, right) | np.equal(left, right)
    require(is_bad, "left <= mode <= right and left < right must hold")
    return from_numpy(rng, "triangular", size, left, mode, right)


@implements(Generator.poisson, RandomState.poisson)
def poisson(rng: Any, lam: Any = 1.0, size: Any = None) -> Any:
    mean = np.asarray(lam, float)
    require(~((mean >= 0) & (mean <= LARGEST_POISSON_MEAN)), "lam < 0, too large or NaN")
    return from_numpy(rng, "poisson", size, mean, dtype=np.int64)


@implements(Generator.geometric)
def geometric(rng: Any, p: Any, size: Any = None) -> Any:
    return from_numpy(rng, "geometric", size, positive(probability(p), "p"), dtype=np.int64)


@implements(Generator.zipf)
def zipf(rng: Any, a: Any, size: Any = None) -> Any:
    require(~np.greater(a, 1), "a <= 1 or a is NaN")
    return from_numpy(rng, "zipf", size, a, dtype=np.int64)


@implements(Generator.negative_binomial)
def negative_binomial(rng: Any, n: Any, p: Any, size: Any = None) -> Any:
    count, chance = np.asarray(n, float), positive(probability(p), "p")
    require(~(count > 0), "n <= 0 or n is NaN")
    reach = (1 - chance) / chance * (count + 10 * np.sqrt(count))
    require(reach > LARGEST_POISSON_MEAN, "n too large or p too small")
    return from_numpy(rng, "negative_binomial", size, count, chance, dtype=np.int64)


def trial_counts(n: Any) -> Any:
    if np.asarray(n).dtype.kind not in "biu":
        raise Refusal("the number of trials must be an integer")
    require(np.less(n, 0), "n < 0")
    return np.asarray(n, np.int64)


@implements(Generator.binomial)
def binomial(rng: Any, n: Any, p: Any, size: Any = None) -> Any:
    cache = np.zeros(BINOMIAL_WORDS, np.uint64)

    def one(chance: Any, count: Any) -> Any:
        return draw(rng, "binomial", np.int64, chance, count, cache, writes=(3,))

    return sampled(one, size, probability(p), trial_counts(n), dtype=np.int64)


def leading_shape(size: Any) -> Any:
    return () if size is None else tuple(size) if isinstance(size, (tuple, list)) else (size,)


@implements(Generator.multinomial)
def multinomial(rng: Any, n: Any, pvals: Any, size: Any = None) -> Any:
    chances = np.ascontiguousarray(probability(pvals))
    if np.ndim(n) or chances.ndim != 1:
        raise Refusal("multinomial is supported for one count and one vector of probabilities")
    require(len(chances) == 0 or chances[:-1].sum() > 1 + 1e-12, "sum(pvals[:-1]) > 1.0")
    count, cache = trial_counts(n)[()], np.zeros(BINOMIAL_WORDS, np.uint64)
    result = np.zeros((*leading_shape(size), len(chances)), np.int64)
    for row in result.reshape(-1, len(chances)):
        draw(rng, "multinomial", None, count, row, chances, len(chances), cache, writes=(2, 5))
    return result


@implements(Generator.dirichlet)
def dirichlet(rng: Any, alpha: Any, size: Any = None) -> Any:
    weights = np.asarray(alpha, float)
    require(
        weights.ndim != 1 or np.any(weights < 0), "alpha must be 1-dimensional and not negative"
    )
    result = np.zeros((*leading_shape(size), len(weights)))
    if len(weights) == 0 or weights.max() >= 0.1:
        result[...] = standard_gamma(rng, weights, result.shape)
        return result * (1 / result.sum(-1, keepdims=True))
    # Gamma deviates of such small shapes could all be zero, so NumPy breaks a stick instead.
    tails = np.append(np.cumsum(weights[::-1])[::-1], 0.0)
    for row in result.reshape(-1, len(weights))[: result.size if tails[0] else 0]:
        rest = 1.0
        for k in range(len(weights) - 1):
            share = draw(rng, "beta", np.float64, weights[k], tails[k + 1])
            row[k], rest = rest * share, rest * (1 - share)
            if tails[k + 1] == 0:
                break
        row[-1] = rest
    return result


@implements(Generator.multivariate_normal, RandomState.multivariate_normal)
def multivariate_normal(
    rng: Any, mean: Any, cov: Any, size: Any = None, *, method: str = "svd"
) -> Any:
    centre, spread = np.asarray(mean), np.asarray(cov, float)
    is_fit = centre.ndim == 1 and spread.shape == centre.shape * 2
    require(not is_fit, "mean must be a vector, and cov a square matrix of its length")
    normals = rng.standard_normal((*leading_shape(size), len(centre)))
    if method == "cholesky":
        return centre + normals @ np.linalg.cholesky(spread).T
    if method != "svd":
        raise Refusal("multivariate_normal is supported with the methods 'svd' and 'cholesky'")
    left, values, right = np.linalg.svd(spread)
    return centre + normals @ (np.sqrt(values)[:, None] * (right if is_legacy(rng) else left.T))
