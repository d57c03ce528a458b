"""A 0-d array argument is mutable: an in-place add on it is seen by the caller."""

import numpy as np


def kernel(total, x):
    total += x.sum()


def inputs(size):
    n = 6 if size == "small" else 500_000
    return np.array(1.5), np.random.default_rng(16).random(n)
