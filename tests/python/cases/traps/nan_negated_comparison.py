"""With NaN present, the negation of x < limit is not the same as x >= limit."""

import numpy as np


def kernel(x, limit):
    return np.where(~(x < limit), 1.0, -1.0)


def inputs(size):
    n = 10 if size == "small" else 500_000
    x = np.random.default_rng(36).random(n)
    x[3::7] = np.nan
    return x, 0.5
