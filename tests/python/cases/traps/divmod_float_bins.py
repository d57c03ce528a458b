"""Float floor division uses the exact quotient, not the floor of the rounded one."""

import numpy as np


def kernel(x, width):
    return x // width


def inputs(size):
    n = 12 if size == "small" else 300_000
    return (np.arange(n) % 100) * 0.5, 0.1
