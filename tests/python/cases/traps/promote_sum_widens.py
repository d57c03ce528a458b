"""Summing an int32 matrix along an axis accumulates in int64."""

import numpy as np


def kernel(m):
    return m.sum(axis=1)


def inputs(size):
    shape = (3, 6) if size == "small" else (600, 700)
    return (np.random.default_rng(31).integers(2**29, 2**31 - 1, shape, dtype=np.int32),)
