"""np.round sends exact halves to the nearest even number."""

import numpy as np


def kernel(x):
    return np.round(x)


def inputs(size):
    n = 24 if size == "small" else 500_000
    return ((np.arange(n) % 41 - 12) * 0.25,)
