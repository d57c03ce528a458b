"""argmax returns the position of the first NaN, ahead of infinity and of later NaNs."""

import numpy as np


def kernel(x):
    return np.argmax(x)


def inputs(size):
    n = 12 if size == "small" else 700_001
    x = np.random.default_rng(35).random(n)
    x[1] = np.inf
    x[n // 3] = x[n - 2] = np.nan
    return (x,)
