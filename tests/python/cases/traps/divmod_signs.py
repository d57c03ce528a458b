"""Integer division rounds down and the remainder takes the sign of the divisor."""

import numpy as np


def kernel(a, b):
    return a // b, a % b


def inputs(size):
    n = 16 if size == "small" else 300_000
    rng = np.random.default_rng(25)
    return rng.integers(-99, 100, n), rng.choice(np.array([-7, -4, 3, 8]), n)
