"""One NaN anywhere makes the maximum of an array NaN."""

import numpy as np


def kernel(x):
    return x.max()


def inputs(size):
    n = 9 if size == "small" else 700_001
    x = np.random.default_rng(34).random(n)
    x[2 * n // 3] = np.nan
    return (x,)
