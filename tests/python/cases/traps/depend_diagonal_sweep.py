"""A column-by-column sweep that reads the lower-left neighbour cannot be turned row by row."""

import numpy as np


def kernel(g):
    for j in range(1, g.shape[1]):
        for i in range(g.shape[0] - 1):
            g[i, j] += 0.5 * g[i + 1, j - 1]


def inputs(size):
    shape = (5, 6) if size == "small" else (331, 353)
    return (np.random.default_rng(47).random(shape),)
