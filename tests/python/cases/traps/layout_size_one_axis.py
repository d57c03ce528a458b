"""An axis whose length turns out to be 1 at run time is broadcast."""

import numpy as np


def kernel(a, b):
    return a * b + 1.0


def inputs(size):
    r, c = (4, 3) if size == "small" else (801, 499)
    rng = np.random.default_rng(17)
    return rng.random((r, 1)), rng.random((1, c))
