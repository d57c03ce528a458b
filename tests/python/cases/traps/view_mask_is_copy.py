"""Selecting with a mask makes a copy, so updating the selection leaves the source alone."""

import numpy as np


def kernel(a):
    picked = a[a > 0.5]
    picked -= 10.0
    return picked


def inputs(size):
    n = 12 if size == "small" else 400_001
    return (np.random.default_rng(8).random(n),)
