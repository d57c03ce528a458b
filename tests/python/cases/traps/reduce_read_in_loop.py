"""An accumulator that is read inside the loop shows its running value."""

import numpy as np


def kernel(x):
    out = np.empty_like(x)
    total = 1.0
    for i in range(x.shape[0]):
        total += x[i]
        out[i] = x[i] / total
    return out, total / x.shape[0]


def inputs(size):
    n = 10 if size == "small" else 150_000
    return (np.random.default_rng(48).random(n),)
