"""A product of Python ints is exact even when it passes 64 bits before the remainder is taken."""

import numpy as np

MAY_RAISE = OverflowError  # Python ints are limited to 64 bits, and never wrap


def kernel(out, mult, modulus):
    for i in range(out.shape[0]):
        out[i] = (i + 1) * mult % modulus


def inputs(size):
    n = 10 if size == "small" else 200_000
    return np.zeros(n, dtype=np.int64), 2**62 + 12_345, 1_000_003
