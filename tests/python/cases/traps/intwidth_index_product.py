"""Index arithmetic on loop counters does not wrap at 32 bits."""

import numpy as np


def kernel(x, step):
    n = x.shape[0]
    out = np.empty_like(x)
    for i in range(n):
        out[i] = x[i * step % n]
    return out


def inputs(size):
    n = 11 if size == "small" else 200_003
    return np.random.default_rng(58).random(n), 1_000_000_007
