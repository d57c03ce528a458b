"""A named array expression keeps the values its operands had when it was evaluated."""

import numpy as np


def kernel(a, b):
    total = a + b
    a[:] = 0.0
    return total * 2.0


def inputs(size):
    n = 8 if size == "small" else 400_001
    rng = np.random.default_rng(11)
    return rng.random(n), rng.random(n)
