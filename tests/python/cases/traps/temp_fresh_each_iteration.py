"""A temporary of many megabytes made inside a loop fits in memory and starts at zero each time."""

import numpy as np


def kernel(x, rounds):
    out = np.empty(rounds)
    for r in range(rounds):
        work = np.zeros(x.shape[0])
        work[r::rounds] = x[r::rounds]
        out[r] = work.sum()
    return out


def inputs(size):
    n = 24 if size == "small" else 1_200_000
    return np.random.default_rng(57).random(n), 12
