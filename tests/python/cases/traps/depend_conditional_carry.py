"""A scalar assigned only under a condition carries its value into later iterations."""

import numpy as np


def kernel(x, valid):
    out = np.empty_like(x)
    held = -1.0
    for i in range(x.shape[0]):
        if valid[i]:
            held = x[i]
        out[i] = held
    return out


def inputs(size):
    n, gap = (12, 5) if size == "small" else (200_000, 7919)
    return np.random.default_rng(44).random(n), np.arange(n) % gap == 2
