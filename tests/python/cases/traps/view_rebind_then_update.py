"""After a parameter is rebound to a new array, in-place updates no longer reach the caller."""

import numpy as np


def kernel(a):
    a += 1.0
    a = a * 2.0
    a += 5.0
    return a


def inputs(size):
    n = 7 if size == "small" else 500_003
    return (np.random.default_rng(9).random(n),)
