"""A float32 array combined with Python floats stays float32."""

import numpy as np


def kernel(x, gain):
    return x * gain + 0.1


def inputs(size):
    n = 7 if size == "small" else 600_000
    return np.random.default_rng(29).random(n, dtype=np.float32), 1.7
