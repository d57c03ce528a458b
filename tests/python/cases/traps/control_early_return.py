"""A return inside a loop reports the first hit and stops all later writes."""

import math

import numpy as np


def kernel(a):
    for i in range(a.shape[0]):
        if a[i] < 0.0:
            return i
        a[i] = math.sqrt(a[i])
    return -1


def inputs(size):
    n = 12 if size == "small" else 300_000
    a = np.random.default_rng(51).random(n)
    a[n // 3] = a[n // 2 + 1] = -1.0
    return (a,)
