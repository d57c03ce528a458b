"""An inner function sees the value its free variable has at the call, not at the definition."""

import numpy as np


def kernel(x):
    gain = 1.0

    def scaled(v):
        return v * gain

    first = scaled(x)
    gain = 3.0
    return first + scaled(x)


def inputs(size):
    n = 6 if size == "small" else 400_000
    return (np.random.default_rng(53).random(n),)
