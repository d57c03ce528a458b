"""Dividing by an array element that is zero gives inf or NaN and raises nothing."""

import numpy as np


def kernel(a, b):
    out = np.empty_like(a)
    for i in range(a.shape[0]):
        out[i] = a[i] / b[i]
    return out


def inputs(size):
    n = 15 if size == "small" else 150_000
    return np.arange(n) % 3 - 1.0, np.arange(n) % 5 * 0.5
