"""When a loop raises IndexError, earlier iterations have written and later ones have not."""

import numpy as np


def kernel(out, table, idx):
    for i in range(idx.shape[0]):
        out[i] = table[idx[i]]


def inputs(size):
    n = 12 if size == "small" else 200_000
    rng = np.random.default_rng(22)
    idx = rng.integers(0, 50, n)
    idx[n // 3] = 50
    return np.zeros(n), 1.0 + rng.random(50), idx
