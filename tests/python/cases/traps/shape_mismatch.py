"""Operands whose lengths differ by one raise ValueError and nothing is written."""

import numpy as np


def kernel(out, a, b):
    out[:] = a * 2.0 + b


def inputs(size):
    n = 6 if size == "small" else 300_000
    rng = np.random.default_rng(24)
    return np.zeros(n), rng.random(n), rng.random(n + 1)
