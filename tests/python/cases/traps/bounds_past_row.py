"""A column index past the row raises IndexError even though the address is inside the array."""

import numpy as np


def kernel(m):
    total = 0.0
    for i in range(m.shape[0] - 1):
        for j in range(m.shape[1]):
            total += m[i, j + 1]
    return total


def inputs(size):
    shape = (4, 5) if size == "small" else (400, 500)
    return (np.random.default_rng(21).random(shape),)
