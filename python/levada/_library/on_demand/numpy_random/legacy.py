"""The distributions of `np.random.RandomState`, whose streams NumPy has frozen.

NumPy does not export their C functions, so these are the same textbook methods, drawing the same
uniform numbers in the same order.
"""

from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.on_demand.numpy_random.generator import BINOMIAL_WORDS, integers, trial_counts
from levada._library.on_demand.numpy_random.streams import (
    draw,
    filled,
    not_negative,
    positive,
    probability,
    sampled,
    unit,
)

RandomState = np.random.RandomState


def _gauss(state: Any) -> Any:
    """Marsaglia's polar method."""
    has_spare, spare = state[1], state[2]
    if has_spare[0]:
        result = spare[0]
        has_spare[0], spare[0] = 0, 0.0
        return result
    while True:
        x, y = 2 * unit(state) - 1, 2 * unit(state) - 1
        radius = x * x + y * y
        if 0 < radius < 1:
            factor = np.sqrt(-2 * np.log(radius) / radius)
            has_spare[0], spare[0] = 1, factor * x
            return factor * y


def _exponential(state: Any) -> Any:
    return -np.log(1 - unit(state))


def _gamma(state: Any, shape: Any) -> Any:
    if shape == 0 or shape == 1:
        return _exponential(state) if shape else np.float64(0)
    while shape < 1:  # rejection from a mixture
        u, v = unit(state), _exponential(state)
        y = 0.0 if u <= 1 - shape else -np.log((1 - u) / shape)
        x = np.power(u if u <= 1 - shape else 1 - shape + shape * y, 1 / shape)
        if x <= v + y:
            return x
    b = shape - 1 / 3  # Marsaglia and Tsang
    c = 1 / np.sqrt(9 * b)
    while True:
        x = _gauss(state)
        v = 1 + c * x
        if not v <= 0:
            v, u = v * v * v, unit(state)
            if u < 1 - 0.0331 * (x * x) * (x * x) or np.log(u) < 0.5 * x * x + b * (
                1 - v + np.log(v)
            ):
                return b * v


def _beta(state: Any, a: Any, b: Any) -> Any:
    while a <= 1 and b <= 1:  # Johnk's method
        u, v = unit(state), unit(state)
        x, y = np.power(u, 1 / a), np.power(v, 1 / b)
        if 0 < x + y <= 1:
            return x / (x + y)
        if x + y == 0:
            return np.exp(np.log(u) / a - np.logaddexp(np.log(u) / a, np.log(v) / b))
    first = _gamma(state, a)
    return first / (first + _gamma(state, b))


@implements(RandomState.seed)
def seed_(state: Any, seed: Any = None) -> None:
    twister = state[3]
    if twister is None or not isinstance(seed, (int, np.integer)):
        raise Refusal("seed() takes an int, and a RandomState from outside, in compiled code")
    if not 0 <= seed < 2**32:
        raise ValueError("Seed must be between 0 and 2**32 - 1")
    word = np.uint32(seed)
    for k in range(len(twister) - 1):
        twister[k], word = word, 1812433253 * (word ^ (word >> 30)) + (k + 1)
    twister[-1], state[1][0], state[2][0] = len(twister) - 1, 0, 0.0


@implements(RandomState.random_sample, RandomState.random)
def random_sample(state: Any, size: Any = None) -> Any:
    return filled(state, "standard_uniform", size, np.float64, None)


@implements(RandomState.rand)
def rand(state: Any, *shape: Any) -> Any:
    return random_sample(state, shape or None)


