"""An in-place add of a shifted slice of the same array reads the old values."""

import numpy as np


def kernel(a):
    a[1:] += a[:-1]


def inputs(size):
    n = 11 if size == "small" else 400_003
    return (np.random.default_rng(1).random(n),)
