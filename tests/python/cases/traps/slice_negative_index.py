"""An index that becomes negative at run time counts from the end."""

import numpy as np


def kernel(x, lag):
    out = np.empty_like(x)
    for i in range(x.shape[0]):
        out[i] = x[i] - x[i - lag]
    return out


def inputs(size):
    n = 9 if size == "small" else 150_001
    return np.random.default_rng(18).random(n), 4
