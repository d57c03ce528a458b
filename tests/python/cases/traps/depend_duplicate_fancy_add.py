"""a[idx] += v adds once per distinct index, however often the index repeats."""

import numpy as np


def kernel(a, idx, v):
    a[idx] += v


def inputs(size):
    n = 12 if size == "small" else 400_000
    rng = np.random.default_rng(45)
    return rng.random(n // 3), rng.integers(0, n // 3, n), 2.5
