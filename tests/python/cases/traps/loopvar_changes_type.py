"""A variable that starts as an integer keeps exact integer values until it becomes a float."""

import numpy as np


def kernel(out, start, switch):
    v = start
    for i in range(out.shape[0]):
        if i == switch:
            v = 0.5
        out[i] = v % 16
        v = v + 1


def inputs(size):
    n = 10 if size == "small" else 200_000
    return np.zeros(n), 2**60 + 1, n // 2
