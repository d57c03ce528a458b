"""The else block of a loop runs only when the loop was not left by break."""

import numpy as np


def kernel(m, limit):
    first = np.zeros(m.shape[0], dtype=np.int64)
    for i in range(m.shape[0]):
        for j in range(m.shape[1]):
            if m[i, j] > limit:
                first[i] = j
                break
        else:
            first[i] = -1
    return first


def inputs(size):
    r, c = (8, 4) if size == "small" else (2000, 100)
    return np.random.default_rng(50).random((r, c)), 1.0 - 1.0 / c