@implements(RandomState.randint)
def randint(state: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
    return integers(state, low, high, size, dtype)


@implements(RandomState.standard_normal)
def standard_normal(state: Any, size: Any = None) -> Any:
    return sampled(lambda: _gauss(state), size)


@implements(RandomState.randn)
def randn(state: Any, *shape: Any) -> Any:
    return standard_normal(state, shape or None)


@implements(RandomState.normal)
def normal(state: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    parameters = np.asarray(loc, float), not_negative(scale, "scale")
    return sampled(lambda centre, width: centre + width * _gauss(state), size, *parameters)


@implements(RandomState.lognormal)
def lognormal(state: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    parameters = np.asarray(mean, float), not_negative(sigma, "sigma")
    return sampled(lambda centre, width: np.exp(centre + width * _gauss(state)), size, *parameters)


@implements(RandomState.standard_cauchy)
def standard_cauchy(state: Any, size: Any = None) -> Any:
    return sampled(lambda: _gauss(state) / _gauss(state), size)


@implements(RandomState.standard_exponential)
def standard_exponential(state: Any, size: Any = None) -> Any:
    return sampled(lambda: _exponential(state), size)


@implements(RandomState.exponential)
def exponential(state: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return sampled(lambda width: width * _exponential(state), size, not_negative(scale, "scale"))


@implements(RandomState.rayleigh)
def rayleigh(state: Any, scale: Any = 1.0, size: Any = None) -> Any:
    width = not_negative(scale, "scale")
    return sampled(lambda mode: mode * np.sqrt(-2 * np.log1p(-unit(state))), size, width)


@implements(RandomState.weibull)
def weibull(state: Any, a: Any, size: Any = None) -> Any:
    shape = not_negative(a, "a")
    return sampled(lambda k: np.power(_exponential(state), 1 / k) if k else k, size, shape)


@implements(RandomState.pareto)
def pareto(state: Any, a: Any, size: Any = None) -> Any:
    return sampled(lambda k: np.exp(_exponential(state) / k) - 1, size, positive(a, "a"))


@implements(RandomState.standard_gamma)
def standard_gamma(state: Any, shape: Any, size: Any = None) -> Any:
    return sampled(lambda k: _gamma(state, k), size, not_negative(shape, "shape"))


@implements(RandomState.gamma)
def gamma(state: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    parameters = not_negative(shape, "shape"), not_negative(scale, "scale")
    return sampled(lambda k, width: width * _gamma(state, k), size, *parameters)


@implements(RandomState.chisquare)
def chisquare(state: Any, df: Any, size: Any = None) -> Any:
    return sampled(lambda k: 2 * _gamma(state, k / 2), size, positive(df, "df"))


@implements(RandomState.standard_t)
def standard_t(state: Any, df: Any, size: Any = None) -> Any:
    def one(k: Any) -> Any:
        return np.sqrt(k / 2) * _gauss(state) / np.sqrt(_gamma(state, k / 2))

    return sampled(one, size, positive(df, "df"))


@implements(RandomState.beta)
def beta(state: Any, a: Any, b: Any, size: Any = None) -> Any:
    return sampled(lambda p, q: _beta(state, p, q), size, positive(a, "a"), positive(b, "b"))


@implements(RandomState.binomial)
def binomial(state: Any, n: Any, p: Any, size: Any = None) -> Any:
    cache = np.zeros(BINOMIAL_WORDS, np.uint64)

    def one(chance: Any, count: Any) -> Any:
        rarer = min(chance, 1 - chance)
        if rarer * count <= 30:
            hits = _by_inversion(state, count, rarer)
        else:
            hits = draw(state, "binomial_btpe", np.int64, count, rarer, cache, writes=(3,))
        return hits if chance <= 0.5 else count - hits

    return sampled(one, size, probability(p), trial_counts(n), dtype=np.int64)


def _by_inversion(state: Any, count: Any, chance: Any) -> Any:
    miss, mean = 1 - chance, count * chance
    bound = np.int64(min(count, mean + 10 * np.sqrt(mean * miss + 1)))
    while True:
        hits, mass, rest = np.int64(0), np.exp(count * np.log(miss)), unit(state)
        while rest > mass and hits <= bound:
            hits, rest = hits + 1, rest - mass
            mass = (count - hits + 1) * chance * mass / (hits * miss)
        if hits <= bound:
            return hits
