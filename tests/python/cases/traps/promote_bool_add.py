"""Adding two boolean arrays is a logical or, so no element counts twice."""

import numpy as np


def kernel(x):
    return ((x > 0.3) + (x > 0.6)).sum()


def inputs(size):
    n = 12 if size == "small" else 600_000
    return (np.random.default_rng(32).random(n),)
