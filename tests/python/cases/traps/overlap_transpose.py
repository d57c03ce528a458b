"""Subtracting a matrix's own transpose in place leaves it antisymmetric."""

import numpy as np


def kernel(m):
    m -= m.T


def inputs(size):
    n = 5 if size == "small" else 601
    return (np.random.default_rng(3).random((n, n)),)
