"""When one array is passed twice, a write through one name is seen through the other."""

import numpy as np


def kernel(dst, src):
    dst *= 2.0
    dst += src
    return src.sum()


def inputs(size):
    n = 9 if size == "small" else 500_001
    a = np.random.default_rng(4).random(n)
    return a, a
