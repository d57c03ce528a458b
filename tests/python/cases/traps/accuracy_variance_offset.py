"""The variance of data far from zero does not lose its digits to cancellation."""

import numpy as np


def kernel(x):
    return np.var(x)


def inputs(size):
    n = 20 if size == "small" else 500_000
    return (1.0e5 + np.random.default_rng(39).standard_normal(n),)
