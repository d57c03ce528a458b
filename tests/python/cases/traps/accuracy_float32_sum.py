"""A float32 sum of ten million terms is as accurate as pairwise summation."""

import numpy as np


def kernel(x):
    return x.sum()


def inputs(size):
    n = 100 if size == "small" else 10_000_000
    x = np.full(n, 0.1, dtype=np.float32)
    x[::1000] = 0.7
    return (x,)
