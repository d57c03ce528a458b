"""Swapping two array names exchanges the names, not the callers' contents."""

import numpy as np


def kernel(cur, nxt, steps):
    for _ in range(steps):
        nxt[1:-1] = 0.5 * (cur[:-2] + cur[2:])
        cur, nxt = nxt, cur
    return cur


def inputs(size):
    n = 9 if size == "small" else 300_001
    return np.random.default_rng(52).random(n), np.zeros(n), 3
