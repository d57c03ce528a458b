"""A conditional subtracting reduction keeps its sign and counts its start value once."""

import numpy as np


def kernel(cost, budget):
    for i in range(cost.shape[0]):
        if cost[i] % 3 != 0:
            budget = budget - cost[i]
    return budget


def inputs(size):
    n = 10 if size == "small" else 150_000
    return np.random.default_rng(49).integers(1, 100, n), 5000
