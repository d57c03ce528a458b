"""An element-wise loop becomes a recurrence when its arguments are shifted views of one buffer."""

import numpy as np


def kernel(out, x):
    for i in range(out.shape[0]):
        out[i] = 0.5 * x[i] + out[i]


def inputs(size):
    n = 10 if size == "small" else 150_001
    buf = np.random.default_rng(5).random(n + 1)
    return buf[1:], buf[:-1]
