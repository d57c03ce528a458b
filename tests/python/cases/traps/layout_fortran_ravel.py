"""Flattening a Fortran-ordered matrix gives row-major order, not memory order."""

import numpy as np


def kernel(m, w):
    return m.ravel() * w


def inputs(size):
    r, c = (3, 5) if size == "small" else (501, 703)
    rng = np.random.default_rng(13)
    return np.asfortranarray(rng.random((r, c))), rng.random(r * c)
