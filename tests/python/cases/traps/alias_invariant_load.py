"""A load that looks loop-invariant is repeated when it points into the array being written."""

import numpy as np


def kernel(a, scale):
    for i in range(a.shape[0]):
        a[i] = a[i] * scale[0]


def inputs(size):
    n = 9 if size == "small" else 150_001
    a = 2.0 + np.random.default_rng(6).random(n)
    return a, a[n // 3 : n // 3 + 1]
