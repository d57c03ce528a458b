"""An argument with a zero stride repeats its one stored row for every logical row."""

import numpy as np


def kernel(a, b):
    return (a * b).sum(axis=1)


def inputs(size):
    r, c = (4, 3) if size == "small" else (700, 501)
    rng = np.random.default_rng(14)
    return rng.random((r, c)), np.broadcast_to(rng.random((r, c))[0], (r, c))
