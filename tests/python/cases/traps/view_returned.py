"""A function that returns a slice returns a view: writes to it land in the argument."""

import numpy as np


def odd_items(a):
    return a[1::2]


def kernel(a):
    v = odd_items(a)
    v += 100.0
    return v


def inputs(size):
    n = 9 if size == "small" else 600_001
    return (np.random.default_rng(10).random(n),)
