"""A slice that runs past the end is clamped, so the last block is shorter."""

import numpy as np


def kernel(x, width):
    blocks = (x.shape[0] + width - 1) // width
    out = np.empty(blocks)
    for b in range(blocks):
        out[b] = x[b * width : (b + 1) * width].mean()
    return out


def inputs(size):
    n, width = (10, 4) if size == "small" else (500_003, 1000)
    return 1.0 + np.random.default_rng(20).random(n), width
