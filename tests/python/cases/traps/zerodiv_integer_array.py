"""Integer arrays floor-divided by zero give 0 without an exception or a trap."""

import numpy as np


def kernel(a, b):
    return a // b


def inputs(size):
    n = 10 if size == "small" else 400_000
    return np.arange(n) + 7, np.arange(n) % 4
