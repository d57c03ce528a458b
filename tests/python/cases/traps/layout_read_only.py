"""Writing to a read-only argument raises ValueError and leaves it unchanged."""

import numpy as np


def kernel(a):
    for i in range(a.shape[0]):
        a[i] = a[i] + 1.0


def inputs(size):
    n = 6 if size == "small" else 200_000
    a = np.random.default_rng(15).random(n)
    a.flags.writeable = False
    return (a,)
