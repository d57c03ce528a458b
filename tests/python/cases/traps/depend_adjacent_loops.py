"""A second loop that reads one element ahead sees everything the first loop wrote."""

import numpy as np


def kernel(x, tmp, out):
    n = x.shape[0] - 1
    for i in range(n):
        tmp[i] = x[i] * x[i]
    for i in range(n):
        out[i] = tmp[i + 1] - tmp[i]


def inputs(size):
    n = 9 if size == "small" else 100_001
    return np.random.default_rng(46).random(n), np.zeros(n), np.zeros(n)
