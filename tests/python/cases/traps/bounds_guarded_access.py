"""An out-of-range access that a condition prevents raises nothing."""

import numpy as np


def kernel(x, idx):
    out = np.zeros(idx.shape[0])
    for i in range(idx.shape[0]):
        if idx[i] < x.shape[0] and x[idx[i]] > 0.25:
            out[i] = x[idx[i]]
    return out


def inputs(size):
    n = 12 if size == "small" else 120_000
    rng = np.random.default_rng(23)
    idx = rng.integers(0, n, n)
    idx[::5] = 2**40
    return rng.random(n), idx
