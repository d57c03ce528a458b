"""Scaling an integer array in place by a float raises a TypeError and changes nothing."""

import numpy as np


def kernel(counts, factor):
    counts *= factor


def inputs(size):
    n = 6 if size == "small" else 400_000
    return np.arange(n), 1.5
