"""Reading a variable that only a zero-trip loop assigns raises UnboundLocalError."""

import numpy as np


def kernel(a, start):
    for i in range(start, a.shape[0]):
        last = a[i] * 2.0
    return last


def inputs(size):
    n = 5 if size == "small" else 200_000
    return np.random.default_rng(41).random(n), n + 2
