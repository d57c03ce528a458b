"""The whole right-hand side is evaluated before a slice that it reads on both sides is written."""

import numpy as np


def kernel(u, steps):
    for _ in range(steps):
        u[1:-1] = 0.25 * u[:-2] + 0.5 * u[1:-1] + 0.25 * u[2:]


def inputs(size):
    n = 12 if size == "small" else 200_001
    return np.random.default_rng(2).random(n), 3
