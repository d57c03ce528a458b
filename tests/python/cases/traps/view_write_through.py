"""In-place updates of a view of a view reach the base array, though the views are never read."""

import numpy as np


def kernel(x):
    grid = x + 1.0
    inner = grid[1:-1]
    column = inner[:, 2]
    column *= -3.0
    return grid


def inputs(size):
    shape = (5, 4) if size == "small" else (50_001, 8)
    return (np.random.default_rng(7).random(shape),)
