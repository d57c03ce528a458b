"""Arguments with negative and non-unit strides are read in their logical order."""

import numpy as np


def kernel(x, y):
    out = np.empty(x.shape[0])
    for i in range(x.shape[0]):
        out[i] = x[i] - 2.0 * y[i]
    return out


def inputs(size):
    n = 7 if size == "small" else 120_001
    rng = np.random.default_rng(12)
    return rng.random(n)[::-1], rng.random(3 * n)[::3]
