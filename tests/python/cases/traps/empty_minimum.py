"""The minimum of a selection that turns out empty raises ValueError."""

import numpy as np


def kernel(x, floor):
    return x[x > floor].min()


def inputs(size):
    n = 6 if size == "small" else 500_000
    return np.random.default_rng(56).random(n), 2.0
