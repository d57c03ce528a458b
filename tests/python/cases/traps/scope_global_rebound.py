"""A global is read at each call: building the inputs of either size gives it a new value."""

import numpy as np

GAIN = 1.0


def kernel(x):
    return x * GAIN


def inputs(size):
    global GAIN
    n, GAIN = (6, 2.0) if size == "small" else (400_000, -3.0)
    return (np.random.default_rng(54).random(n),)
