"""After a loop its variable holds the last value taken, not the bound."""

import numpy as np


def kernel(a):
    for i in range(1, a.shape[0], 3):
        a[i] = a[i] * 2.0
    return i


def inputs(size):
    n = 12 if size == "small" else 450_000
    return (np.random.default_rng(40).random(n),)
