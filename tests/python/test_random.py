"""The same streams as NumPy, and the same state afterwards."""

import threading

import numpy as np
import pytest
from oracle import agree, assert_same

import levada

WEIGHTS = np.array([0.1, 0.0, 0.4, 0.2, 0.3])


def shared_continuous(g, x):
    scalars = g.uniform(), g.normal(1, 2), g.random(), g.standard_normal(), g.exponential(2)
    arrays = g.random((2, 3)), g.normal(x, 0.5), g.uniform(-1, x, (2, 3)), g.standard_normal(5)
    return scalars, arrays, g.laplace(size=3), g.lognormal(0, x), g.standard_exponential(2)


def shared_shaped(g, x):
    return g.gamma(x, 2, (9, 3)), g.beta(x, 0.7, (9, 3)), g.standard_t(3, 4), g.chisquare(x)


def shared_rare(g, x):
    first = g.logistic(), g.gumbel(), g.rayleigh(x), g.weibull(x), g.pareto(3), g.standard_cauchy()
    return first, g.triangular(0, 1, 3, 2), g.multivariate_normal(x, np.eye(3) + 0.5, 2)


def shared_discrete(g, x):
    trials = g.binomial(10, x / 3, (9, 3)), g.binomial(500, 0.7), g.binomial(0, 0.5)
    return trials, g.poisson(x * 20), g.poisson(), g.permutation(7), g.permutation(x)


def shared_choices(g, x):
    rows, items = np.outer(x, x), [1, 2, 3, 4]
    g.shuffle(rows)
    g.shuffle(items)
    plain = g.choice(9), g.choice(x, 4), g.choice(20, (2, 3), replace=False)
    return rows, items, plain, g.choice(5, 6, p=WEIGHTS), g.choice(5, 4, False, WEIGHTS)


def generator_integers(g, x):
    narrow = g.integers(-5, 5, 7, np.int8), g.integers(2, size=5, dtype=bool)
    wide = g.integers(10), g.integers(1, 6, 5, endpoint=True), g.integers(2**40, size=3)
    return narrow, wide, g.integers([1, 5], 9), g.integers(9, dtype=np.int32), g.random(3, "f4")


def generator_only(g, x):
    plain = g.f(3, 4), g.wald(x, 1), g.power(2), g.vonmises(0, x), g.geometric(0.3), g.zipf(2, 3)
    vectors = g.multinomial(20, WEIGHTS, 2), g.dirichlet(x, 2), g.dirichlet(x / 100)
    return plain, vectors, g.negative_binomial(3, 0.4), g.choice(20_000, 900, replace=False)


def legacy_only(g, x):
    return g.rand(2, 3), g.rand(), g.randn(3), g.randint(10), g.randint(-3, 2**40, 5), g.randn()


SHARED = [shared_continuous, shared_shaped, shared_rare, shared_discrete, shared_choices]
X = np.array([0.3, 1.0, 2.5])


@pytest.mark.parametrize("function", [*SHARED, generator_integers, generator_only])
def test_generator(function):
    compiled = levada.jit(function)
    for bits in (np.random.PCG64(1), np.random.MT19937(2), np.random.Philox(3)):
        agree(function, np.random.Generator(bits), X, compiled=compiled)


@pytest.mark.parametrize("function", [*SHARED, legacy_only])
def test_random_state(function):
    compiled, plain, ours = levada.jit(function), np.random.RandomState(4), np.random.RandomState(4)
    for _ in range(5):
        assert_same(compiled(ours, X), function(plain, X))
        assert_same(ours.get_state(), plain.get_state(), exact=True)


def made_inside(seed):
    first, second = np.random.default_rng(seed), np.random.default_rng([seed, 7, 0, 1, 2])
    legacy = np.random.RandomState(seed % 2**32)
    same = np.random.default_rng(first)
    drawn = first.random(3), same.integers(99, size=3), second.normal(size=3), legacy.randn(3)
    return drawn, legacy.randint(2**50), isinstance(first, np.random.Generator)


def test_generators_made_inside():
    compiled = levada.jit(made_inside)
    for seed in (0, 42, 2**40 + 5, -1):
        agree(made_inside, seed, exact=True, compiled=compiled)


def test_a_generator_without_a_seed_differs_from_call_to_call():
    compiled = levada.jit(lambda: np.random.default_rng().random())
    assert compiled() != compiled()


def walk(n, seed):
    if seed:
        np.random.seed(seed)
    position = 0.0
    for _ in range(n):
        position += np.random.normal() if np.random.rand() < 0.5 else np.random.randint(3)
    return position, np.random.random(2)


def test_the_global_state():
    outcomes = []
    for function in (walk, levada.jit(walk)):
        np.random.seed(5)
        np.random.normal()  # leaves a spare deviate
        outcomes.append([function(101, 0), function(51, 9), np.random.randn(3)])
    assert_same(*outcomes)


def unused_draws(g, n):
    for _ in range(n):
        g.random()


def test_draws_that_are_not_used_still_advance_the_stream():
    agree(unused_draws, np.random.default_rng(6), 100_000)


def test_threads_share_a_stream_without_losing_draws():
    compiled, shared = levada.jit(unused_draws), np.random.Generator(np.random.MT19937(7))
    threads = [threading.Thread(target=compiled, args=(shared, 500_000)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    alone = np.random.Generator(np.random.MT19937(7))
    alone.random(2_000_000)
    assert shared.random() == alone.random()


def bad_parameters(g, which):
    g.random()
    if which == 0:
        g.normal(0, -1.0)
    elif which == 1:
        g.integers(5, 5)
    elif which == 2:
        g.choice(5, p=WEIGHTS / 2)
    else:
        g.choice(3, 4, replace=False)


def test_bad_parameters_raise_before_drawing():
    compiled = levada.jit(bad_parameters)
    for which in range(4):
        agree(bad_parameters, np.random.default_rng(8), which, compiled=compiled)
