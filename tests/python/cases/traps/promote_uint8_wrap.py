"""The sum of two uint8 elements wraps at 256 before it is halved."""

import numpy as np


def kernel(a, b):
    out = np.empty(a.shape[0], dtype=np.int64)
    for i in range(a.shape[0]):
        out[i] = (a[i] + b[i]) // 2
    return out


def inputs(size):
    n = 12 if size == "small" else 100_000
    rng = np.random.default_rng(30)
    return rng.integers(0, 150, n, dtype=np.uint8), rng.integers(90, 200, n, dtype=np.uint8)
