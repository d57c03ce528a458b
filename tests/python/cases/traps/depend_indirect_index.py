"""Iterations linked only through an index array run in order."""

import numpy as np


def kernel(depth, parent):
    for i in range(1, depth.shape[0]):
        depth[i] = depth[parent[i]] + 1


def inputs(size):
    n = 14 if size == "small" else 150_000
    parent = (np.arange(n) * np.random.default_rng(43).random(n)).astype(np.int64)
    return np.zeros(n, dtype=np.int64), parent
