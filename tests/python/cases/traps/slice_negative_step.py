"""With a negative run-time step, omitted bounds flip and the length rounds up."""

import numpy as np


def kernel(a, step):
    return a[::step] + 1.0


def inputs(size):
    n = 11 if size == "small" else 900_002
    return np.random.default_rng(19).random(n), -3
